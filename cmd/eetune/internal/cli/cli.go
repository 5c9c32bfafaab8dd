// Package cli is eetune's command line: it turns flags into work, and results and errors into words.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/eetune/eetune/cmd/eetune/internal/backend/launch"
	"github.com/eetune/eetune/cmd/eetune/internal/cli/loginconfcmd"
	"github.com/eetune/eetune/cmd/eetune/internal/config"
	"github.com/eetune/eetune/cmd/eetune/internal/fast/relay"
	"github.com/eetune/eetune/cmd/eetune/internal/host/payload"
	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/plugins/builtin"
	"github.com/eetune/eetune/plugins/serve"
)

// An app is one invocation.
type app struct {
	settingFlags *pflag.FlagSet
	ansibleFlags *pflag.FlagSet
	configFile   string
	settings     config.Settings

	stdout   *output
	out      *report.Terminal
	progress *report.Progress
	log      zerolog.Logger
	backends launch.Set
	// stopTrapping gives up the handling of Ctrl-C.
	stopTrapping func()
	// changing is set once the user has agreed to a change.
	changing atomic.Bool

	options
}

// options are the flags that concern one invocation only, and so are no settings.
type options struct {
	yes, force, exitCode      bool
	fast                      bool
	linger                    time.Duration
	verbose                   int
	targets, run              string
	playbooks, backendOptions []string
}

// Main runs eetune and returns its exit status.
func Main() int {
	if len(os.Args) == 3 && os.Args[1] == launch.ServeCommand {
		for _, backend := range builtin.Backends {
			if backend.Info().Name == os.Args[2] {
				serve.Main(backend)
				return 0
			}
		}
	}
	if len(os.Args) == 3 && os.Args[1] == relay.Command {
		if err := relay.Main(os.Args[2]); err != nil {
			fmt.Println(err) // the plugin reads this in place of an address
			return report.ExitNotRun
		}
		return 0
	}
	if len(os.Args) == 3 && os.Args[1] == playbook.LoaderCommand {
		file, err := playbook.StartFile(os.Args[2])
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			return report.ExitNotRun
		}
		fmt.Println(file)
		return 0
	}
	if payload.Save() {
		return 0
	}
	a := newApp()
	ctx := a.trapSignals()
	root := a.commands()
	err := a.addProviderFlags(root, os.Args[1:])
	if err == nil {
		err = root.ExecuteContext(ctx)
	}
	a.close()
	a.stopTrapping()
	if a.stdout.failure != nil && ctx.Err() == nil {
		report.NewTerminal(os.Stderr).Failure(a.lostOutput())
		return report.ExitFailed
	}
	if err != nil && err.Error() != "" && !errors.Is(err, context.Canceled) {
		report.NewTerminal(os.Stderr).Failure(err)
	}
	if coded, ok := errors.AsType[interface {
		error
		ExitCode() int
	}](err); ok && ctx.Err() == nil {
		return coded.ExitCode()
	}
	switch {
	case ctx.Err() != nil:
		return exitStopped
	case err != nil:
		return report.ExitNotRun
	}
	return 0
}

func newApp() *app {
	stdout := &output{File: os.Stdout}
	return &app{stdout: stdout, settingFlags: config.Flags(), ansibleFlags: ansibleFlags(), out: report.NewTerminal(stdout),
		progress: report.NewProgress(os.Stderr)}
}

// exitStatus ends the command with a status, having said all that there is to say.
type exitStatus int

func (exitStatus) Error() string   { return "" }
func (e exitStatus) ExitCode() int { return int(e) }

func status(code int) error {
	if code == 0 {
		return nil
	}
	return exitStatus(code)
}

func (a *app) commands() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "eetune",
		Short: "Find why Ansible is slow, make it faster, and prove the gain",
		Long: `eetune finds why Ansible is slow, and makes it faster. It keeps a cure only if it
has measured the gain, and it can undo every change.

Start with one of these:

  eetune run --fast -- ansible-playbook site.yml     run this playbook faster, once
  eetune enable                                      make plain ansible-playbook fast
  eetune profile -- ansible-playbook site.yml        why is this playbook slow?
  eetune apply --fast -- ansible-playbook site.yml   try cures, and keep the proven
  eetune check -i inventory                          why is this host slow?`,
		Version:           version(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return a.load() },
	}
	root.SetOut(a.stdout)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.PersistentFlags().StringVar(&a.configFile, "config", os.Getenv("EETUNE_CONFIG"),
		"read settings from `FILE` (default: eetune.yaml here, else in your configuration folder)")
	a.show(root.PersistentFlags(), "format", "log-level")
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Find what is slow:", a.profileCommand(), a.checkCommand(), a.reportCommand())
	group("Make it faster:", a.runCommand(), a.enableCommand(), a.applyCommand())
	group("See and undo what eetune did:", a.statusCommand(), a.undoCommand(), a.disableCommand(),
		a.settingsCommand(), a.disconnectCommand())
	group("Look at hosts and their limits:", a.hostsCommand(), a.factsCommand(), loginconfcmd.New())
	root.AddCommand(a.pluginsCommand(), a.collectionCommand(), a.versionCommand(), a.bridgeCommand())
	return root
}

// Commands returns the command tree, for writing its reference.
func Commands() *cobra.Command { return newApp().commands() }

// show adds settings' flags to a command.
func (a *app) show(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.AddFlag(a.settingFlags.Lookup(name))
	}
}

func (a *app) load() (err error) {
	if a.settings, err = config.Load(a.configFile, a.settingFlags); err != nil {
		return err
	}
	level := a.settings.LogLevel
	if a.verbose > 0 {
		level = min(level, zerolog.Level(max(2-a.verbose, 0)))
	}
	a.log = zerolog.New(zerolog.ConsoleWriter{
		Out: a.progress, NoColor: true, TimeFormat: time.TimeOnly,
		FormatMessage: func(message any) string { return report.Safe(fmt.Sprint(message)) },
	}).Level(level).With().Timestamp().Logger()
	return nil
}

func (a *app) close() {
	a.backends.Close()
	a.backends = nil
}
