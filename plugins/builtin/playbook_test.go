package builtin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
)

// recorded returns a real run of a project in testinfra/profile/testdata/causes. To record them again:
//
//	go test ./testinfra/profile -run 'Planted|Tidy' -record
func recorded(t *testing.T, name string) *play.Recording {
	t.Helper()
	r := new(play.Recording)
	data, err := os.ReadFile("testdata/" + name + ".json")
	if err = cmp.Or(err, json.Unmarshal(data, r)); err != nil {
		t.Fatal(err)
	}
	return r
}

// A priced finding has what its cure would save.
type priced struct {
	plugins.PlaybookFinding
	saves play.Millis
}

// String has what a user would read first.
func (p priced) String() string {
	return strings.Join(strings.Fields(fmt.Sprint(p.Cause, " ", p.Where, " ", strings.Join(p.Hosts, ","), " ", p.Summary)), " ")
}

// diagnose asks every backend, and returns the findings that would save a fiftieth of the run, costliest first.
func diagnose(t *testing.T, r *play.Recording, s play.Summary) (findings []priced) {
	t.Helper()
	replay := play.NewReplay(r)
	for _, backend := range Backends {
		diagnoser, ok := backend.(plugins.PlaybookDiagnoser)
		if !ok {
			continue
		}
		found, err := diagnoser.DiagnosePlaybook(t.Context(), plugins.Playbook{Summary: s})
		if err != nil {
			t.Fatal(err)
		}
		for _, f := range found {
			if saves := replay.Saving(f.Cure); saves > r.Wall/50 {
				findings = append(findings, priced{f, saves})
			}
		}
	}
	slices.SortStableFunc(findings, func(a, b priced) int { return cmp.Compare(b.saves, a.saves) })
	return findings
}

// A planted cause is the start of its finding, a phrase of its advice, and its cost. Where
// a project plants a known delay, that is the cost; elsewhere it is a share of the run.
type planted struct {
	finding, advice string
	seconds, share  float64
}

