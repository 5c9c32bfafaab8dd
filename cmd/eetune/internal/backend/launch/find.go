package launch

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/eetune/eetune/cmd/eetune/internal/base/trust"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/protocol"
)

// ServeCommand is the hidden argument by which eetune runs itself as a built-in backend.
const ServeCommand = "serve-backend"

const filePrefix = "eetune-plugin-"

// A Spec is what the configuration says of one plugin.
type Spec struct {
	Name    string            `mapstructure:"name"`
	Path    string            `mapstructure:"path"`
	SHA256  string            `mapstructure:"sha256"`
	Options map[string]string `mapstructure:"options"`
}

// Dirs returns the folders to search, in order: the configured ones, the user's, and those of this installation.
func Dirs(configured []string) []string {
	dirs := slices.Clone(configured)
	if dir, err := os.UserConfigDir(); err == nil {
		dirs = append(dirs, filepath.Join(dir, "eetune", "plugins"))
	}
	if self, err := os.Executable(); err == nil {
		dirs = append(dirs, filepath.Join(filepath.Dir(self), "..", "libexec", "eetune"))
		if here, _ := os.Getwd(); filepath.Dir(self) != here {
			dirs = append(dirs, filepath.Dir(self))
		}
	}
	return dirs
}

// A Finder knows where backends come from.
type Finder struct {
	Builtin []plugins.Backend
	Dirs    []string
	Specs   []Spec
	// Timeout bounds each call that disrupts nothing.
	Timeout time.Duration
	Log     zerolog.Logger
}

// A Set is the backends of one run.
type Set []*Plugin

// Find returns every backend. It starts only those for which the configuration
// has options, to check them. An error means that the configuration is wrong.
func (f Finder) Find() (set Set, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	add := func(name, path string, command ...string) *Plugin {
		p := &Plugin{Path: path, name: name, command: command, given: map[string]string{}, timeout: f.Timeout, log: f.Log}
		p.ready = sync.OnceValue(p.describe)
		set = append(set, p)
		return p
	}
	for _, backend := range f.Builtin {
		name := backend.Info().Name
		add(name, "", self, ServeCommand, name).description = protocol.Describe(backend)
	}
	for _, spec := range f.Specs {
		switch {
		case spec.Path == "":
		case set.Named(spec.Name) != nil:
			return nil, fmt.Errorf("there is already a plugin called %s; give %s another name", spec.Name, spec.Path)
		default:
			add(spec.Name, spec.Path, spec.Path)
		}
	}
	for _, dir := range f.Dirs {
		entries, _ := os.ReadDir(dir) // most of the folders do not exist
		for _, entry := range entries {
			if name, ok := strings.CutPrefix(entry.Name(), filePrefix); ok && plainName.MatchString(name) &&
				set.Named(name) == nil {
				add(name, filepath.Join(dir, entry.Name()), filepath.Join(dir, entry.Name()))
			}
		}
	}

	for _, spec := range f.Specs {
		p := set.Named(spec.Name)
		if p == nil {
			err = fmt.Errorf("the settings name a plugin %q, and no file %s%s is in %s; install it, or give its path",
				spec.Name, filePrefix, spec.Name, strings.Join(f.Dirs, ", "))
		} else if p.checksum = spec.SHA256; len(spec.Options) > 0 && p.Ready() == nil {
			err = p.Configure(spec.Options)
		}
		if err != nil {
			set.Close()
			return nil, err
		}
	}
	return set, nil
}

// describe starts an external plugin with an empty environment, as it has yet to declare one.
func (p *Plugin) describe() (err error) {
	if p.Path != "" {
		p.mu.Lock()
		p.process, p.description, err = p.start()
		p.mu.Unlock()
		if named := p.description.Info.Name; err == nil && named != p.name {
			err = fmt.Errorf("it calls itself %.40q; name the file or the entry to match", named)
		}
		if err != nil || len(p.description.Info.Env) > 0 || p.description.Provides {
			p.Close()
		}
	}
	if err == nil {
		p.options, err = p.description.Info.Resolve(nil)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", p.label(), err)
		p.log.Warn().Msgf("%v; going on without it", err)
	}
	return err
}

// checkFile refuses a program that someone else could have replaced: eetune lends it root on every host.
func checkFile(path, checksum string) error {
	if err := cmp.Or(trust.Check(path), trust.Check(filepath.Dir(path))); err != nil {
		return err
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return errors.New("it is not an executable file; run `chmod +x` on it, or remove it")
	}
	if checksum == "" {
		return nil
	}
	data, err := os.ReadFile(path)
	if actual := fmt.Sprintf("%x", sha256.Sum256(data)); err == nil && !strings.EqualFold(actual, checksum) {
		err = fmt.Errorf("its SHA-256 checksum is %s, not the pinned %s; update the pin if you trust the new file",
			actual, checksum)
	}
	return err
}

// Named returns a plugin, or nil.
func (s Set) Named(name string) *Plugin {
	if i := slices.IndexFunc(s, func(p *Plugin) bool { return p.Name() == name }); i >= 0 {
		return s[i]
	}
	return nil
}

// Ready returns a plugin that can be used.
func (s Set) Ready(name string) (*Plugin, error) {
	p := s.Named(name)
	if p == nil {
		return nil, fmt.Errorf("there is no backend %q; `eetune plugins` lists them, and the folders that are searched", name)
	}
	return p, p.Ready()
}

// Provider returns a plugin that has objects of its own.
func (s Set) Provider(name string) (*Plugin, error) {
	p, err := s.Ready(name)
	if err == nil && !p.Description().Provides {
		err = fmt.Errorf("%s works on hosts, and has no targets of its own; choose it with --backend", name)
	}
	return p, err
}

// Close ends every plugin's process.
func (s Set) Close() {
	for _, p := range s {
		p.Close()
	}
}
