// Package facts finds what is true of a target, in one round trip and without Python.
package facts

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"github.com/eetune/eetune/remote"
)

// Facts describe a target as a task sees it. The JSON form is the "facts"
// object of eetune's output.
type Facts struct {
	OS           string `json:"os"` // as uname -s prints it
	Kernel       string `json:"kernel"`
	Arch         string `json:"arch"`
	Distribution string `json:"distribution,omitempty"`
	Version      string `json:"distribution_version,omitempty"`
	Hostname     string `json:"hostname"`
	MemoryBytes  int64  `json:"memory_bytes"`
	CPUs         int    `json:"cpus"`
	// Container is "jail", a container runtime's name, or empty.
	Container string `json:"container,omitempty"`
	// Init is what can run a script at the target's next boot: "systemd", FreeBSD's "rc.d", or empty for neither.
	Init string `json:"init,omitempty"`
	// Machine is equal for targets that share a running kernel.
	Machine string `json:"machine,omitempty"`

	User string `json:"user"`
	UID  int    `json:"uid"`
	// Invoker is who called sudo or doas, if either was used.
	Invoker string `json:"invoker,omitempty"`
	// LoginClass is the class that FreeBSD looks up for the user.
	LoginClass string `json:"login_class,omitempty"`

	NofileSoft   Limit  `json:"nofile_soft"`
	NofileHard   Limit  `json:"nofile_hard"`
	NofileSource string `json:"nofile_source"`
	// Limits are keyed by their RLIMIT_ names in lower case. Sizes are in bytes.
	Limits map[string]Rlimit `json:"limits"`

	NrOpen          int64 `json:"fs.nr_open,omitempty"`
	FileMax         int64 `json:"fs.file-max,omitempty"`
	MaxFiles        int64 `json:"kern.maxfiles,omitempty"`
	MaxFilesPerProc int64 `json:"kern.maxfilesperproc,omitempty"`

	// Interpreter is the command that Ansible would run modules with, or empty
	// if discovery finds none.
	Interpreter string `json:"interpreter"`
	// InterpreterStamp changes when the interpreter's file is replaced.
	InterpreterStamp string `json:"interpreter_stamp,omitempty"`
	// HasJournal says that eetune has been asked to change this target before.
	HasJournal bool `json:"has_journal,omitempty"`
}

//go:embed gather.sh
var gatherScript string

// Gather reads the facts of the target that r runs on.
func Gather(ctx context.Context, r remote.Runner, python Python) (Facts, error) {
	var script strings.Builder
	script.WriteString("set --")
	for _, name := range python.candidates() {
		script.WriteString(" " + shellWord(name))
	}
	script.WriteString("\n" + gatherScript)

	out, err := remote.Output(ctx, r, remote.Script{Text: script.String(), MaxOutput: 1 << 20})
	if err != nil {
		return Facts{}, fmt.Errorf("reading limits: %w", err)
	}
	return parse(string(out), python)
}
