package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote"
)

func TestMain(m *testing.M) {
	// A version manager's python3 takes far longer to start than the system's.
	os.Setenv("PATH", "/usr/bin:/bin:"+os.Getenv("PATH"))
	goleak.VerifyTestMain(m)
}

// A fixture is a journal on this machine, with a folder of files to change.
type fixture struct {
	*testing.T
	*Target
	etc string
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	return newSerialFixture(t)
}

func newSerialFixture(t *testing.T) fixture {
	etc := filepath.Join(t.TempDir(), "it's $HOME; `x`")
	if err := os.Mkdir(etc, 0o755); err != nil {
		t.Fatal(err)
	}
	return fixture{t, &Target{Root: remote.Shell(remote.Local()), Dir: filepath.Join(t.TempDir(), "journal")}, etc}
}

func (f fixture) path(name string) string { return filepath.Join(f.etc, name) }

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) write(name, text string) { f.must(os.WriteFile(f.path(name), []byte(text), 0o640)) }

// expect compares the whole folder, so that a leftover file fails too.
func (f fixture) expect(want map[string]string) {
	f.Helper()
	got := map[string]string{}
	entries, _ := os.ReadDir(f.etc)
	for _, e := range entries {
		data, _ := os.ReadFile(f.path(e.Name()))
		got[e.Name()] = string(data)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		f.Fatalf("files are %q, want %q", got, want)
	}
}

func (f fixture) only() Entry {
	f.Helper()
	entries, err := f.List(f.Context())
	if err != nil || len(entries) != 1 {
		f.Fatalf("List = %v, %v", entries, err)
	}
	return entries[0]
}

func (f fixture) keep(r Record) Record {
	f.Helper()
	f.must(f.Begin(f.Context(), r, time.Minute))
	f.must(f.Keep(f.Context(), r))
	return r
}

