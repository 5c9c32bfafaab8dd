// Package host makes an inventory host a subject of the tuning loop: it reaches
// it by Ansible's route, and times Ansible's setup there.
package host

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/route"
	"github.com/eetune/eetune/cmd/eetune/internal/host/bridge"
	"github.com/eetune/eetune/cmd/eetune/internal/host/payload"
	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/cmd/eetune/internal/store/project"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/remote/ssh"
)

// A Site holds what the hosts of one run share.
type Site struct {
	Source    inventory.Source
	Inventory *inventory.Inventory
	Payloads  *payload.Cache
	Project   project.Project
	Dialer    *ssh.Dialer
	SystemSSH bool
	// SetupTimeout is the longest that one step of setup may take.
	SetupTimeout time.Duration
	// SettledDir holds a file for each host that was found to have nothing to fix.
	SettledDir string
	// Bridge, if set, is the connection that a play lends to its one host.
	Bridge *bridge.Bridge

	routesOnce sync.Once
	routes     *route.Connector

	mu       sync.Mutex
	settings *project.Snapshot // nil after a write

	factUseOnce sync.Once
	use         *inventory.FactUse
	useErr      error
}

func (s *Site) connector() *route.Connector {
	s.routesOnce.Do(func() {
		s.routes = &route.Connector{
			Dialer: s.Dialer, SystemSSH: s.SystemSSH, Password: s.Inventory.Password, BecomePassword: s.Inventory.BecomePassword,
		}
	})
	return s.routes
}

func (s *Site) readSettings() (_ *project.Snapshot, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.settings == nil {
		settings, err := s.Project.Read()
		if err != nil {
			return nil, err
		}
		s.settings = settings
	}
	return s.settings, nil
}

func (s *Site) writeSettings(keys []project.HostKey, r journal.Record, state journal.State) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settings = nil
	return s.Project.Set(keys, r, state)
}

func (s *Site) key(spec *inventory.Host) project.HostKey {
	return s.Project.Key(spec.Name, spec.InventoryFile)
}

// factUse takes an Ansible process, so it is asked only when facts are at stake.
func (s *Site) factUse(ctx context.Context) (*inventory.FactUse, error) {
	s.factUseOnce.Do(func() { s.use, s.useErr = s.Source.FactUse(ctx) })
	return s.use, s.useErr
}

// Hosts returns a subject for each host of the inventory.
func (s *Site) Hosts() []*Host {
	hosts := make([]*Host, len(s.Inventory.Hosts))
	for i := range hosts {
		hosts[i] = &Host{site: s, spec: &s.Inventory.Hosts[i]}
	}
	return hosts
}

// TryVars is [tune.Tuner.TryVars]. However many hosts there are, one Ansible process
// reads their settings, and one runs the task.
func (s *Site) TryVars(ctx context.Context, subjects []tune.Subject, vars map[string]string) ([]tune.Subject, []error) {
	specs := make([]*inventory.Host, len(subjects))
	for i, subject := range subjects {
		specs[i] = subject.(*Host).spec
	}
	changed, failures := s.Source.With(ctx, specs, vars)
	_, taskFailures := s.run(ctx, specs, vars, "--module-name=ansible.builtin.ping")
	hosts := make([]tune.Subject, len(subjects))
	for i, subject := range subjects {
		hosts[i], failures[i] = subject.(*Host).with(changed[i], vars), cmp.Or(failures[i], taskFailures[i])
	}
	return hosts, failures
}

// run has real Ansible run a module on hosts.
func (s *Site) run(
	ctx context.Context, specs []*inventory.Host, vars map[string]string, module ...string,
) ([]setup.Millis, []error) {
	s.StopSilentMasters(ctx, specs)
	return s.Source.Run(ctx, inventory.Task{
		Module: module, Hosts: specs, Vars: vars, Password: s.Inventory.Password, BecomePassword: s.Inventory.BecomePassword,
	})
}
