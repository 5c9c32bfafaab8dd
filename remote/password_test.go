package remote_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/ssh"
)

// countTries has PAM record each authentication that starts, and each password that it is given.
const countTries = `sed -i '1i auth optional pam_exec.so quiet expose_authtok /usr/local/bin/count' /etc/pam.d/common-auth
sed -i '1i auth optional pam_exec.so quiet /usr/local/bin/started' /etc/pam.d/common-auth
printf '#!/bin/sh\n[ -z "$(tr -d "\\\\0")" ] || echo try >>/tmp/tries\n' >/usr/local/bin/count
printf '#!/bin/sh\necho started >>/tmp/tries\n' >/usr/local/bin/started
chmod +x /usr/local/bin/count /usr/local/bin/started
: >/tmp/tries; chmod 666 /tmp/tries`

func TestStalePasswordIsTriedTwice(t *testing.T) {
	w := newFixture(t)
	target := w.host(t, countTries)
	login := func() remote.Transport { return w.dial(t, "asked", target.Name, false) }
	everywhere := func(secret *remote.Password) (failures int32) {
		var failed atomic.Int32
		var hosts sync.WaitGroup
		for range 6 {
			transport := remote.Become{Password: secret}.Wrap(login())
			hosts.Go(func() {
				for range 2 {
					if errors.Is(try(t, transport), remote.ErrBecome) {
						failed.Add(1)
					}
				}
			})
		}
		hosts.Wait()
		return failed.Load()
	}
	tries := func() int { return strings.Count(target.MustSh(t, "cat /tmp/tries; : >/tmp/tries"), "try") }
	if failures, n := everywhere(remote.NewPassword("stale")), tries(); failures != 12 || n != 2 {
		t.Errorf("stale password: %d failures after %d tries, want 12 after 2", failures, n)
	}
	if failures, n := everywhere(remote.NewPassword(password)), tries(); failures != 0 || n != 12 {
		t.Errorf("good password: %d failures after %d tries, want 0 after 12", failures, n)
	}

	// sudo now names its sudoers before the prompt, and leaves at the first wrong password.
	target.MustSh(t, `printf 'Defaults passwd_tries=1\nnonsense\n' >/etc/sudoers.d/warns
		echo 'echo Guests are not allowed to log in' >/home/asked/.bashrc`)
	if failures, n := everywhere(remote.NewPassword("stale")), tries(); failures != 12 || n != 2 {
		t.Errorf("stale password after a warning: %d failures after %d tries, want 12 after 2", failures, n)
	}

	// Nothing orders stdout against stderr, so the profile's line may also arrive after sudo's prompt.
	login = func() remote.Transport { return &lateStdout{w.dial(t, "asked", target.Name, false)} }
	if failures, n := everywhere(remote.NewPassword("stale")), tries(); failures != 12 || n != 2 {
		t.Errorf("stale password before a late warning: %d failures after %d tries, want 12 after 2", failures, n)
	}

	target.MustSh(t, `echo 'Defaults passwd_tries=1, authfail_message="You may not run this: %d incorrect `+
		`password"' >/etc/sudoers.d/warns`)
	if failures, n := everywhere(remote.NewPassword("stale")), tries(); failures != 12 || n != 2 {
		t.Errorf("stale password with the site's own message: %d failures after %d tries, want 12 after 2", failures, n)
	}
}

// A lateStdout holds back each process's stdout until the process gets input, or is stopped.
type lateStdout struct{ remote.Transport }

