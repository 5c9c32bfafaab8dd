package ssh_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/ssh"
	"github.com/eetune/eetune/testinfra/lab"
)

func logins(target *lab.Target) int { return strings.Count(target.Log(), "Accepted publickey") }

func TestResolveFollowsAnsibleAndSSHConfig(t *testing.T) {
	w := newFixture(t)
	w.sh(t, `printf 'Match originalhost web exec "echo >>%s/asked"\n HostName %%h.example\n Port 2200\n `+
		`User conf\n' "$PWD" >included`)
	config := "-F " + w.keys + "/included "
	d := w.dialer(t)
	for _, c := range []struct {
		options ssh.Options
		want    ssh.Endpoint
	}{
		{ssh.Options{}, ssh.Endpoint{Port: 2200, User: "conf"}},
		{ssh.Options{Port: 23, User: `dom\user`}, ssh.Endpoint{Port: 23, User: `dom\user`}},
		{ssh.Options{User: "var", Args: "-o User=args"}, ssh.Endpoint{Port: 2200, User: "args"}},
		{ssh.Options{User: "var", CommonArgs: "-o User=common -J a,b"}, ssh.Endpoint{Port: 2200, User: "var", Via: "a,b"}},
		{
			ssh.Options{Args: "-C -o ControlMaster=auto -o ControlPersist=60s"},
			ssh.Endpoint{Port: 2200, User: "conf", Multiplexed: true, Persist: time.Minute},
		},
		{
			ssh.Options{Args: "-o ControlMaster=auto", ExtraArgs: `-o ProxyCommand="nc %h $PORT"`},
			ssh.Endpoint{Port: 2200, User: "conf", Via: "nc %h $PORT"},
		},
	} {
		c.options.Host, c.want.Host = "web", "web.example"
		c.options.Args = config + c.options.Args
		w.sh(t, ": >asked")
		for range 2 {
			if got, err := d.Resolve(t.Context(), c.options); got != c.want || err != nil {
				t.Errorf("%+v:\n got %+v, %v\nwant %+v", c.options, got, err, c.want)
			}
		}
		if asked := len(w.sh(t, "cat asked")); asked != 1 {
			t.Errorf("ssh_config was read %d times", asked)
		}
	}
	w.login(t, d, ssh.Options{Host: "web", Args: "-o Nonsense=1"}, want{err: "Bad configuration option"})
	w.login(t, d, ssh.Options{Host: "web", CommonArgs: "-o 'open"}, want{err: "ansible_ssh_common_args"})
	w.login(t, d, ssh.Options{Host: "-V"}, want{err: "not a host name"})
	w.login(t, d, ssh.Options{Host: "web", Executable: "/no/ssh"}, want{err: "ssh_executable"})
}

func TestRoutes(t *testing.T) {
	w := newFixture(t)
	outer, inner := w.start(t, lab.Spec{Name: "outer"}), w.start(t, lab.Spec{Name: "inner"})
	w.start(t, lab.Spec{Name: "closed", SSHDConfig: "AllowTcpForwarding no"})
	host := w.start(t, lab.Spec{Name: "host", SSHDConfig: "ListenAddress [::1]:2022"})
	w.configure(t, "Host loop\n ProxyJump pool\nHost pool\n ProxyJump loop\nHost behind\n HostName "+host.Addr+
		"\n ProxyJump outer")

	w.both(t, ssh.Options{Host: "host", CommonArgs: "-J outer,root@inner:22"}, "")
	if logins(outer) != 2 || strings.Count(inner.Log(), "Accepted publickey for root") != 2 {
		t.Errorf("the chain was not followed:\n%s%s", outer.Log(), inner.Log())
	}
	w.both(t, ssh.Options{Host: "behind"}, "")
	w.login(t, w.dialer(t), ssh.Options{Host: "host", CommonArgs: `-o ProxyCommand="sh -c 'exec ssh -W %h:%p %r@outer'"`},
		want{system: "proxycommand"})
	w.both(t, ssh.Options{Host: "::1", Port: 2022, Args: "-o HostKeyAlias=" + host.Addr}, "")
	w.both(t, ssh.Options{Host: "host", Port: 9, Args: "-o HostKeyAlias=" + host.Addr}, "onnection refused")
	w.both(t, ssh.Options{Host: "host", CommonArgs: "-J closed"}, "prohibited")
	w.login(t, w.dialer(t), ssh.Options{Host: "host", CommonArgs: "-o ProxyCommand=no-such-proxy"},
		want{system: "proxycommand", err: "no-such-proxy"})
	w.login(t, w.dialer(t), ssh.Options{Host: "host", CommonArgs: "-J nobody@outer"},
		want{err: "at the jump host outer: the server refused to log nobody in"})
	w.both(t, ssh.Options{Host: "loop"}, "form a loop")
}

