package relay

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/frame"
	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident/standin"
	"github.com/eetune/eetune/testinfra/lab"
)

func TestMain(m *testing.M) {
	longWait = time.Minute // a busy machine must not pass for a pause
	for _, each := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		if signal.Ignored(each) { // tasks would inherit that, which Main prevents in the same way
			signal.Notify(make(chan os.Signal, 1), each)
		}
	}
	goleak.VerifyTestMain(m)
}

// realPython is python3 without any script in front of it.
var realPython = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("python3", "-c", "import sys; sys.stdout.write(sys.executable)").Output()
})

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func contains(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s: got %q, want %q in it", what, got, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(15 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain until " + what)
		}
	}
}

func isAlive(pid int) bool { return syscall.Kill(pid, 0) == nil }

// A host is a folder on this machine, reached by the local connection. Its python and its stand-in for sudo count their starts.
type host struct {
	t     *testing.T
	relay *relay
	dir   string
	// run and timeout go into each request.
	run, timeout int
}

// newHost returns the first host of a new relay.
func newHost(t *testing.T) *host {
	t.Parallel()
	r := &relay{logins: newLogins(false), runs: map[int]*run{}}
	h := hostOf(t, r)
	t.Cleanup(r.close)
	return h
}

func hostOf(t *testing.T, r *relay) *host {
	lab.Need(t, "python3")
	h := &host{t: t, relay: r, dir: t.TempDir(), run: os.Getpid(), timeout: 10}
	python, err := realPython()
	check(t, err)
	testdata, err := filepath.Abs("testdata")
	check(t, err, os.Symlink(string(python), h.path("real-python")),
		os.Symlink(testdata+"/python.sh", h.path("python")), os.Symlink(testdata+"/sudo.sh", h.path("sudo")))
	return h
}

func (h *host) path(name string) string { return filepath.Join(h.dir, name) }

func (h *host) write(name, text string) { check(h.t, os.WriteFile(h.path(name), []byte(text), 0o600)) }

func (h *host) read(name string) string {
	text, _ := os.ReadFile(h.path(name))
	return string(text)
}

func (h *host) has(name string) bool {
	_, err := os.Lstat(h.path(name))
	return err == nil
}

// count returns the number of lines in a file, such as "starts", "sudos", "tries" or "runs".
func (h *host) count(name string) int { return strings.Count(h.read(name), "\n") }

// fields are a request as the plugin spells it.
type fields map[string]any

func (f fields) with(name string, value any) fields {
	f[name] = value
	return f
}

// A plugin stands in for the connection plugin in one of Ansible's workers, and so belongs to one task.
type plugin struct {
	*host
	socket net.Conn
	task   string
	served chan struct{}
}

func (h *host) connect() *plugin {
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	syscall.ForkLock.RUnlock()
	check(h.t, err)
	var ends [2]net.Conn
	for i, fd := range pair {
		file := os.NewFile(uintptr(fd), "socket")
		ends[i], err = net.FileConn(file)
		check(h.t, err, file.Close())
	}
	p := &plugin{h, ends[0], rand.Text(), make(chan struct{})}
	go func() {
		defer close(p.served)
		h.relay.serveWorker(ends[1])
	}()
	h.t.Cleanup(p.close)
	return p
}

// close returns once the relay has noticed.
func (p *plugin) close() {
	p.socket.Close()
	<-p.served
}

func (p *plugin) send(f fields, body []byte) {
	login := fields{"connection": "local", "directory": p.dir, "fallback": []string{"python3"}}
	login["ssh"] = fields{"timeout": p.timeout}
	all := fields{"op": "exec", "run": p.run, "name": filepath.Base(p.dir), "task": p.task, "login": login, "can_log_in": true}
	for name, value := range f {
		all[name] = value
	}
	_, err := p.socket.Write(frame.Append(nil, all, body))
	check(p.t, err)
}

// An outcome is the last reply to a request, with the output that came before it.
type outcome struct {
	reply
	stdout, stderr string
}

func (p *plugin) receive() (o outcome) {
	check(p.t, p.socket.SetReadDeadline(time.Now().Add(30*time.Second)))
	for {
		o.reply = reply{}
		body, err := frame.Read(p.socket, &o.reply, limits)
		check(p.t, err)
		switch o.Stream {
		case "stdout":
			o.stdout += string(body)
		case "stderr":
			o.stderr += string(body)
		default:
			return o
		}
	}
}

func (p *plugin) ask(f fields, body []byte) outcome {
	p.send(f, body)
	return p.receive()
}

// do is ask, for a request that has to succeed.
func (p *plugin) do(f fields, body []byte) outcome {
	p.t.Helper()
	o := p.ask(f, body)
	if cmp.Or(o.Plain, o.Failed, o.Unreachable) != "" || o.Status != 0 {
		p.t.Fatalf("%v: %+v", f, o)
	}
	return o
}

func shaping(s shape, line string) fields {
	return fields{"line": line, "command": s.around(line), "shape": s, "sudoable": true}
}

// command is the request for a task's line, without become.
func command(line string) fields { return shaping(shape{"/bin/sh -c '", 1, " && sleep 0'"}, line) }

// chore is the request for a command with which Ansible prepares for a task.
func chore(line string) fields { return command(line).with("sudoable", false) }

// python is the request for a pipelined module.
func (h *host) python() fields { return command(h.path("python")) }

// sudo is the same under become.
func (h *host) sudo(user, password string) fields {
	flags := "-n"
	if password != "" {
		flags = `-p "[sudo via ansible, key=xxxx] password:"`
	}
	before := fmt.Sprintf(`/bin/sh -c '%s -H -S %s -u %s /bin/sh -c '"'"'echo BECOME-SUCCESS-xxxx ; `,
		h.path("sudo"), flags, user)
	become := fields{"method": "sudo", "user": user, "password": password}
	return shaping(shape{before, 2, `'"'"' && sleep 0'`}, h.path("python")).with("become", become)
}

// module returns a stand-in for a module. It counts its runs, runs some Python, and prints what it has seen.
func module(code string) []byte {
	return standin.Wrapper(map[string]string{"ansible/modules/m.py": `import json, os, sys, time
from ansible.module_utils import basic
with open("runs", "a") as runs:
    runs.write("run\n")
resident = int(os.popen("ps -o ppid= -p %d" % os.getppid()).read())  # the parent is its forker
result = dict(changed=False, parent=resident, user=os.environ.get("USER"), color=os.environ.get("COLOR"))
exec(basic.ARGUMENTS)
print(json.dumps(result))
`}, code)
}

const unchanged, changed = "", "result['changed'] = True"

// seen is what a module has printed. Parent is the resident's process.
type seen struct {
	Parent      int
	User, Color string
}

func (p *plugin) see(f fields, body []byte) (s seen) {
	p.t.Helper()
	o := p.do(f, body)
	equal(p.t, "why it got a new Python", o.Slower, "")
	check(p.t, json.Unmarshal([]byte(o.stdout), &s))
	return s
}

// runTask runs a module as a task of its own.
func (h *host) runTask(f fields, code string) seen {
	h.t.Helper()
	p := h.connect()
	defer p.close()
	return p.see(f, module(code))
}
