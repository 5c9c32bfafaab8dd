package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/sys/unix"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote"
)

// withPath runs scripts with a folder in front of PATH.
type withPath struct {
	remote.Runner
	bin string
}

func (w withPath) Run(ctx context.Context, script remote.Script) (remote.Result, error) {
	script.Text = "PATH=" + remote.Quote(w.bin) + ":$PATH\n" + script.Text
	return w.Runner.Run(ctx, script)
}

// replaceTools has the journal run these scripts instead of the tools that they are named after.
// A script finds the tool itself in $real, and the file that hostsRecord edits in $hosts.
func (f fixture) replaceTools(scripts map[string]string) {
	bin := f.TempDir()
	for name, script := range scripts {
		tool, _ := exec.LookPath(name) // a script that needs it fails
		text := fmt.Sprintf("#!/bin/sh\nreal=%s hosts=%s\n%s\n", remote.Quote(tool), remote.Quote(f.path("hosts")), script)
		// Written here, the file could be open in a concurrent fork when it is run.
		f.must(exec.Command("sh", "-c", `printf %s "$1" >"$0" && chmod 755 "$0"`, filepath.Join(bin, name), text).Run())
	}
	f.Root = withPath{remote.Shell(remote.Local()), bin}
}

func (f fixture) need(tool string) {
	if _, err := exec.LookPath(tool); err != nil || runtime.GOOS != "linux" {
		if os.Getenv("CI") == "true" {
			f.Fatalf("this test needs Linux and %s", tool)
		}
		f.Skipf("this test needs Linux and %s", tool)
	}
}

const (
	hostsBefore = "127.0.0.1 localhost\n"
	ownLine     = "127.0.1.1 web # added by eetune\n"
)

func (f fixture) hostsRecord() Record {
	f.write("hosts", hostsBefore)
	return NewRecord(Stamp{Run: NewID()}, "test", "cause", plugins.Change{
		Summary: "add a line",
		Files: []plugins.Edit{{Path: f.path("hosts"), Before: plugins.Text(hostsBefore),
			After: plugins.Text(hostsBefore + ownLine)}},
	})
}

// editAtTheRename runs a command once, after the last comparison and just before the file is replaced.
// Without exchange, the host has no way to make two files trade names.
func (f fixture) editAtTheRename(command string, exchange bool) {
	tools := map[string]string{"mv": `case "$*" in *.eetune-*-new*/hosts)
	[ -e "$0.done" ] || { : >"$0.done"; ` + command + `; } ;;
esac
exec "$real" "$@"`}
	if !exchange {
		tools["mv"] = `[ "$1" != --exchange ] || exit 1` + "\n" + tools["mv"]
		tools["python3"] = "exit 1"
	}
	f.replaceTools(tools)
}

func TestAnEditAtTheRenameIsKept(t *testing.T) {
	t.Parallel()
	const theirs = "10.0.0.9 db\n"
	rewritten := strings.Replace(hostsBefore, "localhost", "localhost lo", 1)
	const rewrite = `sed 's/localhost/& lo/' "$hosts" >"$0.text"; `
	for name, test := range map[string]struct {
		command       string
		needsExchange bool
		stale         bool
		want          string // without eetune's line
	}{
		"append":             {command: `echo 10.0.0.9 db >>"$hosts"`, want: hostsBefore + theirs},
		"open, append later": {command: `{ (sleep 0.3; echo 10.0.0.9 db) & } >>"$hosts" 2>&-`, want: hostsBefore + theirs},
		"rewrite in place":   {command: rewrite + `cat "$0.text" >"$hosts"`, stale: true, want: rewritten},
		"append by rename":   {command: `sed -i '$a 10.0.0.9 db' "$hosts"`, needsExchange: true, want: hostsBefore + theirs},
		"rewrite by rename":  {command: `sed -i 's/localhost/& lo/' "$hosts"`, needsExchange: true, stale: true, want: rewritten},
	} {
		for _, exchange := range []bool{true, false} {
			if test.needsExchange && !exchange {
				continue
			}
			t.Run(fmt.Sprintf("%s/exchange=%t", name, exchange), func(t *testing.T) {
				f := newFixture(t)
				f.need("python3")
				r := f.hostsRecord()
				f.editAtTheRename(test.command, exchange)
				err := f.Begin(t.Context(), r, time.Minute)
				if test.stale {
					if !errors.Is(err, ErrStale) || f.only().State != Abandoned {
						t.Errorf("Begin = %v, and the change is %s", err, f.only().State)
					}
					f.expect(map[string]string{"hosts": test.want})
				} else {
					f.must(errors.Join(err, f.Keep(t.Context(), r)))
					f.expect(map[string]string{"hosts": hostsBefore + ownLine + theirs})
				}

				r = f.keep(f.hostsRecord())
				f.editAtTheRename(test.command, exchange)
				f.must(f.TakeBack(t.Context(), r, Undone))
				f.expect(map[string]string{"hosts": test.want})
			})
		}
	}
}

