// Package object makes a provider's own objects subjects of the tuning loop.
package object

import (
	"context"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote"
)

// List returns the subjects that a query selects.
func List(ctx context.Context, provider plugins.Provider, q plugins.Query) ([]tune.Subject, error) {
	objects, err := provider.Objects(ctx, q)
	subjects := make([]tune.Subject, len(objects))
	for i, o := range objects {
		subjects[i] = &subject{provider, o}
	}
	return subjects, err
}

// A subject is its own session, as the provider keeps whatever connection there is.
type subject struct {
	provider plugins.Provider
	object   plugins.Object
}

func (s *subject) Name() string                                     { return s.object.Name }
func (s *subject) Open(context.Context) (tune.Session, error)       { return s, nil }
func (s *subject) View() plugins.Subject                            { return plugins.Subject{Name: s.object.Name} }
func (*subject) Admin(context.Context) (remote.Runner, error)       { return nil, nil }
func (*subject) Warnings(context.Context, []journal.Entry) []string { return nil }
func (*subject) Settled(string, time.Time) bool                     { return false }
func (*subject) MarkSettled(context.Context, string, bool)          {}
func (*subject) Close()                                             {}

func (s *subject) With(context.Context, map[string]string) (tune.Subject, error) { return s, nil }

func (s *subject) Info() tune.Info {
	return tune.Info{Facts: s.object.Facts, Fingerprint: s.object.Identity, Measure: s.object.Measure, Disrupts: true}
}

func (*subject) Review(_ context.Context, p tune.Proposal) tune.Review {
	if len(p.Record.Change.Vars) > 0 {
		return tune.Review{Impossible: "it sets an Ansible variable, and the inventory does not have this host"}
	}
	return tune.Review{Change: p.Record.Change}
}

func (s *subject) Measure(ctx context.Context, _ tune.Measurement) (tune.Sample, error) {
	took, err := s.provider.Measure(ctx, s.View())
	return tune.Sample{Time: took}, err
}

func (s *subject) Journal() journal.Journal {
	return journal.Object{Provider: s.provider, Subject: s.View()}
}
