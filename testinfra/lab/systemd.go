package lab

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

//go:embed assets/systemd.sh
var systemdScript string

// tree returns the root file system that testinfra/setup.sh builds for a systemd target.
func (s Spec) tree() (string, error) {
	name, target := "debian13", "test"
	if s.Testing {
		name, target = "debian-testing", "test-faults"
	}
	tree := filepath.Join(os.Getenv("EETUNE_TOOLS"), name)
	if _, err := os.Stat(tree + "/.packages"); err != nil {
		return "", fmt.Errorf("this target needs $EETUNE_TOOLS/%s, which `make %s` builds", name, target)
	}
	return tree, nil
}

// useRust puts sudo-rs and uutils in the place of sudo and GNU's coreutils, as Ubuntu has them.
const useRust = `for program in /usr/lib/cargo/bin/coreutils/* /usr/lib/cargo/bin/sudo; do
	/usr/bin/coreutils ln -sf "$program" /usr/bin/
done
sudo --version | grep -q sudo-rs
cp --version | grep -q uutils
python3 -c 'import sys; assert sys.version_info >= (3, 14)'
`

func (s Spec) setup() string {
	if s.Testing {
		return useRust + s.Setup
	}
	return s.Setup
}

// mountDisk makes the place where a systemd target's files outlast a reboot.
func (t *Target) mountDisk() error {
	_, err := runSh(`mount -t tmpfs -o X-mount.mkdir,mode=700 layers "$1"`, t.disk)
	return err
}

// awaitSystemd waits for the end of the boot, before which only root may log in.
func (t *Target) awaitSystemd() error {
	state, _ := t.Sh("systemctl is-system-running --wait") // its output says more than its status
	if state = strings.TrimSpace(state); state != "running" {
		failed, _ := t.Sh("systemctl status --failed")
		return fmt.Errorf("systemd is %q: %s", state, failed)
	}
	return nil
}

// Reboot resets a systemd target, and returns once it is up again. Its processes get no
// warning. It keeps its files, but for those in /run and /tmp, and Setup does not run again.
// For an orderly reboot, call Shutdown first. No other call on the target may be under way.
func (t *Target) Reboot() error {
	if !t.spec.Systemd {
		return errors.New("only a systemd target can reboot")
	}
	t.halt()
	return t.boot()
}

// Shutdown has systemd stop its units, and returns once the target is off. Reboot starts it again.
func (t *Target) Shutdown() error {
	if !t.spec.Systemd {
		return errors.New("only a systemd target can shut down")
	}
	out, err := t.Sh("systemctl poweroff") // it may be killed before it can succeed
	select {
	case <-t.stopped:
		return nil
	case <-time.After(startTimeout):
		return fmt.Errorf("%s is still up after %s: %s", t.Name, startTimeout, fmt.Sprint(out, err))
	}
}
