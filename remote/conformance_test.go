package remote_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/testinfra/lab"
)

type wrapper interface {
	Wrap(remote.Transport) remote.Transport
}

type route struct {
	login    string // user@host, or empty for this machine
	system   bool
	wrappers []wrapper
	user     string // whom scripts run as
	needs    string
	large    bool // also send megabytes
}

func through(wrappers ...wrapper) []wrapper { return wrappers }

func TestConformance(t *testing.T) {
	w := newFixture(t)
	target := w.host(t, `if box=$(command -v busybox); then
		mkdir -p /tmp/root/bin /tmp/root/dev /tmp/root/etc && cp "$box" /tmp/root/bin && cp /etc/passwd /tmp/root/etc
		chroot /tmp/root /bin/busybox --install -s /bin && mount --rbind /dev /tmp/root/dev
	fi`)
	hosts := map[string]string{"host": target.Name}
	// Without setsid, these hosts must make a process group as other systems do.
	for _, shell := range []string{"bash", "mksh", "dash"} {
		hosts[shell] = w.host(t, "rm /usr/bin/setsid; if shell=$(command -v "+shell+
			"); then mount --bind $shell /bin/sh; fi").Name
	}
	secret := remote.NewPassword(password)
	sudo, sudoAsked := remote.Become{}, remote.Become{Password: secret}
	doas, su := remote.Become{Method: "doas"}, remote.Become{Method: "su", Password: secret}

	routes := map[string]route{
		"local": {user: "root", large: true},
		"local su on a terminal": {
			wrappers: through(remote.Become{Method: "su", Password: secret, User: "nobody", Flags: "-s /bin/sh"}), user: "nobody",
		},
		"ssh":           {login: "lab@host", user: "lab", large: true},
		"system ssh":    {login: "lab@host", system: true, user: "lab", large: true},
		"tcsh":          {login: "csh@host", user: "csh", needs: "tcsh"},
		"fish and sudo": {login: "fish@host", wrappers: through(sudo), user: "root", needs: "fish"},
		"noisy profile": {login: "noisy@host", user: "noisy"},
		"sudo":          {login: "lab@host", wrappers: through(sudo), user: "root"},
		"sudo -i to tcsh": {
			login: "csh@host", wrappers: through(remote.Become{User: "csh", Flags: "-i -n"}), user: "csh", needs: "tcsh",
		},
		"sudo password to a user": {
			login: "asked@host", wrappers: through(remote.Become{User: "app", Password: secret}), user: "app",
		},
		"sudo requiretty":          {login: "tty@host", wrappers: through(sudo), user: "root", large: true},
		"sudo requiretty password": {login: "askedtty@host", wrappers: through(sudoAsked), user: "root"},
		"system ssh requiretty":    {login: "askedtty@host", system: true, wrappers: through(sudoAsked), user: "root"},
		"doas":                     {login: "lab@host", wrappers: through(doas), user: "root", needs: "doas"},
		"doas password": {
			login: "asked@host", wrappers: through(remote.Become{Method: "community.general.doas", User: "app",
				Password: secret}), user: "app", needs: "doas",
		},
		"su to tcsh": {
			login: "root@host", wrappers: through(remote.Become{Method: "su", User: "csh"}), user: "csh", needs: "tcsh",
		},
		"su password": {login: "lab@host", wrappers: through(su), user: "root"},
		"sudo su -": {
			login: "asked@host", wrappers: through(remote.Become{Method: "su", Exe: "sudo su -", Password: secret}), user: "root",
		},
		"busybox chroot": {
			login: "root@host", wrappers: through(remote.Chroot{Dir: "/tmp/root"}), user: "root", needs: "busybox", large: true,
		},
		"jexec stand-in": {
			login: "asked@host", wrappers: through(sudoAsked, remote.Jail{Name: "web", User: "app"}), user: "app",
		},
		"sudo in a jexec stand-in": {
			login: "root@host", wrappers: through(remote.Jail{Name: "web", User: "askedtty"}, sudoAsked), user: "root",
		},
		"container engine stand-in": {
			login: "root@host", wrappers: through(remote.Container{Engine: "docker", Exe: "engine", Name: "app", User: "app",
				ExtraArgs: "--log-level 'error'"}), user: "app",
		},
		"sh is bash": {login: "lab@bash", wrappers: through(sudo), user: "root", large: true},
		"sh is bash on a terminal": {
			login: "asked@bash", wrappers: through(remote.Become{Method: "doas", Password: secret}), user: "root", needs: "doas",
		},
		"sh is mksh":       {login: "lab@mksh", wrappers: through(sudo), user: "root", needs: "mksh"},
		"no process group": {login: "lab@dash", wrappers: through(sudo), user: "root", needs: "ps"},
	}
	tests := map[string]func(*testing.T){}
	for name, r := range routes {
		tests[name] = func(t *testing.T) {
			lab.Need(t, strings.Fields(r.needs)...)
			transport := remote.Local()
			if user, host, ok := strings.Cut(r.login, "@"); ok {
				transport = w.dial(t, user, hosts[host], r.system)
			}
			for _, wrapper := range r.wrappers {
				transport = wrapper.Wrap(transport)
			}
			conform(t, remote.Shell(transport), r)
		}
	}
	concurrently(t, 6, tests)
}

