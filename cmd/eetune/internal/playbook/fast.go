package playbook

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

// FastOptions are the choices for eetune's own connection.
type FastOptions struct {
	// Linger, unless it is 0, is how long the ssh logins are kept for the next run.
	Linger    time.Duration
	SystemSSH bool
}

// UseFastConnection has the command run over eetune's own connection.
func (c *Command) UseFastConnection(ctx context.Context, o FastOptions) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := c.TempDir()
	if err != nil {
		return err
	}
	folder, err := bundle.Unpack(dir)
	if err != nil {
		return err
	}
	paths, err := c.pathsWith(ctx, folder.Loaders(bundle.Run))
	if err != nil {
		return err
	}
	c.fastNotes = filepath.Join(dir, "notes")
	restore := valuesNow(slices.Collect(maps.Keys(paths))...)
	settings := map[string]any{"binary": self, "system_ssh": o.SystemSSH, "notes": c.fastNotes, "restore": restore}
	if o.Linger > 0 {
		settings["linger"] = o.Linger.String()
	}
	for variable, path := range paths {
		c.Env = append(c.Env, variable+"="+path)
	}
	c.Env = append(c.Env, "_EETUNE_FAST="+string(ansible.JSON(settings)))
	return nil
}

// pathsWith returns the variables that have Ansible load the plugin in a folder.
func (c *Command) pathsWith(ctx context.Context, folder string) (map[string]string, error) {
	const connections, callbacks = "ANSIBLE_CONNECTION_PLUGINS", "ANSIBLE_CALLBACK_PLUGINS"
	// ansible-playbook loads the plugin before it looks for any other, and the plugin puts the user's own path back.
	if ansible.Beside(c.Argv[0]) != "" {
		return map[string]string{connections: folder}, nil
	}
	settings, err := new(ansible.Ansible).Settings(ctx)
	paths := map[string]string{}
	for variable, setting := range map[string]string{connections: "DEFAULT_CONNECTION_PLUGIN_PATH",
		callbacks: "DEFAULT_CALLBACK_PLUGIN_PATH"} {
		var own []string
		if err = cmp.Or(err, json.Unmarshal(settings[setting], &own)); err != nil {
			return nil, fmt.Errorf("cannot read Ansible's settings: %w", err)
		}
		own = slices.DeleteFunc(own, func(path string) bool { return strings.HasSuffix(path, "/.eetune/"+LoaderFolder) })
		paths[variable] = strings.Join(append(own, folder), ":")
	}
	return paths, nil
}

// valuesNow returns what a plugin has to set variables back to. Nil stands for one that is not set.
func valuesNow(variables ...string) map[string]*string {
	values := map[string]*string{}
	for _, name := range variables {
		values[name] = nil
		if value, set := os.LookupEnv(name); set {
			values[name] = &value
		}
	}
	return values
}

// FastUse says how a command that has ended used the fast connection. Its fallbacks are sorted, the most frequent first.
func (c *Command) FastUse() (use result.FastUse) {
	file, err := os.Open(c.fastNotes)
	if err != nil {
		return use
	}
	defer file.Close()
	use.Loaded, use.Spared = true, map[string]int{}
	for lines := bufio.NewScanner(file); lines.Scan(); {
		var note struct {
			Host, Part, Text string
			ByChoice         bool `json:"by_choice"`
			Counts           map[string]int
			Used             bool
		}
		err := json.Unmarshal(lines.Bytes(), &note)
		for name, count := range note.Counts {
			use.Spared[name] += count
		}
		switch off := (result.PartOff{Name: note.Part, Reason: note.Text, ByChoice: note.ByChoice}); {
		case err != nil || note.Text == "":
			use.Used = use.Used || note.Used
		case note.Part == "":
			use.Fallbacks = withFallback(use.Fallbacks, note.Host, note.Text)
		case !slices.Contains(use.Off, off):
			use.Off = append(use.Off, off)
		}
	}
	slices.SortStableFunc(use.Fallbacks, func(a, b result.Fallback) int { return cmp.Compare(b.Tasks, a.Tasks) })
	return use
}

func withFallback(all []result.Fallback, host, reason string) []result.Fallback {
	i := slices.IndexFunc(all, func(f result.Fallback) bool { return f.Reason == reason })
	if i < 0 {
		i, all = len(all), append(all, result.Fallback{Reason: reason})
	}
	if all[i].Tasks++; !slices.Contains(all[i].Hosts, host) {
		all[i].Hosts = append(all[i].Hosts, host)
	}
	return all
}
