// Package nofile diagnoses a Python that closes every possible descriptor before each command.
package nofile

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/eetune/eetune/facts"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote"
)

// Backend is the diagnoser.
var Backend plugins.Backend = backend{}

type backend struct{}

func (backend) Info() plugins.Info {
	return plugins.Info{Name: "nofile", Summary: "finds a Python that is slowed by a high open-file limit"}
}

const (
	// low is a limit at which the loop costs next to nothing.
	low = 1024
	// probeMax keeps the spawn test short. The loop's cost is linear in the limit.
	probeMax = 1 << 16
	// huge is a limit at which other programs with the same loop stall.
	huge = 1 << 22
)

func (backend) Diagnose(ctx context.Context, s plugins.Subject) ([]plugins.Finding, error) {
	limit := s.Profile.Nofile
	commands, spawning := s.Profile.Spawns()
	if limit <= low || spawning < s.Preferences.MinGain {
		return note(s), nil
	}
	each, err := loopCost(ctx, s, limit)
	if err != nil {
		return nil, err
	}
	// A first estimate only: the trial decides.
	cost := min(each*setup.Millis(commands), spawning)
	if cost < s.Preferences.MinGain {
		return note(s), nil
	}
	return []plugins.Finding{{
		Cause: "nofile",
		Summary: fmt.Sprintf("Python %s closes %s possible descriptors before each command",
			s.Profile.Python, facts.Limit(limit)),
		Cost:     cost.Round(),
		Evidence: append(explain(s, commands, cost), betterPython(s)),
		Advice:   advise(s),
		Proof:    &plugins.Trial{Nofile: min(low, s.Preferences.Nofile)},
	}}, nil
}

//go:embed spawn.py
var spawnTest string

// loopCost returns what the limit adds to each spawn. No version number can say: FreeBSD's packages patch the loop out.
func loopCost(ctx context.Context, s plugins.Subject, limit int64) (setup.Millis, error) {
	tried := min(limit, probeMax)
	out, err := remote.Output(ctx, s.Task, remote.Script{
		Text: fmt.Sprintf("for limit in %d %d; do %s -c %s $limit | tail -n 1; done",
			low, tried, facts.ShellCommand(s.Facts.Interpreter), remote.Quote(spawnTest)),
	})
	var atLow, atTried float64
	if err == nil {
		_, err = fmt.Sscan(string(out), &atLow, &atTried)
	}
	if err != nil {
		return 0, fmt.Errorf("timing a spawn: %w", err)
	}
	if atTried < 1.5*atLow && tried >= 8*low {
		return 0, nil // within noise, where a loop would have multiplied it
	}
	return setup.Millis(1000 * (atTried - atLow) * float64(limit-low) / float64(tried-low)), nil
}

func explain(s plugins.Subject, commands int, cost setup.Millis) (evidence []string) {
	f := s.Facts
	if f.MaxFiles > 0 {
		evidence = append(evidence, fmt.Sprintf("%s of RAM, kern.maxfiles %s, kern.maxfilesperproc %s",
			humanize.IBytes(uint64(f.MemoryBytes)), facts.Limit(f.MaxFiles), facts.Limit(f.MaxFilesPerProc)))
	}
	if f.System().LoginClasses {
		evidence = append(evidence, fmt.Sprintf("%s has login class %s", f.User, f.LoginClass))
	}
	return append(evidence,
		fmt.Sprintf("soft limit %s for %s, from %s", f.NofileSoft, f.User, f.NofileSource),
		fmt.Sprintf("%d commands per setup, about %s more for each", commands, cost/setup.Millis(commands)))
}

func betterPython(s plugins.Subject) string {
	if s.Facts.OS != "FreeBSD" {
		return "Python 3 would fix it too: it has no such loop where /proc is mounted"
	}
	advice := "a newer Python would fix it too: 3.9 and later, and FreeBSD's packages since late 2019, have no such loop"
	if s.Profile.Python >= "3" {
		advice += "; so would fdescfs, mounted on /dev/fd"
	}
	return advice
}

func advise(s plugins.Subject) string {
	if s.Preferences.Nofile <= low {
		return "Use a Python without the loop."
	}
	return fmt.Sprintf("Use a Python without the loop. "+
		"Or pass --nofile %d for the whole gain, which is too few files for some daemons that a task may start.", low)
}

func note(s plugins.Subject) []plugins.Finding {
	if s.Facts.NofileSoft < huge || s.Profile.Nofile < huge {
		return nil
	}
	return []plugins.Finding{{
		Cause: "nofile", Unmeasured: true,
		Summary: fmt.Sprintf("setup does not feel the open-file limit of %s, but old rpm, "+
			"apt or fakeroot can stall on it for hours", s.Facts.NofileSoft),
	}}
}
