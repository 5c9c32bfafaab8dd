package relay

import (
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/route"
	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident"
)

func TestAResidentIsComparedOnlyAfterAChangeAndReplacedOnlyIfItDiffers(t *testing.T) {
	h := newHost(t)
	first := h.runTask(h.python(), unchanged)
	equal(t, "after an unchanged task", h.runTask(h.python(), changed), first)
	equal(t, "after a change that a new Python does not see", h.runTask(h.python(), unchanged), first)
	equal(t, "after another unchanged task", h.runTask(h.python(), unchanged), first)
	equal(t, "Pythons", h.count("starts"), 2)

	h.runTask(h.python(), changed+"; open('profile', 'w').write('export COLOR=red')")
	equal(t, "the profile's new variable", h.runTask(h.python(), unchanged).Color, "red")
	equal(t, "Pythons", h.count("starts"), 3)
	equal(t, "runs", h.count("runs"), 6)
	eventually(t, "the old resident has ended", func() bool { return !isAlive(first.Parent) })
}

func TestWhichResultsAreBelieved(t *testing.T) {
	quick := resident.Exit{Took: time.Millisecond}
	for _, c := range []struct {
		printed         string
		exit            resident.Exit
		checkMode, want bool
	}{
		{`{"changed": false}`, quick, false, false},
		{"a banner\r\n{\"ping\": \"pong\", \"failed\": 0, \"stat\": {\"changed\": true}}\r\n", quick, false, false},
		{`{"changed": true}`, quick, true, false},
		{`{"changed": true}`, quick, false, true},
		{`{"changed": "yes"}`, quick, false, true},
		{`{"failed": true}`, quick, false, true},
		{`{"changed": false}`, resident.Exit{Status: 1, Took: 1}, false, true},
		{`{"changed": false}`, resident.Exit{Took: 2 * longWait}, true, true},
		{`{"changed": false}`, resident.Exit{}, true, true},
		{`{"changed": false, "cut": "sh`, quick, false, true},
		{"", quick, false, true},
	} {
		if got := newLogin("").mayHaveChanged(&request{CheckMode: c.checkMode}, c.exit, []byte(c.printed)); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestEachTaskIsComparedWhileAnAsyncJobRuns(t *testing.T) {
	h := newHost(t)
	// These are the results of async_wrapper and async_status, in the order in which Ansible polls and cleans up.
	for _, step := range []struct {
		result string
		// starts is the count once the task has run, less the comparison that it may have begun.
		starts int
	}{
		{"started=1, finished=0, ansible_job_id='j1'", 1}, {"", 2}, {"started=1, finished=0, ansible_job_id='j1'", 3},
		{"finished=1, ansible_job_id='j1'", 4}, {"erased='/j1', ansible_job_id='j1'", 5},
	} {
		const code = "assert len(open('starts').readlines()) == %d; result.update(%s)"
		h.runTask(h.python(), fmt.Sprintf(code, step.starts, step.result))
	}
	h.runTask(h.python(), unchanged)
	settled := h.count("starts")
	h.runTask(h.python(), unchanged)
	h.runTask(h.python(), unchanged)
	equal(t, "Pythons after the job has ended", h.count("starts"), settled)
}

func TestAnotherHostsChangeCountsUnlessBothRanTheTask(t *testing.T) {
	a := newHost(t)
	b := hostOf(t, a.relay)
	b.runTask(b.python().with("task", "both"), unchanged)
	a.runTask(a.python().with("task", "both"), changed)
	b.runTask(b.python(), unchanged)
	equal(t, "Pythons after a task of both", b.count("starts"), 1)

	a.runTask(a.python(), changed+"; open('"+b.path("profile")+"', 'w').write('export COLOR=red')")
	equal(t, "after the other's task", b.runTask(b.python(), unchanged).Color, "red")
	equal(t, "Pythons", b.count("starts"), 2)
}

// Ansible starts the next task once it has a result, which may be before that task's worker has closed its socket.
func TestWhatAnsiblesOwnPluginRunsCountsAsAChange(t *testing.T) {
	h := newHost(t)
	h.runTask(h.python(), unchanged)
	known := hostOf(t, h.relay)
	known.runTask(known.python(), unchanged)
	for color, where := range map[string]*host{"with-a-login": known, "without-a-login": hostOf(t, h.relay)} {
		p := where.connect()
		p.do(fields{"op": "plain", "sudoable": true}, nil)
		h.write("profile", "export COLOR="+color)
		equal(t, "with its socket open", h.runTask(h.python(), unchanged).Color, color)
		h.write("profile", "export COLOR=later-"+color)
		p.close()
		equal(t, "once it has ended", h.runTask(h.python(), unchanged).Color, "later-"+color)
	}
}

func TestTimeAloneLeadsToAComparison(t *testing.T) {
	h := newHost(t)
	h.runTask(h.python(), unchanged)
	h.write("profile", "export COLOR=red")
	h.relay.changes.quietSince = time.Now().Add(-2 * longWait)
	equal(t, "after a pause", h.runTask(h.python(), unchanged).Color, "red")

	h.write("profile", "export COLOR=blue")
	h.relay.logins.each(func(l *login, _ []string) {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, s := range l.residents {
			s.began = s.began.Add(-maxUnchecked)
		}
	})
	equal(t, "after many unchanged tasks", h.runTask(h.python(), unchanged).Color, "blue")
}

func TestATaskThatAStaleResidentRefusesRunsOnceInANewOne(t *testing.T) {
	h := newHost(t)
	check(t, os.Mkdir(h.path("library"), 0o700))
	line := "PYTHONPATH=" + h.path("library") + " " + h.path("python")
	first := h.runTask(command(line), unchanged)
	h.write("library/new.py", "")
	if h.runTask(command(line), "import new").Parent == first.Parent {
		t.Error("the resident has outlived a change to its library")
	}
	equal(t, "runs", h.count("runs"), 2)
}

func TestNoWorkerOfALoginGoesOnAheadOfAChange(t *testing.T) {
	for range 2000 {
		l := newLogin("")
		l.route, l.lastRun = new(route.Route), 1
		var workers sync.WaitGroup
		for range 4 {
			workers.Go(func() {
				l.catchUp(t.Context(), &request{Task: "delegated"}, []string{"another host's"})
				l.mu.Lock()
				defer l.mu.Unlock()
				equal(t, "doubts", l.doubts, 1)
			})
		}
		workers.Wait()
	}
}
