package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/eetune/eetune/remote/internal/words"
)

const maxJumps = 10

// An opener opens the byte stream to a server.
type opener func(ctx context.Context) (net.Conn, error)

// route returns the way to c's server, having logged in to any bastion on it,
// and the name of the door that this way leads through.
func (d *Dialer) route(ctx context.Context, c *config) (open opener, door string, err error) {
	jump := jumpArguments(c)
	switch {
	case jump != nil:
		bastion, err := d.bastion(ctx, jump)
		if err != nil {
			return nil, "", err
		}
		return func(ctx context.Context) (net.Conn, error) { return bastion.ssh.DialContext(ctx, "tcp", c.address()) }, c.via() + " " + c.address(), nil
	case c.via() != "":
		return func(context.Context) (net.Conn, error) { return startProxy(c.expand(c.via())) }, c.door(), nil
	}
	network := "tcp" + map[string]string{"inet": "4", "inet6": "6"}[c.get("addressfamily")]
	return func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, c.address())
	}, c.door(), nil
}

// jumpArguments returns the arguments of the ssh that OpenSSH would start to
// reach c's last bastion, or nil if there is none.
func jumpArguments(c *config) []string {
	chain := c.get("proxyjump")
	if chain == "" {
		return forwardingCommand(c)
	}
	var args []string
	for i, arg := range c.args[:len(c.args)-1] { // of the options, a jump inherits only this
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
	if err := d.checkChain(ctx, c); err != nil {
		return nil, err
	}
	// People keep a master open to a bastion that wants a second factor.
	if info, err := os.Stat(c.path(c.get("controlpath"))); err == nil && info.Mode()&os.ModeSocket != 0 {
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

// checkChain refuses a bastion that is reached through itself, and would wait for itself.
func (d *Dialer) checkChain(ctx context.Context, c *config) error {
	first := c.alias()
	for range maxJumps {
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

// A proxy is a connection through a ProxyCommand.
type proxy struct {
	net.Conn
	stderr tail
	stop   func()
}

func startProxy(command string) (net.Conn, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer ours.Close()
	defer theirs.Close()
	p := &proxy{}
	if p.Conn, err = net.FileConn(ours); err != nil {
		return nil, err
	}
	cmd := exec.Command("/bin/sh", "-c", "exec "+command)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = theirs, theirs, &p.stderr, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		p.Conn.Close()
		return nil, err
	}
	p.stop = sync.OnceFunc(func() {
		// The group's number is safe to use until Wait. Its end is no news.
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM)
		kill := time.AfterFunc(time.Second, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
		defer kill.Stop()
		_ = cmd.Wait()
	})
	return p, nil
}

func (p *proxy) Close() error {
	defer p.stop()
	return p.Conn.Close()
}

func socketPair() (a, b *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "proxy"), os.NewFile(uintptr(fds[1]), "proxy"), nil
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

var hangUpLine = regexp.MustCompile(`(?m)^(\w+_exchange_identification|Connection (closed|reset) by|Warning:).*`)

// onlyHungUp reports whether an ssh's stderr blames nothing but an early hang-up.
func onlyHungUp(stderr string) bool {
	return strings.TrimSpace(hangUpLine.ReplaceAllString(stderr, "")) == ""
}

// A tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const keep = 8 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	t.data = t.data[max(0, len(t.data)-keep):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data)
}
