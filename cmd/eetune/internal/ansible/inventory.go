package ansible

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/journal"
	"github.com/eetune/eetune/cmd/eetune/internal/tune"
	"github.com/eetune/eetune/facts/setup"
)

// An Inventory is the selected hosts, with the settings that concern them all.
type Inventory struct {
	Version string `json:"version"`
	// Install is all that a payload depends on, besides the version and its arguments.
	Install    []string `json:"install"`
	ConfigFile string   `json:"config_file"`
	Forks      int      `json:"forks"` // zero unless the user has set it
	// Implicit says that there is no inventory, so that the host is this machine.
	Implicit bool     `json:"implicit"`
	Sources  []string `json:"sources"`
	// Unmatched lists the parts of the pattern and the limit that match no host.
	Unmatched []string `json:"unmatched"`
	// LateHosts says that a play gathers facts from hosts that are known only once the playbook runs.
	LateHosts bool `json:"late_hosts"`
	// VarsPath is where Ansible looks for vars plugins; OwnVarsPath says that the user has set it.
	VarsPath    []string `json:"vars_path"`
	OwnVarsPath bool     `json:"own_vars_path"`
	// ReadsSettings says that plain Ansible finds the project's settings.
	ReadsSettings        bool                         `json:"reads_settings"`
	OwnFactCache         bool                         `json:"own_fact_cache"`
	Gathering            string                       `json:"gathering"`
	PythonByDistribution map[string]map[string]string `json:"python_by_distribution"`
	FactUse              *tune.FactUse                `json:"fact_use"`
	Hosts                []Host                       `json:"hosts"`

	// The passwords of hosts that have none of their own, and whether ansible.cfg wants them asked for.
	Password          Secret `json:"password"`
	BecomePassword    Secret `json:"become_password"`
	AskPassword       bool   `json:"ask_password"`
	AskBecomePassword bool   `json:"ask_become_password"`
}

// Public is the part of a host that `eetune hosts` prints. Nil means that Ansible passes nothing.
type Public struct {
	Name         string   `json:"name"`
	Connection   string   `json:"connection"`
	Address      *string  `json:"address"`
	Port         *int     `json:"port"`
	User         *string  `json:"user"`
	Become       bool     `json:"become"`
	BecomeMethod *string  `json:"become_method"`
	BecomeUser   *string  `json:"become_user"`
	Interpreter  string   `json:"interpreter"`
	Groups       []string `json:"groups"`
	// Error says why Ansible could not resolve this host.
	Error string `json:"error,omitempty"`
}

// A Host is what Ansible resolves for one inventory name.
type Host struct {
	Public
	Fallback      []string `json:"fallback"`
	ModuleNofile  int64    `json:"module_nofile"`
	Pipelining    bool     `json:"pipelining"`
	InventoryFile string   `json:"inventory_file"`
	NetworkOS     string   `json:"network_os"`
	ShellType     string   `json:"shell_type"`

	// Prompt names a vars_prompt on whose answer the route depends.
	Prompt   string   `json:"prompt"`
	Skip     bool     `json:"skip"`
	Backends []string `json:"backends"`
	// PlaySetup is what the play passes to setup, and Subset what eetune's settings put in its place.
	PlaySetup SetupArguments `json:"play_setup"`
	Subset    []string       `json:"subset"`
	// Prefetchable is nil where a fact cache would make the playbook skip a gathering.
	Prefetchable *bool             `json:"prefetchable"`
	Watched      map[string]string `json:"watched"`

	Escalation struct {
		// Runs is false where Ansible skips become, as the user is the same.
		Runs               bool
		Method, Exe, Flags string
		Password           Secret
	} `json:"escalation"`
	SSH struct {
		Args            string   `json:"ssh_args"`
		CommonArgs      string   `json:"ssh_common_args"`
		ExtraArgs       string   `json:"ssh_extra_args"`
		Executable      string   `json:"ssh_executable"`
		KeyFile         string   `json:"key_file"`
		HostKeyChecking bool     `json:"host_key_checking"`
		Timeout         int      `json:"timeout"`
		Password        Secret   `json:"password"`
		KeyText         Secret   `json:"key_text"`
		StopMaster      []string `json:"stop_master"`
	} `json:"ssh"`
	// Inner holds the variables of jail, container and chroot connections.
	Inner struct {
		Name, User, Escalation, Exe string
		JailHost                    string `json:"jail_host"`
		ExtraArgs                   string `json:"extra_args"`
	} `json:"inner"`
}

// Kind is the connection plugin's short name.
func (h *Host) Kind() string {
	kind := h.Connection[strings.LastIndexByte(h.Connection, '.')+1:]
	if kind == "paramiko" || kind == "paramiko_ssh" {
		return "ssh"
	}
	return kind
}

// Setup returns the arguments that setup runs with, eetune's own subset included.
func (h *Host) Setup() SetupArguments {
	arguments := h.PlaySetup
	if len(h.Subset) > 0 {
		arguments.GatherSubset = h.Subset
	}
	return arguments
}

// Key names the host in the project's settings.
func (a *Ansible) Key(h *Host) journal.HostKey {
	key := journal.HostKey{Host: h.Name, Inventory: h.InventoryFile}
	root, _ := filepath.Abs(filepath.Dir(a.Project.Dir))
	root, _ = filepath.EvalSymlinks(root)
	// As in eetune_settings.py: a path in or beside the project is the same in every checkout.
	if relative, err := filepath.Rel(root, h.InventoryFile); err == nil && !strings.HasPrefix(relative, "../../") {
		key.Inventory = relative
	}
	return key
}

