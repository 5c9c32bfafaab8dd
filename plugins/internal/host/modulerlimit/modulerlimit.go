// Package modulerlimit has Ansible lower the soft open-file limit inside each
// Python module. It touches no target.
package modulerlimit

import (
	"context"
	"fmt"
	"strconv"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/host/limitcap"
)

// Backend is the planner.
var Backend plugins.Backend = backend{}

type backend struct{}

const variable = "ansible_python_module_rlimit_nofile"

func (backend) Info() plugins.Info {
	return plugins.Info{
		Name: "module-rlimit", Summary: "sets " + variable + " for the host, on the controller",
		Fixes: []string{"nofile"}, Rank: 20,
	}
}

func (backend) Plan(_ context.Context, s plugins.Subject, _ plugins.Finding) ([]plugins.Candidate, error) {
	if err := limitcap.Lowers(s); err != nil {
		return nil, err
	}
	soft := s.Preferences.Nofile
	change := plugins.Change{
		Summary: fmt.Sprintf("have Ansible cap each module's soft open-file limit at %d", soft),
		Notes:   []string{"Python modules and all that they start inherit the cap; raw tasks and other logins do not"},
		Vars:    map[string]string{variable: strconv.FormatInt(soft, 10)},
	}
	if engine := s.Route.Connection; engine == "docker" || engine == "podman" {
		hard := int64(s.Facts.NofileHard)
		change.Notes = append(change.Notes, fmt.Sprintf(
			"to fix it at the source: `%[1]s run --ulimit nofile=%[2]d:%[3]d`; in Compose, `ulimits: {nofile: {soft: "+
				"%[2]d, hard: %[3]d}}`; in Molecule, `ulimits: [nofile:%[2]d:%[3]d]`",
			engine, soft, hard))
	}
	return limitcap.Candidate(s, change), nil
}
