package host

import (
	"context"
	"os"
	"path/filepath"
	"time"
)

// settledKey changes with all that could make an earlier result wrong.
func (s *session) settledKey(terms string) string {
	site, changes := s.host.site, []string{}
	for _, e := range s.book.entries {
		if e.State.Active() {
			changes = append(changes, e.Backend+e.Summary)
		}
	}
	return digest(terms, s.host.Name(), s.spec.Address, s.Traits().Fingerprint, changes, s.spec.Backends, site.Inventory.Version, site.Version)
}

// The controller's mark is an empty file, whose time is when it was made.
func (s *session) markPath(key string) string {
	return filepath.Join(s.host.site.Ansible.CacheDir, "settled", key)
}

func (s *session) Settled(terms string, since time.Time) bool {
	key := s.settledKey(terms)
	mark, err := os.Stat(s.markPath(key))
	return err == nil && mark.ModTime().After(since) || s.book.target.Settled[key].After(since)
}

// MarkSettled ignores failures, as a missing mark costs only time.
func (s *session) MarkSettled(ctx context.Context, terms string, shared bool) {
	key := s.settledKey(terms)
	if path := s.markPath(key); os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = os.WriteFile(path, nil, 0o600)
	}
	if !shared {
		return
	}
	if s.book.target.Root != nil && s.facts.HasJournal {
		_ = s.book.target.MarkSettled(ctx, key, time.Now())
	}
}