const oldestVersion = "2.14"

var tooOld = regexp.MustCompile(`^ansible (?:\[core )?(1\.\d+|2\.(?:\d|1[0-3]))\b`)

// Resolve returns the hosts that pattern selects, in one Ansible process that connects to nothing.
func (a *Ansible) Resolve(ctx context.Context, pattern string, secrets bool) (*Inventory, error) {
	inventory, err := a.resolve(ctx, pattern, request{Secrets: secrets})
	if err != nil {
		return nil, cmp.Or(a.refuseOld(ctx), err)
	}
	if old := tooOld.FindStringSubmatch("ansible " + inventory.Version); old != nil {
		return nil, oldVersion(old[1])
	}
	for i, h := range inventory.Hosts {
		if h.Error != "" {
			err := explain(h.Error)
			if vaultTrouble.MatchString(h.Error) {
				return nil, fmt.Errorf("%s: %w", h.Name, err)
			}
			inventory.Hosts[i].Error = err.Error()
		}
	}
	switch {
	case len(inventory.Hosts) > 0:
		return inventory, nil
	case inventory.Implicit:
		return nil, fmt.Errorf("no host matches %q, as there is no inventory; name one with -i", pattern)
	}
	return nil, fmt.Errorf("no host matches %q in %s; `eetune hosts` lists them all", pattern, strings.Join(inventory.Sources, ", "))
}

func (a *Ansible) resolve(ctx context.Context, pattern string, q request) (*Inventory, error) {
	settings, err := a.Project.Read()
	if err != nil {
		return nil, err
	}
	q.Settings, q.Playbooks = !settings.Empty() || len(q.pending) > 0, a.Playbooks
	arguments := []string{"--module-name=ansible.builtin.debug", "--", pattern}
	inventory := new(Inventory)
	return inventory, a.ask(ctx, q, arguments, map[string]Secret{"--vault-password-file": a.VaultPassword}, inventory)
}

func (a *Ansible) refuseOld(ctx context.Context) error {
	version, _ := exec.CommandContext(ctx, cmp.Or(a.Program, "ansible"), "--version").Output()
	if old := tooOld.FindSubmatch(version); old != nil {
		return oldVersion(string(old[1]))
	}
	return nil
}

func oldVersion(version string) error {
	return fmt.Errorf("this is Ansible %s, and eetune needs ansible-core %s or later; 2.16 is the last that reaches Python 2.7", version, oldestVersion)
}

// exactly is a pattern for one name, which may hold colons or brackets.
func exactly(name string) string {
	var b strings.Builder
	for _, r := range name {
		fmt.Fprintf(&b, `\U%08x`, r)
	}
	return "~" + b.String() + "$"
}

func only(h *Host) string {
	if h.Name == "localhost" { // an implicit localhost matches no expression
		return h.Name
	}
	return exactly(h.Name)
}

// With resolves a host again as if vars were in the project's settings, and fails if Ansible prefers other values.
func (a *Ansible) With(ctx context.Context, h *Host, vars map[string]string) (*Host, error) {
	inventory, err := a.resolve(ctx, only(h), request{Secrets: true, pending: []journal.HostVars{{HostKey: a.Key(h), Vars: vars}}})
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(inventory.Hosts, func(other Host) bool { return other.Name == h.Name })
	if i < 0 {
		return nil, errors.New("the host is not in the inventory, so Ansible has no variables for it; add it there")
	}
	now := &inventory.Hosts[i]
	if now.Error != "" {
		return nil, explain(now.Error)
	}
	for name, value := range vars {
		if now.Watched[name] != value {
			return nil, fmt.Errorf("your own %s, in host_vars, a play or -e, wins over eetune's; set it to %q there", name, value)
		}
	}
	return now, nil
}

// TimeTask has real Ansible run setup on a host, with vars in force, and returns the task's time.
func (a *Ansible) TimeTask(ctx context.Context, h *Host, vars map[string]string, password, becomePassword Secret) (setup.Millis, error) {
	arguments := []string{"--module-name=ansible.builtin.setup", h.Setup().flag(), "--extra-vars=" + mustJSON(vars)}
	// A playbook's keywords are part of the route, and an ad hoc task has only flags for them.
	for flag, value := range map[string]*string{"--user=": h.User, "--become-user=": h.BecomeUser, "--become-method=": h.BecomeMethod} {
		if value != nil {
			arguments = append(arguments, flag+*value)
		}
	}
	if h.Become {
		arguments = append(arguments, "--become")
	}
	arguments = append(arguments, "--", only(h))
	var answer struct {
		Task setup.Millis `json:"task_ms"`
	}
	err := a.ask(ctx, request{TimeTask: true}, arguments, map[string]Secret{
		"--vault-password-file": a.VaultPassword, "--connection-password-file": password, "--become-password-file": becomePassword,
	}, &answer)
	return answer.Task.Round(), err
}

// StopMaster keeps Ansible from reusing an ssh master that logged in before a
// change. Sessions that are running on it go on.
func (h *Host) StopMaster(ctx context.Context) {
	if command := h.SSH.StopMaster; len(command) > 0 {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		_ = exec.CommandContext(ctx, command[0], command[1:]...).Run() // mostly there is none
	}
}
