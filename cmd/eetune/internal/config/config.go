// Package config reads eetune's settings: from flags, then EETUNE_* variables, then eetune.yaml.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-viper/mapstructure/v2"
	"github.com/rs/zerolog"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/eetune/eetune/cmd/eetune/internal/backend/launch"
	"github.com/eetune/eetune/cmd/eetune/internal/base/trust"
	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/host/fleet"
)

// Settings are all that eetune.yaml may hold. Each key but plugins is also a
// flag, with hyphens for underscores, and a variable EETUNE_KEY.
type Settings struct {
	Format   string        `mapstructure:"format"`
	LogLevel zerolog.Level `mapstructure:"log_level"`
	Project  string        `mapstructure:"project"`

	Inventory []string `mapstructure:"inventory"`
	Forks     int      `mapstructure:"forks"`
	SystemSSH bool     `mapstructure:"system_ssh"`
	Jails     bool     `mapstructure:"jails"`

	Backend      []string      `mapstructure:"backend"`
	MinGain      verdict.Gain  `mapstructure:"min_gain"`
	Nofile       int64         `mapstructure:"nofile"`
	SetupTimeout time.Duration `mapstructure:"setup_timeout"`

	Serial      []fleet.Amount `mapstructure:"serial"`
	MaxFail     fleet.Amount   `mapstructure:"max_fail"`
	RevertAfter time.Duration  `mapstructure:"revert_after"`
	Reason      string         `mapstructure:"reason"`

	MaxAge time.Duration `mapstructure:"max_age"`
	Budget time.Duration `mapstructure:"budget"`

	PluginDirs    []string      `mapstructure:"plugin_dirs"`
	PluginTimeout time.Duration `mapstructure:"plugin_timeout"`
	Plugins       []launch.Spec `mapstructure:"plugins"`
}

const (
	maxFileSize = 1 << 20
	// A shell and Python need some descriptors of their own, and a mistyped cap must not stop logins.
	minNofile = 256
)

// Load reads the settings. The file is the one named, else eetune.yaml here or
// in the user's configuration folder. Flags must come from [Flags].
func Load(file string, flags *pflag.FlagSet) (Settings, error) {
	v := viper.New()
	v.SetEnvPrefix("eetune")
	var err error
	flags.VisitAll(func(f *pflag.Flag) {
		key := Key(f.Name)
		err = errors.Join(err, v.BindPFlag(key, f), v.BindEnv(key))
	})
	if err != nil {
		return Settings{}, err
	}
	if file == "" {
		if file = findFile(); file != "" {
			if err := trust.Check(file); err != nil {
				return Settings{}, err
			}
		}
	}
	if file != "" {
		if err := readFile(v, file); err != nil {
			return Settings{}, fmt.Errorf("%s: %w", file, err)
		}
	}

	var s Settings
	err = v.Unmarshal(&s, viper.DecodeHook(hooks), func(c *mapstructure.DecoderConfig) {
		c.WeaklyTypedInput, c.ErrorUnused = false, true
	})
	if err == nil {
		err = s.validate()
	}
	if err != nil {
		return s, fmt.Errorf("%s; correct the flag, the EETUNE_ variable or %s", plain(err), cmp.Or(file, "eetune.yaml"))
	}
	return s, s.anchor(filepath.Dir(file))
}

// Key is the setting's name for a flag.
func Key(flag string) string { return strings.ReplaceAll(flag, "-", "_") }

func findFile() string {
	candidates := []string{"eetune.yaml"}
	if dir, err := os.UserConfigDir(); err == nil {
		candidates = append(candidates, filepath.Join(dir, "eetune", "eetune.yaml"))
	}
	for _, file := range candidates {
		if _, err := os.Stat(file); err == nil {
			return file
		}
	}
	return ""
}

func readFile(v *viper.Viper, file string) error {
	known := append(v.AllKeys(), "plugins")
	info, err := os.Stat(file)
	switch {
	case err != nil:
		return errors.New("there is no such settings file; correct --config")
	case info.Size() > maxFileSize:
		return errors.New("it is above the size limit of 1 MiB")
	case info.Mode()&0o002 != 0 && trust.Check(file) != nil:
		return errors.New("anyone can write to it, and it can name programs to run; run `chmod o-w` on it")
	}
	v.SetConfigFile(file)
	v.SetConfigType("yaml")
	if err := v.ReadInConfig(); err != nil {
		return fmt.Errorf("%s; correct the file", plain(err))
	}
	slices.Sort(known)
	for _, key := range v.AllKeys() {
		if top, _, _ := strings.Cut(key, "."); !slices.Contains(known, top) {
			return fmt.Errorf("there is no setting %q; the settings are %s", top, strings.Join(known, ", "))
		}
	}
	return nil
}

var decoderNoise = regexp.MustCompile(`(?i)decoding failed due to the following error\(s\):|while parsing config: `)

func plain(err error) string {
	return strings.Join(strings.Fields(decoderNoise.ReplaceAllString(err.Error(), "")), " ")
}

func (s *Settings) validate() error {
	s.Backend = strings.FieldsFunc(strings.Join(s.Backend, ","), func(r rune) bool { return r == ',' || r == ' ' })
	switch {
	case s.Format != "text" && s.Format != "json":
		return fmt.Errorf("'format' is %q, and must be text or json", s.Format)
	case s.Forks < 0:
		return errors.New("'forks' must not be negative")
	case s.Nofile < minNofile || s.Nofile > 1<<31:
		return fmt.Errorf("'nofile' is %d, and must be from %d to %d", s.Nofile, minNofile, 1<<31)
	case min(s.SetupTimeout, s.RevertAfter, s.PluginTimeout) < time.Second:
		return errors.New("'setup_timeout', 'revert_after' and 'plugin_timeout' must be at least 1s")
	case len(s.Reason) > 1000:
		return errors.New("'reason' is above the limit of 1000 bytes")
	}
	return nil
}

// anchor makes plugin paths relative to the settings file, not to wherever eetune is run.
func (s *Settings) anchor(dir string) error {
	absolute := func(path string) string {
		if !filepath.IsAbs(path) {
			path, _ = filepath.Abs(filepath.Join(dir, path))
		}
		return filepath.Clean(path)
	}
	here, _ := os.Getwd()
	for i, folder := range s.PluginDirs {
		if s.PluginDirs[i] = absolute(folder); s.PluginDirs[i] == here && !filepath.IsAbs(folder) {
			return errors.New("plugins are never taken from the current folder; " +
				"move them to another, or give each one's path under plugins")
		}
	}
	for i, spec := range s.Plugins {
		if spec.Name == "" {
			return errors.New("each entry under plugins needs a name")
		}
		if spec.Path != "" {
			s.Plugins[i].Path = absolute(spec.Path)
		}
	}
	return nil
}
