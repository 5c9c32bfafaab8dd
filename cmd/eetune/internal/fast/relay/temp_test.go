package relay

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident"
)

// counted is the request for one of Ansible's commands for a temporary folder. It leaves a line in "chores" if it really runs.
func counted(line string, step tempStep) fields {
	return chore("echo >>chores; "+line).with("step", step)
}

func mkdirLine(folder string) string {
	const line = "( umask 77 && mkdir -p \"` echo %s `\"&& mkdir \"` echo %s `\" && echo %s=\"` echo %[2]s `\" )"
	return fmt.Sprintf(line, path.Dir(folder), folder, path.Base(folder))
}

func (h *host) mkdir(name string) fields {
	folder := h.path(name)
	prints := path.Base(name) + "=" + folder + "\n"
	return counted(mkdirLine(folder), tempStep{Do: "mkdir", Paths: []string{folder}, Prints: prints})
}

func (h *host) chmod(name string) fields {
	paths := []string{path.Dir(h.path(name)) + "/", h.path(name)}
	return counted("chmod u+x "+strings.Join(paths, " "), tempStep{Do: "chmod", Paths: paths, Mode: 0o100})
}

func (h *host) remove(name string) fields {
	return counted("rm -f -r "+h.path(name)+"/", tempStep{Do: "remove", Paths: []string{h.path(name) + "/"}})
}

func (h *host) put(name string, content []byte) fields {
	h.write("source", string(content))
	return fields{"op": "put", "from": h.path("source"), "to": h.path(name), "keep_mode": true}
}

func (h *host) mode(name string) fs.FileMode {
	info, err := os.Stat(h.path(name))
	check(h.t, err)
	return info.Mode().Perm()
}

// afterFirstFolder returns a plugin whose host has made a temporary folder in "tmp" by Ansible's own command.
func afterFirstFolder(t *testing.T) *plugin {
	p := newHost(t).connect()
	p.do(p.mkdir("tmp/first"), nil)
	return p
}

func TestTemporaryFilesAreWrittenWithTheModuleThatNeedsThem(t *testing.T) {
	p := afterFirstFolder(t)
	equal(t, "the answer", p.do(p.mkdir("tmp/a"), nil).stdout, "a="+p.path("tmp/a")+"\n")
	p.do(p.put("tmp/a/file", []byte("red")), nil)
	p.do(p.chmod("tmp/a/file"), nil)
	p.do(p.put("tmp/a/AnsiballZ_m.py", module("result['color'] = open('tmp/a/file').read()")), nil)
	p.do(p.chmod("tmp/a/AnsiballZ_m.py"), nil)
	equal(t, "the folder is there early", p.has("tmp/a"), false)

	equal(t, "the file", p.see(command(p.path("python")+" "+p.path("tmp/a/AnsiballZ_m.py")), nil).Color, "red")
	equal(t, "the modes", [2]fs.FileMode{p.mode("tmp/a"), p.mode("tmp/a/file")}, [2]fs.FileMode{0o700, 0o700})
	equal(t, "the module was written too", p.has("tmp/a/AnsiballZ_m.py"), false)

	p.do(p.remove("tmp/a"), nil)
	p.do(p.mkdir("tmp/unused"), nil)
	p.do(p.remove("tmp/unused"), nil)
	p.do(fields{"op": "finish"}, nil)
	equal(t, "a folder is left", p.has("tmp/a") || p.has("tmp/unused"), false)
	equal(t, "commands that really ran", p.count("chores"), 1)
}

func TestAModuleThatNeedsANewPythonIsWrittenAfterAll(t *testing.T) {
	p := afterFirstFolder(t)
	p.write("profile", `[ "$1" != -c ] || exit 1`)
	p.do(p.put("tmp/first/AnsiballZ_m.py", module(unchanged)), nil)
	o := p.do(command(p.path("python")+" "+p.path("tmp/first/AnsiballZ_m.py")), nil)
	contains(t, "the reason", o.Slower, "Python did not start")
	equal(t, "the file", p.read("tmp/first/AnsiballZ_m.py"), string(module(unchanged)))
	equal(t, "runs", p.count("runs"), 1)
}

// The plugin sends no steps where Ansible's commands for temporary folders are not the ones that it knows.
func TestAModuleInAFolderThatTheRelayDoesNotKnowStillRunsInTheResident(t *testing.T) {
	p := newHost(t).connect()
	p.do(chore("mkdir tmp"), nil)
	p.do(p.put("tmp/AnsiballZ_m.py", module(unchanged)), nil)
	equal(t, "the file", p.read("tmp/AnsiballZ_m.py"), string(module(unchanged)))
	inResident := p.see(p.python(), module(unchanged))
	equal(t, "the task", p.see(command(p.path("python")+" "+p.path("tmp/AnsiballZ_m.py")), nil), inResident)
}

func TestALoopKeepsOnlyItsLastModule(t *testing.T) {
	files := tempFiles{wrappers: map[string][]byte{}}
	for item := range 3 {
		files.keepWrapper("/tmp/"+strconv.Itoa(item)+"/AnsiballZ_m.py", []byte("module"))
	}
	files.keepWrapper("/tmp/2/AnsiballZ_async_wrapper.py", []byte("wrapper"))
	equal(t, "modules in memory", len(files.wrappers), 2)
}

