package ssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	gossh "golang.org/x/crypto/ssh"

	"github.com/eetune/eetune/remote/internal/secret"
	"github.com/eetune/eetune/remote/internal/words"
	"github.com/eetune/eetune/remote/ssh/internal/hostkeys"
)

// authTimeout is the least time that a server which has shown its key gets to
// authenticate us: PAM and UseDNS may each wait for a silent name server.
const authTimeout = time.Minute

// A login is one attempt to reach and authenticate to one server.
type login struct {
	dialer  *Dialer
	config  *config
	options Options
	ctx     context.Context
	clock   *time.Timer // ends ctx

	mu        sync.Mutex // the handshake's goroutine may outlive a failed attempt
	exchanged time.Time
	report    func(secret.Outcome) // set once the password is sent
	abandoned bool

	changedKey bool     // the host key is not the known one, but checking is off
	offered    []string // methods that the server allows
	passedOver []string // keys that could not be used, and why
	foreignKey bool     // one of those is of a kind that only OpenSSH can use
	fatal      error    // ends the authentication
}

// connect logs in with Go's client.
func (d *Dialer) connect(ctx context.Context, c *config, o Options) (*client, error) {
	if option := c.needsSystem(); option != "" {
		return nil, needsSystem("ssh_config sets " + option)
	}
	return retry(ctx, func() (*client, error) {
		open, door, err := d.route(ctx, c)
		if err != nil {
			return nil, err
		}
		release, err := d.doors.acquire(ctx, door)
		if err != nil {
			return nil, err
		}
		defer release()

		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		l := &login{dialer: d, config: c, options: o, ctx: ctx}
		l.clock = time.AfterFunc(c.timeout(), func() { cancel(l.timeoutError()) })
		defer l.clock.Stop()
		return l.run(open)
	})
}

func (l *login) timeoutError() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.exchanged.IsZero() {
		return fmt.Errorf("no SSH answer from %s within %s; check the address, the port and any firewall", l.config.address(), l.config.timeout())
	}
	return errors.New("the server stalled during authentication; check its name lookups and its PAM stack")
}

func (l *login) restartClock() { l.clock.Reset(max(authTimeout, l.config.timeout())) }

// untimed runs a wait that is not the server's doing.
func (l *login) untimed(wait func()) {
	l.clock.Stop()
	defer l.restartClock()
	wait()
}

func (l *login) run(open opener) (*client, error) {
	settings, err := l.settings()
	if err != nil {
		return nil, err
	}
	started := time.Now()
	conn, err := open(l.ctx)
	if err != nil {
		if l.ctx.Err() != nil {
			return nil, context.Cause(l.ctx)
		}
		if dial, ok := errors.AsType[*net.OpError](err); ok {
			err = dial.Err
		}
		return nil, fmt.Errorf("cannot connect to %s (%s); check the address and port, and that sshd runs", l.config.address(), words.Excerpt(err.Error()))
	}
	connected := time.Now()

	// A handshake takes no context, and may be stuck in an agent or at a prompt.
	var ssh *gossh.Client
	var admitted, opened time.Time
	result := make(chan error, 1)
	go func() {
		c, channels, requests, err := gossh.NewClientConn(conn, l.config.address(), settings)
		if err == nil {
			ssh = gossh.NewClient(c, channels, requests)
			// sshd opens the PAM session, which sets the limits, after it has
			// let us in. It answers this only once that is done.
			admitted = time.Now()
			_, _, err = ssh.SendRequest(keepAliveRequest, true, nil)
		}
		if opened = time.Now(); err == nil {
			_, _, err = ssh.SendRequest(keepAliveRequest, true, nil)
		}
		result <- l.explain(err, conn)
	}()
	select {
	case err = <-result:
	case <-l.ctx.Done():
		err = context.Cause(l.ctx)
	}
	exchanged := l.conclude(err)
	if err != nil {
		conn.Close()
		return nil, err
	}
	client := l.dialer.newClient(ssh, l.config, !l.changedKey)
	client.timing = Timing{connected.Sub(started), exchanged.Sub(connected), admitted.Sub(exchanged), opened.Sub(admitted), time.Since(opened)}
	return client, nil
}

// conclude reports what became of the password, and returns when keys were exchanged.
func (l *login) conclude(err error) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.abandoned = true
	if l.report != nil {
		l.report(outcome(err))
	}
	return l.exchanged
}

