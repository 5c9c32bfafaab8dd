// Package freebsd gives tests a FreeBSD host with a user and a jail: either a
// strict stand-in in the lab, or a real and disposable one that the caller names.
package freebsd

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/testinfra/lab"
)

// What every Host has.
const (
	User   = "eetest"                // on the host and in the jail; may su to root on the host
	Jail   = "eetest"                // thin, with its own /etc and /usr/local/bin
	Python = "/usr/local/bin/python" // closes every descriptor up to the limit
	Hash   = "$6$canary$NeverLeavesTheTarget"
)

// Variables that name a real host.
const (
	HostVar      = "EETUNE_TEST_FREEBSD"            // an ssh destination that accepts root by key
	SSHConfigVar = "EETUNE_TEST_FREEBSD_SSH_CONFIG" // optionally, the ssh_config that defines it
)

var (
	//go:embed assets/standin.sh
	standInScript string
	//go:embed assets/real.sh
	realScript string
	//go:embed assets/forward.sh
	forwardScript string
	//go:embed assets/login.conf
	stockLoginConf string
)

// A Host is a FreeBSD host under test.
type Host struct {
	Name string // as ssh knows it
	Real bool
	// Env makes a controller of this machine: ssh reaches the host, and so do jexec and jls.
	Env []string

	bin  string
	root func(ctx context.Context) *exec.Cmd // a root shell that works even if logins do not
}

// StandIn starts the stand-in, for the length of the test. It needs [lab.Main].
func StandIn(tb testing.TB) *Host {
	tb.Helper()
	l := lab.ForTest(tb)
	target := l.MustStart(tb, Spec(tb, l))
	h := &Host{Name: target.Name, Env: l.Env(), bin: l.Bin}
	h.root = func(context.Context) *exec.Cmd { return target.Command("/bin/sh", "-s") }
	h.forwardJails(tb)
	return h
}

// Real prepares the host that [HostVar] names, or skips the test. It edits the
// host's login.conf, users, su policy and sysctls, and puts them back afterwards.
func Real(tb testing.TB) *Host {
	tb.Helper()
	h := &Host{Name: os.Getenv(HostVar), Real: true}
	if h.Name == "" {
		tb.Skipf("set %s to a disposable FreeBSD host, with Python 2.7 as %s", HostVar, Python)
	}
	dir, err := os.MkdirTemp("", "fbsd") // tb.TempDir is too long for sockets
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { os.RemoveAll(dir) })
	h.bin = dir
	for _, tool := range []string{"ssh", "scp", "sftp"} {
		path, err := exec.LookPath(tool)
		if err != nil {
			tb.Fatal(err)
		}
		command := remote.Quote(path)
		if config := os.Getenv(SSHConfigVar); config != "" {
			command += " -F " + remote.Quote(config)
		}
		h.install(tb, tool, "#!/bin/sh\nexec "+command+" \"$@\"\n")
	}
	h.Env = append(os.Environ(), "PATH="+dir+":"+os.Getenv("PATH"), "LC_ALL=C.UTF-8", "ANSIBLE_SSH_CONTROL_PATH_DIR="+dir,
		"XDG_CACHE_HOME="+dir+"/cache", "XDG_CONFIG_HOME="+dir+"/config", "XDG_STATE_HOME="+dir+"/state")

	// An open connection survives a broken login.conf.
	lifeline := "ControlPath=" + dir + "/lifeline"
	h.root = func(ctx context.Context) *exec.Cmd {
		return h.Command(ctx, "ssh", "-l", "root", "-o", "ControlMaster=auto", "-o", "ControlPersist=1h", "-o", lifeline, "--",
			h.Name, "/bin/sh", "-s")
	}
	if system := h.Sh(tb, "uname -s"); system != "FreeBSD" {
		tb.Fatalf("%s runs %s, not FreeBSD", h.Name, system)
	}
	script := func(action string) string {
		return assign("action", action, "user", User, "jail", Jail, "hash", Hash) + realScript
	}
	tb.Cleanup(func() {
		h.Sh(tb, script("down"))
		_ = h.Command(context.Background(), "ssh", "-o", lifeline, "-O", "exit", "--", h.Name).Run() // it may have gone
	})
	h.Sh(tb, script("up"))
	h.forwardJails(tb)
	return h
}