func TestAnAppendWhileTheLastByteIsReadAddsNoBlankLine(t *testing.T) {
	f := newFixture(t)
	r := f.hostsRecord()
	f.replaceTools(map[string]string{
		"mv":   `case "$*" in *-new*/hosts) [ -e "$0.done" ] || { : >"$0.done"; echo first >>"$hosts"; } ;; esac; exec "$real" "$@"`,
		"tail": `"$real" "$@"; [ "$3" != "$hosts" ] || echo second | tee -a "$hosts"`,
	})
	f.keep(r)
	f.expect(map[string]string{"hosts": hostsBefore + ownLine + "second\nfirst\n"})
}

// The file keeps its second name, and what is appended to it then must not be carried over as well.
func TestAnUndoThatStoppedBeforeItsRenameDoublesNoLine(t *testing.T) {
	f := newFixture(t)
	r := f.keep(f.hostsRecord())
	f.editAtTheRename(`echo theirs >>"$hosts"; kill -KILL $PPID; exit`, true)
	if f.TakeBack(t.Context(), r, Undone) == nil {
		t.Fatal("the undo was not stopped")
	}
	around := NewRecord(Stamp{Run: NewID()}, "test", "cause", plugins.Change{Files: []plugins.Edit{
		{Path: f.path("hosts"), Before: plugins.Text(hostsBefore + ownLine + "theirs\n"),
			After: plugins.Text(hostsBefore + "theirs\n")},
	}})
	f.must(errors.Join(f.Begin(t.Context(), around, time.Minute), f.End(t.Context(), around, Replaced),
		f.End(t.Context(), r, Undone)))
	f.expect(map[string]string{"hosts": hostsBefore + "theirs\n"})
}

func TestAnUndoThatStoppedAfterItsRenameLosesNoLine(t *testing.T) {
	f := newFixture(t)
	r := f.keep(f.hostsRecord())
	f.editAtTheRename(`echo theirs >>"$hosts"; "$real" "$@"; kill -KILL $PPID; exit`, false)
	if f.TakeBack(t.Context(), r, Undone) == nil {
		t.Fatal("the undo was not stopped")
	}
	f.must(f.TakeBack(t.Context(), r, Undone))
	f.expect(map[string]string{"hosts": hostsBefore + "theirs\n"})
}

// TERM is what a script gets when its controller dies. No timer follows an undo, so the line cannot wait for a later run.
func TestALineAppendedAtTheRenameIsInTheFileOnceTheScriptHasStopped(t *testing.T) {
	f := newFixture(t)
	r := f.hostsRecord()
	stopAtTheRename := func(run func() error, want string) {
		t.Helper()
		f.editAtTheRename(`echo theirs >>"$hosts"; kill -TERM $PPID`, false)
		err := run()
		if got, _ := os.ReadFile(f.path("hosts")); err == nil || string(got) != want {
			t.Fatalf("the script gave %v, and left %q", err, got)
		}
		f.must(f.TakeBack(t.Context(), r, Undone))
		f.expect(map[string]string{"hosts": hostsBefore + "theirs\n"})
	}
	stopAtTheRename(func() error { return f.Begin(t.Context(), r, time.Hour) }, hostsBefore+ownLine+"theirs\n")
	r = f.keep(f.hostsRecord())
	stopAtTheRename(func() error { return f.TakeBack(t.Context(), r, Undone) }, hostsBefore+"theirs\n")
}

func TestAChangeGivesWayToAProgramThatKeepsTheFileOpen(t *testing.T) {
	f := newFixture(t)
	f.need("sh")
	r := f.hostsRecord()
	f.replaceTools(map[string]string{"sleep": `exec "$real" 0.05`})
	open, err := os.OpenFile(f.path("hosts"), os.O_WRONLY|os.O_APPEND, 0)
	f.must(err)
	defer open.Close()
	if err := f.Begin(t.Context(), r, time.Hour); !errors.Is(err, ErrStale) ||
		!strings.Contains(err.Error(), "open for writing") {
		t.Errorf("Begin = %v", err)
	}
	_, err = open.WriteString("late\n")
	f.must(err)
	f.expect(map[string]string{"hosts": hostsBefore + "late\n"})
}

func TestAFileThatAppearsIsNotOverwritten(t *testing.T) {
	f := newFixture(t)
	r := NewRecord(Stamp{Run: NewID()}, "test", "cause",
		plugins.Change{Files: []plugins.Edit{{Path: f.path("hosts"), After: plugins.Text(ownLine)}}})
	f.replaceTools(map[string]string{"ln": `[ "$2" != "$hosts" ] || echo theirs >"$hosts"; exec "$real" "$@"`})
	if err := f.Begin(t.Context(), r, time.Minute); !errors.Is(err, ErrStale) {
		t.Errorf("Begin = %v", err)
	}
	f.expect(map[string]string{"hosts": "theirs\n"})
}

