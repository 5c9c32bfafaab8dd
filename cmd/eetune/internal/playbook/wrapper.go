package playbook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
)

// Wrapped is the ansible-playbook command that a script has started.
type Wrapped struct {
	Argv []string          `json:"argv"`
	Env  map[string]string `json:"env"`
	Dir  string            `json:"dir"`
}

// Unwrap runs the command, which is a script, as far as its first ansible-playbook. That is stopped before any task.
// The script waits until Close, and is then ended.
func (c *Command) Unwrap(ctx context.Context) (w Wrapped, err error) {
	dir, err := c.TempDir()
	if err != nil {
		return w, err
	}
	folder, err := bundle.Unpack(dir)
	if err != nil {
		return w, err
	}
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	if err != nil {
		return w, err
	}
	defer listener.Close()
	// Ansible loads every callback on its path. If the script sets another path, it misses the other two, and runs no task.
	own := map[string]string{
		"_EETUNE_WRAPPER": listener.Addr().String(), "ANSIBLE_CALLBACK_PLUGINS": folder.Loaders(bundle.Wrapper),
		"ANSIBLE_STDOUT_CALLBACK": "eetune_stop", "ANSIBLE_STRATEGY": "eetune_stop",
	}
	running, end := context.WithCancel(ctx)
	script := exec.CommandContext(running, c.Argv[0], c.Argv[1:]...)
	script.Stdin, script.Stdout, script.Stderr, script.Env = os.Stdin, os.Stderr, os.Stderr, os.Environ()
	script.Cancel, script.WaitDelay = func() error { return script.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	for name, value := range own {
		script.Env = append(script.Env, name+"="+value)
	}
	if err := script.Start(); err != nil {
		end()
		return w, fmt.Errorf("%w; check the command after --", err)
	}
	ended := make(chan struct{})
	go func() { _ = script.Wait(); close(ended); listener.Close() }()

	stopped, err := listener.Accept()
	if err != nil {
		end()
		<-ended
		return w, errors.Join(ctx.Err(), fmt.Errorf("%s has ended (%s), and eetune saw no ansible-playbook start. "+
			"If it ran one without eetune's environment, that was a real run; give that command itself after --",
			c.Argv[0], script.ProcessState))
	}
	// The signal comes first, or the script would go on to whatever follows a playbook that has failed.
	c.removers = append(c.removers, func() { _ = script.Cancel(); stopped.Close(); end(); <-ended })
	if err := json.NewDecoder(stopped).Decode(&w); err != nil || len(w.Argv) == 0 {
		return w, fmt.Errorf("the ansible-playbook of %s did not say how it was started; give that command itself after --",
			c.Argv[0])
	}
	for name, value := range own {
		if before, wasSet := os.LookupEnv(name); w.Env[name] == value && wasSet {
			w.Env[name] = before
		} else if w.Env[name] == value {
			delete(w.Env, name)
		}
	}
	return w, nil
}

// Enter gives eetune itself the command's folder and environment, so that every Ansible which it starts has them.
func (w Wrapped) Enter() error {
	os.Clearenv()
	for name, value := range w.Env {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return os.Chdir(w.Dir)
}
