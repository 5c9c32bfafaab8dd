package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
	"github.com/eetune/eetune/cmd/eetune/internal/backend/launch"
	"github.com/eetune/eetune/cmd/eetune/internal/config"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/builtin"
)

func (a *app) findBackends() (err error) {
	if a.backends == nil {
		finder := launch.Finder{Builtin: builtin.Backends, Dirs: launch.Dirs(a.settings.PluginDirs), Specs: a.settings.Plugins,
			Timeout: a.settings.PluginTimeout, Log: a.log}
		a.backends, err = finder.Find()
	}
	return err
}

// configureBackends applies --option.
func (a *app) configureBackends() error {
	for _, option := range a.backendOptions {
		key, value, hasValue := strings.Cut(option, "=")
		name, key, hasKey := strings.Cut(key, ".")
		if !hasValue || !hasKey {
			return fmt.Errorf("--option takes BACKEND.NAME=VALUE, not %q; `eetune plugins` lists the options", option)
		}
		p, err := a.backends.Ready(name)
		if err == nil {
			err = p.Configure(map[string]string{config.Key(key): value})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// providerFlag marks the flags that addProviderFlags adds.
const providerFlag = "provider"

// addProviderFlags makes the options of the plugin that --targets names into flags, before they are parsed.
func (a *app) addProviderFlags(root *cobra.Command, args []string) error {
	cmd, _, err := root.Find(args)
	if err != nil || cmd.Flags().Lookup("targets") == nil {
		return nil //nolint:nilerr // cobra reports it
	}
	early := pflag.NewFlagSet("early", pflag.ContinueOnError)
	early.ParseErrorsAllowlist.UnknownFlags = true
	early.BoolP("help", "h", false, "")
	early.StringVar(&a.configFile, "config", a.configFile, "")
	name := early.String("targets", "", "")
	early.AddFlag(a.settingFlags.Lookup("plugin-dirs"))
	early.AddFlag(a.settingFlags.Lookup("plugin-timeout"))
	early.AddFlag(a.settingFlags.Lookup("log-level"))
	if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--targets") }) ||
		early.Parse(args) != nil {
		return nil //nolint:nilerr // cobra reports it
	}
	if err := a.load(); err != nil {
		return err
	}
	if err := a.findBackends(); err != nil {
		return err
	}
	p, err := a.backends.Provider(*name)
	if err != nil {
		return err
	}
	for _, option := range p.Description().Info.Options {
		flag := &pflag.Flag{
			Name: strings.ReplaceAll(option.Name, "_", "-"), Usage: option.Help, DefValue: option.Default,
			Value: optionValue{p, option}, Annotations: map[string][]string{providerFlag: {*name}},
		}
		if len(option.Short) == 1 && option.Short != "h" && cmd.Flags().ShorthandLookup(option.Short) == nil {
			flag.Shorthand = option.Short
		}
		if option.Type == "bool" {
			flag.NoOptDefVal = "true"
		}
		// Where the name is eetune's own, --option still reaches it.
		if cmd.Flags().Lookup(flag.Name) == nil && root.PersistentFlags().Lookup(flag.Name) == nil {
			cmd.Flags().AddFlag(flag)
		}
	}
	return nil
}

type optionValue struct {
	plugin *launch.Plugin
	option plugins.Option
}

func (v optionValue) String() string { return v.plugin.Options()[v.option.Name] }
func (v optionValue) Type() string   { return v.option.Type }
func (v optionValue) Set(value string) error {
	return v.plugin.Configure(map[string]string{v.option.Name: value})
}

func (a *app) pluginsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plugins",
		Short: "List the backends, with their options and state",
		Long: `List the built-in backends and the external ones, which are programs called
eetune-plugin-NAME. Each external one is started, to describe itself.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.listPlugins() },
	}
	a.show(cmd.Flags(), "plugin-dirs")
	return cmd
}

func (a *app) listPlugins() error {
	a.log = a.log.Level(max(a.log.GetLevel(), zerolog.ErrorLevel)) // the list itself says what is broken
	if err := a.findBackends(); err != nil {
		return err
	}
	list := report.Plugins{Version: report.Version, Dirs: launch.Dirs(a.settings.PluginDirs)}
	for _, p := range a.backends {
		entry := report.Plugin{Info: p.Description().Info, Path: p.Path, State: "ready", Values: p.Options(),
			Targets: p.Description().Provides}
		if p.Path == "" {
			entry.Version = bundle.Version()
		}
		if err := p.Ready(); err != nil {
			entry.State, entry.Error = "broken", err.Error()
		}
		list.Plugins = append(list.Plugins, entry)
	}
	if a.settings.Format == "json" {
		return report.WriteJSON(a.stdout, list)
	}
	a.out.Plugins(list)
	return nil
}
