package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	gossh "golang.org/x/crypto/ssh"

	"github.com/eetune/eetune/remote/internal/secret"
	"github.com/eetune/eetune/remote/internal/words"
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
	known   knownKeys
	lookup  time.Duration // that the host's name took

	textKey, agentKeys       []gossh.Signer
	certificates, identities []identity

	mu        sync.Mutex // the handshake's goroutine may outlive a failed attempt
	exchanged time.Time
	report    func(secret.Outcome) // set once the password is sent
	abandoned bool

	changedKey bool     // the host key is not the known one, but checking is off
	offered    []string // methods that the server allows
	passedOver []string // keys that could not be used, and why
	fatal      error    // ends the authentication
}

// connect logs in with Go's client. Where it returns a needsSystem error, the
// server has refused no login, which would count against us in PerSourcePenalties or fail2ban.
func (d *Dialer) connect(ctx context.Context, c *config, o Options) (*client, error) {
	if err := cmp.Or(o.checkSettings(c), c.checkOptions()); err != nil {
		return nil, err
	}
	if err := d.checkKerberos(ctx, c); err != nil {
		return nil, err
	}
	known, err := d.knownKeys(ctx, c)
	if err != nil {
		return nil, err
	}
	return retry(ctx, func() (*client, error) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		l := &login{dialer: d, config: c, options: o, ctx: ctx, known: known}
		settings, err := l.settings()
		if err != nil {
			return nil, err
		}
		if err := l.loadKeys(); err != nil {
			return nil, err
		}
		began := time.Now()
		ways, err := d.route(ctx, c)
		if err != nil {
			return nil, err
		}
		if c.via() == "" {
			l.lookup = time.Since(began)
		}
		release, err := d.limits.acquire(ctx, c.server())
		if err != nil {
			return nil, err
		}
		defer release()
		l.clock = time.AfterFunc(c.timeout(), func() { cancel(l.timeoutError()) })
		defer l.clock.Stop()
		return l.run(ways, settings)
	})
}

// server tells apart two servers that have one address behind different jump hosts.
func (c *config) server() string { return strings.TrimSpace(c.via() + " " + c.address()) }

func (l *login) timeoutError() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.exchanged.IsZero() {
		return fmt.Errorf("no SSH answer from %s within %s; check the address, the port and any firewall",
			l.config.address(), l.config.timeout())
	}
	return errors.New("the server stalled during authentication; check its name lookups and its PAM stack")
}

func (l *login) restartClock() { l.clock.Reset(max(authTimeout, l.config.timeout())) }

// untimed stops the clock during a wait that the server does not cause.
func (l *login) untimed(wait func()) {
	l.clock.Stop()
	defer l.restartClock()
	wait()
}

// open takes the first way that answers. As in ssh, each has the whole timeout.
func (l *login) open(ways []opener) (net.Conn, error) {
	for _, way := range ways[:len(ways)-1] {
		l.clock.Stop()
		ctx, cancel := context.WithTimeout(l.ctx, l.config.timeout())
		conn, err := way(ctx)
		cancel()
		if l.clock.Reset(l.config.timeout()); err == nil {
			return conn, nil
		}
	}
	return ways[len(ways)-1](l.ctx)
}

