// Package cli is eetune's command line: it turns flags into work, and results and errors into words.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/config"
	"github.com/eetune/eetune/cmd/eetune/internal/launch"
	"github.com/eetune/eetune/cmd/eetune/internal/loginconfcmd"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/plugins/builtin"
	"github.com/eetune/eetune/plugins/serve"
)

// commit is set by the linker; without it, the Go tool's record is used.
var commit string

// exitStopped is the shells' status for Ctrl-C.
const exitStopped = 130

// An app is one invocation.
type app struct {
	settingFlags *pflag.FlagSet
	ansibleFlags *pflag.FlagSet
	configFile   string
	settings     config.Settings

	out      *report.Terminal
	progress *report.Progress
	log      zerolog.Logger
	backends launch.Set
	// closers run, last first, when the command ends.
	closers []func()
	// stopTrapping gives up the handling of Ctrl-C.
	stopTrapping func()

	options
}

// options are the flags that concern one invocation only, and so are no settings.
type options struct {
	yes, force, exitCode, noTrials bool
	verbose                        int
	targets, run                   string
	playbooks, backendOptions      []string
	// retune disregards settled marks and earlier undos.
	retune bool
	// listsChanges lets --backend name a plugin that is no longer installed.
	listsChanges bool
	// ansibleProgram is the ansible that belongs to a playbook command or a play.
	ansibleProgram string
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
	if ansible.SavePayload() {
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

	if err != nil && err.Error() != "" && !errors.Is(err, context.Canceled) {
		report.NewTerminal(os.Stderr).Say("eetune: %s", err)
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
	return &app{settingFlags: config.Flags(), ansibleFlags: ansibleFlags(), out: report.NewTerminal(os.Stdout), progress: report.NewProgress(os.Stderr)}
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
		Short: "Find why Ansible's setup is slow, fix it, and prove the gain",
		Long: `eetune reaches your hosts as Ansible does, times Ansible's own setup module there,
names what makes it slow, and fixes what it can. A fix is kept only if a new
login works and setup is measurably faster; every fix can be undone.

Start with "eetune check", which changes nothing.`,
		Version:           version(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return a.load() },
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.PersistentFlags().StringVar(&a.configFile, "config", os.Getenv("EETUNE_CONFIG"), "read settings from `FILE` (default: eetune.yaml here, else in your configuration folder)")
	a.show(root.PersistentFlags(), "format", "log-level")
	root.AddCommand(a.checkCommand(), a.applyCommand(), a.undoCommand(), a.statusCommand(), a.factsCommand(), a.hostsCommand(),
		a.runCommand(), a.reportCommand(), a.settingsCommand(), a.pluginsCommand(), a.collectionCommand(), loginconfcmd.New(), a.bridgeCommand())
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
	for i := len(a.closers) - 1; i >= 0; i-- {
		a.closers[i]()
	}
	a.closers, a.backends = nil, nil
}

// trapSignals returns a context that the first Ctrl-C cancels. The second one ends the program.
func (a *app) trapSignals() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A closed pipe must not end eetune in the middle of a change.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	a.stopTrapping = sync.OnceFunc(func() { signal.Stop(signals); close(signals) })
	go func() {
		if <-signals == nil {
			return
		}
		cancel()
		fmt.Fprintln(a.progress, "eetune: stopping: nothing new is started, and unproven changes are reverted. Press Ctrl-C again to leave at once.")
		if <-signals != nil {
			fmt.Fprintln(a.progress, "eetune: leaving now. A host reverts an unproven change by its timer; run `eetune status` to see what is left, and `eetune undo` to take it back.")
			os.Exit(exitStopped)
		}
	}()
	return ctx
}

func version() string {
	revision := commit
	if info, ok := debug.ReadBuildInfo(); ok && revision == "" {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				revision = setting.Value
			}
		}
	}
	return fmt.Sprintf("%s (commit %.12s)", ansible.CollectionVersion(), cmp.Or(revision, "unknown"))
}
