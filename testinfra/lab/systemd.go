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

// debian13 returns the root file system that testinfra/setup.sh builds for systemd targets.
func debian13() (string, error) {
	tree := filepath.Join(os.Getenv("EETUNE_TOOLS"), "debian13")
	if _, err := os.Stat(tree + "/.packages"); err != nil {
		return "", errors.New("a systemd target needs $EETUNE_TOOLS/debian13, which `make test` builds")
	}
	return tree, nil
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
