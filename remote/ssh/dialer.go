package ssh

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	gossh "golang.org/x/crypto/ssh"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/internal/words"
)

const (
	// maxAttempts applies only when a server hangs up before it identifies itself.
	maxAttempts  = 5
	queryTimeout = time.Minute
)

var (
	errDropped = errors.New("the server closed the connection before the handshake")
	errClosed  = errors.New("the dialer is closed")
)

// A Dialer makes the connections of one run, and keeps what they share:
// configuration, keys, known hosts and connections to bastions. It is safe for
// concurrent use, and its zero value is ready.
type Dialer struct {
	Log zerolog.Logger
	// Passphrase is asked, one call at a time and at most once a file, when a
	// server accepts an encrypted key. If it is nil, such keys are passed over.
	Passphrase func(keyFile string) ([]byte, error)
	// UseOpenMaster lets Dial return an [OpenMaster] connection to an account at which no new login has worked.
	UseOpenMaster bool
	// LikeSSH has a connection outlast any silence that ssh would, and fail at once if the server refuses a session.
	LikeSSH bool

	once     sync.Once
	life     context.Context
	end      context.CancelCauseFunc
	cleanups sync.Map // of func()

	configs    memo[*config]
	bastions   memo[*client]
	keyFiles   memo[*keyFile]
	agents     memo[*keyAgent]
	knownFiles memo[gossh.HostKeyCallback]
	knownLines memo[string]
	ticket     memo[bool]
	limits     limiter
	// noAlgorithm holds the servers with which Go shares no algorithm, so that each is tried only once.
	noAlgorithm sync.Map
	// reached holds the Sharing by which each account was first reached.
	reached sync.Map

	askMu       sync.Mutex
	passphrases map[string]func() ([]byte, error)
}

// A Conn is one login on a host.
type Conn struct {
	remote.Transport
	Sharing Sharing
	Timing  Timing // only of an OwnLogin
}

// A Sharing says whose login a Conn's processes run over.
type Sharing int

const (
	// OwnLogin is one new login, which all the processes share.
	OwnLogin Sharing = iota
	// LoginPerProcess is a new login for each process, as ssh_executable cannot share one.
	LoginPerProcess
	// OpenMaster is the ControlMaster that the user has open, as after a second factor.
	// It shows nothing of what a new login would get, or of whether one would work.
	OpenMaster
)

// Timing splits a login into its steps. The system's ssh does not tell them
// apart, so with it the whole time is under Auth.
type Timing struct {
	Connect, KeyExchange, Auth time.Duration
	// Session is PAM's, with the MOTD.
	Session time.Duration
	// RoundTrip is the network's delay, through any jump hosts. It is not one of the steps.
	RoundTrip time.Duration
}

// lifetime returns a context that ends with Close.
func (d *Dialer) lifetime() context.Context {
	d.once.Do(func() { d.life, d.end = context.WithCancelCause(context.Background()) })
	return d.life
}

// closeWith has Close call cleanup, unless the returned function does so first.
func (d *Dialer) closeWith(cleanup func()) func() {
	var once func()
	once = sync.OnceFunc(func() {
		cleanup()
		d.cleanups.Delete(&once)
	})
	d.cleanups.Store(&once, once)
	stop := context.AfterFunc(d.lifetime(), once)
	return func() {
		stop()
		once()
	}
}

// Close ends every connection that the dialer made.
func (d *Dialer) Close() error {
	d.lifetime()
	d.end(errClosed)
	for _, cleanup := range d.cleanups.Range {
		cleanup.(func())() // waits for the call that the line above started
	}
	return nil
}

// Resolve says where o leads, without connecting.
func (d *Dialer) Resolve(ctx context.Context, o Options) (Endpoint, error) {
	c, err := d.configFor(ctx, o)
	if err != nil {
		return Endpoint{}, classify(ctx, err)
	}
	return c.endpoint(), nil
}

// Dial logs in afresh: only the way through a bastion is shared with other calls. See also UseOpenMaster.
func (d *Dialer) Dial(ctx context.Context, o Options) (*Conn, error) {
	c, err := d.configFor(ctx, o)
	if err != nil {
		return nil, classify(ctx, err)
	}
	if d.needsOpenMaster(c) { // a refused login counts against us, so it is not repeated
		if conn := d.joinMaster(ctx, c, o); conn != nil {
			return conn, nil
		}
	}
	conn, err := d.logIn(ctx, c, o)
	if err == nil {
		d.reached.Store(c.account(), conn.Sharing)
		return conn, nil
	}
	// Where a new login has worked before, its failure may be the doing of a change, and must show.
	if _, known := d.reached.Load(c.account()); !known && d.UseOpenMaster && ctx.Err() == nil {
		if conn := d.joinMaster(ctx, c, o); conn != nil {
			d.Log.Info().Str("host", o.Host).Str("reason", err.Error()).Msg("using the open ControlMaster")
			d.reached.LoadOrStore(c.account(), OpenMaster)
			return conn, nil
		}
	}
	return nil, classify(ctx, err)
}

