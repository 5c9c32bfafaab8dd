package journal

import (
	"cmp"
	_ "embed"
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
	"github.com/google/renameio/v2"

	"github.com/eetune/eetune/plugins"
)

// Project keeps Ansible variables in a folder of the user's project, with the
// vars plugin that hands them to Ansible.
type Project struct {
	Dir string // the .eetune folder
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

// history.json holds the last word on each host and backend: who, when, and whether it was undone.
type historyFile struct {
	Version int           `json:"version"`
	Changes []historyItem `json:"changes"`
}

type historyItem struct {
	HostKey
	Entry
}

//go:embed eetune_settings.py
var varsPlugin []byte

// VarsPlugin returns the name and text of the Ansible plugin that reads settings.json.
func VarsPlugin() (string, []byte) { return "eetune_settings.py", varsPlugin }

// A Snapshot is a project's content at one moment.
type Snapshot struct {
	settings settingsFile
	history  historyFile
}

// Read returns the project's content, which is empty if it has none.
func (p Project) Read() (*Snapshot, error) {
	s := &Snapshot{settingsFile{Version: Version}, historyFile{Version: Version}}
	return s, errors.Join(
		readJSON(filepath.Join(p.Dir, "settings.json"), &s.settings, &s.settings.Version),
		readJSON(filepath.Join(p.Dir, "history.json"), &s.history, &s.history.Version))
}

func readJSON(path string, into any, version *int) error {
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
	return checkVersion(path, *version)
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
func (s *Snapshot) Entries(key HostKey) (entries []Entry) {
	for _, item := range s.history.Changes {
		if item.matches(key) {
			if item.State == Kept {
				item.State = Replaced
			}
			entries = append(entries, item.Entry)
		}
	}
	for _, h := range s.settings.Hosts {
		if !h.matches(key) {
			continue
		}
		i := slices.IndexFunc(entries, func(e Entry) bool { return e.Backend == h.Backend })
		if i < 0 {
			i = len(entries)
			entries = append(entries, Entry{Record: Record{Version: Version, ID: h.Backend, Backend: h.Backend, Cause: h.Cause, Summary: h.Summary}})
		}
		entries[i].State, entries[i].Change = Kept, plugins.Change{Summary: h.Summary, Vars: h.Vars}
	}
	return entries
}

// Set puts a record's variables in force if state is Kept, and else only notes how it ended.
// Undone and Replaced also remove the backend's variables.
func (p Project) Set(keys []HostKey, r Record, state State) error {
	if err := os.MkdirAll(p.Dir, 0o755); err != nil {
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

func (s *Snapshot) set(key HostKey, r Record, state State) {
	vars := map[string]string{}
	s.settings.Hosts = slices.DeleteFunc(s.settings.Hosts, func(h HostVars) bool {
		same := h.matches(key) && h.Backend == r.Backend
		if same {
			maps.Copy(vars, h.Vars)
		}
		return same && state != Reverted && state != Abandoned
	})
	earlier := func(h historyItem) bool { return h.matches(key) && h.Backend == r.Backend }
	switch {
	case state == Kept:
		if i := slices.IndexFunc(s.history.Changes, earlier); i >= 0 && len(vars) > 0 { // it builds on that change
			r.LostFacts = slices.Concat(s.history.Changes[i].LostFacts, r.LostFacts)
		}
		maps.Copy(vars, r.Change.Vars)
		s.settings.Hosts = append(s.settings.Hosts, HostVars{key, r.Backend, r.Cause, r.Summary, vars})
	case len(vars) > 0 && (state == Reverted || state == Abandoned):
		return // the earlier change stays in force, and keeps its history
	}
	s.history.Changes = slices.DeleteFunc(s.history.Changes, earlier)
	s.history.Changes = append(s.history.Changes, historyItem{key, Entry{Record: r, State: state}})
}

func (p Project) write(s *Snapshot) error {
	order := func(a, b HostKey, x, y string) int {
		return cmp.Or(strings.Compare(a.Host, b.Host), strings.Compare(a.Inventory, b.Inventory), strings.Compare(x, y))
	}
	slices.SortFunc(s.settings.Hosts, func(a, b HostVars) int { return order(a.HostKey, b.HostKey, a.Backend, b.Backend) })
	slices.SortFunc(s.history.Changes, func(a, b historyItem) int { return order(a.HostKey, b.HostKey, a.Backend, b.Backend) })

	name, plugin := VarsPlugin()
	if err := writeJSON(filepath.Join(p.Dir, "history.json"), s.history); err != nil {
		return err
	}
	if s.Empty() {
		return errors.Join(os.RemoveAll(filepath.Join(p.Dir, "settings.json")), os.RemoveAll(filepath.Join(p.Dir, name)))
	}
	if err := renameio.WriteFile(filepath.Join(p.Dir, name), plugin, 0o644); err != nil {
		return err
	}
	return writeJSON(filepath.Join(p.Dir, "settings.json"), s.settings)
}

func writeJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, append(data, '\n'), 0o644)
}