type lateProcess struct {
	remote.Process
	release func()
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (l *lateStdout) Start(ctx context.Context, cmd remote.Command) (remote.Process, error) {
	released, stdout, stderr := make(chan struct{}), cmd.Stdout, cmd.Stderr
	release := sync.OnceFunc(func() { close(released) })
	cmd.Stdout = writerFunc(func(p []byte) (int, error) { <-released; return stdout.Write(p) })
	cmd.Stderr = writerFunc(func(p []byte) (int, error) {
		if strings.Contains(string(p), "password is required") { // sudo leaves without any input
			release()
		}
		return stderr.Write(p)
	})
	p, err := l.Transport.Start(ctx, cmd)
	if err != nil {
		return nil, err
	}
	return lateProcess{p, release}, nil
}

func (p lateProcess) Write(data []byte) (int, error) { p.release(); return p.Process.Write(data) }
func (p lateProcess) Stop()                          { p.release(); p.Process.Stop() }

// pam_faillock also counts a prompt that gets no answer.
func TestRejectedPasswordDrawsNoFurtherPrompt(t *testing.T) {
	w := newFixture(t)
	target := w.host(t, countTries+"\necho 'Defaults passwd_tries=1' >/etc/sudoers.d/once")
	stale := remote.NewPassword("stale")
	for host, want := range []string{"was rejected", "was rejected", "was not sent"} {
		transport := remote.Become{Password: stale}.Wrap(w.dial(t, "asked", target.Name, false))
		for range 3 {
			wantError(t, try(t, transport), remote.ErrBecome, want)
		}
		if n := strings.Count(target.MustSh(t, "cat /tmp/tries"), "started"); n != min(host+1, 2) {
			t.Errorf("after %d hosts, PAM has started %d authentications", host+1, n)
		}
	}
	if err := try(t, remote.Become{Password: stale}.Wrap(w.dial(t, "lab", target.Name, false))); err != nil {
		t.Errorf("where sudo wants no password: %v", err)
	}
}

// processesHolding returns the files of /proc in which a command line or an environment has text.
func processesHolding(text string) (paths []string) {
	lines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	environments, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range append(lines, environments...) {
		// The lab's own set-up holds the password, which it has to install.
		if data, _ := os.ReadFile(path); strings.Contains(string(data), text) && !strings.Contains(string(data), "LAB_SETUP=") {
			paths = append(paths, filepath.Base(path))
		}
	}
	return paths
}

// TestSecretsStayOutOfProcesses is not parallel, because other tests' set-up has the password in processes.
func TestSecretsStayOutOfProcesses(t *testing.T) {
	w := newSerialFixture(t)
	target := w.host(t, "")
	secret := remote.NewPassword(password)

	// watch searches for as long as a script runs, from the login on, and returns the kinds of file that held the marker.
	watch := func(system bool, script remote.Script) map[string]bool {
		found := map[string]bool{}
		ctx, cancel := context.WithCancel(t.Context())
		var watching sync.WaitGroup
		defer watching.Wait()
		defer cancel()
		watching.Go(func() {
			for ctx.Err() == nil {
				for _, name := range processesHolding("Marker") {
					found[name] = true
				}
				// A search that began after the script did has now ended.
				if _, err := os.Stat(target.Path("/tmp/searching")); err == nil {
					_ = os.Remove(target.Path("/tmp/running"))
				} else if _, err := os.Stat(target.Path("/tmp/running")); err == nil {
					_ = os.WriteFile(target.Path("/tmp/searching"), nil, 0o644)
				}
			}
		})
		conn, err := w.dialer.Dial(t.Context(), ssh.Options{
			Host: target.Name, User: "askedtty", Password: secret, Args: "-o PubkeyAuthentication=no", System: system,
		})
		if err != nil {
			t.Fatal(err)
		}
		expect(t, remote.Shell(remote.Become{Password: secret}.Wrap(conn)), script, remote.Result{})
		return found
	}
	const untilSearched = `rm -f /tmp/searching; : >/tmp/running; while [ -e /tmp/running ]; do sleep 0.05; done; ` +
		`rm /tmp/searching`
	for _, system := range []bool{false, true} {
		if found := watch(system, remote.Script{Text: untilSearched + " # Marker", Stdin: []byte("Marker")}); len(found) > 0 {
			t.Errorf("system %t: a secret is in %v", system, found)
		}
	}
	planted := remote.Script{Text: `read -r secret; LEAK=$secret sh -c '` + untilSearched + `' "$secret"`,
		Stdin: []byte(password + "\n")}
	if found := watch(false, planted); !found["cmdline"] || !found["environ"] {
		t.Errorf("the search found a planted secret only in %v", found)
	}
}
