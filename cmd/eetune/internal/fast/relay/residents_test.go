package relay

import (
	"errors"
	"os"
	"strconv"
	"testing"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident"
	"github.com/eetune/eetune/remote"
)

func TestAnotherUsersResidentHasEndedBeforeATaskRuns(t *testing.T) {
	h := newHost(t)
	root, app := h.runTask(h.sudo("root", ""), unchanged), h.runTask(h.sudo("app", ""), unchanged)
	equal(t, "the user", app.User, "app")
	equal(t, "the same user's next task", h.runTask(h.sudo("app", ""), unchanged), app)
	equal(t, "root's next task", h.runTask(h.sudo("root", ""), assertGone(app)), root)
	equal(t, "becomes", h.read("sudos"), "root\napp\n")

	app = h.runTask(h.sudo("app", ""), unchanged)
	h.connect().do(fields{"op": "plain", "sudoable": true}, nil)
	equal(t, "it is there for Ansible's own plugin to find", isAlive(app.Parent), false)
}

// assertGone returns Python that fails if a resident's process is there.
func assertGone(s seen) string {
	return "assert os.system('kill -0 " + strconv.Itoa(s.Parent) + " 2>/dev/null'), 'the resident is there'"
}

func TestAnotherPythonOfTheUsersHasEndedBeforeATaskRuns(t *testing.T) {
	h := newHost(t)
	first := h.runTask(h.python(), unchanged)
	h.runTask(command(h.path("real-python")), assertGone(first))
}

func TestTheLongestUnusedResidentMakesRoom(t *testing.T) {
	h := newHost(t)
	under := func(i int) fields {
		return shaping(shape{": " + strconv.Itoa(i) + "; /bin/sh -c '", 1, "'"}, h.path("python"))
	}
	var all []seen
	for i := range maxResidents {
		all = append(all, h.runTask(under(i), unchanged))
	}
	h.runTask(under(0), unchanged)
	h.runTask(under(maxResidents), unchanged)
	eventually(t, "the second has ended", func() bool { return !isAlive(all[1].Parent) })
	equal(t, "the first", h.runTask(under(0), unchanged), all[0])
}

func TestWorkersShareOneStart(t *testing.T) {
	h := newHost(t)
	workers := []*plugin{h.connect(), h.connect(), h.connect(), h.connect()}
	for i, p := range workers {
		p.send(command("COLOR="+strconv.Itoa(i)+" "+h.path("python")), module(unchanged))
	}
	for i, p := range workers {
		contains(t, "a task's own variable", p.receive().stdout, `"color": "`+strconv.Itoa(i)+`"`)
	}
	equal(t, "Pythons", h.count("starts"), 1)
	equal(t, "runs", h.count("runs"), len(workers))
}

func TestATaskWhoseResidentDiesIsNotRunAgain(t *testing.T) {
	h := newHost(t)
	o := h.connect().ask(h.python(), module("os.kill(resident, 9); os._exit(0)"))
	contains(t, "the error", o.Unreachable, "eetune's Python on the host has ended")
	equal(t, "runs", h.count("runs"), 1)
	h.runTask(h.python(), unchanged)
}

func TestResetEndsTheResidents(t *testing.T) {
	h := newHost(t)
	first := h.runTask(h.python(), unchanged)
	h.connect().do(fields{"op": "reset"}, nil)
	eventually(t, "the resident has ended", func() bool { return !isAlive(first.Parent) })
	h.runTask(h.python(), unchanged)
	equal(t, "Pythons", h.count("starts"), 2)
}

func TestAPasswordIsTriedOnceForATaskAndNeverAhead(t *testing.T) {
	h := newHost(t)
	h.write("password", "old")
	h.runTask(h.sudo("root", "old"), unchanged)
	h.runTask(h.sudo("root", "old"), changed+"; open('password', 'w').write('new')")
	equal(t, "the new password's task", h.runTask(h.sudo("root", "new"), unchanged).User, "root")
	equal(t, "tries", h.count("tries"), 2)
	for task := 1; task <= 3; task++ {
		o := h.connect().ask(h.sudo("root", "old"), module(unchanged))
		equal(t, "the failure", o.Failed, "Incorrect sudo password")
		equal(t, "tries", h.count("tries"), 2+task)
	}
	equal(t, "runs", h.count("runs"), 3)
}

func TestAPasswordThatGetsNoAnswerIsNotLeftForAnsibleToTryAgain(t *testing.T) {
	h := newHost(t)
	h.timeout = 1
	h.write("password", "right")
	h.write("pam-hangs", "")
	o := h.connect().ask(h.sudo("root", "wrong"), module(unchanged))
	equal(t, "the reason to fall back", o.Plain, "")
	contains(t, "the failure", o.Failed, "no answer to the password")
	equal(t, "tries", h.count("tries"), 1)
}

func TestABecomeThatIsRefusedIsLeftToAnsibleForTheRun(t *testing.T) {
	h := newHost(t)
	h.write("password", "unknown")
	for range 2 {
		contains(t, "the reason", h.connect().ask(h.sudo("root", ""), module(unchanged)).Plain, "sudo wants a password")
	}
	equal(t, "becomes", h.count("sudos"), 1)
	equal(t, "runs", h.count("runs"), 0)

	check(t, os.Remove(h.path("password")))
	h.connect().do(fields{"op": "finish"}, nil)
	equal(t, "in the next run", h.runTask(h.sudo("root", ""), unchanged).User, "root")
}

func TestAConnectionThatEndsAfterThePasswordIsNotTriedAgain(t *testing.T) {
	err := newLogin("").explain(t.Context(), residentKey{}, errors.Join(remote.ErrLost, remote.ErrPasswordUnanswered))
	equal(t, "the task is offered again", errors.As(err, new(resident.NotStarted)), false)
	contains(t, "the failure", replyFor(err).Unreachable, "no answer to the password")
}
