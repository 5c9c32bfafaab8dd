package inventory

import (
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
)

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
	// PlaySetup is what the play passes to setup.
	PlaySetup ansible.SetupArguments `json:"play_setup"`
	// Subset is what eetune's role and --prefetch gather instead, and UsesSubset says that this run is one of those.
	Subset     []string `json:"subset"`
	UsesSubset bool     `json:"-"`
	// Exclude lists the collectors that are left out in the playbooks ExcludeIn.
	// ExcludeReaches says that this run's are among them.
	Exclude        []string `json:"exclude"`
	ExcludeIn      []string `json:"exclude_in"`
	ExcludeReaches bool     `json:"exclude_reaches"`
	// Prefetchable is nil where a fact cache would make the playbook skip a gathering.
	Prefetchable *bool `json:"prefetchable"`
	// Watched has the values that the variables being tried end up with.
	Watched map[string]string `json:"watched"`

	Escalation Escalation `json:"escalation"`
	SSH        SSH        `json:"ssh"`
	// Inner holds the variables of jail, container and chroot connections.
	Inner struct {
		Name, User, Escalation, Exe string
		JailHost                    string `json:"jail_host"`
		ExtraArgs                   string `json:"extra_args"`
	} `json:"inner"`
}

// Escalation holds the options of a host's become plugin.
type Escalation struct {
	// Runs is false where Ansible skips become, as the user is the same.
	Runs                            bool
	Method, Exe, Flags, Prompt, Dir string
	Password                        ansible.Secret
	// UnknownOption names an option that is set, and that options.py does not list.
	UnknownOption string `json:"unknown_option"`
}

// SSH holds the options of the ssh plugin.
type SSH struct {
	Args              string         `json:"ssh_args"`
	CommonArgs        string         `json:"ssh_common_args"`
	ExtraArgs         string         `json:"ssh_extra_args"`
	Executable        string         `json:"ssh_executable"`
	ControlPath       string         `json:"control_path"`
	HostKeyChecking   bool           `json:"host_key_checking"`
	Timeout           int            `json:"timeout"`
	KeyFile           string         `json:"private_key_file"`
	KeyText           ansible.Secret `json:"private_key"`
	KeyPassphrase     ansible.Secret `json:"private_key_passphrase"`
	Agent             string         `json:"agent"`
	Password          ansible.Secret `json:"password"`
	PasswordPrompt    string         `json:"sshpass_prompt"`
	PasswordMechanism string         `json:"password_mechanism"`
	PKCS11Provider    string         `json:"pkcs11_provider"`

	// UnknownOption is as in Escalation. With one, BuiltArguments has all of ssh's arguments, as the plugin builds them.
	UnknownOption  string `json:"unknown_option"`
	BuiltArguments string `json:"built_arguments"`

	// These are as in plugins.Route.
	ArgsSetBy         string `json:"ssh_args_set_by"`
	PipeliningSetBy   string `json:"pipelining_set_by"`
	PipeliningBlocker string `json:"pipelining_blocker"`
	RemoteTmp         string `json:"remote_tmp"`
}

// WithoutPassword is the part of [SSH.BuiltArguments] that the plugin would leave out if it had a password.
const WithoutPassword = "-o KbdInteractiveAuthentication=no -o " +
	"PreferredAuthentications=gssapi-with-mic,gssapi-keyex,hostbased,publickey -o PasswordAuthentication=no"

// Kind is the connection plugin's short name.
func (h *Host) Kind() string {
	kind := h.Connection[strings.LastIndexByte(h.Connection, '.')+1:]
	if kind == "paramiko" || kind == "paramiko_ssh" {
		return "ssh"
	}
	return kind
}

// Setup returns the arguments that setup runs with, less the facts that eetune leaves out in this run.
func (h *Host) Setup() ansible.SetupArguments {
	arguments := h.PlaySetup
	switch {
	case h.UsesSubset && len(h.Subset) > 0:
		arguments.GatherSubset = h.Subset
	case h.ExcludeReaches && len(h.Exclude) > 0:
		if arguments.GatherSubset = slices.Clone(arguments.GatherSubset); len(arguments.GatherSubset) == 0 {
			arguments.GatherSubset = []string{"all"}
		}
		for _, name := range h.Exclude {
			arguments.GatherSubset = append(arguments.GatherSubset, "!"+name)
		}
	}
	return arguments
}

// Narrowed reports whether eetune leaves any facts out in this run.
func (h *Host) Narrowed() bool {
	return !slices.Equal(h.Setup().GatherSubset, h.PlaySetup.GatherSubset)
}

// ModuleSettings returns the settings that shape a run of setup, for a fingerprint.
// Saved plans hold fingerprints, so the form of these must not change.
func (h *Host) ModuleSettings() []any {
	return []any{h.ModuleNofile, strings.TrimPrefix(strings.Join(h.Setup().GatherSubset, ","), "all")}
}
