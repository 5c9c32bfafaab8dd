// Package launch finds backends and runs each in a process of its own.
package launch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/protocol"
)

// A Plugin is a backend behind gRPC. Its process starts when it is first
// needed, and again after a crash. It checks every answer.
type Plugin struct {
	// Path is the plugin's file, or empty for a built-in one.
	Path string

	name        string
	command     []string
	checksum    string
	description protocol.Description
	given       map[string]string
	options     plugins.Options
	ready       func() error
	timeout     time.Duration
	log         zerolog.Logger

	calls   sync.RWMutex // held alone by a call that is repeated after a crash
	mu      sync.Mutex
	process *process
	crashes int // in a row
}

const (
	maxCrashes = 20
	// disruptLimit bounds a provider's restart, for which the provider has its own, shorter, limit.
	disruptLimit = 6 * time.Hour
	maxItems     = 100
)

// Ready returns why the plugin cannot be used. It starts an external one, to have it describe itself.
func (p *Plugin) Ready() error { return p.ready() }

// Description implements tune.Backend. A plugin that is not ready can do nothing.
func (p *Plugin) Description() protocol.Description {
	if p.Ready() != nil {
		return protocol.Description{Info: plugins.Info{Name: p.name}}
	}
	return p.description
}

// Name is the backend's name.
func (p *Plugin) Name() string { return p.name }

// Options returns the values in force.
func (p *Plugin) Options() plugins.Options { return p.options }

// Configure checks the given options, and adds them to those of the configuration.
func (p *Plugin) Configure(given map[string]string) (err error) {
	if err := p.Ready(); err != nil {
		return err
	}
	maps.Copy(p.given, given)
	p.options, err = p.description.Info.Resolve(p.given)
	return err
}

func (p *Plugin) label() string {
	if p.Path != "" {
		return fmt.Sprintf("plugin %s (%s)", p.Name(), p.Path)
	}
	return "backend " + p.Name()
}

func (p *Plugin) running() (*process, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.crashes >= maxCrashes {
		return nil, fmt.Errorf("it broke %d times in a row, and is not started again", maxCrashes)
	}
	if p.process == nil {
		process, _, err := p.start()
		if err != nil {
			p.crashes++
			return nil, err
		}
		p.process = process
	}
	return p.process, nil
}

// noteEnd notes how a call ended, and ends a process that broke or hung.
func (p *Plugin) noteEnd(used *process, broke bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case !broke:
		p.crashes = 0
	case p.process == used:
		p.crashes++
		p.process = nil
		used.kill()
	}
}

// Close ends the process, if there is one.
func (p *Plugin) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.process != nil {
		p.process.kill()
		p.process = nil
	}
}

// call makes one call with a deadline.
func (p *Plugin) call(ctx context.Context, limit time.Duration, do func(context.Context, *protocol.Client) error) error {
	process, err := p.running()
	if err != nil {
		return fmt.Errorf("%s: %w", p.label(), err)
	}
	callCtx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err = do(callCtx, process.client)

	hung := errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil
	broke := errors.Is(err, protocol.ErrBroken)
	p.noteEnd(process, hung || broke)
	if _, declined := errors.AsType[*plugins.Declined](err); err == nil || declined {
		return err
	}
	switch {
	case hung:
		return fmt.Errorf("%s did not answer within the plugin timeout of %s, and was ended; --log-level debug shows its output",
			p.label(), limit)
	case broke:
		return fmt.Errorf("%s: %w: %s; --log-level debug shows its output",
			p.label(), protocol.ErrBroken, process.lastWords("its process ended"))
	}
	return fmt.Errorf("%s: %w", p.label(), err)
}

// read makes a call that changes nothing. One host's crash takes down every
// host's call, so each is made again, in turn: then only the host at fault fails.
func read[T any](
	ctx context.Context, p *Plugin, do func(context.Context, *protocol.Client) (T, error), check func(T) error,
) (answer T, err error) {
	once := func(ctx context.Context, c *protocol.Client) (err error) {
		answer, err = do(ctx, c)
		return err
	}
	p.calls.RLock()
	err = p.call(ctx, p.timeout, once)
	p.calls.RUnlock()
	if errors.Is(err, protocol.ErrBroken) {
		p.calls.Lock()
		err = p.call(ctx, p.timeout, once)
		p.calls.Unlock()
	}
	if err != nil || check == nil {
		return answer, err
	}
	if err := check(answer); err != nil {
		return *new(T), fmt.Errorf("%s answered nonsense: %w; report it to the plugin's author", p.label(), err)
	}
	return answer, nil
}

func (p *Plugin) with(s plugins.Subject) plugins.Subject {
	s.Options = p.options
	return s
}

