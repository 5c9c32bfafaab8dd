// Package relay is the controller's end of the fast connection. It is one process beside Ansible
// that keeps the logins, takes each worker's commands and files on a socket, and hands them to
// resident Pythons. What it cannot do as Ansible would, it hands back to Ansible's own plugin.
package relay

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/fast/frame"
)

// protocol is the version of what the connection plugin and the relay say to each other.
// A project keeps its own copy of the plugin, so within a version fields are only ever added.
const protocol = 1

var limits = frame.Limits{Header: 16 << 20, Body: 1 << 30}

// A request comes from the connection plugin. A command's input is its body.
type request struct {
	// Op is one of the keys of operations.
	Op string
	// Run is the process ID of Ansible's main process.
	Run int
	// Name is the inventory's name for the host.
	Name string
	// Login is a loginSpec, and Become a becomeSpec or nothing. Equal ones are equal as text.
	Login, Become json.RawMessage

	Command string
	// Marker is what become echoes ahead of the command.
	Marker   string
	Sudoable bool
	// HangUp says that Ansible's own plugin would end this command with the session.
	HangUp bool `json:"hang_up"`

	// Linger is how long a run that begins wants its logins kept.
	Linger time.Duration

	From, To string
	// KeepMode says that a copy gets its source's mode, as with sftp.
	KeepMode bool `json:"keep_mode"`
}

// A loginSpec is how the plugin would reach a host.
type loginSpec struct {
	inventory.Host
	// Directory is where the local connection runs commands.
	Directory string
	// Retries is ssh's reconnection_retries.
	Retries int

	text string // as the plugin sent it
}

type becomeSpec struct {
	inventory.Escalation
	User string
}

// A reply goes to the plugin. Before the last one for a request, each has only a Stream, and its body is output.
type reply struct {
	Stream string `json:"stream,omitempty"`

	// Plain says why Ansible's own plugin has to do this. Nothing of it has been started.
	Plain       string `json:"plain,omitempty"`
	Unreachable string `json:"unreachable,omitempty"`
	Failed      string `json:"failed,omitempty"`

	Status int `json:"status"`
	// ModuleMillis is how long a module ran on the target, without Python's start.
	ModuleMillis float64 `json:"module_ms,omitempty"`
	// Slower says why a module got a new Python.
	Slower   string   `json:"slower,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// These errors say what the plugin is to do. Any other makes the host unreachable.
type (
	plain  string
	failed string
)

func (p plain) Error() string  { return string(p) }
func (f failed) Error() string { return string(f) }

func replyFor(err error) reply {
	if why, ok := errors.AsType[plain](err); ok {
		return reply{Plain: string(why)}
	}
	if why, ok := errors.AsType[failed](err); ok {
		return reply{Failed: string(why)}
	}
	return reply{Unreachable: err.Error()}
}
