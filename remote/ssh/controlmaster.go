package ssh

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/eetune/eetune/remote/internal/child"
	"github.com/eetune/eetune/remote/internal/words"
)

// maxAnswerTime is ample for starting ssh, and one round trip on an open connection.
const maxAnswerTime = 5 * time.Second

// SilentMaster returns the socket of the ControlMaster that Ansible's tasks would
// use, if its server no longer answers. Those tasks would hang, because
// ConnectTimeout does not cover an open connection. It makes no new login.
func (d *Dialer) SilentMaster(ctx context.Context, o Options) (socket string) {
	if socket = d.masterSocket(ctx, o); socket == "" {
		return ""
	}
	limit := maxAnswerTime
	if o.Timeout > 0 {
		limit = min(limit, o.Timeout)
	}
	// The master keeps ssh's stderr open, so it is a pipe of our own, which Wait does not wait for.
	log, stderr, err := os.Pipe()
	if err != nil {
		return ""
	}
	defer log.Close()
	// Go's client could speak to the socket too, but the master dies if such a client gives up waiting.
	cmd := exec.Command(o.executable(), "-v", "-T", "-F", os.DevNull, "-o", "ProxyCommand=false", "-S", escapeTokens(socket),
		o.Host, "exit")
	cmd.Stderr, cmd.SysProcAttr = stderr, &syscall.SysProcAttr{Setsid: true}
	p, err := child.Start(cmd, false)
	if stderr.Close(); err != nil {
		return ""
	}
	defer p.Stop()

	// ssh logs this line once the server has answered, so a slow login profile is not taken for silence.
	answered := make(chan struct{})
	go func() {
		for lines := bufio.NewScanner(log); lines.Scan(); {
			if strings.Contains(lines.Text(), "master session id") {
				close(answered)
				return
			}
		}
	}()
	select {
	case <-time.After(limit):
		return socket
	case <-answered:
	case <-p.Done(): // also if the socket has no master, in which case ssh replaces it
	case <-ctx.Done():
	}
	return ""
}

func escapeTokens(path string) string { return strings.ReplaceAll(path, "%", "%%") }

// StopMaster keeps Ansible's next task from using the ControlMaster that is open
// now, if there is one. Sessions that are running on it go on. A master that is the only way to the host stays.
func (d *Dialer) StopMaster(ctx context.Context, o Options) error {
	socket := d.masterSocket(ctx, o)
	if socket == "" {
		return nil
	}
	if c, err := d.configFor(ctx, o); err == nil && d.needsOpenMaster(c) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, maxAnswerTime)
	defer cancel()
	_, stderr, err := d.query(ctx, o.executable(), "-S", escapeTokens(socket), "-O", "stop", o.Host)
	if err == nil {
		return nil
	}
	// The master is dead or stuck itself. Without its socket, ssh starts another.
	if err := os.Remove(socket); err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("the ssh master would not stop (%s); remove its socket: %w", words.Excerpt(stderr), err)
	}
	return nil
}

func (d *Dialer) needsOpenMaster(c *config) bool {
	sharing, _ := d.reached.Load(c.account())
	return sharing == OpenMaster
}

// Join returns a connection over the ControlMaster that Ansible's tasks would use, or nil if none listens.
// Like those tasks, it does not first ask whether the server still answers.
func (d *Dialer) Join(ctx context.Context, o Options) *Conn {
	c, err := d.configFor(ctx, o)
	if err != nil || !d.HasMaster(ctx, o) {
		return nil
	}
	s := d.newSystem(c, o, func() {})
	s.socket = d.masterSocket(ctx, o)
	return &Conn{Transport: s, Sharing: OpenMaster}
}

// HasMaster reports whether that ControlMaster listens.
func (d *Dialer) HasMaster(ctx context.Context, o Options) bool {
	socket, err := new(net.Dialer).DialContext(ctx, "unix", d.masterSocket(ctx, o))
	return err == nil && socket.Close() == nil
}

// joinMaster returns a connection over the ControlMaster that Ansible's tasks would use, or nil if none answers.
func (d *Dialer) joinMaster(ctx context.Context, c *config, o Options) *Conn {
	socket := d.masterSocket(ctx, o)
	if socket == "" || d.SilentMaster(ctx, o) != "" {
		return nil
	}
	if _, _, err := d.query(ctx, o.executable(), "-S", escapeTokens(socket), "-O", "check", o.Host); err != nil {
		return nil
	}
	s := d.newSystem(c, o, func() {})
	s.socket = socket
	return &Conn{Transport: s, Sharing: OpenMaster}
}

// masterSocket returns the control socket of Ansible's tasks, if it exists.
func (d *Dialer) masterSocket(ctx context.Context, o Options) string {
	path := o.ControlPath
	// Ansible's usual path needs no expanding, which spares a process for each host.
	if path == "" || strings.ContainsAny(path, "%~$") ||
		slices.Contains(strings.Fields(o.Args+" "+o.CommonArgs+" "+o.ExtraArgs), "-S") {
		c, err := d.configFor(ctx, o)
		if err != nil {
			return ""
		}
		path = c.get("controlpath")
	}
	if !isSocket(path) {
		return ""
	}
	return path
}

func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&os.ModeSocket != 0
}
