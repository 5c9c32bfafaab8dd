package host

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
)

// settledKey changes with all that could make an earlier result wrong.
func (s *session) settledKey(options string) string {
	site, changes := s.host.site, []string{}
	for _, e := range s.journal.entries {
		if e.State.Active() {
			changes = append(changes, e.Backend+e.Summary)
		}
	}
	return digest(options, s.host.Name(), s.host.spec.Address, s.Info().Fingerprint, changes, s.host.spec.Backends,
		site.Inventory.Version, bundle.Version())
}

// The controller's mark is an empty file, whose time is when it was made.
func (s *session) markPath(key string) string {
	return filepath.Join(s.host.site.SettledDir, key)
}

func (s *session) Settled(options string, since time.Time) bool {
	key := s.settledKey(options)
	mark, err := os.Stat(s.markPath(key))
	return err == nil && mark.ModTime().After(since) || s.journal.target.Settled[key].After(since)
}

// MarkSettled ignores failures, as a missing mark costs only time.
func (s *session) MarkSettled(ctx context.Context, options string, onHost bool) {
	key := s.settledKey(options)
	if path := s.markPath(key); os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = os.WriteFile(path, nil, 0o600)
	}
	if !onHost {
		return
	}
	if s.journal.target.Root != nil && s.facts.HasJournal {
		_ = s.journal.target.MarkSettled(ctx, key, time.Now())
	}
}
