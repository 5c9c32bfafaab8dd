// Package report renders the results of a run: as text, JSON or one HTML page.
package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

// Version is the JSON format's. Within it, fields are only ever added.
const Version = 1

// A Run is what one command found or did.
type Run struct {
	Version int       `json:"version"`
	Command string    `json:"command"`
	ID      string    `json:"run"`
	Time    time.Time `json:"time"`
	// Targets names the plugin whose objects stand in the place of hosts.
	Targets string        `json:"targets,omitempty"`
	Hosts   []result.Host `json:"hosts"`
	// Findings are the causes that lie with the controller.
	Findings []Shared `json:"findings"`
	Notes    []string `json:"notes,omitempty"`
	// Lingering lists the logins that the fast connection keeps.
	Lingering []result.Lingering `json:"lingering,omitempty"`
	// Cured is what apply made of a playbook, and Config the changes to the project's ansible.cfg that status and undo found.
	Cured  *result.Cured         `json:"cured,omitempty"`
	Config []result.ConfigChange `json:"config_changes,omitempty"`
	// Plan is present in a saved plan.
	Plan *Plan `json:"plan,omitempty"`
}

// Shared is a finding that stands for several hosts. Its cost is their median.
type Shared struct {
	result.Finding
	Hosts []string `json:"hosts"`
}

// A Plan says how the hosts of a saved plan were selected, for where the same flags are not given again.
type Plan struct {
	Flags map[string][]string `json:"flags"`
}

// Public returns the run as it is shown: shared findings stand once, and fixes without their files' contents.
func (run Run) Public() Run {
	run.Hosts, run.Findings, run.Plan = slices.Clone(run.Hosts), append([]Shared{}, run.Findings...), nil
	run.Cured = run.Cured.Public()
	costs := map[int][]result.Finding{}
	for i, host := range run.Hosts {
		own := []result.Finding{}
		for _, f := range host.Findings {
			if f.Proof, f.Data = nil, nil; f.Fix != nil {
				fix := *f.Fix
				fix.Candidate, f.Fix = nil, &fix
			}
			if !f.Shared {
				own = append(own, f)
				continue
			}
			j := slices.IndexFunc(run.Findings, func(s Shared) bool {
				return likeness(s.Finding) == likeness(f) && slices.Equal(s.PassedOver, f.PassedOver)
			})
			if j < 0 {
				j, run.Findings = len(run.Findings), append(run.Findings, Shared{Finding: f})
			}
			run.Findings[j].Hosts, costs[j] = append(run.Findings[j].Hosts, host.Name), append(costs[j], f)
		}
		run.Hosts[i].Findings = own
	}
	for j, findings := range costs {
		slices.SortFunc(findings, func(a, b result.Finding) int { return cmp.Compare(a.Cost, b.Cost) })
		run.Findings[j].Cost = findings[len(findings)/2].Cost
	}
	return run
}

// likeness is equal for findings that read the same but for their figures.
func likeness(f result.Finding) string {
	key := f.Cause + "\x00" + f.Summary + "\x00" + f.Backend
	if f.Fix != nil {
		key += fmt.Sprint("\x00", f.Fix.State, f.Fix.Summary, f.Fix.Diff)
	}
	return key
}

// WriteJSON writes any of eetune's documents.
func WriteJSON(w io.Writer, document any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}

const maxRunSize = 512 << 20

// Read opens a saved run or plan.
func Read(path string) (run Run, err error) {
	file, err := os.Open(path)
	if err != nil {
		return run, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > maxRunSize {
		return run, fmt.Errorf("%s is above the size limit of %d MiB for a saved run; split the inventory with --limit", path,
			maxRunSize>>20)
	}
	// A shell on Windows saves redirected output with a byte order mark.
	decoder := json.NewDecoder(transform.NewReader(io.LimitReader(file, maxRunSize), unicode.BOMOverride(transform.Nop)))
	switch err = decoder.Decode(&run); {
	case run.Version > Version:
		return run, fmt.Errorf("%s has format version %d, and this eetune reads version %d; upgrade eetune",
			path, run.Version, Version)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return run, fmt.Errorf("%s is truncated; save the run again", path)
	case err != nil:
		return run, fmt.Errorf("%s is not a saved run (%w); save one with --format json", path, err)
	case run.Version != Version || run.Hosts == nil:
		return run, fmt.Errorf("%s is not a saved run; save one with --format json", path)
	case decoder.More():
		return run, fmt.Errorf("%s holds more than one run; save each to a file of its own", path)
	}
	if err := run.Cured.Validate(); err != nil {
		return run, fmt.Errorf("%s cannot be used, as %w; save it again", path, err)
	}
	return run, nil
}

// Changed reports whether the run has left a change in force.
func (run Run) Changed() bool {
	return run.Cured.Has(result.CureKept) || slices.ContainsFunc(run.Hosts, result.Host.Fixed)
}

// Count reads like "3 hosts".
func (run Run) Count(n int) string {
	if run.Targets != "" {
		return english.Plural(n, "target", "")
	}
	return english.Plural(n, "host", "")
}

// Exit statuses, as docs/commands.md lists them.
const (
	ExitNotRun      = 1
	ExitFailed      = 2
	ExitWaiting     = 3
	ExitUnreachable = 4
)

// ExitStatus is the run's exit status. With waiting, work that is left counts too.
func (run Run) ExitStatus(waiting bool) int {
	some := func(match func(result.Host) bool) bool { return slices.ContainsFunc(run.Hosts, match) }
	failed := run.Cured != nil && run.Cured.Error != ""
	switch {
	case some(func(r result.Host) bool { return r.Bad() && r.Status != result.Unreachable }), failed && !run.Cured.Unreachable:
		return ExitFailed
	case some(result.Host.Bad), failed:
		return ExitUnreachable
	case waiting && slices.ContainsFunc(run.Config, func(c result.ConfigChange) bool { return c.Drift != "" }):
		return ExitWaiting
	case waiting && some(func(r result.Host) bool { return r.Waiting() || r.Status == result.Drifted }):
		return ExitWaiting
	}
	return 0
}