// runScript undoes a change by hand, and returns what the script said.
func (f fixture) runScript(path string) string {
	f.Helper()
	out, err := exec.Command("sh", path).CombinedOutput()
	if err != nil {
		f.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

const binary = "\x00\xff%s\\n'\"\n-"

var (
	original = map[string]string{"conf": "old\n", "gone": "bye\n", "class": "\n"}
	changed  = map[string]string{"conf": "new\n", "db": binary, "class": "it's capped\n"}
)

// record has a step of every kind.
func (f fixture) record() Record {
	for name, text := range original {
		f.write(name, text)
	}
	class := remote.Quote(f.path("class"))
	return NewRecord(Stamp{Run: NewID(), Reason: "$(reboot)\n"}, "test", "cause", plugins.Change{
		Summary: "change",
		Files: []plugins.Edit{
			{Path: f.path("conf"), Before: plugins.Text("old\n"), After: plugins.Text("new\n")},
			{Path: f.path("db"), After: plugins.Text(binary)},
			{Path: f.path("gone"), Before: plugins.Text("bye\n")},
		},
		Settings: []plugins.Setting{{Name: "class", After: "it's capped", Get: "cat " + class, Set: `echo "$1" >` + class}},
	})
}

func TestKeepAndUndoPreserveMetadata(t *testing.T) {
	f := newFixture(t)
	r := f.record()
	labelled := unix.Setxattr(f.path("conf"), "user.label", []byte("kept"), 0) == nil
	checkMetadata := func(names ...string) {
		for _, name := range names {
			if info, err := os.Stat(f.path(name)); err != nil || info.Mode() != 0o640 {
				t.Errorf("%s lost its mode: %v %v", name, info, err)
			}
		}
		if _, err := unix.Getxattr(f.path("conf"), "user.label", nil); labelled && err != nil {
			t.Errorf("the extended attribute is gone: %v", err)
		}
	}
	f.must(f.Begin(t.Context(), r, time.Minute))
	f.must(f.Keep(t.Context(), r))
	f.expect(changed)
	checkMetadata("conf")
	if e := f.only(); e.State != Kept || e.Drift != "" || e.Reason != r.Reason || e.Change.Files[1].After.String() != binary {
		t.Errorf("entry %+v", e)
	}

	f.runScript(f.only().Script)
	f.expect(original)
	checkMetadata("conf", "gone")
	if state := f.only().State; state != Undone {
		t.Errorf("state %s", state)
	}
}

func TestStaleChangeWritesNothing(t *testing.T) {
	f := newFixture(t)
	r := f.record()
	f.write("class", "other\n")
	if err := f.Begin(t.Context(), r, time.Minute); !errors.Is(err, ErrStale) {
		t.Errorf("Begin = %v", err)
	}
	f.write("class", "\n")
	f.expect(original)
	if entries, _ := f.List(t.Context()); len(entries) > 0 {
		t.Errorf("it left %v", entries)
	}
}

func TestFailedStepTakesBackTheEarlierOnes(t *testing.T) {
	f := newFixture(t)
	r := f.record()
	r.Change.Settings[0].Set = "exit 1"
	if err := f.Begin(t.Context(), r, time.Minute); err == nil || !strings.Contains(err.Error(), "class could not be written") {
		t.Errorf("Begin = %v", err)
	}
	f.expect(original)
}

func TestUndoLeavesWhatItCannotTellFromAnEdit(t *testing.T) {
	f := newFixture(t)
	r := f.keep(f.record())
	f.write("conf", "new, and edited\n")
	if e := f.only(); !e.Edited || !e.Entangled || !strings.Contains(e.Drift, "+new, and edited") {
		t.Errorf("entry %+v", e)
	}
	if err := f.TakeBack(t.Context(), r, Undone); err == nil || !strings.Contains(err.Error(), "conf was edited since") {
		t.Errorf("TakeBack = %v", err)
	}
	f.expect(map[string]string{"conf": "new, and edited\n", "gone": "bye\n", "class": "\n"})
}

func TestAnUnrelatedLineIsNoDriftAndStays(t *testing.T) {
	f := newFixture(t)
	f.keep(f.record())
	f.write("conf", "new\nmine\n")
	e := f.only()
	if !e.Edited || e.Entangled || e.Drift != "" {
		t.Errorf("entry %+v", e)
	}
	f.runScript(e.Script)
	f.expect(map[string]string{"conf": "old\nmine\n", "gone": "bye\n", "class": "\n"})
}

// The database may have been compiled from the text, and the two must go on agreeing.
func TestEditedTextStaysWhileALaterStepDoes(t *testing.T) {
	f := newFixture(t)
	r := f.keep(f.record())
	f.write("conf", "new\nmine\n")
	f.write("db", binary+"mine")
	if err := f.TakeBack(t.Context(), r, Undone); err == nil {
		t.Error("TakeBack reported no conflict")
	}
	f.expect(map[string]string{"conf": "new\nmine\n", "db": binary + "mine", "gone": "bye\n", "class": "\n"})
}

func TestThePrintedScriptIsTheLatestAttempts(t *testing.T) {
	f := newFixture(t)
	r := f.keep(f.record())
	script := ScriptPath(f.Dir, r.ID)
	if err := f.Begin(t.Context(), r, time.Minute); !errors.Is(err, ErrStale) || f.only().State != Kept {
		t.Fatalf("Begin while the first attempt is in force = %v", err)
	}
	f.must(f.TakeBack(t.Context(), r, Undone))
	if said := f.runScript(script); strings.Contains(said, "done. ") || !strings.Contains(said, "not in force") {
		t.Errorf("with nothing to undo, the script said %q", said)
	}

	r.Time = time.Now()
	f.keep(r)
	f.must(os.Remove(f.path("db")))
	f.record() // someone puts the old files back
	r.Time = time.Now()
	f.keep(r)
	f.runScript(script)
	f.expect(original)
	entries, err := f.List(t.Context())
	if err != nil || len(entries) != 3 || entries[0].State != Undone || entries[1].State != Replaced ||
		entries[2].State != Undone {
		t.Errorf("List = %+v, %v", entries, err)
	}
}

func TestAnIDThatNeedsQuotingIsRefused(t *testing.T) {
	f := newFixture(t)
	r := f.record()
	r.ID = "../x y"
	if err := f.Begin(t.Context(), r, time.Minute); err == nil || !strings.Contains(err.Error(), "cannot name a change") {
		t.Errorf("Begin = %v", err)
	}
}

// Whichever of the timer and Keep comes first, the files agree with what Keep reported.
func TestTimerCannotRaceWithKeep(t *testing.T) {
	t.Parallel()
	var group sync.WaitGroup
	defer group.Wait()
	for delay := 400 * time.Millisecond; delay < 1300*time.Millisecond; delay += 200 * time.Millisecond {
		// These mostly sleep, so they do not wait for a free core as parallel tests do.
		group.Go(func() {
			t.Run(delay.String(), func(t *testing.T) {
				f := newSerialFixture(t)
				r := f.record()
				f.must(f.Begin(t.Context(), r, time.Second))
				time.Sleep(delay)
				want, files := Kept, changed
				if f.Keep(t.Context(), r) != nil {
					want, files = Reverted, original
				}
				time.Sleep(1200 * time.Millisecond)
				f.await(want)
				f.expect(files)
			})
		})
	}
}

func (f fixture) await(state State) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); f.only().State != state; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("state is %s, want %s", f.only().State, state)
		}
	}
}

