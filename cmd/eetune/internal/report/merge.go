package report

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
)

// mergeCommand is the Command of a merged run.
const mergeCommand = "report"

// Merged is several runs as one, with each host as the latest left it. It can be read and merged again.
type Merged struct {
	Run
	// History has, for each host, every run that it was in, oldest first.
	History map[string][]Visit `json:"history"`
	// Comparisons has the hosts that were in more than one.
	Comparisons []Comparison `json:"comparisons"`
}

// A Source names a run.
type Source struct {
	Run     string    `json:"run"`
	Command string    `json:"command"`
	Time    time.Time `json:"time"`
}

// A Visit is how one run left one host.
type Visit struct {
	Source
	Status result.Status  `json:"status"`
	Timing *result.Timing `json:"timing,omitempty"`
	// Proven says that the run kept a change, having proven it faster.
	Proven bool `json:"proven,omitempty"`
	// Kept is how many of eetune's changes were in force.
	Kept int `json:"kept,omitempty"`
}

func visit(run Run, r result.Host) Visit {
	v := Visit{Source: Source{run.ID, run.Command, run.Time.UTC()}, Status: r.Status, Timing: r.Before}
	for _, change := range r.Changes {
		if change.State == journal.Kept && change.Drift == "" {
			v.Kept++
		}
	}
	if r.Improved() {
		v.Timing, v.Proven = r.After, true
	}
	return v
}

// Merge reads saved runs. Of two that ended in the same second, the one named last is the later.
func Merge(minGain verdict.Gain, paths ...string) (Merged, error) {
	parts := make([]Merged, len(paths))
	for i, path := range paths {
		var err error
		if parts[i], err = readPart(path); err != nil {
			return Merged{}, err
		}
	}
	return merge(parts, minGain), nil
}

func readPart(path string) (Merged, error) {
	run, err := Read(path)
	if err != nil {
		return Merged{}, err
	}
	if slices.ContainsFunc(run.Hosts, func(r result.Host) bool { return r.Name == "" || r.Status == "" }) {
		return Merged{}, fmt.Errorf("%s has hosts without a status, so it is not a saved run; save one with `eetune check --format json`", path)
	}
	part := single(run)
	if run.Command != mergeCommand {
		return part, nil
	}
	history, err := readHistory(path)
	if err != nil {
		return part, fmt.Errorf("%s is a merged run whose history cannot be read (%w); name it as a file, "+
			"or merge its runs again", path, err)
	}
	for name := range part.History {
		if len(history[name]) > 0 {
			part.History[name] = history[name]
		}
	}
	return part, nil
}

func readHistory(path string) (map[string][]Visit, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var merged struct{ History map[string][]Visit }
	err = json.NewDecoder(transform.NewReader(file, unicode.BOMOverride(transform.Nop))).Decode(&merged)
	return merged.History, err
}

// single makes one run ready for merging.
func single(run Run) Merged {
	part := Merged{Run: run.Public(), History: map[string][]Visit{}}
	for _, r := range run.Hosts {
		part.History[r.Name] = []Visit{visit(run, r)}
	}
	return part
}

func merge(parts []Merged, minGain verdict.Gain) Merged {
	m := Merged{
		Run:     Run{Version: Version, Command: mergeCommand, Hosts: []result.Host{}, Findings: []Shared{}},
		History: map[string][]Visit{}, Comparisons: []Comparison{},
	}
	// position is a host's in m.Hosts, and winner the part that its result is from.
	position, winner := map[string]int{}, map[string]int{}
	for i, part := range parts {
		if part.Time.After(m.Time) {
			m.Time = part.Time
		}
		for _, r := range part.Hosts {
			known, visits := m.History[r.Name], part.History[r.Name]
			if known == nil {
				position[r.Name], m.Hosts = len(m.Hosts), append(m.Hosts, r)
			}
			if known == nil || !last(visits).Time.Before(last(known).Time) {
				m.Hosts[position[r.Name]], winner[r.Name] = r, i
			}
			known = slices.DeleteFunc(known, func(v Visit) bool {
				return slices.ContainsFunc(visits, func(same Visit) bool { return same.Source == v.Source })
			})
			known = append(known, visits...)
			slices.SortStableFunc(known, func(a, b Visit) int { return a.Time.Compare(b.Time) })
			m.History[r.Name] = known
		}
	}
	for i, part := range parts {
		m.adopt(part, func(host string) bool { return winner[host] == i }, len(parts) > 1)
	}
	for _, r := range m.Hosts {
		if visits := m.History[r.Name]; len(visits) > 1 {
			m.Comparisons = append(m.Comparisons, compareVisits(r.Name, visits, minGain))
		}
	}
	if len(parts) == 1 {
		m.ID, m.Cured = parts[0].ID, parts[0].Cured
	}
	return m
}

// adopt takes over what a part says of the run as a whole, as far as its hosts are still current.
func (m *Merged) adopt(part Merged, current func(host string) bool, several bool) {
	for _, shared := range part.Findings {
		shared.Hosts = slices.DeleteFunc(slices.Clone(shared.Hosts), func(host string) bool { return !current(host) })
		switch i := slices.IndexFunc(m.Findings,
			func(s Shared) bool { return likeness(s.Finding) == likeness(shared.Finding) }); {
		case len(shared.Hosts) == 0:
		case i < 0:
			m.Findings = append(m.Findings, shared)
		default:
			// The median of all is not to be had from two medians, so the larger group's stands.
			if len(shared.Hosts) > len(m.Findings[i].Hosts) {
				m.Findings[i].Cost = shared.Cost
			}
			m.Findings[i].Hosts = append(m.Findings[i].Hosts, shared.Hosts...)
		}
	}
	if !slices.ContainsFunc(part.Hosts, func(r result.Host) bool { return current(r.Name) }) {
		return
	}
	for _, note := range part.Notes {
		if several && part.ID != "" {
			note = "Run " + part.ID + ": " + note // "Nothing was changed" may be true of one slice only
		}
		if !slices.Contains(m.Notes, note) {
			m.Notes = append(m.Notes, note)
		}
	}
}

// sources lists the runs, oldest first.
func (m Merged) sources() (sources []Source) {
	for _, r := range m.Hosts {
		for _, v := range m.History[r.Name] {
			if !slices.Contains(sources, v.Source) {
				sources = append(sources, v.Source)
			}
		}
	}
	slices.SortStableFunc(sources, func(a, b Source) int { return a.Time.Compare(b.Time) })
	return sources
}

func last(visits []Visit) Visit { return visits[len(visits)-1] }
