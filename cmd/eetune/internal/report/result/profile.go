package result

import (
	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/facts/setup"
)

// ProfileCommand is the Command of a [Profile], and ProfileVersion its format. Within a version, fields are only ever added.
const (
	ProfileCommand = "profile"
	ProfileVersion = 1
)

// A Profile is a recorded run of a playbook, with its explanation.
type Profile struct {
	Version  int             `json:"version"`
	Command  string          `json:"command"`
	Playbook *play.Recording `json:"playbook"`
	// Findings has the costliest first.
	Findings []PlaybookFinding `json:"findings"`
	Notes    []string          `json:"notes,omitempty"`
	// FastSaving is what --fast alone would have saved, with its speed-ups on the controller.
	FastSaving setup.Millis `json:"fast_saving_ms,omitempty"`
	// SpeedUps says what each speed-up did in a run under --fast.
	SpeedUps []SpeedUp `json:"speed_ups,omitempty"`
}

// NoKnownCure is the cause of a large part of the run that no backend has explained.
const NoKnownCure = "no-known-cure"

// A PlaybookFinding is a cause of a playbook's slowness.
type PlaybookFinding struct {
	Cause   string `json:"cause"`
	Summary string `json:"summary"`
	// Cost is the wall time that its cure would have saved in this run, and not a sum over hosts.
	Cost setup.Millis `json:"cost_ms"`
	// AtMost says that no cure is known to save all of that.
	AtMost bool     `json:"at_most,omitempty"`
	Where  string   `json:"where"`
	Hosts  []string `json:"hosts"`
	Advice string   `json:"advice"`
	// CheckHosts says that the cause lies on the hosts, where `eetune check` may find it.
	CheckHosts bool   `json:"check_hosts,omitempty"`
	Backend    string `json:"backend,omitempty"`
	// TakesList says that the cure is to give the module at Where its loop's list.
	TakesList bool `json:"takes_list,omitempty"`
}

// A Difference is how one recording's tasks stand to an earlier one's.
type Difference struct {
	Before setup.Millis `json:"before_ms"`
	After  setup.Millis `json:"after_ms"`
	// Slower says that the playbook as a whole is slower beyond the noise.
	Slower bool `json:"slower"`
	// Tasks has those that are slower beyond the noise, worst first.
	Tasks []SlowerTask `json:"slower_tasks"`
	// CannotJudge says why the two cannot show that nothing is slower.
	CannotJudge string `json:"cannot_judge,omitempty"`
	// Parts has the parts of the wall time, and then the kinds of the controller's work.
	Parts []PartDifference `json:"parts,omitempty"`
	// FastOnly is "earlier" or "later", if only that run had the fast connection.
	FastOnly string `json:"fast_only,omitempty"`
}

// A PartDifference has a part's time in two recordings.
type PartDifference struct {
	Name string `json:"name"`
	// OfController marks a kind of work within the part controller.
	OfController bool         `json:"of_controller,omitempty"`
	Before       setup.Millis `json:"before_ms"`
	After        setup.Millis `json:"after_ms"`
}

// Regressed reports whether anything is slower beyond the noise.
func (d Difference) Regressed() bool { return d.Slower || len(d.Tasks) > 0 }

// Passes reports whether the two recordings show that nothing is slower.
func (d Difference) Passes() bool { return d.CannotJudge == "" && !d.Regressed() }

// A SlowerTask has a task's share of the wall time in two recordings. A new task has none in the first.
type SlowerTask struct {
	Play   string       `json:"play"`
	Name   string       `json:"name"`
	Where  string       `json:"where"`
	Before setup.Millis `json:"before_ms"`
	After  setup.Millis `json:"after_ms"`
}
