// Package relay is the controller's end of the fast connection. It is one process beside Ansible
// that keeps the logins, takes each worker's commands and files on a socket, and hands them to
// resident Pythons. What it cannot do as Ansible would, it hands back to Ansible's own plugin.
package relay

import (
	"encoding/json"
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/fast/frame"
)

// protocol is the version of what the connection plugin and the relay say to each other. Within a version, fields are only added.
const protocol = 2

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
	// CanLogIn says that the plugin has Ansible's ssh log in if it is told to, and HasLoggedIn that it has just done so.
	CanLogIn    bool `json:"can_log_in"`
	HasLoggedIn bool `json:"has_logged_in"`

	// Task is the same for all hosts that run one task.
	Task      string
	CheckMode bool `json:"check_mode"`

	// Line is an action's command. Command is what Ansible has built of it, and Shape, if that is known, how.
	Line, Command string
	Shape         shape
	// Step is set if the line only handles a temporary folder.
	Step     *tempStep
	Sudoable bool
	// Terminal says that Ansible's own plugin would give the command one.
	Terminal bool
	storedRequest

	// Linger is how long a run that begins wants its logins kept.
	Linger time.Duration

	From, To string
	// KeepMode says that a copy gets its source's mode, as with sftp.
	KeepMode bool `json:"keep_mode"`
}

// A shape is what Ansible puts around a command: its shell, and become.
type shape struct {
	Before string
	// Layers says how many pairs of single quotes stand around the command.
	Layers int
	After  string
}

func (s shape) around(command string) string {
	for range s.Layers {
		command = strings.ReplaceAll(command, "'", `'"'"'`)
	}
	return s.Before + command + s.After
}

// A tempStep is what one of Ansible's commands does: "home" prints a user's folder, and the rest are a resident's steps.
type tempStep struct {
	Do     string
	Paths  []string
	Mode   fs.FileMode
	Prints string
}

// A loginSpec is how the plugin would reach a host.
type loginSpec struct {
	inventory.Host
	// Directory is where the local connection runs commands.
	Directory string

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
	// LogIn asks the plugin to have Ansible's ssh log in, and to ask again.
	LogIn bool `json:"log_in,omitempty"`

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

var errLogIn = errors.New("the ssh of Ansible has yet to log in")

func replyFor(err error) reply {
	if errors.Is(err, errLogIn) {
		return reply{LogIn: true}
	}
	if why, ok := errors.AsType[plain](err); ok {
		return reply{Plain: string(why)}
	}
	if why, ok := errors.AsType[failed](err); ok {
		return reply{Failed: string(why)}
	}
	return reply{Unreachable: err.Error()}
}
