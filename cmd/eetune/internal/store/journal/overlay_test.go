package journal

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// newOverlayFixture has its hosts file in the lower layer of an overlayfs, as in a container.
// The mount is in a namespace of its own, and is reached through the process that holds that.
func newOverlayFixture(t *testing.T) (fixture, Record) {
	f := newFixture(t)
	f.need("unshare")
	f.need("python3")
	if os.Geteuid() != 0 {
		t.Skip("only root can mount an overlayfs")
	}
	r, dir := f.hostsRecord(), t.TempDir()
	holder := exec.Command("unshare", "--mount", "sh", "-ec", `mkdir lower layers merged; cp -a "$0" lower/etc
mount -t tmpfs layers layers; mkdir layers/upper layers/work
mount -t overlay -o lowerdir=lower,upperdir=layers/upper,workdir=layers/work merged merged
echo ready; read -r _`, f.etc)
	holder.Dir, holder.Stderr = dir, os.Stderr
	lifeline, _ := holder.StdinPipe()
	output, _ := holder.StdoutPipe()
	f.must(holder.Start())
	t.Cleanup(func() { lifeline.Close(); _ = holder.Wait() })
	if !bufio.NewScanner(output).Scan() {
		t.Fatal("the overlayfs was not mounted")
	}
	merged := fmt.Sprintf("/proc/%d/root%s/merged", holder.Process.Pid, dir)
	f.etc, f.Dir = filepath.Join(merged, "etc"), filepath.Join(merged, "journal")
	r.Change.Files[0].Path = f.path("hosts")
	return f, r
}

func TestAnAppendAtTheRenameIsKeptOnOverlayfs(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]string{
		"append":             `echo theirs >>"$hosts"`,
		"open, append later": `{ (sleep 0.5; echo theirs) & } >>"$hosts" 2>&-`,
	} {
		for _, exchange := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s/exchange=%t", name, exchange), func(t *testing.T) {
				f, r := newOverlayFixture(t)
				f.editAtTheRename(command, exchange)
				f.must(errors.Join(f.Begin(t.Context(), r, time.Minute), f.Keep(t.Context(), r)))
				f.expect(map[string]string{"hosts": hostsBefore + ownLine + "theirs\n"})
				f.must(f.TakeBack(t.Context(), r, Undone))
				f.expect(map[string]string{"hosts": hostsBefore + "theirs\n"})
			})
		}
	}
}

func TestAScriptThatIsKilledAfterTheExchangeLosesNoLineOnOverlayfs(t *testing.T) {
	f, r := newOverlayFixture(t)
	f.replaceTools(map[string]string{
		"mv":      `[ "$1" != --exchange ] || exit 1; exec "$real" "$@"`,
		"python3": `[ ! -e "$0.done" ] || exec "$real" "$@"; : >"$0.done"; echo theirs >>"$hosts"; "$real" "$@"; kill -KILL $PPID`,
	})
	if f.Begin(t.Context(), r, time.Hour) == nil {
		t.Fatal("the change was not stopped")
	}
	f.must(f.TakeBack(t.Context(), r, Undone))
	f.expect(map[string]string{"hosts": hostsBefore + "theirs\n"})
}