// conform is what every transport and wrapper must do.
func conform(t *testing.T, s *remote.Session, r route) {
	if got := output(t, s, "id -un"); got != r.user {
		t.Fatalf("running as %q, want %q", got, r.user)
	}
	tests := map[string]func(*testing.T){}
	for name, test := range map[string]func(*testing.T, *remote.Session){
		"binary data": binaryData, "status": exitStatus, "odd characters": oddCharacters, "nothing inherited": nothingInherited,
		"cancel": cancellation, "late children": lateChildren, "timeout": timeout, "too much output": tooMuchOutput,
		"background": background,
	} {
		tests[name] = func(t *testing.T) { test(t, s) }
	}
	if r.large {
		tests["megabytes"] = func(t *testing.T) { megabytes(t, s) }
	}
	concurrently(t, 4, tests)
}

func expect(t *testing.T, s *remote.Session, script remote.Script, want remote.Result) {
	t.Helper()
	got, err := s.Run(t.Context(), script)
	if err != nil || got.Status != want.Status || !bytes.Equal(got.Stdout, want.Stdout) || !bytes.Equal(got.Stderr, want.Stderr) {
		t.Errorf("%.60q: %v\n got status %d, stdout %.80q (%d), stderr %.80q (%d)\n"+
			"want status %d, stdout %.80q (%d), stderr %.80q (%d)", script.Text, err,
			got.Status, got.Stdout, len(got.Stdout), got.Stderr, len(got.Stderr), want.Status, want.Stdout, len(want.Stdout),
			want.Stderr, len(want.Stderr))
	}
}

func randomBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func binaryData(t *testing.T, s *remote.Session) {
	data := append([]byte("-n\r\n~.\x03\x04\x00007\\c%s\neetune-ready\n"), randomBytes(70_000)...)
	expect(t, s, remote.Script{Text: "cat", Stdin: data}, remote.Result{Stdout: data})
	expect(t, s, remote.Script{Text: "cat >&2", Stdin: data}, remote.Result{Stderr: data})
}

func megabytes(t *testing.T, s *remote.Session) {
	// This is more than an SSH channel's window. Most of it is text, which is much cheaper to send.
	data := append(randomBytes(256<<10), bytes.Repeat([]byte("some text\n"), 200_000)...)
	script := strings.Repeat("# "+strings.Repeat("x", 1021)+"\n", 1024) + "cat"
	expect(t, s, remote.Script{Text: script, Stdin: data}, remote.Result{Stdout: data})
}

func exitStatus(t *testing.T, s *remote.Session) {
	unread := bytes.Repeat([]byte("x"), 100_000)
	expect(t, s, remote.Script{Text: "printf out; printf err >&2; exit 255", Stdin: unread},
		remote.Result{Stdout: []byte("out"), Stderr: []byte("err"), Status: 255})
	expect(t, s, remote.Script{}, remote.Result{})
}

