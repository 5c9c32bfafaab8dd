package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/journal"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/tune"
)

// bridgeCommand is what the collection's action plugins start.
func (a *app) bridgeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "bridge", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			bridge, task, err := ansible.NewBridge(os.Stdin, os.Stdout)
			if err != nil {
				return err
			}
			result, err := a.doTask(cmd.Context(), bridge, task)
			if err != nil {
				return err
			}
			return bridge.Finish(result)
		},
	}
}

// A taskResult is what the module returns.
type taskResult struct {
	tune.Result
	Changed bool   `json:"changed"`
	Failed  bool   `json:"failed"`
	Message string `json:"msg"`
	Diff    string `json:"diff_text"`
	// Variables are the host's controller-side settings, for the play to put in force.
	Variables map[string]string `json:"variables"`
}

func (a *app) doTask(ctx context.Context, bridge *ansible.Bridge, task ansible.Task) (result taskResult, err error) {
	if task.Version != ansible.CollectionVersion() {
		return result, fmt.Errorf("the collection eetune.host is version %s, and this eetune is version %s; run `eetune collection install`", task.Version, ansible.CollectionVersion())
	}
	if len(task.Inventory.Hosts) != 1 {
		return result, errors.New("a task concerns exactly one host")
	}
	o := task.Options
	for name, value := range map[string]string{
		"backend": strings.Join(o.Backends, ","), "min-gain": o.MinGain, "nofile": o.Nofile.String(), "max-age": o.MaxAge, "project": o.Project,
	} {
		if value == "" {
			continue
		}
		if err := a.settingFlags.Set(name, value); err != nil {
			return result, fmt.Errorf("%w; correct the task's options", err)
		}
	}
	if err := a.load(); err != nil {
		return result, err
	}
	if a.listsChanges = o.State == "absent"; a.listsChanges && len(o.Backends) == 0 {
		a.settings.Backend = nil
	}
	t, err := a.newTuner()
	if err != nil {
		return result, err
	}
	if t.ReadOnly = task.CheckMode; !o.Force {
		t.MaxAge, t.Hold = a.settings.MaxAge, []journal.State{journal.Reverted}
	}

	a.ansibleProgram = task.Program
	site := a.newSite(a.newAnsible(), &task.Inventory)
	site.Bridge = bridge
	spec := &task.Inventory.Hosts[0]
	vars := func() (map[string]string, error) {
		settings, err := a.project().Read()
		return settings.Vars(site.Ansible.Key(spec)), err
	}
	// The play may not read the project's settings, but the role puts them in force.
	if result.Variables, err = vars(); err != nil {
		return result, err
	}
	*spec = *spec.Overlay(result.Variables)

	result.work(ctx, t, site.Hosts()[0], task)
	if result.Changed && !task.CheckMode {
		_ = bridge.Reconnect(ctx) // the next task reports a host that cannot be reached
	}
	result.Variables, err = vars()
	return result, err
}

func (m *taskResult) work(ctx context.Context, t *tune.Tuner, subject tune.Subject, task ansible.Task) {
	switch absent := task.Options.State == "absent"; {
	case task.Action == "facts":
		m.Result = t.Facts(ctx, subject)
	case absent:
		m.Result = t.Status(ctx, subject, "")
		m.Changed = len(m.Changes) > 0
		for _, e := range m.Changes {
			m.Diff += journal.ReverseDiff(e.Change)
		}
		if m.Changed && !task.CheckMode {
			m.Result = t.Undo(ctx, subject, "")
			m.Changed = len(m.Changes) > 0
		}
	default:
		m.Result = t.Check(ctx, subject)
		m.Changed = m.Waiting()
		shown := tune.Planned
		if m.Changed && !task.CheckMode {
			recovered := m.Status == tune.Interrupted
			m.Result, shown = t.Apply(ctx, subject, m.Result), tune.FixKept
			m.Changed = m.Has(tune.FixKept) || recovered && !m.Bad()
		}
		for _, f := range m.Findings {
			if f.Is(shown) && !strings.Contains(m.Diff, f.Fix.Diff) {
				m.Diff += f.Fix.Diff
			}
		}
	}
	m.Result = report.Run{Hosts: []tune.Result{m.Result}}.Public().Hosts[0]
	// A reverted host is as it was, so the play can go on.
	m.Failed = m.Bad() && m.Status != tune.Reverted
	m.Message = cmp.Or(m.Error, report.Headline(m.Result))
}

func (a *app) collectionCommand() *cobra.Command {
	var path string
	install := &cobra.Command{
		Use:   "install",
		Short: "Install the Ansible collection that matches this binary",
		Long: `Install the collection eetune.host, with the modules tune and facts, the role
and the playbook. It goes to the first of Ansible's collection paths, and replaces
an earlier copy there.`,
		Example: "  eetune collection install\n  eetune collection install -p collections",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := ansible.InstallCollection(cmd.Context(), path)
			if err != nil {
				return err
			}
			if a.settings.Format == "json" {
				return report.WriteJSON(os.Stdout, map[string]any{"version": report.Version, "path": dir})
			}
			a.out.Say("Installed eetune.host %s in %s", ansible.CollectionVersion(), dir)
			a.out.Command("To tune before a playbook, put this at its top:", "- ansible.builtin.import_playbook: eetune.host.tune")
			return nil
		},
	}
	install.Flags().StringVarP(&path, "collections-path", "p", "", "install under `FOLDER`")
	cmd := &cobra.Command{Use: "collection", Short: "Manage the Ansible collection eetune.host", Args: cobra.NoArgs}
	cmd.AddCommand(install)
	return cmd
}