func (l *login) run(ways []opener, settings *gossh.ClientConfig) (*client, error) {
	started := time.Now().Add(-l.lookup)
	conn, err := l.open(ways)
	if err != nil {
		if l.ctx.Err() != nil {
			return nil, context.Cause(l.ctx)
		}
		if dial, ok := errors.AsType[*net.OpError](err); ok {
			err = dial.Err
		}
		return nil, fmt.Errorf("cannot connect to %s (%s); check the address and port, and that sshd runs",
			l.config.address(), words.Excerpt(err.Error()))
	}
	connected := time.Now()

	// A handshake takes no context, and may be stuck in an agent or at a prompt.
	var ssh *gossh.Client
	var authenticated, opened time.Time
	result := make(chan error, 1)
	go func() {
		c, channels, requests, err := gossh.NewClientConn(conn, l.config.address(), settings)
		if err == nil {
			ssh = gossh.NewClient(c, channels, requests)
			// sshd opens the PAM session, which sets the limits, after it has
			// let us in. It answers this only once that is done.
			authenticated = time.Now()
			_, _, err = ssh.SendRequest(keepAliveRequest, true, nil)
		}
		if opened = time.Now(); err == nil {
			_, _, err = ssh.SendRequest(keepAliveRequest, true, nil)
		}
		result <- l.explain(err)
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
	client := l.dialer.newClient(ssh, l.config, l.options, !l.changedKey)
	client.timing = Timing{
		connected.Sub(started), exchanged.Sub(connected), authenticated.Sub(exchanged), opened.Sub(authenticated),
		time.Since(opened),
	}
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
	if _, failed := l.dialer.noAlgorithm.Load(c.server()); failed {
		return nil, errNoAlgorithm
	}
	safe, weak := gossh.SupportedAlgorithms(), gossh.InsecureAlgorithms()
	settings := &gossh.ClientConfig{
		Config: gossh.Config{
			KeyExchanges: common(c.list("kexalgorithms"), safe.KeyExchanges, weak.KeyExchanges,
				[]string{"curve25519-sha256@libssh.org"}),
			Ciphers: common(c.list("ciphers"), safe.Ciphers, weak.Ciphers),
			MACs:    common(c.list("macs"), safe.MACs, weak.MACs),
		},
		User:              c.get("user"),
		HostKeyAlgorithms: l.known.algorithms(common(c.list("hostkeyalgorithms"), safe.HostKeys, weak.HostKeys)),
		HostKeyCallback:   l.checkHostKey,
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

const errNoAlgorithm = needsSystem("Go has no algorithm in common with the server")

// A worded error needs no further explaining.
type worded struct{ error }

func (l *login) checkHostKey(_ string, _ net.Addr, key gossh.PublicKey) error {
	l.mu.Lock()
	first := l.exchanged.IsZero()
	if first {
		l.exchanged = time.Now()
	}
	l.mu.Unlock()
	if !first {
		return worded{errors.New("the server changed its host key during the connection; check the host")}
	}
	l.restartClock()

	switch {
	case l.config.tooShort(key):
		return worded{errors.New("the host's RSA key is shorter than RequiredRSASize; give the host a new key")}
	case l.known.has(key), len(l.known.keys) == 0 && !l.config.checksHostKey():
		return nil
	case !l.config.checksHostKey():
		l.changedKey = true
		return nil
	}
	return worded{fmt.Errorf("the host key has changed, to %s; if that is expected, remove the old one with ssh-keygen -R %q",
		gossh.FingerprintSHA256(key), l.known.name)}
}

// explain words a handshake's error.
func (l *login) explain(err error) error {
	if err == nil {
		return nil
	}
	if v, ok := errors.AsType[worded](err); ok {
		return v.error
	}
	if _, ok := errors.AsType[*gossh.AlgorithmNegotiationError](err); ok {
		l.dialer.noAlgorithm.Store(l.config.server(), true)
		return errNoAlgorithm
	}
	l.mu.Lock()
	exchanged, sent := !l.exchanged.IsZero(), l.report != nil
	l.mu.Unlock()
	if !exchanged && hungUp(err) {
		return errDropped
	}
	if strings.Contains(strings.ToLower(err.Error()), "too many authentication failures") {
		if sent {
			return passwordError(secret.ErrRejected)
		}
		return errors.New("the server allows fewer tries than there are keys; " +
			"name the key with --private-key, or set IdentitiesOnly")
	}
	return fmt.Errorf("the SSH handshake failed (%s); see whether ssh -v gets further", words.Excerpt(err.Error()))
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) ||
		errors.Is(err, syscall.EPIPE)
}
