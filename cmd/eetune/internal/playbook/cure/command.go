package cure

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/cmdline"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/plugins"
)

// ParseCommand reads an ansible-playbook command line, and refuses one that cannot be tried.
func ParseCommand(ctx context.Context, argv []string, forReal bool) (*cmdline.Line, error) {
	line, err := cmdline.Parse(ctx, argv)
	if err != nil {
		return nil, err
	}
	return line, checkCommand(line, forReal)
}

func checkCommand(line *cmdline.Line, forReal bool) error {
	switch {
	case line.ListsOnly():
		return errors.New("this command line runs no task, so there is nothing to time; leave out --list-* and --syntax-check")
	case line.Has("step"):
		return errors.New("--step would ask before every task of every run; leave it out")
	case line.Has(cmdline.Check) && forReal:
		return errors.New("--for-real and the playbook's --check contradict each other; leave one out")
	}
	return nil
}

// LoadPlaybook has the user's Ansible read the playbooks of a command line, whose hosts are inv.
func LoadPlaybook(ctx context.Context, line *cmdline.Line, source inventory.Source, inv *inventory.Inventory) (Playbook, error) {
	survey, err := source.Survey(ctx)
	if err != nil {
		return Playbook{}, err
	}
	p := Playbook{Names: line.Typed, Forks: line.Forks, Survey: survey, Project: plugins.Project{
		ForksTyped: line.Has(cmdline.Forks), Memory: survey.Memory, ProcessMemory: survey.ProcessMemory,
		InventoryCache: inv.InventoryCache,
	}}
	p.Circumstances = circumstancesOf(line.Argv, inv, inv.ConfigFile, playbook.UserLoader().Path)
	for _, h := range inv.Hosts {
		p.Hosts = append(p.Hosts, h.Name)
		p.Project.Routes = append(p.Project.Routes, plugins.Route{
			Connection: h.Kind(), SSHArgs: h.SSH.Args, SSHArgsSetBy: h.SSH.ArgsSetBy,
			Pipelining: h.Pipelining, PipeliningSetBy: h.SSH.PipeliningSetBy, PipeliningBlocker: h.SSH.PipeliningBlocker,
		})
	}
	p.Run = func(ctx context.Context, t Trial, each func(playbook.Result)) (playbook.Observed, error) {
		changed := trialLine(line, t)
		command := &playbook.Command{Argv: changed.Argv, Env: t.Env}
		defer command.Close()
		command.PassPasswords(changed, source.Ansible, inv)
		return command.Observe(ctx, t.ObserveOptions, each)
	}
	return p, nil
}

// trialLine returns the typed command line with a trial's --check and --limit. Of two limits, Ansible takes the last.
func trialLine(typed *cmdline.Line, t Trial) *cmdline.Line {
	line := *typed
	line.Options = slices.Clone(typed.Options)
	if t.Check {
		line.Options = append(line.Options, cmdline.Option{Name: cmdline.Check, Word: "--check"})
	}
	if t.Hosts != nil {
		line.Options = append(line.Options, cmdline.Option{Name: "subset", Word: "--limit=" + strings.Join(t.Hosts, ",") + ","})
	}
	line.Argv = line.Replace(nil)
	return &line
}
