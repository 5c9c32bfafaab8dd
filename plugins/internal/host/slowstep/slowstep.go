// Package slowstep diagnoses from the profile alone: it names whatever took long,
// by measured time and never by a file's name.
package slowstep

import (
	"context"

	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

// Backend is the diagnoser.
var Backend plugins.Backend = backend{}

type backend struct{}

func (backend) Info() plugins.Info {
	return plugins.Info{
		Name: "slow-steps", Summary: "names the slow lookups, mounts, commands, scripts and logins in setup's profile",
	}
}

func (backend) Diagnose(_ context.Context, s plugins.Subject) ([]plugins.Finding, error) {
	p := s.Profile
	// Importing the module is the same work on every host, so it tells how slow
	// or busy this one is. A step is slow only beside that.
	imports := max(p.Imports-p.Compile, 0)
	d := diagnosis{
		Subject: s, floor: max(2.5*s.Preferences.MinGain, 0.75*imports), callFloor: max(2.5*s.Preferences.MinGain, 0.25*imports),
		usualSpawn: imports / 40,
	}
	for _, collector := range p.Collectors {
		d.collector(collector)
	}
	d.bytecode()
	d.login()
	return d.findings(), nil
}

// A diagnosis gives each part of the time to at most one cause.
type diagnosis struct {
	plugins.Subject
	// floor is the least that counts as slow, and callFloor the same for a lookup
	// or a statvfs, which compute next to nothing.
	floor, callFloor setup.Millis
	// usualSpawn is the most that starting a process takes. More is the open-file limit's doing.
	usualSpawn setup.Millis
	charges    []charge
}

// A charge is time laid to a cause.
type charge struct {
	cause     string
	cost      setup.Millis
	perTask   setup.Millis
	culprit   string
	evidence  string
	collector string // whose exclusion would avoid it
	data      map[string]string
}