var plantedCauses = map[string][]planted{
	"forks":            {{"forks 6 hosts take turns, as forks is 1", "forks = 6", 5 * 1.5, 0}},
	"serial":           {{`forks site.yml:1 serial runs the play "all" in 4 batches`, "Keep serial", 3 * 1.5, 0}},
	"straggler":        {{"straggler site.yml:5 web2 all wait for web2", "eetune check web2", 4, 0}},
	"inventory-script": {{"slow-inventory cmdb.sh the inventory script cmdb.sh has no _meta", `"hostvars": {}`, 11 * 0.3, 0}},
	"inventory-source": {{"slow-inventory cloud.sh reading the inventory", "cache = true", 3, 0}},
	"libyaml":          {{"slow-startup this Ansible's PyYAML has no libyaml", "Install libyaml", 0, 0.65}},
	"vault":            {{"slow-startup vault decrypted at least", "one vaulted file", 0, 0.75}},
	"item-loop":        {{`item-loop site.yml:6 "apt" runs apt 6 times`, "whole list", 0, 0.8}},
	"recursive-copy": {{`recursive-copy site.yml:4 "copy" copies a folder file by file, with 30 modules`, "unarchive", 0,
		0.8}},
	"skipped-tasks": {{"skipped-tasks site.yml:5 one `when` is passed on to 120 tasks", "include_tasks", 0, 0.7}},
	"large-facts":   {{`large-facts site.yml:4 web1 "big_facts" gives a host`, "inject_facts_as_vars", 0, 0.5}},
	"repeated-gathering": {{"repeated-gathering site.yml:2 facts that an earlier play had gathered",
		"gathering = smart", 0, 0.6}},
	"pause":         {{`fixed-wait site.yml:5 "pause" waits for a fixed 4`, "wait_for", 4, 0}},
	"poll":          {{"fixed-wait site.yml:4 the async job", "poll: 1", 8 - 1, 0}},
	"retries":       {{`fixed-wait site.yml:5 "shell" waits 6`, "delay: 1", 6 - 1, 0}},
	"slow-task":     {{`slow-task site.yml:5 "shell" works for 5`, "module's own time", 5, 0}},
	"pipelining":    {{"connection web1 pipelining is not in effect, so 6 modules", "pipelining = true", 0, 0.65}},
	"sharing":       {{"connection web1 ssh logs in anew", "ControlPersist", 6 * 0.5, 0}},
	"task-overhead": {{"task-overhead a module takes", "--fast", 0, 0.65}},
	"slow-callback": {{"slow-callback the callback tracker ran 5 times", "Take tracker out", 5 * 0.7, 0}},
	"slow-lookup": {{"slow-lookup group_vars/all.yml:2 the lookup pipe, in the variable ansible_user",
		"set_fact", 10 * 0.3, 0}},
	"slow-template":  {{"slow-template site.yml:4 the variable total was worked out in 12 tasks", "set_fact", 0, 0.9}},
	"many-variables": {{"many-variables group_vars/all.yml Ansible copies the variables of", "no task reads", 0, 0.5}},
	"include-loop": {{`include-loop site.yml:4 "include_role" loads and starts 1 task anew for each of 200`,
		"loop on its task", 0, 0.75}},
	"skipped-dependency": {{"skipped-tasks roles/app/meta/main.yml:2 the dependency common brings in 25 tasks",
		"Take it out", 0, 0.85}},
	"variable-in-loop": {{"slow-template site.yml:6 the variable listing was worked out in 1 task, 50 times", "set_fact", 0,
		0.65}},
	"fact-cache":     {{"slow-fact-cache Ansible takes a host's facts from its cache", "fact_caching = memory", 0, 0.9}},
	"vars-file":      {{"many-variables users.yml Ansible read users.yml", "include_vars", 0, 0.9}},
	"false-import":   {{"skipped-tasks site.yml:6 one `when` is passed on to 60 tasks", "include_tasks", 0, 0.45}},
	"delegated-loop": {{`delegated-loop site.yml:4 "setup" is delegated to 4 hosts`, "gather its own facts", 3 * 3.3, 0}},
	"three-at-once": {
		{"slow-lookup site.yml:4 the lookup pipe, in the variable token", "set_fact", 3 * 1.5, 0},
		{"slow-callback the callback tracker ran 10 times", "Take tracker out", 10 * 0.4, 0},
		{`fixed-wait site.yml:8 "command" waits for a fixed 4`, "wait_for", 4, 0},
	},
	"tidy": nil,
}

func TestEachPlantedCauseIsFoundAndNoOther(t *testing.T) {
	projects, _ := filepath.Glob("../../testinfra/profile/testdata/causes/*.txtar")
	for _, project := range projects {
		if name := strings.TrimSuffix(filepath.Base(project), ".txtar"); plantedCauses[name] == nil {
			t.Errorf("the project %s needs a recording, and a row here", name)
		}
	}
	for name, causes := range plantedCauses {
		t.Run(name, func(t *testing.T) {
			r := recorded(t, name)
			findings := diagnose(t, r, r.Summary())
			for _, want := range causes {
				i := slices.IndexFunc(findings, func(f priced) bool { return strings.HasPrefix(f.String(), want.finding) })
				if i < 0 {
					t.Fatalf("no %q among %q", want.finding, findings)
				}
				cost := play.Millis(cmp.Or(1000*want.seconds, want.share*float64(r.Wall)))
				if f := findings[i]; f.saves < 0.75*cost || f.saves > 1.25*cost || !strings.Contains(f.Advice, want.advice) {
					t.Errorf("%s saves %s by %q; want about %s by %q", f, f.saves, f.Advice, cost, want.advice)
				}
				findings = slices.Delete(findings, i, i+1)
			}
			for _, f := range findings {
				if !f.General { // a general cause is priced only after the others
					t.Errorf("it also finds %s", f)
				}
			}
		})
	}
}

