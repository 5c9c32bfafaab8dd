package remote_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/ssh"
	"github.com/eetune/eetune/testinfra/lab"
)

// runAsController makes the test binary a controller that runs one script.
func runAsController(script string) {
	transport := remote.Local()
	if user := os.Getenv("TEST_CONTROLLER_USER"); user != "" {
		conn, err := new(ssh.Dialer).Dial(context.Background(),
			ssh.Options{Host: os.Getenv("TEST_CONTROLLER_HOST"), User: user, System: os.Getenv("TEST_CONTROLLER_SYSTEM") != ""})
		if err != nil {
			panic(err)
		}
		transport = remote.Become{}.Wrap(conn)
	}
	out, err := remote.Output(context.Background(), remote.Shell(transport), remote.Script{Text: script})
	if err != nil {
		panic(err)
	}
	os.Stdout.Write(out)
	os.Exit(0)
}

func wantError(t *testing.T, err, kind error, phrase string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want %v with %q", err, kind, phrase)
	}
}

func try(t *testing.T, transport remote.Transport) error {
	_, err := remote.Output(t.Context(), remote.Shell(transport), remote.Script{Text: "true"})
	return err
}

func TestScriptsDieWithTheController(t *testing.T) {
	w := newFixture(t)
	target := w.host(t, "")
	tests := map[string]func(*testing.T){}
	for name, env := range map[string][]string{
		"local":      nil,
		"sudo":       {"TEST_CONTROLLER_USER=lab"},
		"terminal":   {"TEST_CONTROLLER_USER=tty"},
		"system ssh": {"TEST_CONTROLLER_USER=lab", "TEST_CONTROLLER_SYSTEM=1"},
	} {
		tests[name] = func(t *testing.T) {
			sleep := sleeper()
			controller := exec.Command(os.Args[0])
			controller.Env = append(append(os.Environ(), env...), "TEST_CONTROLLER_HOST="+target.Name,
				"TEST_CONTROLLER_SCRIPT=trap '' TERM HUP; "+sleep)
			if err := controller.Start(); err != nil {
				t.Fatal(err)
			}
			awaitProcesses(t, sleep, 1)
			_ = controller.Process.Kill()
			_ = controller.Wait()
			awaitProcesses(t, sleep, 0)
		}
	}
	concurrently(t, 4, tests)
}

func TestLocalChildrenAreLikeAnsiblesTasks(t *testing.T) {
	t.Parallel()
	controller := exec.Command("/bin/sh", "-c", `ulimit -Sn 321 && exec "$0"`, os.Args[0])
	controller.Env = append(os.Environ(), "MINE=kept", "TEST_CONTROLLER_SCRIPT=ulimit -Sn; echo $MINE")
	if out, err := controller.CombinedOutput(); err != nil || string(out) != "321\nkept\n" {
		t.Errorf("got %q, %v", out, err)
	}
	group := output(t, remote.Shell(remote.Local()), "ps -o pgid= -p $$")
	ours, err := exec.Command("/bin/sh", "-c", "ps -o pgid= -p $$").Output()
	if err != nil || group == strings.TrimSpace(string(ours)) {
		t.Errorf("the script is in the controller's process group %s: %v", group, err)
	}
}

// A mute transport stops passing on what the controller writes, as a dead network would.
type mute struct {
	remote.Transport
	silent atomic.Bool
}

type muteProcess struct {
	remote.Process
	silent *atomic.Bool
}

func (m *mute) Start(ctx context.Context, cmd remote.Command) (remote.Process, error) {
	p, err := m.Transport.Start(ctx, cmd)
	return muteProcess{p, &m.silent}, err
}

func (p muteProcess) Write(data []byte) (int, error) {
	if p.silent.Load() {
		return len(data), nil
	}
	return p.Process.Write(data)
}

func (p muteProcess) Stop() {
	if !p.silent.Load() {
		p.Process.Stop()
	}
}

func TestTargetEndsScriptsOfASilentController(t *testing.T) {
	t.Parallel()
	concurrently(t, 2, map[string]func(*testing.T){
		"run": func(t *testing.T) {
			sleep, transport := sleeper(), &mute{Transport: remote.Local()}
			ctx, cancel := context.WithCancel(t.Context())
			go func() {
				defer cancel()
				awaitProcesses(t, sleep, 1)
				transport.silent.Store(true)
			}()
			if _, err := remote.Shell(transport).Run(ctx, remote.Script{Text: sleep, Timeout: 2 * time.Second}); err == nil {
				t.Error("no error")
			}
			awaitProcesses(t, sleep, 0)
		},
		"background": func(t *testing.T) {
			sleep, transport := sleeper(), &mute{Transport: remote.Local()}
			s := remote.Shell(transport)
			s.SetSilence(3 * time.Second)
			_, stop, err := s.RunBackground(t.Context(), sleep+" & echo held")
			if err != nil {
				t.Fatal(err)
			}
			defer stop()
			time.Sleep(4 * time.Second)
			awaitProcesses(t, sleep, 1)
			transport.silent.Store(true)
			awaitProcesses(t, sleep, 0)
		},
	})
}

