// Package payload captures the program that the user's Ansible sends to run setup.
// eetune ships none: it belongs to the user's version, and is under the GPL.
package payload

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

// A Cache holds the payloads of one installation.
type Cache struct {
	Ansible   *ansible.Ansible
	Inventory *inventory.Inventory
	// Dir keeps payloads between runs, if it can be written.
	Dir string

	loaded sync.Map // key to func() ([]byte, error)
}

// Replay returns setup as the host's play would run it, but for what the trial changes.
func (c *Cache) Replay(ctx context.Context, h *inventory.Host, trial plugins.Trial) (setup.Replay, error) {
	arguments, moduleNofile := h.Setup(), h.ModuleNofile
	if trial.GatherSubset != nil {
		arguments.GatherSubset = trial.GatherSubset
	}
	if trial.Nofile > 0 {
		moduleNofile = 0 // or the payload would set it again
	}
	payload, err := c.get(ctx, arguments, moduleNofile)
	return setup.Replay{Payload: payload, Nofile: trial.Nofile}, err
}

// get returns the program that this Ansible sends to run setup. It is
// captured once for each installation, arguments and module limit.
func (c *Cache) get(ctx context.Context, arguments ansible.SetupArguments, moduleNofile int64) ([]byte, error) {
	key := fmt.Sprintf("%x",
		sha256.Sum256(ansible.JSON([]any{c.Inventory.Version, c.Inventory.Install, arguments, moduleNofile})))
	load, _ := c.loaded.LoadOrStore(key, sync.OnceValues(func() ([]byte, error) {
		cached := filepath.Join(c.Dir, key)
		if payload, err := os.ReadFile(cached); err == nil {
			return payload, nil
		}
		// Other hosts share the result, so it must not end with this host's context.
		payload, err := c.capture(context.WithoutCancel(ctx), arguments, moduleNofile)
		if err == nil && os.MkdirAll(filepath.Dir(cached), 0o700) == nil {
			_ = renameio.WriteFile(cached, payload, 0o600) // a read-only home costs only time
		}
		return payload, err
	}))
	return load.(func() ([]byte, error))()
}

const saverName = "eetune-save-payload"

// Save does the work of capture's interpreter, and reports whether this program was started as that.
func Save() (wasAsked bool) {
	if filepath.Base(os.Args[0]) != saverName {
		return false
	}
	// A failure shows as a missing payload.
	if payload, err := io.ReadAll(os.Stdin); err == nil && len(payload) > 0 {
		_ = os.WriteFile(filepath.Join(filepath.Dir(os.Args[0]), "payload"), payload, 0o600)
	}
	fmt.Println("{}")
	return true
}

// capture has Ansible run setup on this machine, with an interpreter that only saves what it is given.
func (c *Cache) capture(ctx context.Context, arguments ansible.SetupArguments, moduleNofile int64) ([]byte, error) {
	dir, err := os.MkdirTemp("", "eetune-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	// A link to this program, rather than a script: the temporary folder may be mounted noexec.
	saved, saver := filepath.Join(dir, "payload"), filepath.Join(dir, saverName)
	self, err := os.Executable()
	if err := cmp.Or(err, os.Symlink(self, saver)); err != nil {
		return nil, err
	}
	vars := map[string]any{
		"ansible_python_interpreter": saver, "ansible_python_module_rlimit_nofile": moduleNofile,
		"ansible_become": false, "ansible_pipelining": true, "ansible_remote_tmp": dir,
	}
	err = c.Ansible.Run(ctx, []string{
		"all", "--inventory=eetune,", "--connection=local", "--playbook-dir=" + dir,
		"--module-name=ansible.builtin.setup", arguments.Flag(), "--extra-vars=" + string(ansible.JSON(vars)),
	}, []string{
		"ANSIBLE_PIPELINING=1", "ANSIBLE_KEEP_REMOTE_FILES=0", "ANSIBLE_LOAD_CALLBACK_PLUGINS=0", "ANSIBLE_CACHE_PLUGIN=memory",
		"ANSIBLE_INVENTORY_ENABLED=host_list", "ANSIBLE_STRATEGY=linear", "ANSIBLE_LOCAL_TEMP=" + dir,
	})
	payload, readErr := os.ReadFile(saved)
	if err := cmp.Or(err, readErr); err != nil {
		return nil, fmt.Errorf("capturing Ansible's setup module: %w", err)
	}
	return payload, nil
}
