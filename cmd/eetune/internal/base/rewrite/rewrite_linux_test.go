package rewrite

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

const allButContents = `for name in $(ls -A); do stat -c '%N %F %a %u %g %h' "$name"; getfattr -dm - "$name"; done`

func TestOnlyTheContentsChange(t *testing.T) {
	if _, err := exec.LookPath("setfacl"); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	for name, c := range map[string]struct {
		setup     string
		needsRoot bool
		inPlace   bool
	}{
		"an ACL":                  {setup: "chmod 600 file; setfacl -m u:1:r file"},
		"an attribute":            {setup: "setfattr -n user.label -v 0x6100 file"},
		"no ACL, where it is due": {setup: `setfacl -dm u:1:rw . "$TMPDIR"`},
		"a read-only file":        {setup: "chmod 400 file"},
		"a symbolic link":         {setup: "mv file real; ln -s real file"},
		"a hard link":             {setup: "ln file other", inPlace: true},
		"another owner":           {setup: "chown 1:2 file", needsRoot: true},
	} {
		t.Run(name, func(t *testing.T) {
			if c.needsRoot && os.Geteuid() != 0 {
				t.Skip("only root can give a file away")
			}
			dir := t.TempDir()
			t.Setenv("TMPDIR", t.TempDir())
			path := filepath.Join(dir, "file")
			before := sh(t, dir, "echo the old and longer text >file; "+c.setup+"; "+allButContents)
			old, _ := os.Stat(path)
			if err := File(path, []byte("new"), 0o666); err != nil {
				t.Fatal(err)
			}
			if after := sh(t, dir, allButContents+"; cat file"); after != before+"new" {
				t.Errorf("before:\n%s\nafter:\n%s", before, after)
			}
			if now, _ := os.Stat(path); os.SameFile(old, now) != c.inPlace {
				t.Errorf("written in place: %t", !c.inPlace)
			}
		})
	}
}

func TestAColleaguesFileStaysTheirs(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as two users")
	}
	dir := t.TempDir()
	sh(t, dir, "chmod 777 . ..; echo old >file; chown 1:1 file; chmod 666 file")
	written := make(chan error)
	go func() {
		runtime.LockOSThread() // the thread ends with this goroutine, and its user with it
		_ = unix.Setfsuid(2)
		written <- File(filepath.Join(dir, "file"), []byte("new\n"), 0o666)
	}()
	if err := <-written; err != nil {
		t.Fatal(err)
	}
	if got := sh(t, dir, "ls -A; stat -c '%u %g %a' file; cat file"); got != "file\n1 1 666\nnew\n" {
		t.Error(got)
	}
}

func TestAWriteThatIsGivenUpChangesNothing(t *testing.T) {
	dir := t.TempDir()
	sh(t, dir, "echo old >alone; echo old >linked; ln linked other")
	for _, name := range []string{"alone", "linked", "absent"} {
		pending, err := Prepare(filepath.Join(dir, name), []byte("new"), 0o666)
		if err != nil {
			t.Fatal(err)
		}
		pending.Close()
	}
	if got := sh(t, dir, "ls -A; cat *"); got != "alone\nlinked\nother\nold\nold\nold\n" {
		t.Error(got)
	}
}
