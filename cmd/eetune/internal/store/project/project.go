// Package project keeps eetune's changes on the controller: Ansible variables, in the
// folder .eetune of the user's project.
package project

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
	"github.com/eetune/eetune/cmd/eetune/internal/base/trust"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/plugins"
)

// version is the format of settings.json and history.json.
const version = 1

// A Project is the folder .eetune: the variables, and the vars plugin that hands them to Ansible.
type Project struct {
	Dir string
}

// In returns the project of a folder, which need not have a .eetune yet.
func In(folder string) Project { return Project{Dir: filepath.Join(folder, ".eetune")} }

// Exists reports whether eetune has ever stored anything for the project.
func (p Project) Exists() bool {
	info, err := os.Stat(p.Dir)
	return err == nil && info.IsDir()
}

// Above returns the nearest folder above path in which a project exists, or "".
func Above(path string) string {
	path, err := filepath.Abs(path)
	for ; err == nil && path != filepath.Dir(path); path = filepath.Dir(path) {
		if In(filepath.Dir(path)).Exists() {
			return filepath.Dir(path)
		}
	}
	return ""
}

// Key names a host in the settings. The inventory file's path is absolute, or empty if there is no file.
func (p Project) Key(host, inventoryFile string) HostKey {
	if inventoryFile == "" {
		return HostKey{Host: host}
	}
	return HostKey{Host: host, Inventory: p.Relative(inventoryFile)}
}

// Relative makes a path in or beside the project relative to it, so that it is the same in every checkout.
// The vars plugin does the same.
func (p Project) Relative(path string) string {
	path = realPath(path)
	if relative, err := filepath.Rel(p.Root(), path); err == nil && !strings.HasPrefix(relative, "../../") {
		return relative
	}
	return path
}

// Root is the project's own folder.
func (p Project) Root() string { return realPath(filepath.Dir(p.Dir)) }

func realPath(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// A HostKey tells equal names in two inventories apart.
type HostKey struct {
	Host string `json:"host"`
	// Inventory is the host's inventory file. An empty one, as of a comma list, matches any.
	Inventory string `json:"inventory,omitempty"`
}

func (k HostKey) matches(other HostKey) bool {
	return k.Host == other.Host && (k.Inventory == other.Inventory || k.Inventory == "" || other.Inventory == "")
}

// A HostVars holds one backend's variables for one host.
type HostVars struct {
	HostKey
	Backend string            `json:"backend"`
	Cause   string            `json:"cause"`
	Summary string            `json:"summary"`
	Vars    map[string]string `json:"vars"`
}

// settings.json depends on nothing but the changes in force, so it is fit to commit and to merge.
type settingsFile struct {
	Version int        `json:"version"`
	Hosts   []HostVars `json:"hosts"`
}

// history.json holds the latest change of each host and backend: who made it, when, and whether it was undone.
type historyFile struct {
	Version int           `json:"version"`
	Changes []historyItem `json:"changes"`
}

type historyItem struct {
	HostKey
	journal.Entry
}

// A Snapshot is a project's content at one moment.
type Snapshot struct {
	settings settingsFile
	history  historyFile
	// gone has the inventory files that the settings name, and that no longer exist.
	gone map[string]bool
}

// Read returns the project's content, which is empty if it has none.
func (p Project) Read() (*Snapshot, error) {
	s := &Snapshot{settingsFile{Version: version}, historyFile{Version: version}, map[string]bool{}}
	if _, err := os.Lstat(p.Dir); err != nil {
		return s, nil //nolint:nilerr // there is no folder yet
	}
	// Ansible runs the code in this folder, and evaluates its variables.
	if err := trust.CheckTree(p.Dir); err != nil {
		return s, err
	}
	err := errors.Join(
		readJSON(filepath.Join(p.Dir, "settings.json"), &s.settings, &s.settings.Version),
		readJSON(filepath.Join(p.Dir, "history.json"), &s.history, &s.history.Version))
	for _, h := range s.settings.Hosts {
		if _, known := s.gone[h.Inventory]; !known && h.Inventory != "" {
			path := h.Inventory
			if !filepath.IsAbs(path) {
				path = filepath.Join(p.Root(), path)
			}
			_, statErr := os.Stat(path)
			s.gone[h.Inventory] = errors.Is(statErr, fs.ErrNotExist)
		}
	}
	return s, err
}

// GoneInventories lists the inventory files that have variables, and that no longer exist.
func (s *Snapshot) GoneInventories() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.gone)), func(name string) bool { return !s.gone[name] })
}

// concerns reports whether stored is for this host, or was so before its inventory file was renamed.
func (s *Snapshot) concerns(stored, key HostKey) bool {
	return stored.matches(key) || stored.Host == key.Host && s.gone[stored.Inventory]
}

func readJSON(path string, into any, found *int) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("%s cannot be read (%w); restore it from version control, or finish the merge", path, err)
	}
	if *found != version {
		return fmt.Errorf("%s has format version %d, and this eetune reads version %d; upgrade eetune", path, *found, version)
	}
	return nil
}

// Empty reports whether no variable is set.
func (s *Snapshot) Empty() bool { return len(s.settings.Hosts) == 0 }

