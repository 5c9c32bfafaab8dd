package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/protocol"
	"github.com/eetune/eetune/remote"
)

// A fakeHost is a stand-in for a host. Its setup takes 1 s, and 2 s more for as long
// as it has neither the file /cure nor the variable cure. Time passes on a fake clock.
type fakeHost struct {
	name       string
	files      map[string]string
	settings   map[string]string // the variables that were kept
	entries    []journal.Entry
	deadline   time.Time // of the revert timer
	timeout    time.Duration
	marks      map[string]time.Time
	locked     bool
	info       Info
	open, runs int
	markedOnIt bool
	// fail, if set, is asked before each operation whether it fails.
	fail func(operation string) error
	// sample, if set, may alter each sample.
	sample func(*Sample, fakeSubject, Measurement)
	review func(Proposal) Review
}

func newHost(name string) *fakeHost {
	return &fakeHost{name: name, files: map[string]string{}, settings: map[string]string{}, marks: map[string]time.Time{},
		info: Info{Fingerprint: "same"}}
}

func (h *fakeHost) cured() bool { return h.files["/cure"] != "" }

func (h *fakeHost) fails(operation string) error {
	if h.fail == nil {
		return nil
	}
	return h.fail(operation)
}

// failWhile makes one operation fail for as long as a condition holds.
func (h *fakeHost) failWhile(operation string, condition func() bool) {
	h.fail = func(now string) error {
		if now == operation && condition() {
			return errors.New(operation + " failed")
		}
		return nil
	}
}

func always() bool { return true }

func (h *fakeHost) states() string {
	var states []string
	for _, e := range h.entries {
		states = append(states, string(e.State))
	}
	return strings.Join(states, ",")
}

func (h *fakeHost) subject() Subject { return &fakeSubject{fakeHost: h} }

// A fakeSubject is also its own session and journal.
type fakeSubject struct {
	*fakeHost
	vars map[string]string
}

func (s *fakeSubject) Name() string { return s.name }

func (s *fakeSubject) Open(ctx context.Context) (Session, error) {
	if err := cmp.Or(ctx.Err(), s.fails("open")); err != nil {
		return nil, err
	}
	s.open++
	return s, nil
}

func (s *fakeSubject) With(_ context.Context, vars map[string]string) (Subject, error) {
	if len(vars) == 0 {
		return s, nil
	}
	return &fakeSubject{s.fakeHost, vars}, s.fails("with")
}

func (s *fakeSubject) Close()                   { s.open-- }
func (s *fakeSubject) Journal() journal.Journal { return s }
func (s *fakeSubject) View() plugins.Subject    { return plugins.Subject{Name: s.name, Task: s} }

func (s *fakeSubject) Info() Info {
	info := s.info
	info.Facts = map[string]any{"mode": cmp.Or(s.files["/mode"], "plain")}
	return info
}

func (s *fakeSubject) Warnings(context.Context, []journal.Entry) []string { return nil }

func (s *fakeSubject) Admin(context.Context) (remote.Runner, error) {
	if err := s.fails("admin"); err != nil {
		return nil, err
	}
	return s, nil
}

// Run knows only cat.
func (s *fakeSubject) Run(_ context.Context, script remote.Script) (remote.Result, error) {
	path, ok := strings.CutPrefix(script.Text, "cat ")
	if !ok {
		return remote.Result{Status: 127}, nil
	}
	return remote.Result{Stdout: []byte(s.files[path] + "\n")}, nil
}

// quickTrial makes setup as fast as the cure does, and slowTrial as slow as it was.
var quickTrial, slowTrial = plugins.Trial{GatherSubset: []string{"quick"}}, plugins.Trial{GatherSubset: []string{"slow"}}

func (s *fakeSubject) Measure(ctx context.Context, m Measurement) (Sample, error) {
	if err := s.fails("measure"); err != nil {
		return Sample{}, err
	}
	s.runs++
	sample := Sample{Time: 1000 + setup.Millis(s.runs%3), CPU: 900, Profile: new(setup.Profile),
		Facts: setup.Facts{"rack": cmp.Or(s.files["/rack"], "4")}}
	trial := strings.Join(m.Trial.GatherSubset, "")
	if trial == "slow" || !s.cured() && s.vars["cure"]+s.settings["cure"] == "" && trial != "quick" {
		sample.Time += 2000
	}
	if s.sample != nil {
		s.sample(&sample, *s, m)
	}
	sample.Profile.Wall = sample.Time
	select {
	case <-time.After(sample.Time.Duration()):
		return sample, nil
	case <-ctx.Done():
		return Sample{}, ctx.Err()
	}
}

