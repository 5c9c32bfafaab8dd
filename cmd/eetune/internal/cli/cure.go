package cli

import (
	"errors"
	"fmt"
	"os/exec"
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
type cureFlags struct{ job.CureOptions }

func (f *cureFlags) add(cmd *cobra.Command) {
	own := pflag.NewFlagSet("playbook", pflag.ContinueOnError)
	own.SortFlags = false
	own.BoolVar(&f.Fast, "fast", false, "also try eetune's own connection, under which sudo logs one command for many tasks")
	own.BoolVar(&f.ForReal, "for-real", false, "make the trials without --check, on hosts where the playbook changes nothing")
	own.BoolVar(&f.RunScript, "run-script", false, "with --yes, really run a wrapper script as far as its ansible-playbook")
	own.StringArrayVar(&f.Accepted, "accept", nil, "let the result `FILE:LINE:FIELD` differ; "+
		"the field changed lets that task act in real runs, and route lets its route stay unproven")
	own.StringVar(&f.Out, "out", "", "make the trials, save the plan to `FILE`, and change nothing")
	own.VisitAll(func(flag *pflag.Flag) { flag.Annotations = map[string][]string{flagGroup: {forPlaybook}} })
	cmd.Flags().AddFlagSet(own)
	for _, name := range notWithPlaybook() {
		_ = cmd.Flags().SetAnnotation(name, flagGroup, []string{forHosts}) // it fails only for a flag that is not there
	}
	cmd.SetUsageFunc(groupedUsage)

	onePattern := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if namesPlaybook(cmd, args) {
			return checkBeforeDash(cmd)
		} else if f.Fast || f.ForReal || f.RunScript || f.Out != "" || f.Accepted != nil {
			return errors.New("--fast, --for-real, --run-script, --accept and --out are for a playbook, " +
				"as in `eetune apply --fast -- ansible-playbook site.yml`; " +
				"for hosts, `eetune check --out` saves a plan")
		}
		return onePattern(cmd, args)
	}
}

// flagGroup is the annotation that gives the heading under which apply's help lists a flag.
const flagGroup = "eetune-group"

const (
	forBoth     = "Flags"
	forPlaybook = "Flags for a playbook, before --"
	forHosts    = "Flags for hosts, without a playbook's command line"
)

// IsForPlaybook reports whether a flag of apply needs a playbook's command line.
func IsForPlaybook(f *pflag.Flag) bool { return slices.Contains(f.Annotations[flagGroup], forPlaybook) }

func groupedUsage(cmd *cobra.Command) error {
	text := fmt.Sprintf("Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
	for _, heading := range []string{forPlaybook, forHosts, forBoth} {
		group := pflag.NewFlagSet(heading, pflag.ContinueOnError)
		group.SortFlags = false
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if append(slices.Clone(f.Annotations[flagGroup]), forBoth)[0] == heading {
				group.AddFlag(f)
			}
		})
		text += fmt.Sprintf("\n%s:\n%s", heading, group.FlagUsages())
	}
	_, err := fmt.Fprintf(cmd.OutOrStderr(), "%s\nGlobal Flags:\n%s", text, cmd.InheritedFlags().FlagUsages())
	return err
}

// hostFlags are those of eetune's own that choose hosts in another way than a playbook's command line.
var hostFlags = []string{"plan", "playbook", "targets", "jails"}

func notWithPlaybook() []string {
	names := append([]string{"inventory"}, hostFlags...)
	ansibleFlags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	return names
}

// namesPlaybook reports whether a command line follows --. One word there is still a host pattern, unless it is a program's path.
func namesPlaybook(cmd *cobra.Command, args []string) bool {
	if cmd.ArgsLenAtDash() < 0 {
		return false
	}
	words := args[cmd.ArgsLenAtDash():]
	if len(words) == 1 && strings.Contains(words[0], "/") {
		_, err := exec.LookPath(words[0])
		return err == nil
	}
	return len(words) >= 2
}

// checkBeforeDash refuses all that would choose hosts a second time.
func checkBeforeDash(cmd *cobra.Command) (err error) {
	const advice = "the playbook's own command line chooses the hosts"
	if cmd.ArgsLenAtDash() > 0 {
		return fmt.Errorf("a host pattern is not taken before --, as %s; use --limit there", advice)
	}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if slices.Contains(hostFlags, f.Name) {
			err = fmt.Errorf("--%s cannot be used with a playbook's command line; leave one out", f.Name)
		} else if slices.Contains(notWithPlaybook(), f.Name) {
			err = fmt.Errorf("--%s is not taken before --, as %s; put it after ansible-playbook", f.Name, advice)
		}
	})
	return err
}

func (a *app) curePlaybook(cmd *cobra.Command, argv []string, options job.CureOptions) error {
	j, err := a.newJob(nil, a.user(report.Detail{Recovery: true}))
	if err != nil {
		return err
	}
	options.Agreed = a.yes
	options.Flags = func(selection []string) map[string][]string { return selectionToSave(cmd, selection) }
	cured, err := j.CurePlaybook(cmd.Context(), argv, options)
	if err != nil {
		return a.explainRefusal(err)
	}
	var next []string
	if options.Out != "" && cured.SavedTo != "" {
		done := slices.Concat(planningFlags, []string{"fast", "for-real", "run-script", "accept"})
		next = append(next, "To make the changes:", again(cmd, "apply", []string{"--plan", cured.SavedTo}, done...))
	}
	if cured.SavedTo != "" && cured.Cured.After > 0 {
		next = append(next, "For both timelines:", shellquote.Join("eetune", "report", cured.SavedTo, "--html", "timelines.html"))
	}
	if cured.Changed() {
		var words []string
		for _, source := range cured.Flags["inventory"] {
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
