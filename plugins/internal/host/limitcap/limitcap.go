// Package limitcap holds what the backends share about the open-file limit.
package limitcap

import (
	"fmt"
	"strconv"

	"github.com/eetune/eetune/facts"
	"github.com/eetune/eetune/plugins"
)

// HardLimitStays is expected of every built-in change: only root could raise a hard limit again, and a daemon may need it.
var HardLimitStays = plugins.Expectation{What: "the hard limit", Field: "facts.nofile_hard", Unchanged: true}

// Lowers declines unless the cap that the user asks for is below the limit that modules have now.
func Lowers(s plugins.Subject) error {
	now := s.Facts.NofileSoft
	if s.Profile != nil {
		now = facts.Limit(s.Profile.Nofile)
	}
	if facts.Limit(s.Preferences.Nofile) >= now {
		return plugins.Decline("the limit, %s, is not above the cap of %s; a lower cap takes --nofile N",
			now, facts.Limit(s.Preferences.Nofile))
	}
	return nil
}

// Candidate wraps a change that gives modules the soft limit that the user asks for.
func Candidate(s plugins.Subject, change plugins.Change) []plugins.Candidate {
	if s.Preferences.Nofile < plugins.DefaultNofile {
		change.Notes = append(change.Notes,
			fmt.Sprintf("some databases need %d files, and must then raise their own soft limit", plugins.DefaultNofile))
	}
	limit := s.Preferences.Nofile
	candidate := plugins.Candidate{Change: change, Trial: &plugins.Trial{Nofile: limit}, Expect: []plugins.Expectation{
		{What: "a new task's open-file limit", Field: "profile.nofile", Equals: strconv.FormatInt(limit, 10)},
		HardLimitStays,
	}}
	if s.Profile != nil {
		candidate.Baseline = &plugins.Trial{Nofile: s.Profile.Nofile}
	}
	return []plugins.Candidate{candidate}
}