func (s *fakeSubject) Review(_ context.Context, p Proposal) Review {
	if s.review != nil {
		return s.review(p)
	}
	return Review{Change: p.Record.Change}
}

func (s *fakeSubject) Settled(key string, since time.Time) bool { return s.marks[key].After(since) }

func (s *fakeSubject) MarkSettled(_ context.Context, key string, onSubject bool) {
	s.marks[key], s.markedOnIt = time.Now(), onSubject
}

func (s *fakeSubject) Lock(context.Context) (func(), error) {
	if s.locked {
		return nil, journal.ErrBusy
	}
	s.locked = true
	return func() { s.locked = false }, nil
}

func (s *fakeSubject) List(context.Context) ([]journal.Entry, error) {
	entries := slices.Clone(s.entries)
	for i, e := range entries {
		for _, edit := range e.Change.Files {
			if now := s.files[edit.Path]; e.State.Active() && now != edit.After.String() {
				entries[i].Drift, entries[i].Edited = "+"+now, now != edit.Before.String()
				entries[i].Entangled = entries[i].Edited
			}
		}
	}
	return entries, s.fails("list")
}

func (s *fakeSubject) entry(r journal.Record) *journal.Entry {
	for i := range slices.Backward(s.entries) {
		if s.entries[i].ID == r.ID {
			return &s.entries[i]
		}
	}
	s.entries = append(s.entries, journal.Entry{Record: r})
	return &s.entries[len(s.entries)-1]
}

func (s *fakeSubject) Begin(ctx context.Context, r journal.Record, timeout time.Duration) error {
	if !r.Change.OnSubject() {
		return nil
	}
	if !s.locked {
		return errors.New("a change began without the lock")
	}
	for _, e := range r.Change.Files {
		if s.files[e.Path] != e.Before.String() {
			return fmt.Errorf("%s has %w", e.Path, journal.ErrStale)
		}
	}
	s.entries = append(s.entries, journal.Entry{Record: r, State: journal.Pending})
	for _, e := range r.Change.Files {
		s.files[e.Path] = e.After.String()
	}
	s.timeout, s.deadline = timeout, time.Now().Add(timeout)
	return cmp.Or(ctx.Err(), s.fails("begin"))
}

// runTimer does what the target's revert timer would have done by now.
func (s *fakeSubject) runTimer() error {
	for _, e := range s.entries {
		if e.State == journal.Pending && time.Now().After(s.deadline) && s.timeout > 0 {
			s.restore(e.Record, journal.Reverted)
			return errors.New("its timer has taken the change back")
		}
	}
	return nil
}

func (s *fakeSubject) Renew(context.Context, journal.Record) error {
	err := cmp.Or(s.fails("renew"), s.runTimer())
	s.deadline = time.Now().Add(s.timeout)
	return err
}

func (s *fakeSubject) Keep(ctx context.Context, r journal.Record) error {
	if err := cmp.Or(ctx.Err(), s.fails("keep"), s.runTimer()); err != nil {
		return err
	}
	maps.Copy(s.settings, r.Change.Vars)
	s.entry(r).State = journal.Kept
	return nil
}

func (s *fakeSubject) TakeBack(ctx context.Context, r journal.Record, end journal.State) error {
	if err := cmp.Or(ctx.Err(), s.fails("take back")); err != nil {
		return err
	}
	for _, e := range r.Change.Files {
		if now := s.files[e.Path]; now != e.After.String() && now != e.Before.String() {
			s.entry(r).State = journal.Reverting
			return errors.New(e.Path + " was changed since")
		}
	}
	s.restore(r, end)
	return nil
}

func (s *fakeSubject) restore(r journal.Record, end journal.State) {
	for _, e := range r.Change.Files {
		s.files[e.Path] = e.Before.String()
	}
	_ = s.End(context.Background(), r, end)
}

func (s *fakeSubject) End(_ context.Context, r journal.Record, end journal.State) error {
	for name := range r.Change.Vars {
		delete(s.settings, name)
	}
	s.entry(r).State = end
	return nil
}

// A toy is a backend. It finds its cause wherever setup takes over 2 s, and plans its candidates.
type toy struct {
	info       plugins.Info
	finding    plugins.Finding
	candidates []plugins.Candidate
	diagnose   func(plugins.Subject) ([]plugins.Finding, error)
	planErr    error
	undo       func(plugins.Subject, plugins.Change) (plugins.Change, error)
}

