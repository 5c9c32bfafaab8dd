package cure

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/cmdline"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/builtin"
)

func TestEachStateOfEachCure(t *testing.T) {
	stories := map[string]func(s *script){
		"planned and kept": func(s *script) {
			out, c := s.expect(result.CureKept, "")
			if shown := s.plans[0].Cures[0]; shown.State != result.CurePlanned ||
				!strings.Contains(shown.Diff, settingOf[s.slowness]) {
				s.Errorf("the user was shown %+v", shown)
			}
			if out.Cured.After >= out.Cured.Before || c.Saved != out.Cured.Before-out.Cured.After ||
				out.Cured.Runs != len(s.runs) {
				s.Errorf("%s before, %s after, %s saved, in %d runs", out.Cured.Before, out.Cured.After, c.Saved, out.Cured.Runs)
			}
			if last := s.runs[len(s.runs)-1]; last.config != s.config() {
				s.Errorf("the last trial read\n%s\nand ansible.cfg is\n%s", last.config, s.config())
			}
		},
		"proven": func(s *script) {
			s.Writer.ReadOnly = true
			s.expect(result.CureProven, "")
			if left, _ := os.ReadDir("."); len(left) != 2 {
				s.Errorf("the project has %v", left)
			}
		},
		"offered": func(s *script) {
			s.pause, s.refuse = 200_000, `(?s)Try 1 cure.*Try 1 cure`
			if s.slowness == "more-forks" { // the pause is in each turn of hosts, so this cure would come first
				s.pause, s.Named = 0, nil
				s.expect(result.CureOffered, "only runs on all 20 hosts")
				return
			}
			s.expect(result.CureOffered, "you did not agree")
			s.matches(s.config(), firstCure)
		},
		"unneeded": func(s *script) {
			s.pause, s.firstCuresAll, s.MinGain.Fraction = 200_000, true, 0.2
			s.expect(result.CureUnneeded, "too little to save")
		},
		"refused without a gain": func(s *script) {
			s.useless = true
			if out, _ := s.expect(result.CureRefused, "to be kept, it must save 10%"); out.Cured.After != 0 {
				s.Errorf("a gain is claimed: %s", out.Cured.After)
			}
		},
		"refused for a value": func(s *script) {
			s.edit = at(7, func(run scriptedRun, r *playbook.Result) { r.Values["stdout"] = run.cured })
			s.expect(result.CureRefused,
				`is \d\.\d times as fast with it, but 1 result differs: "task 7" \(site.yml:7\) on web1 gives another stdout`)
		},
		"refused for a failure": func(s *script) {
			s.edit = at(2, func(run scriptedRun, r *playbook.Result) {
				if run.cured && r.Host == "web2" {
					r.Status, r.Complaint = failed, "no\nway"
				}
			})
			s.expect(result.CureRefused, `^with it, "task 2" \(site.yml:2\) on web2 fails$`)
			s.matches(s.logged, "Ansible says: no way")
		},
		"refused as overridden": func(s *script) {
			s.overriddenBy = "ANSIBLE_OWN"
			s.expect(result.CureRefused, "ANSIBLE_OWN overrides ansible.cfg")
		},
	}
	for _, backend := range builtin.Backends {
		if _, plans := backend.(plugins.PlaybookPlanner); !plans {
			continue
		}
		for _, story := range slices.Sorted(maps.Keys(stories)) {
			t.Run(backend.Info().Name+"/"+story, func(t *testing.T) { stories[story](newScript(t, backend.Info().Name)) })
		}
	}
}

func TestACureThatChangesBehaviourNeedsItsOwnConsent(t *testing.T) {
	for name, state := range map[string]result.CureState{
		"pipelining": result.CureKept, "connection-sharing": result.CureKept, "fast-connection": result.CureOffered,
		"smart-gathering": result.CureOffered, "fewer-facts": result.CureOffered, "no-fact-injection": result.CureOffered,
		"inventory-cache": result.CureOffered,
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, name)
			s.Named = nil
			s.expect(state, "")
			s = newScript(t, name)
			s.Named, s.AskEach = nil, true
			s.expect(result.CureKept, "")
			if asked := strings.Contains(s.said, "Try "+name); asked != (state == result.CureOffered) {
				t.Errorf("the user was asked:\n%s", s.said)
			}
		})
	}
}

func TestACureThatThePlaybookMayNeedUndoneTakesForce(t *testing.T) {
	for name, c := range map[string]struct {
		survey inventory.Survey
		why    string
	}{
		"smart-gathering": {inventory.Survey{ReadLater: map[string]string{"ansible_uptime_seconds": "a.j2:3"}},
			"gathered again: a.j2:3"},
		"no-fact-injection": {inventory.Survey{Names: map[string]string{"ansible_hostname": "a.j2:3"}},
			"a.j2:3 reads the injected fact"},
		"fewer-facts": {inventory.Survey{FactUse: inventory.FactUse{Read: map[string]string{"ansible_memtotal_mb": "a.j2:3"}}}, "reads ansible_memtotal_mb"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, name)
			s.Playbook.Survey = &c.survey
			s.expect(result.CureRefused, c.why)
			s.Force = true
			s.expect(result.CureKept, "")
		})
	}
}

