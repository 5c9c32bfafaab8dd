package host

import (
	"context"
	"errors"
	"maps"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/subset"
	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/facts"
)

// A Host is a [tune.Subject]. It does not change: With returns another.
type Host struct {
	site *Site
	spec *inventory.Host
	// aliases are the other names of the same target.
	aliases []*Host
	// jail is set for a jail that was found on the host that spec describes.
	jail string
	// vars are in force in spec, and may not be in the project's settings yet.
	vars map[string]string
}

// Name implements [tune.Subject].
func (h *Host) Name() string {
	if h.jail != "" {
		return h.jail + "@" + h.spec.Name
	}
	return h.spec.Name
}

// Spec returns what Ansible resolves for the host.
func (h *Host) Spec() *inventory.Host { return h.spec }

// Open implements [tune.Subject].
func (h *Host) Open(ctx context.Context) (tune.Session, error) {
	switch spec := h.spec; {
	case spec.Skip:
		return nil, tune.Skip("eetune_skip is set for this host")
	case spec.Prompt != "":
		return nil, tune.Skip("its route depends on the play's prompt for " + spec.Prompt +
			"; give that with -e, or use the role eetune.host.tune")
	case spec.Error != "":
		return nil, errors.New(spec.Error)
	case spec.NetworkOS != "" || spec.ShellType == "powershell" || spec.ShellType == "cmd":
		return nil, tune.Skip(notPOSIX)
	}
	l, err := h.connect(ctx, h.spec)
	if err != nil {
		return nil, err
	}
	s := &session{host: h, link: l}
	if s.facts, err = facts.Gather(ctx, l.task, h.python()); err != nil {
		l.close()
		return nil, err
	}
	s.journal = &hostJournal{session: s, target: journal.Target{Dir: s.facts.System().JournalDir, Init: s.facts.Init}}
	return s, nil
}

// With implements [tune.Subject].
func (h *Host) With(ctx context.Context, vars map[string]string) (tune.Subject, error) {
	switch {
	case len(vars) == 0:
		return h, nil
	case h.site.Bridge != nil:
		vars = h.with(nil, vars).vars // the play has none of those from earlier changes either
		spec, err := h.site.Bridge.With(ctx, vars)
		return h.with(spec, vars), err
	}
	specs, failures := h.site.Source.With(ctx, []*inventory.Host{h.spec}, vars)
	return h.with(specs[0], vars), failures[0]
}

func (h *Host) with(spec *inventory.Host, vars map[string]string) *Host {
	changed := *h
	changed.spec, changed.vars = spec, map[string]string{}
	maps.Copy(changed.vars, h.vars)
	maps.Copy(changed.vars, vars)
	if spec != nil {
		// A new subset must be timed, wherever it reaches.
		spec.UsesSubset = h.spec.UsesSubset || changed.vars[subset.Variable] != ""
	}
	return &changed
}

func (h *Host) python() facts.Python {
	spec := h.spec
	python := facts.Python{
		Configured: spec.Interpreter, Fallback: spec.Fallback, ByDistribution: h.site.Inventory.PythonByDistribution,
	}
	if h.jail != "" && !python.Discovered() {
		// The jail may lack its host's interpreter.
		python.Configured, python.Fallback = "auto", append([]string{spec.Interpreter}, spec.Fallback...)
	}
	return python
}
