// Package host makes an inventory host a subject of the tuning loop: it reaches
// it by Ansible's route, and times Ansible's setup there.
package host

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/journal"
	"github.com/eetune/eetune/cmd/eetune/internal/tune"
	"github.com/eetune/eetune/facts"
	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/ssh"
)

// A Site holds what the hosts of one run share.
type Site struct {
	Ansible   *ansible.Ansible
	Inventory *ansible.Inventory
	Dialer    *ssh.Dialer
	SystemSSH bool
	// SetupTimeout is the longest that one step of setup may take.
	SetupTimeout time.Duration
	// Version is eetune's own; a newer one may find more.
	Version string
	// Bridge, if set, is the connection that a play lends to its one host.
	Bridge *ansible.Bridge

	passwords sync.Map // ansible.Secret to *remote.Password
	mu        sync.Mutex
	settings  *journal.Snapshot // nil after a write
}

// password returns one value for each secret, as that value counts the rejections.
func (s *Site) password(secrets ...ansible.Secret) *remote.Password {
	secret := cmp.Or(secrets...)
	password, _ := s.passwords.LoadOrStore(secret, remote.NewPassword(string(secret)))
	return password.(*remote.Password)
}

func (s *Site) readSettings() (_ *journal.Snapshot, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.settings == nil {
		settings, err := s.Ansible.Project.Read()
		if err != nil {
			return nil, err
		}
		s.settings = settings
	}
	return s.settings, nil
}

func (s *Site) writeSettings(keys []journal.HostKey, r journal.Record, state journal.State) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settings = nil
	return s.Ansible.Project.Set(keys, r, state)
}

// A Host is a [tune.Subject].
type Host struct {
	site *Site
	spec *ansible.Host
	// aliases are the other names of the same target.
	aliases []*Host
	// jail is set for a jail that was found on the host that spec describes.
	jail string
	// proving is spec as it would be with the variables that were last admitted.
	proving *ansible.Host
}

// Hosts returns a subject for each host of the inventory.
func (s *Site) Hosts() []*Host {
	hosts := make([]*Host, len(s.Inventory.Hosts))
	for i := range hosts {
		hosts[i] = &Host{site: s, spec: &s.Inventory.Hosts[i]}
	}
	return hosts
}

// Name implements [tune.Subject].
func (h *Host) Name() string {
	if h.jail != "" {
		return h.jail + "@" + h.spec.Name
	}
	return h.spec.Name
}

// Spec returns what Ansible resolves for the host, with the changes of this run.
func (h *Host) Spec() *ansible.Host { return h.spec }

// Open implements [tune.Subject].
func (h *Host) Open(ctx context.Context, vars map[string]string) (tune.Session, error) {
	spec := h.spec
	switch {
	case spec.Skip:
		return nil, tune.Skip("eetune_skip is set for this host")
	case spec.Prompt != "":
		return nil, tune.Skip("its route depends on the play's prompt for " + spec.Prompt + "; give that with -e, or use the role eetune.host.tune")
	case spec.Error != "":
		return nil, errors.New(spec.Error)
	case spec.NetworkOS != "" || spec.ShellType == "powershell" || spec.ShellType == "cmd":
		return nil, tune.Skip(notPOSIX)
	case len(vars) > 0:
		spec = h.proving
	}
	l, err := h.connect(ctx, spec)
	if err != nil {
		return nil, err
	}
	s := &session{host: h, spec: spec, vars: vars, link: l}
	if s.facts, err = facts.Gather(ctx, l.task, h.python(spec)); err != nil {
		l.close()
		return nil, err
	}
	s.book = &book{session: s, target: journal.Target{Dir: s.facts.JournalDir()}}
	return s, nil
}

// Admit implements [tune.Subject]. It asks Ansible, which may take long, so it is done before any timer runs.
func (h *Host) Admit(ctx context.Context, vars map[string]string) (err error) {
	if len(vars) == 0 || h.site.Bridge != nil {
		h.proving = h.spec.Overlay(vars)
	} else {
		h.proving, err = h.site.Ansible.With(ctx, h.spec, vars)
	}
	return err
}

func (h *Host) python(spec *ansible.Host) facts.Python {
	python := facts.Python{Configured: spec.Interpreter, Fallback: spec.Fallback, ByDistribution: h.site.Inventory.PythonByDistribution}
	if h.jail != "" && !python.Discovered() {
		// The jail may lack its host's interpreter.
		python.Configured, python.Fallback = "auto", append([]string{spec.Interpreter}, spec.Fallback...)
	}
	return python
}