func TestTimerRevertsAndRenewReportsIt(t *testing.T) {
	f := newFixture(t)
	r := f.record()
	f.must(f.Begin(t.Context(), r, time.Second))
	f.await(Reverted)
	f.expect(original)
	if f.Renew(t.Context(), r) == nil || f.Keep(t.Context(), r) == nil {
		t.Error("a reverted change was renewed or kept")
	}
}

func TestOneControllerAtATime(t *testing.T) {
	f := newFixture(t)
	unlock, err := f.Lock(t.Context())
	f.must(err)
	if _, err := f.Lock(t.Context()); !errors.Is(err, ErrBusy) {
		t.Errorf("second Lock = %v", err)
	}
	// A controller that cannot hold a lock still respects one.
	lent := &Target{Root: struct{ remote.Runner }{f.Root}, Dir: f.Dir}
	if err := lent.Begin(t.Context(), f.record(), time.Minute); !errors.Is(err, ErrBusy) {
		t.Errorf("Begin beside a lock = %v", err)
	}
	unlock()
	unlock, err = f.Lock(t.Context())
	f.must(err)
	unlock()
}

func TestLockExcludesAfterAHolderDied(t *testing.T) {
	f := newFixture(t)
	run := func(script string) (remote.Result, error) {
		return f.Root.Run(context.Background(), remote.Script{Text: f.enter() + `lock "$PWD/l" 60 || exit` + "\n" + script})
	}
	_, _ = run("kill -KILL $$")
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			if result, err := run("mkdir inside && sleep 0.2 && rmdir inside"); err != nil || result.Status != 0 {
				t.Errorf("two held the lock: %v %s", err, result.Stderr)
			}
		})
	}
	group.Wait()
}

func TestNewerRecordIsRefusedByName(t *testing.T) {
	if _, err := parseListing(`record {"version": 2, "id": "x"}` + "\n"); err == nil ||
		!strings.Contains(err.Error(), "x has format version 2") {
		t.Errorf("got %v", err)
	}
}

func FuzzParseListing(f *testing.F) {
	f.Add("record {\"version\":1,\"id\":\"a\"}\nstate kept\nchange {\"files\":[{\"path\":\"/a\"}]}\ndiffers 1\n" +
		"settled ab 2026-01-01T00:00:00Z\n")
	f.Add("differs 1\nstate kept\n")
	f.Fuzz(func(t *testing.T, output string) {
		l, err := parseListing(output)
		if err == nil && len(l.entries) > strings.Count(output, "record") {
			t.Errorf("%d entries from %q", len(l.entries), output)
		}
	})
}
