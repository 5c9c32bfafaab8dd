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
	Findings    []Finding   `json:"findings,omitempty"`
	Preferences Preferences `json:"wishes"`
	Options     Options     `json:"options,omitempty"`

	// Task runs scripts as a task runs. Admin runs them as root, and is nil in
	// Diagnose or where eetune cannot become root. Both are nil for objects, and are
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
	// BecomeArgs holds the words of become_exe and become_flags.
	BecomeArgs []string `json:"become_args,omitempty"`
	Jail       string   `json:"jail,omitempty"`
	// Relogin says that each new connection is a new login to the target, which
	// reads its login settings afresh.
	Relogin bool `json:"relogin,omitempty"`

	// Pipelining is the setting. PipeliningBlocker, unless empty, is one of the Blocked
	// constants, and says what keeps Ansible from pipelining whatever the setting is.
	Pipelining        bool   `json:"pipelining,omitempty"`
	PipeliningBlocker string `json:"pipelining_blocker,omitempty"`
	Multiplexed       bool   `json:"multiplexed,omitempty"` // ssh keeps a master between commands
	SSHArgs           string `json:"ssh_args,omitempty"`
	// These name the variable or environment variable that overrides ansible.cfg, if there is one.
	PipeliningSetBy string `json:"pipelining_set_by,omitempty"`
	SSHArgsSetBy    string `json:"ssh_args_set_by,omitempty"`
	// RemoteTmp is Ansible's remote_tmp, with its ~ and $VARIABLES as they are written.
	// It is empty where eetune does not know it.
	RemoteTmp string `json:"remote_tmp,omitempty"`
	// SilentMaster is the socket of Ansible's ssh master, if its server no longer answers.
	SilentMaster string `json:"silent_master,omitempty"`
	// GatherSubset is what setup is asked for; empty means all.
	GatherSubset []string `json:"gather_subset,omitempty"`
}

// The values of [Route.PipeliningBlocker].
const (
	BlockedByKeptFiles = "keep_remote_files"
	BlockedByTerminal  = "terminal" // ssh's arguments ask for one
	BlockedByBecome    = "become"
	// BlockedByIgnoredConfig says that only an ansible.cfg which Ansible ignores turns pipelining on.
	BlockedByIgnoredConfig = "ignored_config"
)

// CommandsPerTask is how many commands Ansible sends for one module. Without
// pipelining it finds the home folder, makes a folder, uploads, sets the mode, runs and cleans up.
func (r Route) CommandsPerTask() int {
	if r.Pipelining && r.PipeliningBlocker == "" && r.Become != "su" {
		return 1
	}
	return 6
}

// DefaultNofile is the lowest cap that is set unasked: a daemon that a task
// starts inherits it, and databases need that many files.
const DefaultNofile = 65536

// Preferences are the user's settings that concern every backend.
type Preferences struct {
	// Nofile is the soft open-file limit to cap at.
	Nofile int64 `json:"nofile"`
	// MinGain is the least time that is worth a finding.
	MinGain setup.Millis `json:"min_gain_ms"`
	// Force allows edits that another tool is likely to overwrite.
	Force bool `json:"force,omitempty"`
}