func TestEnvironmentIsSent(t *testing.T) {
	w := newSerialFixture(t)
	host := w.start(t, lab.Spec{SSHDConfig: "AcceptEnv COLOUR"})
	t.Setenv("LC_PAPER", "sent")
	for _, system := range []bool{false, true} {
		o := ssh.Options{Host: host.Name, Args: "-o SendEnv=LC_P* -o SetEnv=COLOUR=set", System: system}
		if got, err := run(t, w.dialer(t), o, "echo $LC_PAPER $COLOUR"); got != "sent set" {
			t.Errorf("system %t: the environment is %q, %v", system, got, err)
		}
	}
}

func TestMoreHostsAtOnceThanMaxStartups(t *testing.T) {
	const count = 16
	w := newFixture(t)
	bastion, fleet := w.start(t, lab.Spec{Name: "bastion"}), w.start(t, lab.Spec{ListenAll: true})
	all := func(t *testing.T, options func(i int) ssh.Options) {
		d := w.dialer(t)
		var hosts sync.WaitGroup
		for i := range count {
			hosts.Go(func() {
				o := options(i)
				o.Timeout = time.Minute
				if _, err := d.Dial(t.Context(), o); err != nil {
					t.Error(err)
				}
			})
		}
		hosts.Wait()
	}
	for _, c := range []struct {
		name, args string
		system     bool
		logins     int
	}{
		{"ProxyJump", "-J bastion", false, 1},
		{"ProxyCommand ssh -W", `-o ProxyCommand="ssh -W %h:%p -q lab@bastion"`, false, 1},
		{"system ssh", "-J bastion", true, count},
	} {
		t.Run(c.name, func(t *testing.T) {
			before := logins(bastion)
			all(t, func(i int) ssh.Options {
				return ssh.Options{Host: fmt.Sprintf("127.1.0.%d", i+1), Port: fleet.Port, CommonArgs: c.args, System: c.system}
			})
			if n := logins(bastion) - before; n != c.logins {
				t.Errorf("%d logins on the bastion, want %d", n, c.logins)
			}
		})
	}
	t.Run("one server", func(t *testing.T) { all(t, func(int) ssh.Options { return ssh.Options{Host: "bastion"} }) })
}

// relay passes connections on to a target, once intercept has let them through.
func relay(t *testing.T, target *lab.Target, intercept func() bool, frozen *atomic.Bool) ssh.Options {
	addr := serve(t, "tcp", target.Addr+":0", func(client net.Conn) {
		if !intercept() {
			return
		}
		server, err := net.Dial("tcp", target.Addr+":22")
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(client, server) }()
		for buffer := make([]byte, 4096); ; {
			n, err := client.Read(buffer)
			if err != nil {
				return
			}
			if !frozen.Load() {
				_, _ = server.Write(buffer[:n])
			}
		}
	})
	return ssh.Options{Host: target.Addr, ExtraArgs: "-o HostKeyAlias=" + target.Addr, Port: addr.(*net.TCPAddr).Port}
}

func TestUnreliableServers(t *testing.T) {
	w := newFixture(t)
	host := w.start(t, lab.Spec{})
	var frozen atomic.Bool

	t.Run("hang-ups are retried", func(t *testing.T) {
		t.Parallel()
		var calls atomic.Int32
		w.both(t, relay(t, host, func() bool { return calls.Add(1)%3 == 0 }, new(atomic.Bool)), "")
	})
	t.Run("silence costs the timeout", func(t *testing.T) {
		t.Parallel()
		silent := serve(t, "tcp", "127.0.0.1:0", func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }).(*net.TCPAddr)
		o := ssh.Options{Host: "127.0.0.1", Port: silent.Port, Timeout: time.Second, ExtraArgs: "-o StrictHostKeyChecking=no"}
		start := time.Now()
		for _, o.Args = range []string{"", "-J " + host.Name} {
			w.login(t, w.dialer(t), o, want{err: "no SSH answer"})
		}
		o.Args = "-o 'ProxyCommand=sleep 1000'"
		w.login(t, w.dialer(t), o, want{system: "proxycommand", err: "timed out"})
		o.Args, o.System = "", true
		w.login(t, w.dialer(t), o, want{err: "timed out"})
		if took := time.Since(start); took > 30*time.Second {
			t.Errorf("four timeouts of a second took %s", took)
		}
		for _, o.System = range []bool{false, true} {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(100*time.Millisecond, cancel)
			if _, err := w.dialer(t).Dial(ctx, o); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
		}
	})
	t.Run("a dead connection is noticed", func(t *testing.T) {
		t.Parallel()
		o := relay(t, host, func() bool { return true }, &frozen)
		o.Args = "-o ServerAliveInterval=1 -o ServerAliveCountMax=1"
		conn, err := w.dialer(t).Dial(t.Context(), o)
		if err != nil {
			t.Fatal(err)
		}
		frozen.Store(true)
		if _, err := remote.Shell(conn).Run(t.Context(), remote.Script{Text: "true"}); !errors.Is(err, remote.ErrLost) {
			t.Errorf("got %v", err)
		}
	})
}