// forwardJails lets the controller act as the jail's host, as the connection "jail" needs.
func (h *Host) forwardJails(tb testing.TB) {
	h.install(tb, "jexec", forwardScript)
	h.install(tb, "jls", forwardScript)
	h.Env = append(h.Env, "JAIL_HOST="+h.Name, "JAIL_HOST_SOCKET="+h.bin+"/jails")
}

func (h *Host) install(tb testing.TB, name, script string) {
	tb.Helper()
	if err := os.WriteFile(filepath.Join(h.bin, name), []byte(script), 0o755); err != nil {
		tb.Fatal(err)
	}
}

// Command prepares a command on the controller.
func (h *Host) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	if own, err := exec.LookPath(filepath.Join(h.bin, name)); err == nil {
		name = own
	}
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = h.Env
	return cmd
}

// Try runs a script as root on the host, without a new login. It returns stdout and stderr together.
func (h *Host) Try(script string) (string, error) {
	cmd := h.root(context.Background()) // clean-up runs after the test's context has ended
	cmd.Stdin = strings.NewReader("{\n" + script + "\n} </dev/null 2>&1\n")
	out, err := cmd.Output()
	return string(bytes.TrimRight(out, "\n")), err
}

// Sh is Try for a script that must succeed.
func (h *Host) Sh(tb testing.TB, script string) string {
	tb.Helper()
	out, err := h.Try(script)
	if err != nil {
		tb.Fatalf("on %s: %.300s: %v\n%s", h.Name, script, err, out)
	}
	return out
}

// Root returns a runner for scripts on the host, which takes the same way as Try.
func (h *Host) Root() remote.Runner { return rootRunner{h} }

type rootRunner struct{ *Host }

func (r rootRunner) Run(ctx context.Context, script remote.Script) (remote.Result, error) {
	var stdout, stderr bytes.Buffer
	var input strings.Builder
	for _, b := range script.Stdin {
		fmt.Fprintf(&input, `\%03o`, b)
	}
	cmd := r.root(ctx)
	cmd.Stdin = strings.NewReader("printf '" + input.String() + "' | /bin/sh -c " + remote.Quote(script.Text) + "\n")
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		err = nil
	}
	return remote.Result{Stdout: stdout.Bytes(), Stderr: stderr.Bytes(), Status: cmd.ProcessState.ExitCode()}, err
}

// InJail returns a script that runs script in the jail.
func InJail(script string) string { return "jexec " + Jail + " /bin/sh -c " + remote.Quote(script) }

// Preserve puts login classes, eetune's journal and its wrapper back as they
// are now, on the host and in the jail, when the test ends.
func (h *Host) Preserve(tb testing.TB) {
	tb.Helper()
	const save = "mkdir /var/tmp/preserved && cp -p /etc/login.conf /etc/login.conf.db /var/tmp/preserved"
	const restore = `for file in /etc/login.conf /etc/login.conf.db; do chflags noschg $file 2>/dev/null; rm -f $file; done
		mv /var/tmp/preserved/* /etc && rmdir /var/tmp/preserved &&
		rm -rf /var/db/eetune /usr/local/bin/eetune-python /root/.login_conf* /home/` + User + `/.login_conf* &&
		pw usermod root -L '' && pw usermod nobody -L '' && pw usermod ` + User + " -L ''"
	h.Sh(tb, save+" && "+InJail(save))
	tb.Cleanup(func() { h.Sh(tb, restore+" && "+InJail(restore)) })
}

// Build compiles one of the project's programs.
func Build(tb testing.TB, path, pkg string) {
	tb.Helper()
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", path, pkg).CombinedOutput(); err != nil {
		tb.Fatalf("building %s: %v\n%s", pkg, err, out)
	}
}

// assign returns shell assignments for pairs of name and value.
func assign(pairs ...string) string {
	var script strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		fmt.Fprintf(&script, "%s=%s\n", pairs[i], remote.Quote(pairs[i+1]))
	}
	return script.String()
}