// Keys lists the hosts that have variables.
func (s *Snapshot) Keys() (keys []HostKey) {
	for _, h := range s.settings.Hosts {
		keys = append(keys, h.HostKey)
	}
	return slices.Compact(keys)
}

// Vars returns all the variables of a host.
func (s *Snapshot) Vars(key HostKey) map[string]string {
	vars := map[string]string{}
	for _, h := range s.settings.Hosts {
		if h.matches(key) {
			maps.Copy(vars, h.Vars)
		}
	}
	return vars
}

// Entries lists a host's changes. What is in force follows from settings.json alone.
func (s *Snapshot) Entries(key HostKey) (entries []journal.Entry) {
	for _, item := range s.history.Changes {
		if s.concerns(item.HostKey, key) {
			if item.State == journal.Kept {
				item.State = journal.Replaced
			}
			entries = append(entries, item.Entry)
		}
	}
	for _, h := range s.settings.Hosts {
		if !s.concerns(h.HostKey, key) {
			continue
		}
		i := slices.IndexFunc(entries, func(e journal.Entry) bool { return e.Backend == h.Backend })
		if i < 0 {
			i = len(entries)
			entries = append(entries, journal.Entry{Record: journal.Record{Version: journal.Version,
				ID: h.Backend, Backend: h.Backend,
				Cause: h.Cause, Summary: h.Summary}})
		}
		entries[i].State, entries[i].Change = journal.Kept, plugins.Change{Summary: h.Summary, Vars: h.Vars}
		if !h.matches(key) {
			entries[i].Drift = fmt.Sprintf("-inventory: %s\n+inventory: %s\n The file was renamed or removed, "+
				"so the change has no effect. `eetune apply` makes it again, and `eetune undo` removes it.\n", h.Inventory, key.Inventory)
		}
	}
	return entries
}

// Set puts a record's variables in force if state is Kept, and else only notes how it ended.
// Undone and Replaced also remove the backend's variables.
func (p Project) Set(keys []HostKey, r journal.Record, state journal.State) error {
	if err := os.MkdirAll(p.Dir, 0o775); err != nil {
		return fmt.Errorf("%w; name a writable project folder with --project", err)
	}
	lock := flock.New(p.Dir, flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("locking %s: %w", p.Dir, err)
	}
	defer lock.Close()

	s, err := p.Read()
	if err != nil {
		return err
	}
	for _, key := range keys {
		s.set(key, r, state)
	}
	return p.write(s)
}

func (s *Snapshot) set(key HostKey, r journal.Record, state journal.State) {
	vars := map[string]string{}
	s.settings.Hosts = slices.DeleteFunc(s.settings.Hosts, func(h HostVars) bool {
		same := s.concerns(h.HostKey, key) && h.Backend == r.Backend
		if same && h.matches(key) {
			maps.Copy(vars, h.Vars)
		}
		return same && state != journal.Reverted && state != journal.Abandoned
	})
	earlier := func(h historyItem) bool { return s.concerns(h.HostKey, key) && h.Backend == r.Backend }
	switch {
	case state == journal.Kept:
		if i := slices.IndexFunc(s.history.Changes, earlier); i >= 0 && len(vars) > 0 { // it builds on that change
			r.LostFacts = slices.Concat(s.history.Changes[i].LostFacts, r.LostFacts)
		}
		maps.Copy(vars, r.Change.Vars)
		s.settings.Hosts = append(s.settings.Hosts, HostVars{key, r.Backend, r.Cause, r.Summary, vars})
	case len(vars) > 0 && (state == journal.Reverted || state == journal.Abandoned):
		return // the earlier change stays in force, and keeps its history
	}
	s.history.Changes = slices.DeleteFunc(s.history.Changes, earlier)
	s.history.Changes = append(s.history.Changes, historyItem{key, journal.Entry{Record: r, State: state}})
}

func (p Project) write(s *Snapshot) error {
	order := func(a, b HostKey, x, y string) int {
		return cmp.Or(strings.Compare(a.Host, b.Host), strings.Compare(a.Inventory, b.Inventory), strings.Compare(x, y))
	}
	slices.SortFunc(s.settings.Hosts, func(a, b HostVars) int { return order(a.HostKey, b.HostKey, a.Backend, b.Backend) })
	slices.SortFunc(s.history.Changes, func(a, b historyItem) int { return order(a.HostKey, b.HostKey, a.Backend, b.Backend) })

	if err := writeJSON(filepath.Join(p.Dir, "history.json"), s.history); err != nil {
		return err
	}
	if s.Empty() {
		err := os.RemoveAll(filepath.Join(p.Dir, "__pycache__")) // the plugin of version 1.0 left one
		for name := range bundle.Settings.Files() {
			top, _, _ := strings.Cut(name, "/")
			err = errors.Join(err, os.RemoveAll(filepath.Join(p.Dir, top)))
		}
		return errors.Join(err, os.RemoveAll(filepath.Join(p.Dir, "settings.json")))
	}
	for name, text := range bundle.Settings.Files() {
		if err := writeOwn(filepath.Join(p.Dir, name), text); err != nil {
			return err
		}
	}
	return writeJSON(filepath.Join(p.Dir, "settings.json"), s.settings)
}

func writeJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return writeOwn(path, append(data, '\n'))
}
