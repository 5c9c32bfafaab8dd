package cli

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/tune"
)

// savedFlags decide the route and the verdict, and cannot hold a secret.
var savedFlags = []string{"inventory", "user", "connection", "become", "become-method", "become-user", "playbook", "jails", "min-gain"}

// planningFlags have done their work once a plan is saved.
var planningFlags = []string{"backend", "nofile", "force", "limit"}

// patternKey holds the host pattern among a plan's flags.
const patternKey = "pattern"

func savePlan(path string, run report.Run, cmd *cobra.Command, args []string) error {
	run.Plan = &report.Plan{Flags: map[string][]string{patternKey: args}}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if slices.Contains(savedFlags, f.Name) {
			run.Plan.Flags[f.Name] = values(f)
		}
	})
	var text bytes.Buffer
	if err := report.WriteJSON(&text, run); err != nil {
		return err
	}
	// It holds whole files of the targets, which may be for root's eyes.
	if err := renameio.WriteFile(path, text.Bytes(), 0o600); err != nil {
		return fmt.Errorf("the plan cannot be saved: %w", err)
	}
	return nil
}

var plainID = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,63}$`)

// loadPlan returns a job for the plan's hosts, and their plans in the same order.
func (a *app) loadPlan(cmd *cobra.Command, args []string, path string) (*job, []tune.Result, error) {
	run, err := report.Read(path)
	if err != nil {
		return nil, nil, err
	}
	if run.Plan == nil || !plainID.MatchString(run.ID) {
		return nil, nil, fmt.Errorf("%s is a saved run, not a plan; make one with `eetune check --out`", path)
	}
	if run.Targets != a.targets {
		return nil, nil, fmt.Errorf("%s was made with --targets %q; give apply the same, with the same options", path, run.Targets)
	}
	planned := map[string]tune.Result{}
	for _, r := range run.Hosts {
		for _, f := range r.Findings {
			if f.Is(tune.Planned) && (!f.Fix.Faithful() || !plainID.MatchString(f.Backend)) {
				return nil, nil, fmt.Errorf("in %s, the change for %s is not the one that its diff shows; make the plan again", path, r.Name)
			}
		}
		if r.Has(tune.Planned) {
			planned[r.Name] = r
		}
	}

	narrowed := len(args) > 0 || cmd.Flags().Changed("limit")
	if len(args) == 0 {
		args = run.Plan.Flags[patternKey]
	}
	for _, name := range savedFlags {
		if cmd.Flags().Changed(name) {
			continue
		}
		for _, value := range run.Plan.Flags[name] {
			if err := cmd.Flags().Set(name, value); err != nil {
				return nil, nil, fmt.Errorf("%s: %w", path, err)
			}
		}
	}
	if err := a.load(); err != nil {
		return nil, nil, err
	}
	j, err := a.newJob(cmd.Context(), "apply --plan", args)
	if err != nil {
		return nil, nil, err
	}
	j.command, j.tuner.Stamp.Run = "apply", run.ID

	var plans []tune.Result
	j.fleet.Subjects = slices.DeleteFunc(j.fleet.Subjects, func(s tune.Subject) bool {
		r, ok := planned[s.Name()]
		if delete(planned, s.Name()); ok {
			r.SameAs = ""
			plans = append(plans, r)
		}
		return !ok
	})
	for _, r := range run.Hosts {
		if _, missing := planned[r.Name]; missing && !narrowed && j.sameAs[r.Name] == "" {
			j.extra = append(j.extra, tune.Result{
				Name: r.Name, Status: tune.Drifted, Findings: []tune.Finding{},
				Error: "it is in the plan but no longer among the targets, so nothing was changed; check it again",
			})
		}
	}
	return j, plans, nil
}
