package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/job"
	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

func (a *app) profileCommand() *cobra.Command {
	var out string
	var checkHosts bool
	cmd := &cobra.Command{
		Use:   "profile [flags] -- ansible-playbook ...",
		Short: "Run a playbook once, and say where its time went and why",
		Long: `Run an ansible-playbook command as it is typed, and record it. Then say where the
time went, name the causes, and give the time that curing each would have saved.

eetune writes to stderr; the output, signals and exit status are the playbook's.
A run that fails, or that you stop, is explained as far as it went. The recording
holds names, places and times, and no arguments, results or values of variables.`,
		Example: `  eetune profile -- ansible-playbook -i inventory site.yml
  eetune profile --out recording.json -- ansible-playbook -i inventory site.yml --check`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the command after --, as in `eetune profile -- ansible-playbook site.yml`")
			}
			a.out = report.NewTerminal(os.Stderr)
			user := a.user(report.Detail{})
			user.silent = true
			j, err := a.newJob(nil, user)
			if err != nil {
				return err
			}
			command := &playbook.Command{Argv: args}
			defer command.Close()
			recording, err := j.StartRecording(cmd.Context(), command, out)
			if cmd.Context().Err() != nil {
				return cmd.Context().Err()
			} else if err != nil {
				a.log.Warn().Msgf("nothing is recorded: %v; running the playbook all the same", err)
				recording = nil
			}
			if err := a.useFastConnection(cmd.Context(), command); err != nil {
				a.log.Warn().Msgf("%v; running the playbook all the same", err)
			}
			a.stopTrapping()
			stopFollowing := func() {}
			if recording != nil && a.settings.Format != "json" {
				stopFollowing = recording.Follow(a.out.Waiting)
			}
			code, err := command.Run()
			if stopFollowing(); err == nil && a.settings.Format != "json" { // the recording has them
				code = a.sayFastUse(command, code)
			}
			if recording != nil {
				a.explain(j, recording, code, checkHosts, args)
			}
			return cmp.Or(err, status(code))
		},
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&out, "out", "", "save the recording to `FILE`, for report")
	cmd.Flags().BoolVar(&checkHosts, "check-hosts", false, "where a host is the cause, run check on it without asking")
	a.fastFlags(cmd)
	cmd.Flags().CountVarP(&a.verbose, "verbose", "v", "also list the time by task, play, role, file, module, tag and host")
	a.show(cmd.Flags(), "project", "plugin-dirs", "plugin-timeout")
	cmd.Flags().StringArrayVarP(&a.backendOptions, "option", "o", nil, "set a backend's option, as `BACKEND.NAME=VALUE`")
	return cmd
}

// explain only warns of its own failures, as the exit status is the playbook's.
func (a *app) explain(j *job.Job, recording *playbook.RecordingFile, code int, checkHosts bool, argv []string) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	collectEarly()
	profile, err := j.FinishRecording(ctx, recording, argv, code, checkHosts)
	if err != nil {
		a.log.Warn().Msg(err.Error())
	}
	switch {
	case profile == nil:
	case a.settings.Format == "json":
		_ = report.WriteJSON(os.Stderr, profile) // there is nowhere else to say so
	default:
		a.out.Profile(*profile, a.verbose > 0)
		if recording.Path != "" && err == nil {
			a.out.Command("For the timeline:", shellquote.Join("eetune", "report", recording.Path, "--html", "timeline.html"))
		}
		if code == 0 && slices.ContainsFunc(profile.Findings, hasCure) && !a.fast {
			// apply adds --check to its trials, and would take a typed one as the wish to change nothing.
			argv = slices.DeleteFunc(slices.Clone(argv), func(word string) bool { return word == "--check" || word == "-C" })
			a.out.Command("To try the cures that eetune can make:", "eetune apply --fast -- "+withoutValues(argv))
		}
	}
}

func hasCure(f result.PlaybookFinding) bool { return f.Cause != result.NoKnownCure }

// withoutValues spells a command line, or only its program if it may give a variable, as that may be a password.
func withoutValues(argv []string) string {
	if line := shellquote.Join(argv...); !strings.ContainsAny(line, "={[") {
		return line
	}
	return shellquote.Join(argv[0]) + " ..."
}