func TestRunBackground(t *testing.T) {
	t.Parallel()
	s, lock := remote.Shell(remote.Local()), remote.Quote(t.TempDir()+"/lock")
	take := "mkdir " + lock + " || exit; trap \"rmdir " + lock + "\" EXIT; echo mine"
	for range 20 {
		line, stop, err := s.RunBackground(t.Context(), take)
		if err != nil || line != "mine" {
			t.Fatalf("got %q, %v", line, err)
		}
		stop()
		stop()
	}
	_, _, err := s.RunBackground(t.Context(), "echo broken >&2; exit 1")
	wantError(t, err, nil, "broken")
	_, _, err = s.RunBackground(t.Context(), "true")
	wantError(t, err, nil, "no line")
	line, stop, err := s.RunBackground(t.Context(), "echo busy; exit 1")
	if err != nil || line != "busy" {
		t.Fatalf("got %q, %v", line, err)
	}
	stop()
}

func TestOutputAndLimits(t *testing.T) {
	t.Parallel()
	s := remote.Shell(remote.Local())
	_, err := remote.Output(t.Context(), s, remote.Script{Text: `printf '\033[2Jno space\n' >&2; exit 3`})
	wantError(t, err, nil, "[2Jno space (exit status 3)")
	if strings.Contains(err.Error(), "\x1b") {
		t.Errorf("%q would drive a terminal", err)
	}
	_, err = s.Run(t.Context(), remote.Script{Text: "echo \x00"})
	wantError(t, err, nil, "NUL")

	const script = "printf 123; printf 45 >&2"
	expect(t, s, remote.Script{Text: script, MaxOutput: 5}, remote.Result{Stdout: []byte("123"), Stderr: []byte("45")})
	_, err = s.Run(t.Context(), remote.Script{Text: script, MaxOutput: 4})
	wantError(t, err, remote.ErrOutputLimit, "4 bytes")

	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err = s.Run(ctx, remote.Script{Text: sleeper()})
	wantError(t, err, remote.ErrTimeout, "deadline")
}

func TestOverSSH(t *testing.T) {
	w := newFixture(t)
	target := w.host(t, "echo 'lab soft nofile 700\nroot soft nofile 800' >/etc/security/limits.d/test.conf")
	full := w.host(t, "for dir in /tmp /var/tmp /home /dev/shm; do mount --bind $dir $dir; mount -o remount,bind,ro $dir; done")

	t.Run("limits are the route's", func(t *testing.T) {
		conn := w.dial(t, "lab", target.Name, false)
		if got := output(t, remote.Shell(conn), "ulimit -n") + " " +
			output(t, remote.Shell(remote.Become{}.Wrap(conn)), "ulimit -n"); got != "700 800" {
			t.Errorf("got %s", got)
		}
	})
	t.Run("limits and environment are those of an Ansible task", func(t *testing.T) {
		lab.Need(t, "ansible")
		// Python itself sets LC_CTYPE.
		const probe = `id; pwd; umask; cat /proc/self/limits; env | grep -Ev ` +
			`'^(_|SHLVL|SSH_C[A-Z]*|SUDO_COMMAND|LC_CTYPE)=' | sort`
		conn := w.dial(t, "lab", target.Name, false)
		for flag, transport := range map[string]remote.Transport{"-ulab": conn, "-b": remote.Become{}.Wrap(conn)} {
			ansible := w.Command("ansible", target.Name, "-i", target.Name+",", flag, "-m", "shell", "-a", probe,
				"-e", "ansible_pipelining=true ansible_python_interpreter=/usr/bin/python3 ansible_ssh_args=-C")
			out, err := ansible.Output()
			_, want, _ := strings.Cut(strings.TrimSpace(string(out)), ">>\n")
			if got := output(t, remote.Shell(transport), probe); err != nil || got != want {
				t.Errorf("%s: %v\nscript:\n%s\ntask:\n%s", flag, err, got, out)
			}
		}
	})
	t.Run("no writable disk", func(t *testing.T) {
		binaryData(t, remote.Shell(w.dial(t, "lab", full.Name, false)))
	})
	t.Run("no shell", func(t *testing.T) {
		wantError(t, try(t, w.dial(t, "locked", target.Name, false)), remote.ErrUnreachable, "not available")
	})
	t.Run("a detached process survives", func(t *testing.T) {
		for _, user := range []string{"lab", "tty"} {
			sleep, conn := sleeper(), w.dial(t, user, target.Name, false)
			server := output(t, remote.Shell(conn),
				`pid=$$; until grep -q ^sshd /proc/$pid/comm; do pid=$(cut -d' ' -f4 /proc/$pid/stat); done; echo $pid`)
			output(t, remote.Shell(remote.Become{}.Wrap(conn)), "setsid "+sleep+" </dev/null >/dev/null 2>&1 &")
			conn.Close()
			target.MustSh(t, "timeout 60 sh -c 'while kill -0 "+server+"; do sleep 0.05; done'")
			awaitProcesses(t, sleep, 1)
		}
	})
	t.Run("the host goes down", func(t *testing.T) {
		sleep := sleeper()
		go func() {
			awaitProcesses(t, sleep, 2)
			target.Stop()
		}()
		lose := func(system bool) func(*testing.T) {
			return func(t *testing.T) {
				conn := w.dial(t, "lab", target.Name, system)
				_, err := remote.Shell(conn).Run(t.Context(), remote.Script{Text: sleep})
				wantError(t, err, remote.ErrLost, "")
				wantError(t, try(t, remote.Become{}.Wrap(conn)), remote.ErrLost, "")
			}
		}
		concurrently(t, 2, map[string]func(*testing.T){"go": lose(false), "system": lose(true)})
	})
}