// Each case changes the one thing in a recording that decides whether the advice can help.
func TestAdviceThatCannotHelpIsNotGiven(t *testing.T) {
	eachTask := func(change func(*play.TaskSummary)) func(*play.Summary) {
		return func(s *play.Summary) {
			for i := range s.Tasks {
				change(&s.Tasks[i])
			}
		}
	}
	fast := func(s *play.Summary) { s.Hosts[0].Fast = true }
	readBy := func(plugin string) func(*play.Summary) {
		return func(s *play.Summary) { s.Controller.InventoryPlugins = map[string]string{"cloud.sh": plugin} }
	}
	for _, c := range []struct {
		name, recording, advice string
		change                  func(*play.Summary)
	}{
		{"the controller is busy", "forks", "forks = ",
			func(s *play.Summary) { s.WorkerCPU = s.Wall * play.Millis(s.Controller.CPUs) }},
		{"every host has a fork", "forks", "forks = ", func(s *play.Summary) { s.Controller.Forks = 6 }},
		{"all hosts are slow", "straggler", "eetune check", func(s *play.Summary) {
			for i := range s.Hosts {
				s.Hosts[i].Excess = 4000
			}
		}},
		{"the items go to other arguments", "item-loop", "whole list",
			eachTask(func(t *play.TaskSummary) { t.LoopsOverName = false })},
		{"the module takes no list", "item-loop", "whole list", eachTask(func(t *play.TaskSummary) { t.Action = "user" })},
		{"each item is one file", "recursive-copy", "unarchive", eachTask(func(t *play.TaskSummary) { t.Items = 15 })},
		{"each task has its own when", "skipped-tasks", "include_tasks",
			eachTask(func(t *play.TaskSummary) { t.ConditionAt = "" })},
		{"someone wrote the setup tasks", "repeated-gathering", "smart",
			eachTask(func(t *play.TaskSummary) { t.Implicit = false })},
		{"async always uploads", "pipelining", "pipelining = true", eachTask(func(t *play.TaskSummary) { t.Async = true })},
		{"the fast connection uploads nothing", "pipelining", "pipelining = true", fast},
		{"the fast connection is on", "task-overhead", "--fast", fast},
		{"ssh shares its connection", "sharing", "ControlPersist", func(s *play.Summary) { s.Hosts[0].Unshared = false }},
		{"the same host gets every item", "delegated-loop", "own facts",
			eachTask(func(t *play.TaskSummary) { t.DelegatesToItem = false })},
		{"there is one fork", "delegated-loop", "own facts", func(s *play.Summary) { s.Controller.Forks = 1 }},
		{"a host needs the dependency", "skipped-dependency", "Take it out", func(s *play.Summary) { s.Tasks[0].Skipped-- }},
		{"the speed-ups are on", "include-loop", "speed-ups", func(s *play.Summary) { s.Controller.Fast = true }},
		{"pipelining is on", "pipelining", "pipelining = true", eachTask(func(t *play.TaskSummary) { t.PipeliningOn = t.Runs })},
		{"the play is local", "pipelining", "[ssh_connection]", eachTask(func(t *play.TaskSummary) { t.Local = t.Runs })},
		{"the inventory is an INI file", "inventory-source", "cache = true", readBy("ini")},
		{"the inventory is a script", "inventory-source", "cache = true", readBy("script")},
		{"libyaml is there", "libyaml", "Install libyaml", func(s *play.Summary) { s.Controller.LibYAML = true }},
	} {
		r := recorded(t, c.recording)
		advises := func(s play.Summary) bool {
			return slices.ContainsFunc(diagnose(t, r, s), func(f priced) bool { return strings.Contains(f.Advice, c.advice) })
		}
		changed := r.Summary()
		if c.change(&changed); !advises(r.Summary()) || advises(changed) {
			t.Errorf("%s: %q should be advised only for the recording as it is", c.name, c.advice)
		}
	}
}

