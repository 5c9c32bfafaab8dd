// Package wrapper installs a script that lowers the soft open-file limit and
// executes the interpreter, and points Ansible at it.
package wrapper

import (
	"context"
	"fmt"
	"path"

	"github.com/eetune/eetune/facts"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/host/limitcap"
	"github.com/eetune/eetune/remote"
)

// Backend is the planner.
var Backend plugins.Backend = backend{}

type backend struct{}

func (backend) Info() plugins.Info {
	return plugins.Info{
		Name: "wrapper", Summary: "points Ansible at a script that lowers the soft open-file limit and runs Python",
		Fixes: []string{"nofile"}, Rank: 30,
		Options: []plugins.Option{{
			Name: "path", Type: "string", Default: "/usr/local/bin/eetune-python", Help: "where the script is installed",
		}},
	}
}

const (
	header = "#!/bin/sh\n# Added by eetune to speed up Ansible. `eetune undo` takes it back.\n"
	// A user whose hard limit is below the cap keeps what they have.
	lower = "ulimit -S -n %d 2>/dev/null\n"
)

func (backend) Plan(ctx context.Context, s plugins.Subject, _ plugins.Finding) ([]plugins.Candidate, error) {
	if err := limitcap.Lowers(s); err != nil {
		return nil, err
	}
	if err := plugins.NeedRoot(s); err != nil {
		return nil, err
	}
	file := s.Options["path"]
	writable, err := s.Admin.Run(ctx, remote.Script{Text: "test -w " + remote.Quote(path.Dir(file))})
	if err != nil {
		return nil, err
	}
	if writable.Status != 0 {
		return nil, plugins.Decline("%s is missing or read-only; name another place with the option wrapper.path", path.Dir(file))
	}
	before, err := plugins.ReadFile(ctx, s.Admin, file)
	if err != nil {
		return nil, err
	}
	if s.Facts.Interpreter == file {
		return nil, plugins.Decline("Ansible already uses %s; undo it first to change its limit", file)
	}
	after := plugins.Text(header + fmt.Sprintf(lower, s.Preferences.Nofile) + "exec " +
		facts.ShellCommand(s.Facts.Interpreter) + " \"$@\"\n")
	if before != nil && !before.Equal(after) {
		return nil, plugins.Decline("%s exists and is something else; name another place with the option wrapper.path", file)
	}
	change := plugins.Change{
		Summary: fmt.Sprintf("run %s through a script that caps the soft open-file limit at %d",
			s.Facts.Interpreter, s.Preferences.Nofile),
		Notes: []string{"Python modules and all that they start inherit the cap; raw tasks and other logins do not"},
		Vars:  map[string]string{"ansible_python_interpreter": file},
	}
	if before == nil {
		change.Files = []plugins.Edit{{Path: file, After: after, Executable: true}}
	}
	return limitcap.Candidate(s, change), nil
}
