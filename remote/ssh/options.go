// Package ssh reaches a host over SSH as the user's Ansible would.
//
// OpenSSH reads the user's configuration ("ssh -G") and Go connects. Where Go
// cannot be faithful to that configuration, the system's ssh connects instead.
package ssh

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/internal/words"
)

// Options are Ansible's settings for one host. A zero value leaves the matter to ssh_config.
type Options struct {
	Host    string
	Port    int
	User    string
	KeyFile string
	KeyText []byte

	Password *remote.Password

	Args       string // ansible_ssh_args
	CommonArgs string
	ExtraArgs  string
	Executable string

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
}

func (o Options) executable() string { return cmp.Or(o.Executable, "ssh") }

// arguments returns ssh's options in Ansible's order, which matters because ssh
// keeps the first value of each.
func (o Options) arguments() ([]string, error) {
	if o.Host == "" || o.Host[0] == '-' {
		return nil, fmt.Errorf("%q is not a host name; correct ansible_host", o.Host)
	}
	var split [3][]string
	for i, setting := range [3][2]string{{"args", o.Args}, {"common_args", o.CommonArgs}, {"extra_args", o.ExtraArgs}} {
		var err error
		if split[i], err = words.Split(setting[1]); err != nil {
			return nil, fmt.Errorf("cannot read ansible_ssh_%s: %w", setting[0], err)
		}
	}
	args := split[0]
	set := func(when bool, options ...string) {
		for _, option := range options {
			if when {
				args = append(args, "-o", option)
			}
		}
	}
	set(!o.HostKeyChecking, "StrictHostKeyChecking=no")
	set(o.Port != 0, "Port="+strconv.Itoa(o.Port))
	set(o.KeyFile != "", "IdentityFile="+quoteValue(o.KeyFile))
	set(o.Password == nil, "KbdInteractiveAuthentication=no",
		"PreferredAuthentications=gssapi-with-mic,gssapi-keyex,hostbased,publickey", "PasswordAuthentication=no")
	set(o.User != "", "User="+quoteValue(o.User))
	set(o.Timeout > 0, fmt.Sprintf("ConnectTimeout=%.0f", math.Ceil(o.Timeout.Seconds())))
	return append(append(args, split[1]...), split[2]...), nil
}

// quoteValue quotes a value as ssh_config does.
func quoteValue(s string) string { return `"` + strings.ReplaceAll(s, `"`, `\"`) + `"` }
