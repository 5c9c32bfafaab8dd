// Package route reaches a host as its connection plugin does: it turns Ansible's settings into transports.
package route

import (
	"cmp"
	"context"
	"fmt"
	"os/user"
	"sync"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/ssh"
)

// A Connector opens routes. It is safe for concurrent use.
type Connector struct {
	Dialer    *ssh.Dialer
	SystemSSH bool
	// Password and BecomePassword serve the hosts that have none of their own.
	Password, BecomePassword ansible.Secret

	passwords sync.Map // ansible.Secret to *remote.Password
}

// A Route is one login on a host.
type Route struct {
	// Login is where a task runs before become. Root is the way to root there.
	Login, Root remote.Transport
	User        string
	// Jail is the jail that Login is in, if any.
	Jail string
	// Relogin says that a new login reads the host's login settings again.
	Relogin bool
	// BecomeIsUsed says that become has served to enter the jail, and so is not run inside it.
	BecomeIsUsed bool

	// These are set where the route starts with ssh.
	Endpoint ssh.Endpoint
	Sharing  ssh.Sharing
	Timing   ssh.Timing
}

// Close ends the login.
func (r *Route) Close() { r.Login.Close() }

// Unsupported says what eetune lacks to reach a host as Ansible does.
type Unsupported string

func (u Unsupported) Error() string { return string(u) }

// Open logs in. With a jail's name, it goes on into that jail of the host, as root.
func (c *Connector) Open(ctx context.Context, spec *inventory.Host, jail string) (*Route, error) {
	kind := KindOf(spec)
	if kind.enter == nil && jail == "" {
		return nil, Unsupported("eetune has no " + spec.Connection + " connection")
	}
	r := &Route{Login: remote.Local(), User: value(spec.User)}
	if options, overSSH := c.SSHOptions(spec); overSSH {
		var err error
		if r.Endpoint, err = c.Dialer.Resolve(ctx, options); err != nil {
			return nil, err
		}
		conn, err := c.Dialer.Dial(ctx, options)
		if err != nil {
			return nil, err
		}
		r.Login, r.User, r.Sharing, r.Timing = conn, r.Endpoint.User, conn.Sharing, conn.Timing
		r.Relogin = conn.Sharing != ssh.OpenMaster
	} else if me, err := user.Current(); err == nil && kind.WholeMachine {
		r.User = me.Username
	}
	toRoot := c.Become(spec.Escalation, "")
	if r.Root = r.Login; r.User != "root" {
		r.Root = toRoot.Wrap(r.Login)
	}

	if jail != "" {
		r.BecomeIsUsed = true
		r.enterJail(r.Root, remote.Jail{Name: jail, User: "root"})
	} else {
		kind.enter(r, spec, toRoot)
	}
	return r, nil
}

// Become returns the wrapper that changes to a user. An empty one is root.
func (c *Connector) Become(e inventory.Escalation, user string) remote.Become {
	return remote.Become{
		Method: e.Method, User: user, Exe: e.Exe, Flags: e.Flags, Prompt: e.Prompt, Dir: e.Dir,
		Password: c.password(e.Password, c.BecomePassword),
	}
}

// CheckBecome returns [Unsupported] where eetune cannot change user as a task would.
func CheckBecome(e inventory.Escalation) error {
	switch {
	case !e.Runs:
	case e.Method != "sudo" && e.Method != "doas" && e.Method != "su":
		return Unsupported("eetune has no become method " + e.Method)
	case e.UnknownOption != "":
		return Unsupported(fmt.Sprintf("eetune does not know the option %s of %s", e.UnknownOption, e.Method))
	}
	return nil
}

// password returns one value for each secret, as that value counts the rejections.
func (c *Connector) password(secrets ...ansible.Secret) *remote.Password {
	secret := cmp.Or(secrets...)
	password, _ := c.passwords.LoadOrStore(secret, remote.NewPassword(string(secret)))
	return password.(*remote.Password)
}

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