func TestBackendsDeclineWhatTheUserHasSetElsewhere(t *testing.T) {
	for _, c := range []struct {
		cure, why string
		project   plugins.Project
	}{
		{"pipelining", "no host is reached by ssh", plugins.Project{Routes: []plugins.Route{{Connection: "local"}}}},
		{"pipelining", "ansible_pipelining overrides",
			plugins.Project{Routes: []plugins.Route{{Connection: "ssh", PipeliningSetBy: "ansible_pipelining"}}}},
		{"pipelining", "would not pipeline", plugins.Project{Routes: []plugins.Route{{Connection: "ssh",
			PipeliningBlocker: "terminal"}}}},
		{"connection-sharing", "of your own",
			plugins.Project{Routes: []plugins.Route{{Connection: "ssh", SSHArgs: "-o ControlMaster=no"}}}},
		{"more-forks", "--forks on the command line", plugins.Project{ForksTyped: true}},
		{"more-forks", "no memory for more than 5", plugins.Project{Memory: 512 << 20}},
	} {
		s := newScript(t, c.cure)
		s.Playbook.Project = c.project
		s.expect(result.CureRefused, c.why)
	}
}

func TestEachCureIsTriedOnTopOfThoseThatWereProven(t *testing.T) {
	s := newScript(t, "pipelining")
	s.pause = 200_000
	out, _ := s.expect(result.CureKept, "")
	if cures := out.Cured.Cures; cures[0].Backend != "first" ||
		cures[0].Saved+cures[1].Saved != out.Cured.Before-out.Cured.After {
		t.Errorf("%+v", cures)
	}
	if last := s.runs[len(s.runs)-1]; last.config != s.config() || !strings.Contains(last.config, firstCure) {
		t.Errorf("the last trial read\n%s\nand ansible.cfg is\n%s", last.config, s.config())
	}
}

func TestATwofoldGainTakesOneSlowRun(t *testing.T) {
	slowRuns := func(s *script) (n int) {
		for _, run := range s.runs {
			n += map[bool]int{false: 1}[run.cured]
		}
		return n
	}
	s := newScript(t, "more-forks")
	s.edit = at(2, func(run scriptedRun, r *playbook.Result) {
		r.Values["stat"] = map[string]any{"atime": min(run.number, 2)}
	})
	if s.expect(result.CureKept, ""); slowRuns(s) != 1 || len(s.runs) != 3 {
		t.Errorf("%d runs, of which %d were slow", len(s.runs), slowRuns(s))
	}

	// A random word may be the cure's doing, and only a second run without the cure can tell.
	for alwaysRandom, state := range map[bool]result.CureState{true: result.CureKept, false: result.CureRefused} {
		s = newScript(t, "more-forks")
		s.edit = at(2, func(run scriptedRun, r *playbook.Result) {
			if run.cured || alwaysRandom {
				r.Values["stdout"] = strings.Repeat("x", run.number)
			}
		})
		if s.expect(state, ""); slowRuns(s) != 2 {
			t.Errorf("%d slow runs", slowRuns(s))
		}
	}

	// One stall in the first run is no gain.
	s = newScript(t, "pipelining")
	s.useless, s.Planners = true, s.Planners[1:]
	s.Playbook.Run = func(ctx context.Context, trial Trial, each func(playbook.Result)) (playbook.Observed, error) {
		s.pause = map[int]play.Millis{0: 5000}[len(s.runs)]
		return s.run(ctx, trial, each)
	}
	s.expect(result.CureRefused, "it must save")
}

func TestNothingRunsWithoutConsentOrWithAPrompt(t *testing.T) {
	s := newScript(t, "pipelining")
	s.refuse, s.Playbook.Survey.IgnoresCheckMode = "Run site.yml", []string{"site.yml:3"}
	s.expectError("nothing was changed")
	s.matches(s.said, "under --check on web1, web2.*such tasks at site.yml:3")
	s.refuse, s.Playbook.Survey.Prompts = "", []inventory.Prompt{{Where: "site.yml:1", Variable: "release"}}
	s.expectError("would ask for release")
	s.Playbook.Survey.Prompts[0].Variable = ""
	if s.expectError("would wait for a key"); len(s.runs) > 0 {
		t.Errorf("%d runs were made", len(s.runs))
	}
	s.refuse, s.Playbook.Survey.Prompts = "Try 1 cure", nil
	if s.expectError("nothing was changed"); len(s.runs) != 1 {
		t.Errorf("%d runs were made", len(s.runs))
	}
}

func TestCommandLines(t *testing.T) {
	line := func(names ...string) *cmdline.Line {
		l := &cmdline.Line{Argv: []string{"ansible-playbook"}, Typed: []string{"site.yml"}, Playbooks: []string{"site.yml"}}
		for _, name := range names {
			l.Options = append(l.Options, cmdline.Option{Name: name, Word: "--" + name})
		}
		return l
	}
	for _, name := range []string{"step", "listtasks", "check"} {
		if checkCommand(line(name), true) == nil {
			t.Errorf("--%s is taken with --for-real", name)
		}
	}
	got := trialLine(line("diff"), Trial{Check: true, Hosts: []string{"a", "b"}}).Argv
	if want := "ansible-playbook --diff --check --limit=a,b, -- site.yml"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
