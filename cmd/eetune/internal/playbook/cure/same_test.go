package cure

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
)

func runOf(t *testing.T, action, text string) *run {
	r, values := newRun(), map[string]any{}
	if err := json.Unmarshal([]byte(text), &values); err != nil {
		t.Fatal(text, err)
	}
	r.add(playbook.Result{Host: "web1", Where: "site.yml:1", Action: action, Status: "ok", Values: values})
	return r
}

func TestWhatCountsAsADifference(t *testing.T) {
	for name, c := range map[string]struct{ action, first, second, with, want string }{
		"the same": {first: `{"a": [1, {"b": null}]}`, with: `{"a": [1, {"b": null}]}`},
		"a number": {first: `{"stat": {"path": "/etc", "nlink": 9}}`, with: `{"stat": {"path": "/etc", "nlink": 8}}`,
			want: "stat.nlink: 9, then 8"},
		"a type":         {first: `{"rc": 1}`, with: `{"rc": "1"}`, want: `rc: 1, then "1"`},
		"an empty part":  {first: `{"a": []}`, with: `{"a": {}}`, want: "a: a list, then a map"},
		"a lost part":    {first: `{"a": {"b": 1, "c": 2}}`, with: `{}`, want: "a: a map, then absent"},
		"a further item": {first: `{"a": ["x"]}`, with: `{"a": ["x", "y"]}`, want: `a: absent, then "y"`},
		"in a loop": {first: `{"results": [{"a": {"b": {"c": 1}}}]}`, with: `{"results": [{"a": {"b": {"c": 2}}}]}`,
			want: "a.b: 1, then 2"},
		"an argument": {
			first: `{"invocation": {"module_args": {"mode": 1}}}`, with: `{"invocation": {"module_args": {"mode": 2}}}`,
			want: "invocation.mode: 1, then 2",
		},
		"the end of a long text": {
			first: `{"a": "` + strings.Repeat("x", 200) + `1"}`, with: `{"a": "` + strings.Repeat("x", 200) + `2"}`,
			want: fmt.Sprintf(`a: "%s"..., then "%[1]s"...`, strings.Repeat("x", 120)),
		},

		"an unsteady value": {first: `{"pid": 1}`, second: `{"pid": 2}`, with: `{"pid": 3}`},
		"beside an unsteady value": {first: `{"pid": 1, "rc": 0}`, second: `{"pid": 2, "rc": 0}`, with: `{"pid": 3, "rc": 1}`,
			want: "rc: 0, then 1"},
		"parts that come and go": {first: `{"a": {"x": 1}}`, second: `{"a": {"y": 1}}`, with: `{"a": {"z": 1}}`},

		"how the module ran": {first: `{"delta": 1, "warnings": ["a"]}`, with: `{"delta": 2}`},
		"the user's delta":   {first: `{"json": {"delta": 1}}`, with: `{"json": {"delta": 2}}`, want: "json.delta: 1, then 2"},
		"ssh's last words":   {first: `{"stderr": "Shared connection to web1 closed.\r\n"}`, with: `{"stderr": ""}`},
		"systemd's order":    {first: `{"status": {"After": "a b"}}`, with: `{"status": {"After": "b a"}}`},
		"a unit's usage":     {first: `{"status": {"CPUUsageNSec": "1"}}`, with: `{"status": {"CPUUsageNSec": "2"}}`},
		"a unit's limit": {
			first: `{"status": {"MemoryMax": "1"}}`, with: `{"status": {"MemoryMax": "2"}}`,
			want: `status.MemoryMax: "1", then "2"`,
		},
		"any other order":   {first: `{"stdout": "a b"}`, with: `{"stdout": "b a"}`, want: `stdout: "a b", then "b a"`},
		"the links of /tmp": {first: `{"stat": {"path": "/tmp", "nlink": 9}}`, with: `{"stat": {"path": "/tmp", "nlink": 8}}`},
		"the mode of /tmp": {first: `{"stat": {"path": "/tmp", "mode": 1}}`, with: `{"stat": {"path": "/tmp", "mode": 2}}`,
			want: "stat.mode: 1, then 2"},
		"a listing of /tmp": {first: `{"stdout": "a\nansible_ansible.legacy.command_payload_k2_x9a0b\nb"}`,
			with: `{"stdout": "a\nb"}`},
		"what find finds": {
			first: `{"matched": 2, "files": [{"path": "/root/.ansible/tmp/ansible-tmp-17.1-2-3"}, {"path": "/root/a"}]}`,
			with:  `{"matched": 1, "files": [{"path": "/root/a"}]}`,
		},
		"what else find finds": {first: `{"matched": 1, "files": [{"path": "/tmp/a"}]}`, with: `{"matched": 0, "files": []}`,
			want: "files: a map, then absent"},

		"a fact": {
			action: "setup", first: `{"ansible_facts": {"ansible_env": {"PATH": "/a"}}}`,
			with: `{"ansible_facts": {"ansible_env": {"PATH": "/b"}}}`,
			want: `ansible_env.PATH: "/a", then "/b"`,
		},
		"a lost fact": {action: "setup", first: `{"ansible_facts": {"a": 1, "b": 2}}`, with: `{"ansible_facts": {"a": 1}}`,
			want: "b: 2, then absent"},
		"a volatile fact": {action: "setup", first: `{"ansible_facts": {"ansible_loadavg": 1}}`,
			with: `{"ansible_facts": {"ansible_loadavg": 2}}`},
		"the trial's own variable": {
			action: "setup", first: `{"ansible_facts": {"ansible_env": {}}}`,
			with: `{"ansible_facts": {"ansible_env": {"ANSIBLE_CONFIG": "x"}}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.second == "" {
				c.second = c.first
			}
			without, with := []*run{runOf(t, c.action, c.first), runOf(t, c.action, c.second)}, []*run{runOf(t, c.action, c.with)}
			var got []string
			for _, d := range (comparison{without: without, with: with}).differences() {
				got = append(got, fmt.Sprintf("%s: %s, then %s", d.field, d.was, d.now))
			}
			if strings.Join(got, "; ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAnotherStatusIsADifference(t *testing.T) {
	s := newScript(t, "pipelining")
	s.edit = at(3, func(run scriptedRun, r *playbook.Result) {
		if run.cured {
			r.Status = play.Changed
		}
	})
	s.expect(result.CureRefused, "on web1 is changed, where it was ok; .* --accept site.yml:3:task-status")
}

func TestAValueThatChangesNowAndThenIsNoDifference(t *testing.T) {
	s := newScript(t, "pipelining")
	s.edit = at(3, func(run scriptedRun, r *playbook.Result) {
		r.Values["stdout"] = map[bool]string{false: "Monday", true: "Tuesday"}[run.number > 3]
	})
	s.expect(result.CureKept, "")
}

func TestAFailureWithoutTheCureExcusesNothing(t *testing.T) {
	s := newScript(t, "pipelining")
	s.edit = at(3, func(run scriptedRun, r *playbook.Result) {
		if run.number > 2 {
			r.Status = failed
		}
	})
	s.expect(result.CureRefused, "nothing is proven, as .*site.yml:3.* failed in a run without pipelining")
}

func differingScript(t *testing.T) *script {
	s := newScript(t, "pipelining")
	s.edit = all(
		at(2, func(run scriptedRun, r *playbook.Result) {
			r.Values["stat"] = map[string]any{"nlink": map[bool]int{false: 9, true: 8}[run.cured]}
		}),
		at(3, func(run scriptedRun, r *playbook.Result) { r.Values["stdout"] = fmt.Sprint("hunter2 ", run.cured) }),
		at(4, func(run scriptedRun, r *playbook.Result) {
			r.NoLog, r.Values["stdout"] = true, fmt.Sprint("hidden ", run.cured)
		}))
	return s
}

func TestValuesAreShownOnATerminalAlone(t *testing.T) {
	s := differingScript(t)
	out, c := s.expect(result.CureRefused, "1.7 times as fast with it, "+
		"but 2 results differ.*--accept site.yml:2:stat.nlink --accept site.yml:3:stdout$")
	s.matches(s.onScreen, `site.yml:2.*stat.nlink: 9, then 8\n.*stdout: "hunter2 false", then "hunter2 true"\n$`)
	s.matches(s.logged, "stat.nlink: 9, then 8\n.*stdout differs")
	stored, _ := json.Marshal(out)
	if all := string(stored) + s.logged + s.said; strings.Contains(all, "hunter2") || len(c.Differences) != 2 {
		t.Errorf("%s", all)
	}
}

func TestADifferenceIsAcceptedByNameOrAtTheQuestion(t *testing.T) {
	s := differingScript(t)
	s.Accepted = []string{"site.yml:2:stat.nlink"}
	s.expect(result.CureRefused, "1 result differs.*pass --accept site.yml:3:stdout$")
	s.AskEach, s.refuse = true, "Keep pipelining, which is 1.7 times as fast, although 1 result differs"
	s.expect(result.CureRefused, "1 result differs")
	s.refuse = ""
	if _, c := s.expect(result.CureKept, ""); len(c.Differences) != 2 || !c.Differences[1].Accepted {
		t.Errorf("%+v", c.Differences)
	}
}
