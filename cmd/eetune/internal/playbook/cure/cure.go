// Package cure tries changes to a project's settings on its own playbook, and keeps those that prove faster.
//
// [Apply] is the loop, and each step has a file:
//
//	baseline.go  run the playbook as it is; forreal.go does so without --check, and resume.go keeps that run
//	hosts.go     have the hosts fixed, and take back fixes that change a result
//	plan.go      ask backends for cures, price them, and ask the user
//	prove.go     take turns with and without a cure; same.go compares the results
//	reach.go     try a cure on the routes and hosts that those runs did not use
//	outcome.go   work out the figures
//	write.go     put what was proven into ansible.cfg
//
// What a cure sets, risks and needs comes from its backend, as data. Only the plugins
// that eetune itself puts into a project are known here, in folders.go.
package cure

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/protocol"
)

// A Request is all that the trials of one playbook need.
type Request struct {
	Options
	Playbook   Playbook
	Writer     Writer
	Planners   []Planner
	Diagnosers []playbook.Diagnoser
	// Hosts is nil if no host is to be fixed.
	Hosts HostFixer
	User  User
}

// Options are the user's choices.
type Options struct {
	MinGain verdict.Gain
	// Named lists the backends whose change of behaviour the user has agreed to.
	Named []string
	// Accepted lists, each as FILE:LINE:FIELD, the results that may differ.
	// The field "changed" lets a task report a change in real runs.
	Accepted []string
	// AskEach has the user asked about what is neither named nor accepted. Without it, the answer is no.
	AskEach bool
	Force   bool
	// ForReal leaves --check out after the first run.
	ForReal bool
}

// A Playbook is what is tried.
type Playbook struct {
	// Names has the playbooks as they were typed.
	Names, Hosts []string
	Forks        int
	Survey       *inventory.Survey
	// Project is what backends are told, but for the run and the facts.
	Project plugins.Project
	// Circumstances is the same for two commands that run alike. Without it, an interrupted apply does not resume.
	Circumstances string
	// Run runs the playbook once, and calls each with every result.
	Run func(ctx context.Context, t Trial, each func(playbook.Result)) (playbook.Observed, error)
}

// A Planner is a backend that proposes a cure for a playbook.
type Planner interface {
	Description() protocol.Description
	plugins.PlaybookPlanner
}

// A User is whoever watches the trials.
type User interface {
	// Agree shows a plan, which may be nil, and notes. It returns nil if the user agrees.
	Agree(ctx context.Context, plan *result.Cured, notes []string, question string) error
	// Begin says what a run is for, and returns what to call at its end.
	Begin(what string) (done func())
	// Tell shows a part of a task's result, which no report may hold. A log gets the second text.
	Tell(onTerminal, inLog string)
}

// An Outcome is what became of a playbook.
type Outcome struct {
	Cured result.Cured
	Notes []string
}

// Apply runs the playbook, has its hosts fixed, tries the cures and writes those that it has proven.
// An error means that nothing was changed. Any other failure is part of the outcome.
func Apply(ctx context.Context, r Request) (Outcome, error) {
	scratch, err := os.MkdirTemp("", "eetune-")
	if err != nil {
		return Outcome{}, err
	}
	defer os.RemoveAll(scratch)
	t := &trials{Request: r, scratch: scratch, playbookHashes: hashes(r.Writer.Playbooks)}

	// The playbook runs first, so that no host is changed for one that fails.
	for _, step := range []func(context.Context) error{t.runBaseline, t.fixHosts, t.tryCures} {
		if err = step(ctx); err != nil {
			break
		}
	}
	if ctx.Err() == nil {
		t.box().Remove()
	}
	failed, isFailure := errors.AsType[*failure](err)
	if err != nil && !isFailure {
		if !t.hostsChanged {
			return Outcome{}, err
		}
		failed = &failure{reason: "the trials ended early, after the hosts were changed: " + err.Error()}
	}

	tried := t.outcome(ctx, failed)
	written := r.Writer.Write(ctx, tried.Cured)
	written.Notes = append(tried.Notes, written.Notes...)
	written.Cured.Error = cmp.Or(tried.Cured.Error, written.Cured.Error)
	return written, nil
}

// A failure ends the trials with a result to report. The playbook is not run again after it.
type failure struct {
	reason      string
	unreachable bool
}

func (f *failure) Error() string { return f.reason }
