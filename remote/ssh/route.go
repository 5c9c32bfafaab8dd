package ssh

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/eetune/eetune/remote/internal/words"
)

const maxJumps = 10

// An opener opens the byte stream to a server.
type opener func(ctx context.Context) (net.Conn, error)

// route returns the ways to c's server, in the order to try them, having logged in to any jump host on the way.
func (d *Dialer) route(ctx context.Context, c *config) ([]opener, error) {
	if jump := jumpArguments(c); jump != nil {
		bastion, err := d.bastion(ctx, jump)
		if err != nil {
			return nil, err
		}
		return []opener{func(ctx context.Context) (net.Conn, error) {
			return bastion.ssh.DialContext(ctx, "tcp", c.address())
		}}, nil
	}
	addresses, err := d.lookUp(ctx, c.get("hostname"))
	if err != nil {
		return nil, err
	}
	var ways []opener
	for _, address := range addresses {
		if family := c.get("addressfamily"); family == "inet" && !address.Is4() || family == "inet6" && address.Is4() {
			continue
		}
		ways = append(ways, func(ctx context.Context) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(address.String(), c.get("port")))
		})
	}
	if len(ways) == 0 {
		return nil, needsSystem("only ssh can say whether the host's name has an address")
	}
	return ways, nil
}

// lookUp returns the addresses that ssh would get for a name, or none if it cannot tell. Without cgo, Go's
// own resolver knows only /etc/hosts and DNS, and not the other sources of nsswitch.conf, such as mDNS or libvirt.
func (d *Dialer) lookUp(ctx context.Context, name string) (addresses []netip.Addr, err error) {
	if address, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{address}, nil
	}
	if runtime.GOOS == "darwin" { // there Go always asks the system, which has no getent
		addresses, _ = net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		for i := range addresses {
			addresses[i] = addresses[i].Unmap()
		}
		return addresses, context.Cause(ctx)
	}
	out, _, _ := d.query(ctx, "getent", "ahosts", name) // if it fails, ssh gives the reason
	for line := range strings.Lines(out) {
		first, _, _ := strings.Cut(line, " ")
		address, err := netip.ParseAddr(first)
		if address.IsLinkLocalUnicast() && address.Is6() && address.Zone() == "" {
			return nil, nil // an older getent leaves out the interface
		}
		if err == nil && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses, context.Cause(ctx)
}

// jumpArguments returns the arguments of the ssh that OpenSSH would start to
// reach c's last bastion, or nil if there is none.
func jumpArguments(c *config) []string {
	chain := c.get("proxyjump")
	if chain == "" {
		return forwardingCommand(c)
	}
	var args []string
	for i, arg := range c.args[:len(c.args)-1] { // -F is the only option that a jump inherits
		if arg == "-F" {
			args = []string{arg, c.args[i+1]}
		} else if strings.HasPrefix(arg, "-F") {
			args = []string{arg}
		}
	}
	last := c.expand(chain)
	if i := strings.LastIndexByte(last, ','); i >= 0 {
		args, last = append(args, "-J", last[:i]), last[i+1:]
	}
	if i := strings.LastIndexByte(last, '@'); i >= 0 {
		args, last = append(args, "-l", last[:i]), last[i+1:]
	}
	if host, port, err := net.SplitHostPort(last); err == nil {
		args, last = append(args, "-p", port), host
	}
	return append(args, "--", strings.Trim(last, "[]"))
}

// forwardingCommand recognises "ssh -W %h:%p bastion", the older spelling of a
// jump, so that its hosts can share a connection too.
func forwardingCommand(c *config) []string {
	command := c.get("proxycommand")
	args, err := words.Split(command)
	if err != nil || len(args) == 0 || args[0] != "ssh" || strings.ContainsAny(command, "$`|&;<>(){}*?#") {
		return nil
	}
	i := slices.Index(args, "-W")
	if i < 0 || i+1 == len(args) || args[i+1] != "%h:%p" && args[i+1] != "[%h]:%p" {
		return nil
	}
	args = slices.Delete(args, i, i+2)[1:]
	for i, arg := range args {
		if strings.HasPrefix(arg, "~/") { // as the shell that runs the command would
			arg = os.Getenv("HOME") + arg[1:]
		}
		args[i] = c.expand(arg)
	}
	if len(args) == 0 {
		return nil
	}
	return args
}

// bastion returns the shared connection to the host that args name.
func (d *Dialer) bastion(ctx context.Context, args []string) (*client, error) {
	c, err := d.resolve(ctx, "ssh", args)
	if err != nil {
		return nil, err
	}
	// People keep a master open to a bastion that wants a second factor.
	if isSocket(c.get("controlpath")) {
		return nil, needsSystem("the bastion has an open ControlMaster")
	}
	key := strings.Join(args, "\x00")
	return d.bastions.get(ctx, key, func() (*client, error) {
		bastion, err := d.connect(d.lifetime(), c, Options{})
		if err != nil {
			return nil, fmt.Errorf("at the jump host %s: %w", c.alias(), err)
		}
		go func() {
			<-bastion.dead
			d.bastions.forget(key)
		}()
		return bastion, nil
	})
}

// checkChain refuses a bastion that is reached through itself, because neither client would ever finish that login.
func (d *Dialer) checkChain(ctx context.Context, c *config) error {
	first := c.alias()
	for range maxJumps + 1 {
		args := jumpArguments(c)
		if args == nil {
			return nil
		}
		var err error
		if c, err = d.resolve(ctx, "ssh", args); err != nil {
			return err
		}
	}
	return fmt.Errorf("the jump hosts before %s form a loop; give the first of them \"ProxyJump none\"", first)
}