func outcome(err error) secret.Outcome {
	switch {
	case err == nil:
		return secret.Accepted
	case errors.Is(err, secret.ErrRejected):
		return secret.Rejected
	}
	return secret.Unknown
}

func (l *login) settings() (*gossh.ClientConfig, error) {
	c := l.config
	host := hostkeys.Host{
		Name: c.get("hostname"), Port: c.number("port"), Alias: c.get("hostkeyalias"),
		UserFiles: c.files("userknownhostsfile"), GlobalFiles: c.files("globalknownhostsfile"),
	}
	known := l.dialer.known.Lookup(host)
	safe, weak := gossh.SupportedAlgorithms(), gossh.InsecureAlgorithms()
	settings := &gossh.ClientConfig{
		Config: gossh.Config{
			KeyExchanges: common(c.list("kexalgorithms"), safe.KeyExchanges, weak.KeyExchanges, []string{"curve25519-sha256@libssh.org"}),
			Ciphers:      common(c.list("ciphers"), safe.Ciphers, weak.Ciphers),
			MACs:         common(c.list("macs"), safe.MACs, weak.MACs),
		},
		User:              c.get("user"),
		HostKeyAlgorithms: known.Prefer(common(c.list("hostkeyalgorithms"), safe.HostKeys, weak.HostKeys)),
		HostKeyCallback:   func(_ string, _ net.Addr, key gossh.PublicKey) error { return l.checkHostKey(host, known, key) },
		AuthCallback:      l.nextMethod,
	}
	if min(len(settings.KeyExchanges), len(settings.Ciphers), len(settings.MACs), len(settings.HostKeyAlgorithms)) == 0 {
		return nil, needsSystem("ssh_config allows only algorithms that Go lacks")
	}
	return settings, nil
}

// common returns the wanted algorithms that Go has, in the order wanted.
func common(wanted []string, available ...[]string) []string {
	all := slices.Concat(available...)
	return slices.DeleteFunc(wanted, func(name string) bool { return !slices.Contains(all, name) })
}

// A verdict is an error that is already worded for people.
type verdict struct{ error }

func (l *login) checkHostKey(host hostkeys.Host, known hostkeys.Known, key gossh.PublicKey) error {
	l.mu.Lock()
	first := l.exchanged.IsZero()
	if first {
		l.exchanged = time.Now()
	}
	l.mu.Unlock()
	if !first {
		return verdict{errors.New("the server changed its host key during the connection; check the host")}
	}
	l.restartClock()

	err := known.Check(key)
	policy := l.config.get("stricthostkeychecking")
	off := policy == "false" || policy == "no" || l.config.on("nohostauthenticationforlocalhost") && isLoopback(host.Name)
	switch {
	case err == nil, off && errors.Is(err, hostkeys.ErrUnknown):
		return nil
	case off && errors.Is(err, hostkeys.ErrChanged):
		l.changedKey = true
		return nil
	case policy == "accept-new" && errors.Is(err, hostkeys.ErrUnknown):
		if err := l.dialer.known.Add(host, key, l.config.on("hashknownhosts")); err != nil {
			l.dialer.Log.Warn().Err(err).Str("host", host.Name).Msg("the new host key was not saved")
		}
		return nil
	}
	return verdict{err}
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// explain words a handshake's error.
func (l *login) explain(err error, conn net.Conn) error {
	if err == nil {
		return nil
	}
	if v, ok := errors.AsType[verdict](err); ok {
		return v.error
	}
	if _, ok := errors.AsType[*gossh.AlgorithmNegotiationError](err); ok {
		return needsSystem("Go has no algorithm in common with the server")
	}
	l.mu.Lock()
	exchanged := !l.exchanged.IsZero()
	l.mu.Unlock()
	if !exchanged && hungUp(err) {
		p, ok := conn.(*proxy)
		if !ok {
			return errDropped
		}
		p.Close() // so that its last words are in
		if said := p.stderr.String(); !onlyHungUp(said) {
			return fmt.Errorf("the ProxyCommand failed (%s); try it by hand", words.Excerpt(said))
		}
		return errDropped
	}
	if strings.Contains(strings.ToLower(err.Error()), "too many authentication failures") {
		return errors.New("the server allows fewer tries than there are keys; name the key with --private-key, or set IdentitiesOnly")
	}
	return fmt.Errorf("the SSH handshake failed (%s); see whether ssh -v gets further", words.Excerpt(err.Error()))
}