func TestAnAppendToAFileThatUndoRemovesIsKept(t *testing.T) {
	f := newFixture(t)
	r := f.keep(NewRecord(Stamp{Run: NewID()}, "test", "cause",
		plugins.Change{Files: []plugins.Edit{{Path: f.path("hosts"), After: plugins.Text(ownLine)}}}))
	f.replaceTools(map[string]string{"mv": `[ "$2" != "$hosts" ] || echo theirs >>"$hosts"; exec "$real" "$@"`})
	f.must(f.TakeBack(t.Context(), r, Undone))
	f.expect(map[string]string{"hosts": "theirs\n"})
	if info, err := os.Stat(f.path("hosts")); err != nil || info.Mode() != 0o644 {
		t.Errorf("the file is %v, %v", info, err)
	}
}

// appendDuring appends numbered lines, each with an open of its own, from when the new file appears
// beside the old until work ends. It goes on to at least 200, and returns them.
func (f fixture) appendDuring(name string, work func()) (appended []string) {
	done := make(chan struct{})
	isDone := func() bool {
		select {
		case <-done:
			return true
		default:
			return false
		}
	}
	var group sync.WaitGroup
	group.Go(func() {
		for ; len(appended) < 200 || !isDone(); time.Sleep(200 * time.Microsecond) {
			if entries, _ := os.ReadDir(f.etc); len(entries) == 1 && appended == nil && !isDone() {
				continue
			}
			line := fmt.Sprintf("10.0.0.1 %s%d\n", name, len(appended))
			file, err := os.OpenFile(f.path("hosts"), os.O_WRONLY|os.O_APPEND, 0)
			if err == nil {
				_, err = file.WriteString(line)
				err = errors.Join(err, file.Close())
			}
			if err != nil {
				f.Error(err)
				return
			}
			appended = append(appended, line)
		}
	})
	func() {
		defer group.Wait()
		defer close(done)
		work()
	}()
	return appended
}

// TestRacingAppendsLoseNone has another program append throughout a change and its undo.
// With EETUNE_TEST_FULL it does so 200 times over.
func TestRacingAppendsLoseNone(t *testing.T) {
	t.Parallel()
	rounds := 2
	if os.Getenv("EETUNE_TEST_FULL") != "" {
		rounds = 200
	}
	for round := range rounds {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			f := newFixture(t)
			if round%2 == 1 {
				f.editAtTheRename(":", false)
			}
			expectLines := func(want ...[]string) {
				t.Helper()
				text, err := os.ReadFile(f.path("hosts"))
				f.must(err)
				got, all := slices.Sorted(strings.Lines(string(text))), slices.Sorted(slices.Values(slices.Concat(want...)))
				if !slices.Equal(got, all) {
					t.Fatalf("the file is not what was written:\n%s",
						udiff.Unified("written", "found", strings.Join(all, ""), strings.Join(got, "")))
				}
				f.expect(map[string]string{"hosts": string(text)})
			}
			r := f.hostsRecord()
			first := f.appendDuring("apply", func() { f.keep(r) })
			expectLines([]string{hostsBefore, ownLine}, first)
			second := f.appendDuring("undo", func() { f.must(f.TakeBack(t.Context(), r, Undone)) })
			expectLines([]string{hostsBefore}, first, second)
			t.Logf("%d appends during apply and %d during undo", len(first), len(second))
		})
	}
}

func TestBusyboxKeepsACLsOrDeclines(t *testing.T) {
	t.Parallel()
	for _, missing := range [][]string{{"python3"}, {"getfattr"}, {"python3", "getfattr"}} {
		t.Run("without "+strings.Join(missing, " and "), func(t *testing.T) {
			f := newFixture(t)
			for _, tool := range []string{"busybox", "setfacl", "getfattr", "python3"} {
				f.need(tool)
			}
			tools := map[string]string{}
			for _, name := range strings.Fields("cp mv ln ls dd awk cmp tail tr wc grep sleep sync") {
				tools[name] = "exec busybox " + name + ` "$@"`
			}
			for _, name := range missing {
				tools[name] = "exit 127"
			}
			f.replaceTools(tools)
			r := f.hostsRecord()
			// The ACL's mask shows as write access for the group, which a copy without the ACL would really grant.
			f.must(exec.Command("setfacl", "-m", "u:1:rw,g::r", f.path("hosts")).Run())
			f.must(unix.Setxattr(f.path("hosts"), "user.label", []byte("kept\x00"), 0))
			attributes := func() string {
				out, err := exec.Command("getfattr", "--absolute-names", "-d", "-m", "-", f.path("hosts")).Output()
				f.must(err)
				return string(out)
			}
			want := attributes()

			if len(missing) == 2 {
				if err := f.Begin(t.Context(), r, time.Minute); err == nil || !strings.Contains(err.Error(), "may drop the ACL") {
					t.Errorf("Begin = %v", err)
				}
				f.expect(map[string]string{"hosts": hostsBefore})
				return
			}
			f.keep(r)
			afterApply := attributes()
			f.write("hosts", hostsBefore+ownLine+"mine\n")
			f.must(f.TakeBack(t.Context(), r, Undone))
			f.expect(map[string]string{"hosts": hostsBefore + "mine\n"})
			if afterUndo := attributes(); afterApply != want || afterUndo != want {
				t.Errorf("the attributes were\n%safter apply\n%safter undo\n%s", want, afterApply, afterUndo)
			}
		})
	}
}
