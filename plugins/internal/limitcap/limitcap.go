// Package limitcap holds what the backends that cap the open-file limit share.
package limitcap

import (
	"fmt"

	"github.com/eetune/eetune/facts"
	"github.com/eetune/eetune/plugins"
)

// Lowers declines unless the wished cap is below the limit that modules have now.
func Lowers(s plugins.Subject) error {
	now := s.Facts.NofileSoft
	if s.Profile != nil {
		now = facts.Limit(s.Profile.Nofile)
	}
	if facts.Limit(s.Wishes.Nofile) >= now {
		return plugins.Decline("the limit, %s, is not above the cap of %s; a lower cap takes --nofile N", now, facts.Limit(s.Wishes.Nofile))
	}
	return nil
}

// Candidate wraps a change that gives modules the wished soft limit.
func Candidate(s plugins.Subject, change plugins.Change) []plugins.Candidate {
	if s.Wishes.Nofile < plugins.DefaultNofile {
		change.Notes = append(change.Notes, fmt.Sprintf("some databases need %d files, and must then raise their own soft limit", plugins.DefaultNofile))
	}
	return []plugins.Candidate{{Change: change, Trial: &plugins.Trial{Nofile: s.Wishes.Nofile}}}
}