func TestATaskUnderNoLogIsNotNamed(t *testing.T) {
	r := recorded(t, "pause")
	s := r.Summary()
	for i := range s.Tasks {
		s.Tasks[i].NoLog = true
	}
	if got := diagnose(t, r, s)[0].Summary; !strings.HasPrefix(got, "a task under no_log waits") {
		t.Error(got)
	}
}

// A sample may first see a call of ssh as the module, and the call is then counted there.
func TestUnsharedLoginsAreFoundWhereverTheyWereCounted(t *testing.T) {
	r := recorded(t, "sharing")
	for _, task := range r.Tasks {
		for i, part := range task.Hosts[0].Parts {
			task.Hosts[0].Parts[i].Count = map[play.Kind]int{play.Module: 1}[part.Kind]
		}
	}
	advisesSharing := func(f priced) bool { return strings.Contains(f.Advice, "ControlPersist") }
	if findings := diagnose(t, r, r.Summary()); !slices.ContainsFunc(findings, advisesSharing) {
		t.Errorf("got only %q", findings)
	}
}

func TestNeitherForksNorSlicesAreAdvisedForAFewHostsThatFillTheCores(t *testing.T) {
	r := recorded(t, "forks")
	s := r.Summary()
	s.Controller.Forks, s.WorkerCPU = 5, (s.Wall-s.Time.Startup)*play.Millis(s.Controller.CPUs)
	if findings := diagnose(t, r, s); slices.ContainsFunc(findings, func(f priced) bool { return f.Cause == "forks" }) {
		t.Errorf("got %q", findings)
	}
}

// The host's quickest modules are all slow here, and must not be taken for Python's start.
func TestFastPromisesLittleForSlowModules(t *testing.T) {
	r := recorded(t, "delegated-loop")
	if saves := play.NewReplay(r).Saving(r.Summary().WithFast()); r.Time.Modules < 4*2700 || saves > r.Wall/6 {
		t.Errorf("of %+v, --fast would save %s", r.Time, saves)
	}
}

func TestFastPromisesLittleForASlowCachePlugin(t *testing.T) {
	r := recorded(t, "fact-cache")
	if saves := play.NewReplay(r).Saving(r.Summary().WithFast()); saves > r.Wall/10 {
		t.Errorf("of %+v, --fast would save %s", r.Time, saves)
	}
}

// A recording is made ten times as slow, or as quick, by its numbers alone.
func TestTheSameCausesAreFoundOnAnyMachine(t *testing.T) {
	times := regexp.MustCompile(`("(?:\w+_)?ms"|"(?:startup|controller|connection|modules|waits|unexplained|` +
		`fork|variables|facts|fact-cache|template|compile|keywords|plugins|build|include|scheduling|results|callback|action)"):([\d.]+)`)
	causes := func(r *play.Recording) (found []string) {
		for _, f := range diagnose(t, r, r.Summary()) {
			found = append(found, f.Cause+" "+f.Where)
		}
		return slices.Sorted(slices.Values(found))
	}
	for _, name := range []string{
		"many-variables", "include-loop", "skipped-dependency", "variable-in-loop", "false-import", "delegated-loop",
		"slow-template", "slow-callback", "slow-task", "straggler", "inventory-source", "vault", "tidy",
	} {
		text, _ := json.Marshal(recorded(t, name))
		for _, factor := range []float64{0.1, 10} {
			other := new(play.Recording)
			if err := json.Unmarshal(times.ReplaceAllFunc(text, func(field []byte) []byte {
				key, number, _ := strings.Cut(string(field), ":")
				took, _ := strconv.ParseFloat(number, 64)
				return fmt.Appendf(nil, "%s:%f", key, took*factor)
			}), other); err != nil {
				t.Fatal(err)
			}
			if got, want := causes(other), causes(recorded(t, name)); !slices.Equal(got, want) {
				t.Errorf("%s, times %g: got %q, want %q", name, factor, got, want)
			}
		}
	}
}
