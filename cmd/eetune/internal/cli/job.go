package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/job"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
)

// newJob turns the flags into a job.
func (a *app) newJob(args []string, user job.User) (*job.Job, error) {
	if err := a.findBackends(); err != nil {
		return nil, err
	}
	j := a.jobWithoutPlugins(args, user)
	j.Plugins = a.backends
	return j, a.configureBackends()
}

func (a *app) jobWithoutPlugins(args []string, user job.User) *job.Job {
	set := func(flag string) bool { value, _ := a.ansibleFlags.GetBool(flag); return value }
	limit, _ := a.ansibleFlags.GetString("limit")
	return &job.Job{
		Settings: a.settings, Force: a.force, User: user, Progress: a.progress, Log: a.log,
		Selection: job.Selection{
			Pattern: strings.Join(args, ""), Limit: limit, Targets: a.targets, Playbooks: a.playbooks,
			Arguments:   flagsToArgs(a.ansibleFlags, func(name string) bool { return !isPrompt(name) }),
			AskPassword: set("ask-pass"), AskBecomePassword: set("ask-become-pass"), AskVaultPassword: set("ask-vault-pass"),
		},
	}
}

// print writes a run to stdout, and returns its exit status as an error. Next holds pairs of a label and a command.
func (a *app) print(run report.Run, detail report.Detail, next ...string) error {
	if a.settings.Format == "json" {
		if err := report.WriteJSON(a.stdout, run.Public()); err != nil {
			return err
		}
		return status(run.ExitStatus(a.exitCode))
	}
	detail.Profiles = detail.Profiles || a.verbose > 0
	a.out.Run(run, detail)
	for pair := range slices.Chunk(next, 2) {
		a.out.Command(pair[0], pair[1])
	}
	return status(run.ExitStatus(a.exitCode))
}

// explainRefusal gives a program that reads JSON the plan for which there was no consent.
func (a *app) explainRefusal(err error) error {
	if refused, ok := errors.AsType[*job.Refused](err); ok && a.settings.Format == "json" {
		return errors.Join(report.WriteJSON(a.stdout, refused.Plan.Public()), err)
	}
	return err
}
