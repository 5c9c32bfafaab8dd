package plugins

import (
	"github.com/eetune/eetune/facts"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/remote"
)

// A Subject is what a backend is asked about: a host, or a [Provider]'s own object.
type Subject struct {
	Name  string      `json:"name"`
	Facts facts.Facts `json:"-"`
	Route Route       `json:"route"`
	// Profile is of the run being explained. It is nil in Undo and for objects.
	Profile *setup.Profile `json:"profile,omitempty"`
	// Findings lists all that was found on this subject. Only Plan gets it.
	Findings []Finding `json:"findings,omitempty"`
	Wishes   Wishes    `json:"wishes"`
	Options  Options   `json:"options,omitempty"`

	// Task runs scripts as a task runs. Admin runs them as root, and is nil in
	// Diagnose or where root cannot be had. Both are nil for objects, and are
	// valid only until the call returns.
	Task  remote.Runner `json:"-"`
	Admin remote.Runner `json:"-"`
}

// A Route is the way that Ansible takes to a host.
type Route struct {
	// Connection is the plugin's short name: ssh, local, jail, iocage, sshjail,
	// jailexec, docker, podman, chroot, or another that a play lends.
	Connection string `json:"connection"`
	// LoginUser is who logs in, before become. Into a jail, it is the user given
	// to jexec -U, and empty for plain jexec.
	LoginUser string `json:"login_user,omitempty"`
	// Become is the method that runs inside the target, or empty.
	Become string `json:"become,omitempty"`
	Jail   string `json:"jail,omitempty"`
	// Relogin says that each new connection is a new login to the target, which
	// reads its login settings afresh.
	Relogin bool `json:"relogin,omitempty"`

	Pipelining  bool   `json:"pipelining,omitempty"`
	Multiplexed bool   `json:"multiplexed,omitempty"` // ssh keeps a master between commands
	SSHArgs     string `json:"ssh_args,omitempty"`
	// GatherSubset is what setup is asked for; empty means all.
	GatherSubset []string `json:"gather_subset,omitempty"`
}

// CommandsPerTask is how many commands Ansible sends for one module. Without
// pipelining it finds the home folder, makes a folder, uploads, sets the mode, runs and cleans up.
func (r Route) CommandsPerTask() int {
	if r.Pipelining && r.Become != "su" {
		return 1
	}
	return 6
}

// DefaultNofile is the lowest cap that is set unasked: a daemon that a task
// starts inherits it, and databases need that many files.
const DefaultNofile = 65536

// Wishes are the user's settings that concern every backend.
type Wishes struct {
	// Nofile is the soft open-file limit to cap at.
	Nofile int64 `json:"nofile"`
	// MinGain is the least time that is worth a finding.
	MinGain setup.Millis `json:"min_gain_ms"`
	// Force allows edits that another tool is likely to overwrite.
	Force bool `json:"force,omitempty"`
}
