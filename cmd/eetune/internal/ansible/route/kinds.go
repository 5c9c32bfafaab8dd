package route

import (
	"cmp"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/remote"
)

// A Kind is what eetune knows of one connection plugin. Of any other, it is the zero value.
type Kind struct {
	// WholeMachine says that the route ends on a machine, and not in a jail, container or chroot on one.
	WholeMachine bool
	// Jail says that it ends in a jail.
	Jail bool
	// NoShell marks the connections to Windows and to network devices.
	NoShell bool

	// sshHost, unless nil, names the host on which the route starts with ssh.
	sshHost func(*inventory.Host) string
	// enter takes a route from the machine on to where tasks run. It is nil where eetune cannot.
	enter func(r *Route, spec *inventory.Host, toRoot remote.Become)
}

// kinds is keyed by the plugin's short name.
var kinds = map[string]Kind{
	"ssh":      {WholeMachine: true, sshHost: address, enter: stay},
	"local":    {WholeMachine: true, enter: stay},
	"jail":     {Jail: true, enter: enterLocalJail},
	"iocage":   {Jail: true, enter: enterLocalJail},
	"sshjail":  {Jail: true, sshHost: afterAt, enter: enterSSHJail},
	"jailexec": {Jail: true, sshHost: jailHost, enter: enterJailexec},
	"docker":   {enter: enterContainer},
	"podman":   {enter: enterContainer},
	"chroot":   {enter: enterChroot},

	"winrm":       {NoShell: true},
	"psrp":        {NoShell: true},
	"network_cli": {NoShell: true},
	"netconf":     {NoShell: true},
	"httpapi":     {NoShell: true},
	"libssh":      {NoShell: true},
	"grpc":        {NoShell: true},
}

// KindOf returns the kind of a host's connection.
func KindOf(spec *inventory.Host) Kind { return kinds[spec.Kind()] }

// OverSSH reports whether the route starts with ssh.
func (k Kind) OverSSH() bool { return k.sshHost != nil }

func address(spec *inventory.Host) string { return value(spec.Address) }

func afterAt(spec *inventory.Host) string {
	_, host, _ := strings.Cut(address(spec), "@")
	return host
}

func jailHost(spec *inventory.Host) string { return cmp.Or(spec.Inner.JailHost, address(spec)) }

func innerUser(spec *inventory.Host) string { return cmp.Or(spec.Inner.User, value(spec.User)) }

func stay(*Route, *inventory.Host, remote.Become) {}

func enterLocalJail(r *Route, spec *inventory.Host, _ remote.Become) {
	r.enterJail(r.Login, remote.Jail{Name: address(spec), User: innerUser(spec), Iocage: spec.Kind() == "iocage"})
}

func enterSSHJail(r *Route, spec *inventory.Host, toRoot remote.Become) {
	host := r.Login
	if r.BecomeIsUsed = spec.Escalation.Runs; r.BecomeIsUsed {
		host = toRoot.Wrap(host)
	}
	name, _, _ := strings.Cut(address(spec), "@")
	r.enterJail(host, remote.Jail{Name: name, ByHostname: true})
}

func enterJailexec(r *Route, spec *inventory.Host, _ remote.Become) {
	host := r.Login
	if method := cmp.Or(spec.Inner.Escalation, "doas"); method != "none" {
		host = remote.Become{Method: method}.Wrap(host)
	}
	jail := remote.Jail{Name: cmp.Or(spec.Inner.Name, spec.Name)}
	if spec.Inner.User != "root" {
		jail.User = spec.Inner.User
	}
	r.enterJail(host, jail)
}

func (r *Route) enterJail(host remote.Transport, jail remote.Jail) {
	r.Jail, r.User, r.Relogin = jail.Name, jail.User, jail.User != ""
	// Root goes by plain jexec, which works however broken the jail's login.conf is.
	r.Login, jail.User = jail.Wrap(host), ""
	r.Root = jail.Wrap(host)
}

func enterContainer(r *Route, spec *inventory.Host, _ remote.Become) {
	host, container := r.Login, remote.Container{
		Engine: spec.Kind(), Exe: spec.Inner.Exe, ExtraArgs: spec.Inner.ExtraArgs,
		Name: cmp.Or(spec.Inner.Name, address(spec)), User: innerUser(spec),
	}
	r.Login, container.User = container.Wrap(host), "0"
	r.Root = container.Wrap(host)
}

func enterChroot(r *Route, spec *inventory.Host, _ remote.Become) {
	r.Login = remote.Chroot{Exe: spec.Inner.Exe, Dir: address(spec)}.Wrap(r.Login)
	r.Root = r.Login
}