func oddCharacters(t *testing.T, s *remote.Session) {
	const odd = "it's \"a\" $HOME `id` !! \\ %s \t\r\n\nü 日本 \xff\x01\x7f *"
	expect(t, s, remote.Script{Text: "printf %s " + remote.Quote(odd) + " # no newline"}, remote.Result{Stdout: []byte(odd)})
}

// nothingInherited checks that nothing of the protocol is visible to a script.
func nothingInherited(t *testing.T, s *remote.Session) {
	// A signal that the test's own caller ignores, as nohup does, stays ignored in every local child.
	var signals string
	for name, number := range map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP} {
		if !signal.Ignored(number) {
			signals += " " + name
		}
	}
	expect(t, s, remote.Script{Text: `
		for fd in 0 1 2; do [ -t $fd ] && echo "$fd is a terminal"; done
		for fd in 3 4 5 6 7; do (true >&$fd || true <&$fd) 2>/dev/null && echo "$fd is open"; done
		for signal in` + signals + `; do /bin/sh -c "trap 'exit 0' $signal; kill -$signal \$\$; echo $signal is ignored"; done
		env | grep ^eetune_
		echo $#`}, remote.Result{Stdout: []byte("0\n")})
}

// untilBothRun returns a context that is cancelled once two processes run the command.
func untilBothRun(t *testing.T, command string) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		awaitProcesses(t, command, 2)
	}()
	return ctx
}

func cancellation(t *testing.T, s *remote.Session) {
	sleep := sleeper()
	ctx := untilBothRun(t, sleep)
	got, err := s.Run(ctx, remote.Script{Text: "echo so far; (trap '' TERM HUP; exec " + sleep +
		") & trap 'echo TERM; exit' TERM; " + sleep + " & wait"})
	// On a terminal, su and doas go on to remark on the KILL.
	if !errors.Is(err, context.Canceled) || strings.TrimSuffix(string(got.Stdout), "Killed\n") != "so far\nTERM\n" {
		t.Errorf("got %q, %v", got.Stdout, err)
	}
	awaitProcesses(t, sleep, 0)
}

// lateChildren checks processes that start after the TERM: one in answer to it, and one in place of a killed child.
func lateChildren(t *testing.T, s *remote.Session) {
	sleep := sleeper()
	ctx := untilBothRun(t, sleep)
	script := "(trap '' TERM HUP; while :; do " + sleep + "; done) & (trap " + remote.Quote(sleep+"; exit") + " TERM; " + sleep +
		" & wait) & wait"
	if _, err := s.Run(ctx, remote.Script{Text: script}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	awaitProcesses(t, sleep, 0)
}

func timeout(t *testing.T, s *remote.Session) {
	sleep := sleeper()
	script := remote.Script{Text: sleep, Timeout: 200 * time.Millisecond}
	if _, err := s.Run(t.Context(), script); !errors.Is(err, remote.ErrTimeout) {
		t.Errorf("got %v", err)
	}
	awaitProcesses(t, sleep, 0)
}

func tooMuchOutput(t *testing.T, s *remote.Session) {
	for _, redirect := range []string{"", ">&2"} {
		sleep := sleeper()
		got, err := s.Run(t.Context(), remote.Script{Text: sleep + " & yes " + redirect + "; wait", MaxOutput: 1000})
		if !errors.Is(err, remote.ErrOutputLimit) || len(got.Stdout)+len(got.Stderr) > 1000 {
			t.Errorf("yes %s: got %d and %d bytes, %v", redirect, len(got.Stdout), len(got.Stderr), err)
		}
		awaitProcesses(t, sleep, 0)
	}
}

func background(t *testing.T, s *remote.Session) {
	ctx, cancel := context.WithCancel(t.Context())
	pid, stop, err := s.RunBackground(ctx, "echo $$; echo more")
	cancel()
	if err != nil {
		t.Fatal(err)
	}
	probe := remote.Script{Text: "kill -0 " + pid + " 2>/dev/null"}
	expect(t, s, probe, remote.Result{})
	stop()
	expect(t, s, probe, remote.Result{Status: 1})
}
