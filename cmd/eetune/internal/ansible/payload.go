package ansible

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/google/renameio/v2"
)

// SetupArguments are the setup module's arguments.
type SetupArguments struct {
	GatherSubset  []string `json:"gather_subset,omitempty"`
	GatherTimeout int      `json:"gather_timeout,omitempty"`
	FactPath      string   `json:"fact_path,omitempty"`
	Filter        []string `json:"filter,omitempty"`
}

// flag spells the arguments as key=value, as older releases take no JSON there.
func (s SetupArguments) flag() string {
	flag := "--args="
	for _, pair := range [][2]string{
		{"gather_subset", strings.Join(s.GatherSubset, ",")}, {"gather_timeout", strconv.Itoa(s.GatherTimeout)},
		{"fact_path", s.FactPath}, {"filter", strings.Join(s.Filter, ",")},
	} {
		if pair[1] != "" && pair[1] != "0" {
			flag += fmt.Sprintf("%s=%q ", pair[0], pair[1])
		}
	}
	return flag
}

// Payload returns the program that this Ansible sends to run setup. It is
// captured once for each installation, arguments and module limit.
func (a *Ansible) Payload(ctx context.Context, inventory *Inventory, arguments SetupArguments, moduleNofile int64) ([]byte, error) {
	key := fmt.Sprintf("%x", sha256.Sum256([]byte(mustJSON([]any{inventory.Version, inventory.Install, arguments, moduleNofile}))))
	load, _ := a.payloads.LoadOrStore(key, sync.OnceValues(func() ([]byte, error) {
		cached := filepath.Join(a.CacheDir, "payloads", key)
		if payload, err := os.ReadFile(cached); err == nil && a.CacheDir != "" {
			return payload, nil
		}
		// Other hosts share the result, so it must not end with this host's context.
		payload, err := a.capture(context.WithoutCancel(ctx), arguments, moduleNofile)
		if err == nil && a.CacheDir != "" && os.MkdirAll(filepath.Dir(cached), 0o700) == nil {
			_ = renameio.WriteFile(cached, payload, 0o600) // a read-only home costs only time
		}
		return payload, err
	}))
	return load.(func() ([]byte, error))()
}

const saverName = "eetune-save-payload"

// SavePayload does the work of capture's interpreter, and reports whether this program was started as that.
func SavePayload() (wasAsked bool) {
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
func (a *Ansible) capture(ctx context.Context, arguments SetupArguments, moduleNofile int64) ([]byte, error) {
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
	err = a.run(ctx, []string{
		"all", "--inventory=eetune,", "--connection=local", "--playbook-dir=" + dir,
		"--module-name=ansible.builtin.setup", arguments.flag(), "--extra-vars=" + mustJSON(vars),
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
