package job

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/base/rewrite"
	"github.com/eetune/eetune/cmd/eetune/internal/base/usercache"
	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

// SavePlan writes a check's run to a file, with the flags that selected its hosts.
func SavePlan(path string, run report.Run, flags map[string][]string) error {
	run.Plan = &report.Plan{Flags: flags}
	if err := save(path, run); err != nil {
		return fmt.Errorf("the plan cannot be saved: %w", err)
	}
	return nil
}

// keepLastApply saves a playbook's run in the user's cache folder until the next, and returns the file, or "" if it cannot.
func keepLastApply(run report.Run) string {
	path := usercache.Path("last-apply.json")
	if os.MkdirAll(filepath.Dir(path), 0o700) != nil || save(path, run.Public()) != nil {
		return ""
	}
	return path
}

// save writes a private file, as a run may hold whole files of the targets, which only root may be allowed to read.
func save(path string, run report.Run) error {
	run.Cured = run.Cured.WithoutPatch()
	var text bytes.Buffer
	if err := report.WriteJSON(&text, run); err != nil {
		return err
	}
	return rewrite.File(path, text.Bytes(), 0o600)
}

// A SavedPlan is a file that check wrote.
type SavedPlan struct {
	// Flags selected its hosts.
	Flags map[string][]string

	path string
	// run has only the hosts with a fix to make, and plans has theirs, by name.
	run   report.Run
	plans map[string]tune.Plan
}

// plainID matches the names that become part of a path on a target.
var plainID = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,63}$`)

// ReadPlan reads a saved plan, and runs nothing that it names.
func ReadPlan(path string) (*SavedPlan, error) {
	run, err := report.Read(path)
	if err != nil {
		return nil, err
	}
	if run.Plan == nil || !plainID.MatchString(run.ID) {
		return nil, fmt.Errorf("%s is a saved run, not a plan; make one with `eetune check --out`", path)
	}
	run.Command, run.Notes = "apply", nil
	run.Hosts = slices.DeleteFunc(run.Hosts, func(r result.Host) bool { return !r.Has(result.Planned) || r.Bad() })
	saved := &SavedPlan{Flags: run.Plan.Flags, path: path, run: run, plans: map[string]tune.Plan{}}
	for _, r := range run.Hosts {
		plan, faithful := tune.SavedPlan(r)
		for cause, fix := range plan.Fixes {
			fix.Candidate = withExpectations(fix.Candidate, r.Profile)
			plan.Fixes[cause], faithful = fix, faithful && plainID.MatchString(fix.Backend)
		}
		if !faithful {
			return nil, fmt.Errorf("in %s, the change for %s is not the one that its diff shows; make the plan again", path,
				r.Name)
		}
		saved.plans[r.Name] = plan
	}
	return saved, nil
}

// withExpectations gives a candidate that states no expectations those which format 1 left unsaid:
// the open-file limit is its trial's, and the hard limit stays. The profile may be nil.
func withExpectations(c plugins.Candidate, profile *setup.Profile) plugins.Candidate {
	if len(c.Expect) > 0 || profile == nil {
		return c
	}
	if c.Trial != nil && c.Trial.Nofile > 0 {
		limit := strconv.FormatInt(c.Trial.Nofile, 10)
		c.Expect = append(c.Expect, plugins.Expectation{What: "a new task's open-file limit",
			Field: "profile.nofile", Equals: limit})
		c.Baseline = &plugins.Trial{Nofile: profile.Nofile}
	}
	c.Expect = append(c.Expect, plugins.Expectation{What: "the hard limit", Field: "facts.nofile_hard", Unchanged: true})
	return c
}

// ApplySaved makes exactly the changes of a saved plan. With narrowed, the user has
// selected among its hosts, and with agreed has said yes beforehand.
// It asks before it reads the inventory, as that may be a program which the plan names.
func (j *Job) ApplySaved(ctx context.Context, saved *SavedPlan, narrowed, agreed bool) (Applied, error) {
	if saved.run.Cured != nil {
		return j.applySavedCures(ctx, saved, narrowed, agreed)
	}
	if saved.run.Targets != j.Selection.Targets {
		return Applied{}, fmt.Errorf("%s was made with --targets %q; give apply the same, with the same options",
			saved.path, saved.run.Targets)
	}
	t, err := j.newPlanner()
	if err != nil {
		return Applied{}, err
	}
	t.Stamp.Run = saved.run.ID
	if len(saved.plans) == 0 {
		return Applied{Run: (&subjects{job: j, tuner: t}).document("apply", nil, nothingChanged)}, nil
	}
	shown, question := saved.run, "Change %s?"
	if sources := slices.Concat(j.Settings.Inventory, j.Selection.Playbooks); len(sources) > 0 && j.Selection.Targets == "" {
		shown.Notes = []string{"To reach them, Ansible will read, and may run: " + strings.Join(sources, ", ")}
	}
	if narrowed {
		question = "Change those of these %s that you selected?"
	}
	distinct := slices.DeleteFunc(slices.Clone(shown.Hosts), func(r result.Host) bool { return r.SameAs != "" })
	if err := j.askConsent(ctx, shown, question, len(distinct)); err != nil {
		return Applied{}, err
	}

	s, err := j.selectTargets(ctx, t, plugins.Query{})
	if err != nil {
		return Applied{}, err
	}
	defer s.close()
	var plans []tune.Plan
	found := map[string]bool{}
	for _, subject := range s.list {
		if plan, ok := saved.plans[subject.Name()]; ok {
			plan.Subject, found[subject.Name()] = subject, true
			plans = append(plans, plan)
		}
	}
	outcomes := s.apply(ctx, tune.ApproveSaved(plans))
	run := s.document("apply", resultsOf(outcomes), s.settingsAdvice()...)
	for _, r := range saved.run.Hosts {
		if !found[r.Name] && !narrowed && s.sameAs[r.Name] == "" {
			run.Hosts = append(run.Hosts, result.Host{
				Name: r.Name, Status: result.Drifted, Findings: []result.Finding{},
				Error: "it is in the plan but no longer among the targets, so nothing was changed; check it again",
			})
		}
	}
	if len(plans) == 0 {
		run.Notes = append(run.Notes, nothingChanged)
	}
	return Applied{run, true}, nil
}
