// Package route reaches a host as its connection plugin does: it turns Ansible's settings into transports.
package route

import (
	"cmp"
	"context"
	"fmt"
	"os/user"
	"strings"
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
	Kind     ssh.Kind
	Timing   ssh.Timing
}

// Close ends the login.
func (r *Route) Close() { r.Login.Close() }

// Unsupported says what eetune lacks to reach a host as Ansible does.
type Unsupported string

func (u Unsupported) Error() string { return string(u) }

// Open logs in. With a jail's name, it goes on into that jail of the host, as root.
func (c *Connector) Open(ctx context.Context, spec *inventory.Host, jail string) (*Route, error) {
	kind, address := spec.Kind(), value(spec.Address)
	r, outer := &Route{User: value(spec.User)}, remote.Local()
	if options, overSSH := c.SSHOptions(spec); overSSH {
		var err error
		if r.Endpoint, err = c.Dialer.Resolve(ctx, options); err != nil {
			return nil, err
		}
		conn, err := c.Dialer.Dial(ctx, options)
		if err != nil {
			return nil, err
		}
		outer, r.User, r.Kind, r.Timing = conn, r.Endpoint.User, conn.Kind, conn.Timing
	} else if me, err := user.Current(); err == nil && kind == "local" {
		r.User = me.Username
	}

	toRoot, rootOutside := c.Become(spec.Escalation, ""), outer
	if r.User != "root" {
		rootOutside = toRoot.Wrap(outer)
	}
	switch {
	case jail != "":
		r.BecomeIsUsed = true
		r.enter(rootOutside, remote.Jail{Name: jail, User: "root"})
	case kind == "ssh", kind == "local":
		r.Login, r.Root, r.Relogin = outer, rootOutside, kind == "ssh" && r.Kind != ssh.OpenMaster
	case kind == "jail", kind == "iocage":
		r.enter(outer, remote.Jail{Name: address, User: cmp.Or(spec.Inner.User, value(spec.User)), Iocage: kind == "iocage"})
	case kind == "sshjail":
		name, _, _ := strings.Cut(address, "@")
		if r.BecomeIsUsed = spec.Escalation.Runs; r.BecomeIsUsed {
			outer = toRoot.Wrap(outer)
		}
		r.enter(outer, remote.Jail{Name: name, ByHostname: true})
	case kind == "jailexec":
		if method := cmp.Or(spec.Inner.Escalation, "doas"); method != "none" {
			outer = remote.Become{Method: method}.Wrap(outer)
		}
		jail := remote.Jail{Name: cmp.Or(spec.Inner.Name, spec.Name)}
		if spec.Inner.User != "root" {
			jail.User = spec.Inner.User
		}
		r.enter(outer, jail)
	case kind == "docker", kind == "podman":
		container := remote.Container{
			Engine: kind, Exe: spec.Inner.Exe, ExtraArgs: spec.Inner.ExtraArgs,
			Name: cmp.Or(spec.Inner.Name, address), User: cmp.Or(spec.Inner.User, value(spec.User)),
		}
		r.Login, container.User = container.Wrap(outer), "0"
		r.Root = container.Wrap(outer)
	case kind == "chroot":
		r.Login = remote.Chroot{Exe: spec.Inner.Exe, Dir: address}.Wrap(outer)
		r.Root = r.Login
	default:
		return nil, Unsupported("eetune has no " + spec.Connection + " connection")
	}
	return r, nil
}

func (r *Route) enter(host remote.Transport, jail remote.Jail) {
	r.Jail, r.User, r.Relogin = jail.Name, jail.User, jail.User != ""
	// Root goes by plain jexec, which works however broken the jail's login.conf is.
	r.Login, jail.User = jail.Wrap(host), ""
	r.Root = jail.Wrap(host)
}

// Become returns the wrapper that changes to a user. An empty one is root.
func (c *Connector) Become(e inventory.Escalation, user string) remote.Become {
	return remote.Become{Method: e.Method, User: user, Exe: e.Exe, Flags: e.Flags, Prompt: e.Prompt, Dir: e.Dir, Password: c.password(e.Password, c.BecomePassword)}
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