func classify(ctx context.Context, err error) error {
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	case ctx.Err() != nil:
		return fmt.Errorf("%w: the login %w (%w); check the address and the host's load",
			remote.ErrUnreachable, remote.ErrTimeout, ctx.Err())
	}
	return fmt.Errorf("%w: %w", remote.ErrUnreachable, err)
}

func (d *Dialer) logIn(ctx context.Context, c *config, o Options) (*Conn, error) {
	if c.get("remotecommand") != "" { // ssh refuses this before it connects
		return nil, errors.New("ssh_config sets RemoteCommand, beside which ssh runs no other command; " +
			"set it to none for this host")
	}
	if o.executable() == "ssh" {
		if err := d.checkChain(ctx, c); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(d.lifetime(), func() { cancel(errClosed) })()

	client, err := d.connect(ctx, c, o)
	if err == nil {
		return &Conn{Transport: client, Timing: client.timing}, nil
	}
	reason, ok := errors.AsType[needsSystem](err)
	if !ok {
		return nil, err
	}
	d.Log.Info().Str("host", o.Host).Str("reason", string(reason)).Msg("using the system ssh")
	return retry(ctx, func() (*Conn, error) { return d.startMaster(ctx, c, o) })
}

// retry tries again after a hang-up, which is how sshd sheds load past MaxStartups.
func retry[T any](ctx context.Context, attempt func() (T, error)) (T, error) {
	for n := 1; ; n++ {
		result, err := attempt()
		if !errors.Is(err, errDropped) {
			return result, err
		}
		if n == maxAttempts {
			// The cause is not wrapped, or a host behind this one would retry it too.
			return result, fmt.Errorf("%s, %d times; check the port, and sshd's MaxStartups and log", err.Error(), n)
		}
		pause := 50 * time.Millisecond << n
		select {
		case <-time.After(pause/2 + rand.N(pause)):
		case <-ctx.Done():
			return result, context.Cause(ctx)
		}
	}
}

func (d *Dialer) configFor(ctx context.Context, o Options) (*config, error) {
	args, err := o.arguments()
	if err != nil {
		return nil, err
	}
	args = append(args, o.Host)
	c, err := d.resolve(ctx, o.executable(), args)
	if err != nil && o.executable() != "ssh" && ctx.Err() == nil {
		// A wrapper need not know -G. It will judge its own arguments when it connects.
		if _, missing := exec.LookPath(o.executable()); missing == nil {
			text := fmt.Sprintf("\nhostname %s\nport %d\nuser %s\n",
				o.Host, cmp.Or(o.Port, 22), cmp.Or(o.User, localUser().Username))
			return &config{text: text, args: args}, nil
		}
	}
	return c, err
}

// resolve asks OpenSSH what args mean, once.
func (d *Dialer) resolve(ctx context.Context, exe string, args []string) (*config, error) {
	return d.configs.get(ctx, exe+"\x00"+strings.Join(args, "\x00"), func() (*config, error) {
		out, stderr, err := d.query(d.lifetime(), exe, append([]string{"-G", "-T"}, args...)...)
		c := &config{text: "\n" + out, args: args}
		switch _, ran := errors.AsType[*exec.ExitError](err); {
		case err != nil && !ran:
			return nil, fmt.Errorf("%w; install the OpenSSH client, or correct ssh_executable", err)
		case err != nil || c.get("hostname") == "":
			return nil, fmt.Errorf("%s -G failed (%s); correct ssh_config or Ansible's ssh arguments", exe, words.Excerpt(stderr))
		}
		return c, nil
	})
}

// query runs one of OpenSSH's programs for an answer that needs no network.
func (d *Dialer) query(ctx context.Context, exe string, args ...string) (stdout, stderr string, err error) {
	release, err := d.limits.acquire(ctx, "queries")
	if err != nil {
		return "", "", err
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()

	var errs bytes.Buffer
	cmd := exec.CommandContext(ctx, exe, args...)
	cmd.Stderr, cmd.WaitDelay = &errs, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out, err := cmd.Output()
	return string(out), errs.String(), err
}

// passphrase asks for a key's passphrase once, and remembers the answer.
func (d *Dialer) passphrase(file string) ([]byte, error) {
	if d.Passphrase == nil {
		return nil, errors.New("it needs a passphrase")
	}
	d.askMu.Lock()
	defer d.askMu.Unlock()
	if d.passphrases[file] == nil {
		if d.passphrases == nil {
			d.passphrases = map[string]func() ([]byte, error){}
		}
		d.passphrases[file] = sync.OnceValues(func() ([]byte, error) { return d.Passphrase(file) })
	}
	return d.passphrases[file]()
}