func TestAStepThatFailsStopsTheTask(t *testing.T) {
	p := afterFirstFolder(t)
	check(t, os.Mkdir(p.path("tmp/first/file"), 0o700))
	p.do(p.put("tmp/first/file", nil), nil)
	contains(t, "a file", p.ask(p.python(), module(unchanged)).Failed, "failed to transfer file to "+p.path("tmp/first"))

	check(t, os.RemoveAll(p.path("tmp")))
	p.write("tmp", "")
	p.do(p.mkdir("tmp/a"), nil)
	contains(t, "a folder", p.ask(p.python(), module(unchanged)).Unreachable, "Failed to create temporary directory")
	p.do(p.mkdir("tmp/b"), nil)
	contains(t, "before a fallback", p.ask(command("true"), nil).Unreachable, "Failed to create temporary directory")
	p.see(p.python(), module(unchanged))
	equal(t, "runs", p.count("runs"), 1)
}

func TestAFirstFolderThatCannotBeMadeFailsInTheShellsWordsEachTime(t *testing.T) {
	p := newHost(t).connect()
	p.write("tmp", "")
	for range 2 {
		o := p.ask(p.mkdir("tmp/a"), nil)
		equal(t, "the status", o.Status, 1)
		contains(t, "the error", o.stderr, "mkdir:")
	}
}

func TestAFolderThatCannotBeRemovedIsAWarning(t *testing.T) {
	p := afterFirstFolder(t)
	check(t, os.Remove(p.path("tmp/first")))
	p.write("tmp/first", "")
	warnings := p.do(p.remove("tmp/first"), nil).Warnings
	warnings = append(warnings, p.do(fields{"op": "finish"}, nil).Warnings...)
	equal(t, "warnings", len(warnings), 1)
	contains(t, "the warning", fmt.Sprint(warnings), "Error deleting remote temporary files in "+p.path("tmp/first"))
}

func TestAKilledRunDoesNotWaitForEverForASilentHost(t *testing.T) {
	h, ansible := newHost(t), exec.Command("sleep", "60")
	check(t, ansible.Start())
	h.run = ansible.Process.Pid
	p := h.connect()
	p.do(p.mkdir("tmp/a"), nil)
	helper, err := strconv.Atoi(strings.TrimSpace(p.do(chore("").with("line", "pid").with("command", "echo $PPID"), nil).stdout))
	check(t, err, syscall.Kill(helper, syscall.SIGSTOP))
	defer syscall.Kill(helper, syscall.SIGCONT) //nolint:errcheck // it may have ended
	p.do(p.remove("tmp/a"), nil)
	check(t, ansible.Process.Kill())
	_ = ansible.Wait() // it was killed
	needed := make(chan bool, 1)
	go func() { needed <- h.relay.isNeeded() }()
	eventually(t, "the run has ended", func() bool { return len(needed) > 0 })
	equal(t, "the relay is needed", <-needed, false)
}

func TestPromisedFilesAreWrittenBeforeAnythingElseTakesOver(t *testing.T) {
	first := afterFirstFolder(t)
	other := hostOf(t, first.relay)
	for name, next := range map[string]fields{
		"plain": {"op": "plain"}, "raw": command("true"), "reset": {"op": "reset"}, "command": chore("true"), "end": nil,
		"host": chore("true").with("login", fields{"connection": "local", "directory": other.dir, "ssh": fields{"timeout": 10}}),
	} {
		p := first.connect()
		p.do(p.mkdir("tmp/"+name), nil)
		p.do(p.put("tmp/"+name+"/file", []byte(name)), nil)
		if next != nil {
			p.ask(next, nil)
		} else {
			p.close()
			first.do(fields{"op": "finish"}, nil)
		}
		equal(t, "the file", p.read("tmp/"+name+"/file"), name)
	}
}

func TestAHomeFolderIsAskedForAgainOnlyAfterAChange(t *testing.T) {
	p := newHost(t).connect()
	home := counted("echo /home/app", tempStep{Do: "home", Paths: []string{"~app"}})
	for range 2 {
		equal(t, "the answer", p.do(home, nil).stdout, "/home/app\n")
	}
	equal(t, "commands", p.count("chores"), 1)
	p.see(p.python(), module(changed))
	p.do(home, nil)
	equal(t, "commands after a change", p.count("chores"), 2)
}

func TestStepsOutsideATemporaryFolderRunAsTheyAre(t *testing.T) {
	p := afterFirstFolder(t)
	p.write("tmp/file", "")
	outside := p.path("tmp/first") + "/../file"
	p.do(counted("chmod u+x "+outside, tempStep{Do: "chmod", Paths: []string{outside}, Mode: 0o100}), nil)
	equal(t, "the mode", p.mode("tmp/file"), 0o700)
	p.do(p.remove("tmp"), nil)
	equal(t, "commands", p.count("chores"), 3)
}

func TestALargeFileGoesThereAndBackAtOnce(t *testing.T) {
	p, content := afterFirstFolder(t), strings.Repeat("\x00\xff\n", maxPending)
	p.do(p.mkdir("tmp/a"), nil)
	p.do(p.put("tmp/a/file", []byte(content)), nil)
	equal(t, "it has arrived", p.read("tmp/a/file") == content, true)
	p.do(p.chmod("tmp/a/file"), nil)
	p.do(fields{"op": "fetch", "from": p.path("tmp/a/file"), "to": p.path("back"), "keep_mode": true}, nil)
	equal(t, "it has come back", p.read("back") == content, true)
	equal(t, "its mode", p.mode("back"), 0o700)
}

func TestStepsThatAResidentHasLeftUndoneAreNotTakenForATaskToOfferAgain(t *testing.T) {
	err := explainStep(resident.NotStarted{Reason: "it has left", Stale: true}, "/tmp")
	equal(t, "the task is offered again", errors.As(err, new(resident.NotStarted)), false)
	contains(t, "the failure", replyFor(err).Unreachable, "it has left")
}