var plainName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,63}$`)

// Diagnose implements [plugins.Diagnoser].
func (p *Plugin) Diagnose(ctx context.Context, s plugins.Subject) ([]plugins.Finding, error) {
	return read(ctx, p, func(ctx context.Context, c *protocol.Client) ([]plugins.Finding, error) {
		return c.Diagnose(ctx, p.with(s))
	}, each(func(f plugins.Finding) error {
		if !plainName.MatchString(f.Cause) || f.Summary == "" || f.Cost < 0 ||
			f.Measure != "" && f.Measure != plugins.MeasureTask {
			return fmt.Errorf("the finding %.40q needs a plain cause, a summary, "+
				"a known measure and a cost that is not negative", f.Cause)
		}
		return checkTrial(f.Proof)
	}))
}

// Plan implements [plugins.Planner].
func (p *Plugin) Plan(ctx context.Context, s plugins.Subject, f plugins.Finding) ([]plugins.Candidate, error) {
	return read(ctx, p, func(ctx context.Context, c *protocol.Client) ([]plugins.Candidate, error) {
		return c.Plan(ctx, p.with(s), f)
	}, each(func(c plugins.Candidate) error {
		if c.Change.Empty() {
			return errors.New("a candidate changes nothing")
		}
		err := errors.Join(c.Change.Validate(), checkTrial(c.Trial), checkTrial(c.Baseline))
		for _, e := range c.Expect {
			err = errors.Join(err, e.Validate())
		}
		return err
	}))
}

// Undo implements [plugins.Undoer].
func (p *Plugin) Undo(ctx context.Context, s plugins.Subject, applied plugins.Change) (plugins.Change, error) {
	return read(ctx, p, func(ctx context.Context, c *protocol.Client) (plugins.Change, error) {
		return c.Undo(ctx, p.with(s), applied)
	}, plugins.Change.Validate)
}

// DiagnosePlaybook implements [plugins.PlaybookDiagnoser].
func (p *Plugin) DiagnosePlaybook(ctx context.Context, playbook plugins.Playbook) ([]plugins.PlaybookFinding, error) {
	playbook.Options = p.options
	return read(ctx, p, func(ctx context.Context, c *protocol.Client) ([]plugins.PlaybookFinding, error) {
		return c.DiagnosePlaybook(ctx, playbook)
	}, each(func(f plugins.PlaybookFinding) error {
		if !plainName.MatchString(f.Cause) || f.Summary == "" {
			return fmt.Errorf("the finding %.40q needs a plain cause and a summary", f.Cause)
		}
		return nil
	}))
}

// PlanPlaybook implements [plugins.PlaybookPlanner].
func (p *Plugin) PlanPlaybook(ctx context.Context, project plugins.Project) (*plugins.PlaybookChange, error) {
	project.Options = p.options
	return read(ctx, p, func(ctx context.Context, c *protocol.Client) (*plugins.PlaybookChange, error) {
		return c.PlanPlaybook(ctx, project)
	}, func(change *plugins.PlaybookChange) error {
		if change == nil {
			return nil
		}
		return change.Validate()
	})
}

// Objects implements [plugins.Provider].
func (p *Plugin) Objects(ctx context.Context, q plugins.Query) ([]plugins.Object, error) {
	q.Options = p.options
	return read(ctx, p, func(ctx context.Context, c *protocol.Client) ([]plugins.Object, error) { return c.Objects(ctx, q) }, nil)
}

// Load implements [plugins.Provider].
func (p *Plugin) Load(ctx context.Context, s plugins.Subject) (plugins.State, error) {
	return read(ctx, p, func(ctx context.Context, c *protocol.Client) (plugins.State, error) {
		return c.Load(ctx, p.with(s))
	}, nil)
}

// Measure implements [plugins.Provider].
func (p *Plugin) Measure(ctx context.Context, s plugins.Subject) (took setup.Millis, err error) {
	err = p.call(ctx, disruptLimit, func(ctx context.Context, c *protocol.Client) (err error) {
		if took, err = c.Measure(ctx, p.with(s)); err == nil && (took <= 0 || math.IsInf(float64(took), 0)) {
			err = fmt.Errorf("it measured %s", took)
		}
		return err
	})
	return took.Round(), err
}

// Store implements [plugins.Provider].
func (p *Plugin) Store(ctx context.Context, s plugins.Subject, next plugins.State) error {
	return p.call(ctx, disruptLimit, func(ctx context.Context, c *protocol.Client) error { return c.Store(ctx, p.with(s), next) })
}

func each[T any](check func(T) error) func([]T) error {
	return func(items []T) error {
		if len(items) > maxItems {
			return fmt.Errorf("%d items are above the limit of %d", len(items), maxItems)
		}
		for _, item := range items {
			if err := check(item); err != nil {
				return err
			}
		}
		return nil
	}
}

func checkTrial(t *plugins.Trial) error {
	if t != nil && t.Nofile < 0 {
		return errors.New("a trial has a negative limit")
	}
	return nil
}
