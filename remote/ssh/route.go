package ssh

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/eetune/eetune/remote/internal/words"
)

const maxJumps = 10

// An opener opens the byte stream to a server.
type opener func(ctx context.Context) (net.Conn, error)

// route returns how to reach c's server, having logged in to any jump host on the way.
func (d *Dialer) route(ctx context.Context, c *config) (opener, error) {
	if jump := jumpArguments(c); jump != nil {
		bastion, err := d.bastion(ctx, jump)
		if err != nil {
			return nil, err
		}
		return func(ctx context.Context) (net.Conn, error) { return bastion.ssh.DialContext(ctx, "tcp", c.address()) }, nil
	}
	network := "tcp" + map[string]string{"inet": "4", "inet6": "6"}[c.get("addressfamily")]
	return func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, c.address())
	}, nil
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
