package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/eetune/eetune/cmd/eetune/internal/job"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

// cureFlags are those of apply that concern a playbook alone.
type cureFlags struct {
	job.CureOptions
	out string
}

func (f *cureFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.Fast, "fast", false, "for a playbook: also try eetune's own connection, under which sudo logs one command for a run")
	cmd.Flags().BoolVar(&f.ForReal, "for-real", false, "for a playbook: make the trials without --check, on hosts where it changes nothing")
	cmd.Flags().StringVar(&f.out, "out", "", "for a playbook: make the trials, save the plan to `FILE`, and change nothing")
	onePattern := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if namesPlaybook(cmd, args) {
			return checkBeforeDash(cmd)
		} else if *f != (cureFlags{}) {
			return errors.New("--fast, --for-real and --out are for a playbook, as in `eetune apply --fast -- ansible-playbook site.yml`; for hosts, `eetune check --out` saves a plan")
		}
		return onePattern(cmd, args)
	}
}

// namesPlaybook reports whether a command line follows --. One word there is still a host pattern.
func namesPlaybook(cmd *cobra.Command, args []string) bool {
	return cmd.ArgsLenAtDash() >= 0 && len(args)-cmd.ArgsLenAtDash() >= 2
}

// checkBeforeDash refuses all that would choose hosts a second time.
func checkBeforeDash(cmd *cobra.Command) (err error) {
	const advice = "the playbook's own command line chooses the hosts"
	if cmd.ArgsLenAtDash() > 0 {
		return fmt.Errorf("a host pattern is not taken before --, as %s; use --limit there", advice)
	}
	ansibles := ansibleFlags()
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if f.Name == "inventory" || ansibles.Lookup(f.Name) != nil {
			err = fmt.Errorf("--%s is not taken before --, as %s; put it after ansible-playbook", f.Name, advice)
		} else if slices.Contains([]string{"plan", "playbook", "targets", "jails"}, f.Name) {
			err = fmt.Errorf("--%s cannot be used with a playbook's command line; leave one out", f.Name)
		}
	})
	return err
}

func (a *app) curePlaybook(cmd *cobra.Command, argv []string, flags cureFlags) error {
	if info, err := os.Stat(filepath.Dir(flags.out)); err != nil || !info.IsDir() { // it would otherwise be found out after the trials
		return fmt.Errorf("the plan cannot be saved, as there is no folder %s", filepath.Dir(flags.out))
	}
	j, err := a.newJob(nil, a.user(report.Detail{Recovery: true}))
	if err != nil {
		return err
	}
	flags.Agreed, flags.ReadOnly = a.yes, flags.out != ""
	cured, err := j.CurePlaybook(cmd.Context(), argv, flags.CureOptions)
	if err != nil {
		return a.explainRefusal(err)
	}
	if cured.Complaint != "" {
		report.NewTerminal(os.Stderr).Say("Ansible says: %.500s", strings.Join(strings.Fields(cured.Complaint), " "))
	}
	selection := selectionToSave(cmd, cured.Selection)
	var next []string
	saved := flags.out
	switch {
	case cured.Cured.RecordingBefore == nil:
		saved = ""
	case saved != "":
		if err := job.SavePlan(saved, cured.Run, selection); err != nil {
			return err
		}
		next = append(next, "To make the changes:", again(cmd, "apply", []string{"--plan", saved}, append(planningFlags, "fast", "for-real")...))
	default:
		saved = job.KeepLastApply(cured.Run)
	}
	if cured.Cured.SkipsMuch() {
		cured.Notes = append(cured.Notes, "--check left many tasks out. If the playbook has nothing to change, --for-real proves more: it really runs every task, several times.")
	}
	if saved != "" && cured.Cured.After > 0 {
		next = append(next, "For both timelines:", shellquote.Join("eetune", "report", saved, "--html", "timelines.html"))
	}
	if cured.Cured.Has(result.CureKept) || slices.ContainsFunc(cured.Hosts, result.Host.Fixed) {
		var words []string
		for _, source := range selection["inventory"] {
			words = append(words, "-i", source)
		}
		next = append(next, "To take it back:", again(cmd, "undo", words, "backend")+" --run "+cured.ID)
	}
	return a.print(cured.Run, report.Detail{Brief: slices.ContainsFunc(cured.Hosts, result.Host.Fixed)}, next...)
}

// selectionToSave is flagsToSave for the options of a playbook's command line.
func selectionToSave(cmd *cobra.Command, words []string) map[string][]string {
	flags := flagsToSave(cmd, nil)
	for _, word := range words {
		name, value, hasValue := strings.Cut(strings.TrimPrefix(word, "--"), "=")
		if !hasValue {
			value = "true"
		}
		if slices.Contains(savedFlags, name) {
			flags[name] = append(flags[name], value)
		}
	}
	return flags
}
