package setup

import (
	"fmt"
	"math"
	"time"
)

// Millis is a time in milliseconds.
type Millis float64

// ToMillis rounds d to a tenth of a millisecond.
func ToMillis(d time.Duration) Millis { return (Millis(d) / Millis(time.Millisecond)).Round() }

// Round rounds to a tenth of a millisecond.
func (m Millis) Round() Millis { return Millis(math.Round(float64(m)*10) / 10) }

// Duration converts m.
func (m Millis) Duration() time.Duration { return time.Duration(m * Millis(time.Millisecond)) }

func (m Millis) String() string {
	switch size := math.Abs(float64(m)); {
	case size < 9.95:
		return fmt.Sprintf("%.1f ms", float64(m))
	case size < 999.5:
		return fmt.Sprintf("%.0f ms", float64(m))
	case size < 9995:
		return fmt.Sprintf("%.2f s", float64(m)/1000)
	}
	return fmt.Sprintf("%.1f s", float64(m)/1000)
}

// A Profile says where one run of setup spent its time, by the target's clock.
type Profile struct {
	Wall Millis `json:"wall_ms"`
	CPU  Millis `json:"cpu_ms"`

	Start      Millis      `json:"start_ms"`   // until the interpreter runs its first line
	Imports    Millis      `json:"imports_ms"` // unpacking and importing the module
	Collectors []Collector `json:"collectors"`
	Exit       Millis      `json:"exit_ms"` // printing the result and cleaning up

	// Compile is the part of the run spent compiling standard library files
	// that have no cached bytecode.
	Compile Millis `json:"compile_ms"`
	// Stopped says why the run was cut short: [Stalled], [Flooded], or empty.
	Stopped string `json:"stopped,omitempty"`

	Python     string `json:"python"` // its version
	Executable string `json:"executable"`
	Stdlib     string `json:"stdlib"`
	// Nofile is the soft open-file limit inside the module.
	Nofile int64 `json:"nofile"`

	// A few of the gathered facts, which explain times.
	Interfaces int    `json:"interfaces"`
	FQDN       string `json:"fqdn,omitempty"`
	Address    string `json:"address,omitempty"`

	// Login is the way to the module, by the controller's clock; it is no part of Wall.
	Login *Login `json:"login,omitempty"`
}

// Reasons for which a run is cut short.
const (
	Stalled = "stalled" // one step outlasted the deadline
	Flooded = "flooded" // the module's memory grew past the bound
)

// A Collector is one of setup's fact collectors.
type Collector struct {
	Name       string `json:"name"` // as gather_subset spells it
	Time       Millis `json:"time_ms"`
	Unfinished bool   `json:"unfinished,omitempty"`
	Steps      []Step `json:"steps,omitempty"` // slowest first
}

// Kinds of Step.
const (
	Command = "command"
	Lookup  = "lookup" // of a host name
	Mount   = "mount"  // statvfs
)

// A Step sums a collector's calls of one program, name or mount. Mounts that
// answer quickly share one Step without a name.
type Step struct {
	Kind  string `json:"kind"`
	Name  string `json:"name"`
	Count int    `json:"count"`
	// Time counts overlapping calls once.
	Time Millis `json:"time_ms"`
	// Spawn is the part of Time spent starting processes.
	Spawn Millis `json:"spawn_ms,omitempty"`
	// Slowest is the longest call, and Detail its command line or the address that it found.
	Slowest    Millis `json:"slowest_ms"`
	Detail     string `json:"detail,omitempty"`
	Unfinished bool   `json:"unfinished,omitempty"`
}

// Login holds what is paid before a module starts.
type Login struct {
	Connect     Millis `json:"connect_ms"`
	KeyExchange Millis `json:"key_exchange_ms"`
	Auth        Millis `json:"auth_ms"`
	Session     Millis `json:"session_ms"` // PAM and MOTD, once a connection
	Shell       Millis `json:"shell_ms"`   // an empty command, with its round trips
	Become      Millis `json:"become_ms"`
	// RoundTrip is the network's delay, or zero if it is unknown.
	RoundTrip Millis `json:"round_trip_ms"`
}

// PerConnection is what each new connection costs before its first command.
func (l Login) PerConnection() Millis { return l.Connect + l.KeyExchange + l.Auth + l.Session }

// Spawns returns how many processes the run started, and the time that starting them took.
func (p *Profile) Spawns() (count int, cost Millis) {
	for _, c := range p.Collectors {
		for _, step := range c.Steps {
			if step.Kind == Command {
				count += step.Count
				cost += step.Spawn
			}
		}
	}
	return count, cost
}

// Attributed is the part of Wall that the profile's phases and collectors account for.
func (p *Profile) Attributed() Millis {
	total := p.Start + p.Imports + p.Exit
	for _, c := range p.Collectors {
		total += c.Time
	}
	return total
}
