package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/facts/setup"
)

// With resolves hosts again as if vars were in the project's settings, in one Ansible
// process. Its results are in the order of hosts. A host fails if Ansible prefers other values.
func (s Source) With(ctx context.Context, hosts []*Host, vars map[string]string) ([]*Host, []error) {
	changed, failures := make([]*Host, len(hosts)), make([]error, len(hosts))
	inventory, err := s.resolve(ctx, patternFor(hosts), request{Secrets: true, Hosts: names(hosts), Vars: vars})
	if err != nil {
		return changed, slices.Repeat([]error{err}, len(hosts))
	}
	byName := map[string]*Host{}
	for i, h := range inventory.Hosts {
		byName[h.Name] = &inventory.Hosts[i]
	}
	for i, h := range hosts {
		changed[i], failures[i] = byName[h.Name], byName[h.Name].has(vars)
	}
	return changed, failures
}

var errNotListed = errors.New("the host is not in the inventory, so Ansible has no variables for it; add it there")

func (h *Host) has(vars map[string]string) error {
	switch {
	case h == nil:
		return errNotListed
	case h.Error != "":
		return ansible.Explain(h.Error)
	}
	for name, value := range vars {
		if h.Watched[name] != value {
			return fmt.Errorf("your own %s, in host_vars, a play or -e, wins over eetune's; set it to %q there", name, value)
		}
	}
	return nil
}

// A Task is one module, run by real Ansible.
type Task struct {
	// Module holds the flags that name the module and give its arguments.
	Module []string
	Hosts  []*Host
	// Vars are in force on every host, beside the project's settings.
	Vars                     map[string]string
	Password, BecomePassword ansible.Secret
}

// task is a Task as resolve.py takes it: the variables to set, by host.
type task struct {
	Vars map[string]map[string]any `json:"vars"`
}

// Run runs a task in one Ansible process, and returns its time or failure for each host, in order.
func (s Source) Run(ctx context.Context, t Task) ([]setup.Millis, []error) {
	r := request{Hosts: names(t.Hosts), Task: &task{Vars: map[string]map[string]any{}}}
	for _, h := range t.Hosts {
		vars := h.playKeywords()
		for name, value := range t.Vars {
			vars[name] = value
		}
		r.Task.Vars[h.Name] = vars
	}
	var answer struct {
		Hosts map[string]struct {
			Took  setup.Millis `json:"task_ms"`
			Error string       `json:"error"`
		}
	}
	q, err := s.question(r, slices.Concat(t.Module, []string{"--", patternFor(t.Hosts)})...)
	if q.Password, q.BecomePassword = t.Password, t.BecomePassword; err == nil {
		err = s.Ansible.Ask(ctx, q, &answer)
	}
	times, failures := make([]setup.Millis, len(t.Hosts)), make([]error, len(t.Hosts))
	for i, h := range t.Hosts {
		switch got, ran := answer.Hosts[h.Name]; {
		case err != nil:
			failures[i] = err
		case !ran:
			failures[i] = errNotListed
		case got.Error != "":
			failures[i] = ansible.Explain(got.Error)
		default:
			times[i] = got.Took.Round()
		}
	}
	return times, failures
}

// playKeywords returns, as variables, the parts of a host's route that a play may have set. An ad hoc task has no play.
func (h *Host) playKeywords() map[string]any {
	vars := map[string]any{"ansible_become": h.Become}
	for name, value := range map[string]*string{"ansible_user": h.User, "ansible_become_user": h.BecomeUser,
		"ansible_become_method": h.BecomeMethod} {
		if value != nil {
			vars[name] = *value
		}
	}
	return vars
}

func names(hosts []*Host) (list []string) {
	for _, h := range hosts {
		list = append(list, h.Name)
	}
	return list
}

// patternFor returns a pattern that selects at least these hosts.
// Their names cannot be used, as they may hold colons or brackets.
func patternFor(hosts []*Host) string {
	parts := []string{"all"}
	if slices.Contains(names(hosts), "localhost") { // an implicit localhost is not in all
		parts = append(parts, "localhost")
	}
	return strings.Join(parts, ",")
}
