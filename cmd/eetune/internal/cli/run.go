package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/job"
	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
)

func (a *app) runCommand() *cobra.Command {
	var options job.RunOptions
	var strict bool
	cmd := &cobra.Command{
		Use:   "run [flags] -- ansible-playbook ...",
		Short: "Run a playbook over the fast connection, or after tuning its hosts",
		Long: `With --fast, run an ansible-playbook command over eetune's fast connection, which
keeps one Python on each host for all tasks. The playbook needs no edit. sudo
then logs one command for many tasks.

Without --fast, or with --check-hosts, first tune the playbook's hosts. Their
inventory, limit, user, become and vault arguments are taken from the command.

Hosts are changed only with --yes or after asking, and never under --check,
--syntax-check or --list-*. A host that has not changed is not timed again, and
what was undone or reverted is not redone, unless --force.

eetune writes to stderr; the output, signals and exit status are the playbook's.`,
		Example: `  eetune run --fast -- ansible-playbook -i inventory site.yml
  eetune run --yes -- ansible-playbook -i inventory site.yml
  eetune run --prefetch -- ansible-playbook -i inventory site.yml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the command after --, as in `eetune run -- ansible-playbook site.yml`")
			}
			command := &playbook.Command{Argv: args}
			defer command.Close()
			options.Agreed, options.Fast = a.yes, a.fast
			err := a.beforePlaybook(cmd.Context(), command, options)
			err = errors.Join(err, a.useFastConnection(cmd.Context(), command))
			a.close()
			switch {
			case cmd.Context().Err() != nil:
				return cmd.Context().Err()
			case err != nil && strict:
				return fmt.Errorf("%w; the playbook was not run, because of --strict", err)
			case err != nil:
				a.log.Warn().Msgf("%v; running the playbook all the same", err)
			}
			a.stopTrapping()
			code, err := command.Run()
			if err != nil {
				return err
			}
			return status(a.sayFastUse(command, code))
		},
	}
	cmd.Flags().SetInterspersed(false)
	a.show(cmd.Flags(), "project", "forks", "system-ssh", "plugin-dirs", "plugin-timeout", "backend", "nofile", "min-gain",
		"setup-timeout", "serial", "max-fail", "max-age", "budget")
	a.fastFlags(cmd)
	cmd.Flags().BoolVar(&options.CheckHosts, "check-hosts", false,
		"with --fast, also check the hosts first, and offer their fixes")
	a.changes(cmd)
	cmd.Flags().StringArrayVarP(&a.backendOptions, "option", "o", nil, "set a backend's option, as `BACKEND.NAME=VALUE`")
	cmd.Flags().BoolVar(&options.Again, "force", false, "time unchanged hosts again, and redo what was undone or reverted")
	cmd.Flags().BoolVar(&options.Prefetch, "prefetch", false, "hand the facts that eetune gathers to the playbook")
	cmd.Flags().BoolVar(&strict, "strict", false, "do not run the playbook if tuning fails, or eetune cannot prepare the run")
	return cmd
}

// beforePlaybook tunes the playbook's hosts. It writes to stderr, as stdout is the playbook's.
func (a *app) beforePlaybook(ctx context.Context, command *playbook.Command, options job.RunOptions) error {
	a.out = report.NewTerminal(os.Stderr)
	user := a.user(report.Detail{Recovery: true})
	j, err := a.jobWithoutPlugins(nil, user), error(nil)
	if options.ChecksHosts() { // starting the backends would delay a fast run
		if j, err = a.newJob(nil, user); err != nil {
			return err
		}
	}
	applied, err := j.BeforePlaybook(ctx, command, options)
	switch {
	case applied == nil:
	case a.settings.Format == "json":
		return cmp.Or(err, report.WriteJSON(os.Stderr, applied.Public()))
	default:
		a.out.Run(applied.Run, report.Detail{Brief: applied.Asked})
	}
	return err
}