func write(pathsAndTexts ...string) plugins.Change {
	change := plugins.Change{Summary: "write " + pathsAndTexts[0]}
	for pair := range slices.Chunk(pathsAndTexts, 2) {
		change.Files = append(change.Files, plugins.Edit{Path: pair[0], After: plugins.Text(pair[1])})
	}
	return change
}

func newToy(name string) *toy {
	return &toy{
		info:       plugins.Info{Name: name, Fixes: []string{"slow"}},
		finding:    plugins.Finding{Cause: "slow", Summary: "it is slow", Cost: 2000},
		candidates: []plugins.Candidate{{Change: write("/cure", "yes")}},
	}
}

func (b *toy) setVariable() {
	b.candidates[0].Change = plugins.Change{Summary: "set cure", Vars: map[string]string{"cure": "yes"}}
}

func (b *toy) Description() protocol.Description {
	return protocol.Description{Info: b.info, Diagnoses: true, Plans: true, Undoes: b.undo != nil}
}

func (b *toy) Diagnose(_ context.Context, s plugins.Subject) ([]plugins.Finding, error) {
	if b.diagnose != nil {
		return b.diagnose(s)
	}
	if s.Profile != nil && s.Profile.Wall < 2000 {
		return nil, nil
	}
	return []plugins.Finding{b.finding}, nil
}

func (b *toy) Plan(context.Context, plugins.Subject, plugins.Finding) ([]plugins.Candidate, error) {
	return b.candidates, b.planErr
}

func (b *toy) Undo(_ context.Context, s plugins.Subject, applied plugins.Change) (plugins.Change, error) {
	return b.undo(s, applied)
}

// A world is one host, one backend and the loop.
type world struct {
	*testing.T
	*Tuner
	host    *fakeHost
	backend *toy
	ctx     context.Context
	cancel  func()
	stepsMu sync.Mutex
	// onStep is run when the loop first reports that step.
	onStep map[string]func()
}

// story runs one test on the fake clock, and checks that it leaves no login open and no lock held.
func story(t *testing.T, name string, tell func(w *world)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := &world{T: t, host: newHost("web"), backend: newToy("toy"), onStep: map[string]func(){}}
			w.ctx, w.cancel = context.WithCancel(t.Context())
			w.Tuner = &Tuner{
				Options:  Options{MinGain: verdict.DefaultGain, RevertAfter: 2 * time.Minute, Stamp: journal.Stamp{Run: "run1"}},
				Backends: []Backend{w.backend}, Progress: w.reached,
			}
			tell(w)
			if w.host.open != 0 || w.host.locked {
				t.Errorf("%d logins are left open, and the lock is held: %t", w.host.open, w.host.locked)
			}
		})
	})
}

func (w *world) reached(_, step string) {
	w.stepsMu.Lock()
	do := w.onStep[step]
	delete(w.onStep, step)
	w.stepsMu.Unlock()
	if do != nil {
		do()
	}
}

func (w *world) planned() Plan        { return w.Plan(w.ctx, w.host.subject()) }
func (w *world) checked() result.Host { return w.planned().Result() }

func (w *world) applied() result.Host { return w.appliedPlan(w.planned()) }

func (w *world) appliedPlan(p Plan) result.Host {
	return w.Apply(w.ctx, Approve([]Plan{p})[0]).Result()
}

// expect checks a result's status, and that its error, notes or reasons mention each text.
func (w *world) expect(r result.Host, status result.Status, texts ...string) {
	w.Helper()
	said := r.Error + strings.Join(r.Notes, "\n")
	for _, f := range r.Findings {
		if said += fmt.Sprint(f.PassedOver); f.Fix != nil {
			said += f.Fix.Why + strings.Join(f.Fix.Notes, "\n")
		}
	}
	if r.Status != status || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(said, text) }) {
		w.Errorf("the host is %s, with %q; want %s, with %q", r.Status, said, status, texts)
	}
}

// expectHost checks whether the cure is in place, and the states in the journal.
func (w *world) expectHost(cured bool, states string) {
	w.Helper()
	_ = (&fakeSubject{fakeHost: w.host}).runTimer()
	if got := w.host.cured() || w.host.settings["cure"] != ""; got != cured || w.host.states() != states {
		w.Errorf("cured: %t, journal: %q; want %t, %q", got, w.host.states(), cured, states)
	}
}
