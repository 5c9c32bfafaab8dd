package relay

import (
	"fmt"
	"os"
	"strconv"
	"testing"
)

func TestAModulesOutputAndStatusComeBack(t *testing.T) {
	h := newHost(t)
	o := h.connect().ask(h.python(), module("print('out'); sys.stderr.write('err'); sys.exit(3)"))
	equal(t, "the result", fmt.Sprint(o.stdout, o.stderr, o.Status, o.ModuleMillis > 0), "out\nerr3 true")
	o = h.connect().do(h.python().with("terminal", true), module("print(os.isatty(0)); sys.exit()"))
	equal(t, "on a terminal", o.stdout, "True\r\n")
}

func TestEachFallbackGivesItsReasonAndRunsNothing(t *testing.T) {
	h := newHost(t)
	gone := fields{"connection": "local", "directory": h.path("gone")}
	for _, c := range []struct {
		request fields
		body    []byte
		reason  string
	}{
		{command("echo >>runs"), nil, "it is raw, or a script"},
		{command("python3 /tmp/x/AnsiballZ_m.py"), nil, "cannot find the module's path"},
		{h.python().with("shape", nil), module(unchanged), "cannot find the command"},
		{h.python().with("login", "nonsense"), module(unchanged), "cannot read the host's settings"},
		{h.python().with("login", fields{"connection": "winrm"}), module(unchanged), "eetune has no winrm connection"},
		{h.python().with("login", gone), module(unchanged), "the shell did not start"},
		{fields{"op": "dance"}, nil, "does not know the request dance"},
		{fields{"op": "put", "from": h.path("python"), "to": "a"}, nil, "not absolute"},
		{fields{"op": "put", "from": h.dir, "to": h.path("a")}, nil, "not a regular file"},
		{fields{"op": "put", "from": h.path("python"), "to": h.path("gone/a")}, nil, "the copy failed: No such file"},
		{fields{"op": "fetch", "from": "a", "to": h.path("a")}, nil, "not absolute"},
		{fields{"op": "fetch", "from": h.path("gone"), "to": h.path("a")}, nil, "the copy failed: No such file"},
		{fields{"op": "fetch", "from": h.dir, "to": h.path("a")}, nil, "not a regular file"},
		{fields{"op": "fetch", "from": h.path("python"), "to": h.path("gone/a")}, nil, "no such file"},
	} {
		contains(t, fmt.Sprint(c.request), h.connect().ask(c.request, c.body).Plain, c.reason)
	}
	equal(t, "something has run", h.has("runs") || h.has("a"), false)
}

func TestAModuleThatAnsibleHasCopiedGetsTheReasonOfThatCopy(t *testing.T) {
	h := newHost(t)
	p, run := h.connect(), command("python3 /tmp/x/AnsiballZ_m.py")
	p.ask(command("true"), nil)
	contains(t, "after a raw command", p.ask(run, nil).Plain, "cannot find the module's path")
	p.ask(fields{"op": "put", "from": h.path("python"), "to": h.path("gone/AnsiballZ_m.py")}, nil)
	contains(t, "after a copy", p.ask(run, nil).Plain, "the copy failed")
}

func TestWhatNoResidentCanForkForRunsOnTheKeptLogin(t *testing.T) {
	h := newHost(t)
	o := h.connect().do(command("nice "+h.path("python")), module(unchanged))
	contains(t, "behind another program", o.Slower, "ansible_python_interpreter is a command line")
	equal(t, "runs", h.count("runs"), 1)

	o = h.connect().do(h.python(), []byte("_ANSIBALLZ_WRAPPER = True; print('{}')"))
	equal(t, "another wrapper", o.stdout+o.Slower, "{}\nthe module's wrapper has no zip in base64")

	o = h.connect().do(h.sudo("app", "").with("line", "/bin/sh"), []byte("echo $USER"))
	equal(t, "a module in another language", o.stdout+o.Slower, "app\n")
}

func TestAMissingPythonFailsInTheShellsWordsUntilItIsInstalled(t *testing.T) {
	h := newHost(t)
	o := h.connect().ask(command(h.path("later")), module(unchanged))
	equal(t, "the status", o.Status, 127)
	contains(t, "the reason", o.Slower, "Python did not start")
	check(t, os.Symlink(h.path("real-python"), h.path("later")))
	h.runTask(command(h.path("later")), unchanged)
	equal(t, "runs", h.count("runs"), 1)
}

// waiting is a module that runs until the file "go" is there.
const waiting = `open("pid", "w").write("%d\n" % os.getpid())
for _ in range(3000):
    if os.path.exists("go"):
        break
    time.sleep(0.01)
open("ended", "w")`

// startWaiting returns the process of such a module.
func (p *plugin) startWaiting(f fields, code string) int {
	p.send(f, module(code))
	eventually(p.t, "the task has begun", func() bool { return p.count("pid") == 1 })
	pid, err := strconv.Atoi(p.read("pid")[:len(p.read("pid"))-1])
	check(p.t, err, os.Remove(p.path("pid")))
	return pid
}

func TestClosingTheSocketStopsTheTask(t *testing.T) {
	h := newHost(t)
	for _, terminal := range []bool{false, true} {
		p := h.connect()
		pid := p.startWaiting(h.python().with("terminal", terminal), waiting)
		p.close()
		eventually(t, "the task has stopped", func() bool { return !isAlive(pid) })
	}
	equal(t, "a task ran to its end", h.has("ended"), false)
	h.runTask(h.python(), unchanged)
	equal(t, "runs", h.count("runs"), 3)
}

func TestADetachedTaskRunsOnAndOutlivesItsRun(t *testing.T) {
	h := newHost(t)
	p := h.connect()
	pid := p.startWaiting(h.python(), waiting)
	p.send(fields{"op": "detach"}, nil)
	p.close()
	h.runTask(h.python(), unchanged)
	h.connect().do(fields{"op": "finish"}, nil)
	h.write("go", "")
	eventually(t, "the task has ended", func() bool { return !isAlive(pid) })
	equal(t, "it ran to its end", h.has("ended"), true)
}

// The plugin closes its socket right after it has asked to detach, so the relay may notice that first, when it writes.
func TestOutputThatNobodyReadsDoesNotStopATask(t *testing.T) {
	h := newHost(t)
	p := h.connect()
	check(t, p.socket.(interface{ CloseRead() error }).CloseRead())
	pid := p.startWaiting(h.python(), "os.write(1, b'x' * 1000000)\n"+waiting)
	p.send(fields{"op": "detach"}, nil)
	p.close()
	h.write("go", "")
	eventually(t, "the task has ended", func() bool { return !isAlive(pid) })
	equal(t, "it ran to its end", h.has("ended"), true)
}
