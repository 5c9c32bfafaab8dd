package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const cgroupPrefix = "eetune-lab-"

// newCgroup makes a cgroup below this process's own, and keeps it locked until the file
// is closed. No namespace ends a cgroup, so it first removes those that a killed lab
// left behind, which are the ones that nobody has locked.
func newCgroup() (*os.File, error) {
	own, err := ownCgroup()
	if err != nil {
		return nil, err
	}
	// Another lab must not find the new cgroup before it is locked.
	parent, err := lockFolder(own, syscall.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	others, _ := filepath.Glob(filepath.Join(own, cgroupPrefix+"*"))
	for _, other := range others {
		if stale, err := lockFolder(other, syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			removeCgroup(other)
			stale.Close()
		}
	}
	dir, err := os.MkdirTemp(own, cgroupPrefix)
	if err == nil {
		err = os.Chmod(dir, 0o755) // the target's users read it
	}
	if err != nil {
		return nil, fmt.Errorf("a systemd target needs a cgroup of its own: %w", err)
	}
	return lockFolder(dir, syscall.LOCK_EX)
}

func ownCgroup() (string, error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	_, path, _ := strings.Cut("\n"+string(memberships), "\n0::")
	path, _, _ = strings.Cut(path, "\n")
	for _, mount := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		if _, err := os.Stat(filepath.Join(mount, path, "cgroup.controllers")); err == nil {
			return filepath.Join(mount, path), nil
		}
	}
	return "", errors.New("a systemd target needs cgroup v2, which is not mounted under /sys/fs/cgroup")
}

func lockFolder(dir string, how int) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), how); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// removeCgroup removes a cgroup and those below it. What is still in use is left for a later newCgroup.
func removeCgroup(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			removeCgroup(filepath.Join(dir, entry.Name()))
		}
	}
	_ = os.Remove(dir)
}
