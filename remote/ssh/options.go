// Package ssh reaches a host over SSH as the user's Ansible would.
//
// OpenSSH reads the user's configuration ("ssh -G").
// Go's client connects only where it is known to honour all that is in force.
// Any other host goes to the system's ssh, with Ansible's arguments.
package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/internal/words"
)

const (
	mechanismAskpass  = "ssh_askpass"
	mechanismDisabled = "disable"
	privateAgent      = "auto"
)

// Options are Ansible's settings for one host. A zero value leaves the matter to ssh_config.
type Options struct {
	Host    string
	Port    int
	User    string
	KeyFile string
	KeyText []byte // takes the place of KeyFile
	// KeyPassphrase decrypts KeyText.
	KeyPassphrase []byte
	// Agent is Ansible's ssh_agent: a socket, or "auto" for an agent that holds only KeyText.
	Agent string

	// Password is also the PIN for PKCS11Provider, or whatever PasswordPrompt asks for.
	Password       *remote.Password
	PasswordPrompt string // sshpass_prompt
	// PasswordMechanism is sshpass (the default), which answers one prompt;
	// ssh_askpass, which also answers those of jump hosts; or disable.
	PasswordMechanism string
	PKCS11Provider    string

	Args       string // ansible_ssh_args
	CommonArgs string
	ExtraArgs  string
	Executable string
	// ControlPath is the one that Ansible adds where the arguments have only ControlPersist.
	ControlPath string

	HostKeyChecking bool          // false turns it off, as in Ansible
	Timeout         time.Duration // for connecting and exchanging keys
	System          bool          // always use the system's ssh
}

// An Endpoint is where Options lead, after ssh_config.
type Endpoint struct {
	Host string
	Port int
	User string
	Via  string // the jump chain or proxy command, if any
	// Multiplexed says that Ansible's tasks share a connection: ControlMaster
	// and ControlPersist are both in force.
	Multiplexed bool
	// Persist is how long that connection stays open without a session. Zero stands for no limit.
	Persist time.Duration
	// Omitted names an option in force that Ansible's ssh would act on beside the login, and
	// that a Conn leaves out, such as a forwarded port.
	Omitted string
}

func (o Options) executable() string { return cmp.Or(o.Executable, "ssh") }

// arguments returns ssh's options in Ansible's order, which matters because ssh
// keeps the first value of each.
func (o Options) arguments() ([]string, error) {
	if o.Host == "" || o.Host[0] == '-' {
		return nil, fmt.Errorf("%q is not a host name; correct ansible_host", o.Host)
	}
	if o.PKCS11Provider != "" && o.Password == nil && o.PasswordMechanism != mechanismDisabled {
		return nil, errors.New("pkcs11_provider needs the token's PIN; give it with -k or ansible_password")
	}
	var split [3][]string
	for i, setting := range [3][2]string{{"args", o.Args}, {"common_args", o.CommonArgs}, {"extra_args", o.ExtraArgs}} {
		var err error
		if split[i], err = splitArguments(setting[1]); err != nil {
			return nil, fmt.Errorf("cannot read ansible_ssh_%s: %w", setting[0], err)
		}
	}
	var args []string
	set := func(when bool, options ...string) {
		for _, option := range options {
			if when {
				args = append(args, "-o", option)
			}
		}
	}
	set(o.Password != nil && o.PKCS11Provider != "", "KbdInteractiveAuthentication=no",
		"PreferredAuthentications=publickey", "PasswordAuthentication=no", "PKCS11Provider="+o.PKCS11Provider)
	args = append(args, split[0]...)
	set(!o.HostKeyChecking, "StrictHostKeyChecking=no")
	set(o.Port != 0, "Port="+strconv.Itoa(o.Port))
	// Ansible names the key text's public half here, which likewise turns off ssh's default files.
	set(len(o.KeyText) > 0, "IdentitiesOnly=yes", "IdentityFile=none")
	set(len(o.KeyText) == 0 && o.KeyFile != "", "IdentityFile="+quoteValue(o.KeyFile))
	set(o.Password == nil, "KbdInteractiveAuthentication=no",
		"PreferredAuthentications=gssapi-with-mic,gssapi-keyex,hostbased,publickey", "PasswordAuthentication=no")
	set(o.User != "", "User="+quoteValue(o.User))
	set(o.Timeout > 0, fmt.Sprintf("ConnectTimeout=%.0f", math.Ceil(o.Timeout.Seconds())))
	args = slices.Concat(args, split[1], split[2])
	set(o.ControlPath != "", "ControlPath="+quoteValue(o.ControlPath))
	return args, nil
}

// splitArguments also trims each word and drops the empty ones, as Ansible does.
func splitArguments(line string) ([]string, error) {
	args, err := words.Split(line)
	for i, arg := range args {
		args[i] = strings.TrimSpace(arg)
	}
	return slices.DeleteFunc(args, func(arg string) bool { return arg == "" }), err
}

// givesPassword reports whether Ansible would answer a prompt of ssh's.
func (o Options) givesPassword() bool {
	return o.Password != nil && o.PasswordMechanism != mechanismDisabled
}

// answers reports whether Ansible would give the password at this prompt.
func (o Options) answers(prompt string) bool {
	wanted := "assword"
	if o.PKCS11Provider != "" {
		wanted = "Enter PIN for "
	}
	return o.givesPassword() && strings.Contains(prompt, cmp.Or(o.PasswordPrompt, wanted))
}

// agentVariable returns the value that SSH_AUTH_SOCK has for Ansible's ssh.
func (o Options) agentVariable() string {
	if o.Agent == privateAgent {
		return ""
	}
	return cmp.Or(o.Agent, os.Getenv("SSH_AUTH_SOCK"))
}

// quoteValue quotes a value as ssh_config does.
func quoteValue(s string) string { return `"` + strings.ReplaceAll(s, `"`, `\"`) + `"` }
