package playbook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
)

// A Recorder adds the callback to a command. Its events go to a file as they happen, so that they outlast any process.
type Recorder struct{ file *os.File }

// Record prepares the command to write its events to path.
func (c *Command) Record(ctx context.Context, path string) (*Recorder, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	settings, err := (&ansible.Ansible{Program: ansible.Beside(c.Argv[0])}).Settings(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot read Ansible's settings: %w", err)
	}
	dir, err := c.TempDir()
	if err != nil {
		return nil, err
	}
	folder, err := bundle.Unpack(dir)
	if err != nil {
		return nil, err
	}
	callbacks := bundle.Name + ".profile"
	for _, name := range c.callbacks {
		callbacks += "," + bundle.Name + "." + name
	}

	// Each of these is added to the user's own list, and the callback takes it out of the environment again.
	env, changed := []string{"_EETUNE_RECORDING=" + path}, []string{}
	for _, add := range []struct{ setting, variable, separator, first, last string }{
		{"COLLECTIONS_PATHS", "ANSIBLE_COLLECTIONS_PATH", ":", "", string(folder)},
		{"CALLBACKS_ENABLED", "ANSIBLE_CALLBACKS_ENABLED", ",", "", callbacks},
		{"INVENTORY_ENABLED", "ANSIBLE_INVENTORY_ENABLED", ",", bundle.Name + ".start", ""},
	} {
		var own []string
		if err := json.Unmarshal(settings[add.setting], &own); err != nil {
			return nil, fmt.Errorf("cannot read Ansible's setting %s: %w", add.setting, err)
		}
		list := slices.DeleteFunc(slices.Concat([]string{add.first}, own, []string{add.last}), func(item string) bool {
			return item == ""
		})
		env, changed = append(env, add.variable+"="+strings.Join(list, add.separator)), append(changed, add.variable)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	c.Env = append(append(c.Env, env...), "_EETUNE_RESTORE="+string(ansible.JSON(valuesNow(changed...))))
	r := &Recorder{file}
	return r, r.write("launched", 0)
}

func (r *Recorder) write(event string, status int) error {
	_, err := fmt.Fprintf(r.file, `{"event":%q,"exit_status":%d,"ms":%.1f}`+"\n", event, status,
		float64(time.Now().UnixMicro())/1000)
	return err
}

// Finish notes the command's end.
func (r *Recorder) Finish(status int) error {
	_, _ = r.file.WriteString("\n") // a process that was killed may have left half a line
	return errors.Join(r.write("exited", status), r.file.Close())
}
