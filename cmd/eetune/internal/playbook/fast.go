package playbook

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/fast"
	"github.com/eetune/eetune/cmd/eetune/internal/base/usercache"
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
	path, err := fast.Path(ctx, &ansible.Ansible{Program: ansible.Beside(c.Argv[0])}, cacheOr(dir))
	if err != nil {
		return err
	}
	c.fastNotes = filepath.Join(dir, "notes")
	settings := map[string]any{"binary": self, "system_ssh": o.SystemSSH, "notes": c.fastNotes, "restore": valuesNow(fast.PathVariable)}
	if o.Linger > 0 {
		settings["linger"] = o.Linger.String()
	}
	c.Env = append(c.Env, fast.PathVariable+"="+path, "_EETUNE_FAST="+string(ansible.JSON(settings)))
	return nil
}

// cacheOr returns the user's cache folder, if that is this user's own. Under sudo it may be another's, and Ansible runs what is there.
func cacheOr(other string) string {
	cache := usercache.Path("fast")
	if os.MkdirAll(cache, 0o700) != nil || !usercache.IsPrivate(cache) {
		return other
	}
	return cache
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

// Fallbacks returns those of a command that has ended, the most frequent first.
func (c *Command) Fallbacks() (all []result.Fallback) {
	file, err := os.Open(c.fastNotes)
	if err != nil {
		return nil
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		var note struct{ Host, Text string }
		if json.Unmarshal(lines.Bytes(), &note) != nil {
			continue
		}
		i := slices.IndexFunc(all, func(f result.Fallback) bool { return f.Reason == note.Text })
		if i < 0 {
			i, all = len(all), append(all, result.Fallback{Reason: note.Text})
		}
		if all[i].Tasks++; !slices.Contains(all[i].Hosts, note.Host) {
			all[i].Hosts = append(all[i].Hosts, note.Host)
		}
	}
	slices.SortStableFunc(all, func(a, b result.Fallback) int { return cmp.Compare(b.Tasks, a.Tasks) })
	return all
}
