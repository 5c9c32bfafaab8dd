package connection

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote"
)

// noTerminal is a stand-in for a host whose become needs no terminal.
type noTerminal struct{}

func (noTerminal) Run(context.Context, remote.Script) (remote.Result, error) {
	return remote.Result{}, nil
}

func TestAdviceNamesWhatDecides(t *testing.T) {
	for name, c := range map[string]struct {
		route        plugins.Route
		advice, plan string
	}{
		"off": {plugins.Route{}, "in ansible.cfg, set pipelining = true", "map[ansible_pipelining:true]"},
		"variable": {plugins.Route{PipeliningSetBy: "ansible_ssh_pipelining"},
			"Set the variable ansible_ssh_pipelining to true", "map[ansible_ssh_pipelining:true]"},
		"environment": {plugins.Route{PipeliningSetBy: "ANSIBLE_PIPELINING"}, "environment variable ANSIBLE_PIPELINING",
			"map[ansible_pipelining:true]"},
		"kept files": {plugins.Route{Pipelining: true, PipeliningBlocker: plugins.BlockedByKeptFiles},
			"Turn off keep_remote_files", "keep_remote_files prevents"},
		"terminal": {plugins.Route{Pipelining: true, PipeliningBlocker: plugins.BlockedByTerminal},
			"RequestTTY", "ask for a terminal"},
		"doas": {plugins.Route{Become: "doas", PipeliningBlocker: plugins.BlockedByBecome},
			"ansible_doas_allow_pipelining", "doas prevents"},
		"su":          {plugins.Route{Become: "su", PipeliningBlocker: plugins.BlockedByBecome}, "", ""},
		"on, with su": {plugins.Route{Become: "su", Pipelining: true}, "Become by sudo", "never pipelines through su"},
		"ignored":     {plugins.Route{PipeliningBlocker: plugins.BlockedByIgnoredConfig}, "chmod o-w", "ignores that file"},
		"on":          {plugins.Route{Pipelining: true}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			c.route.Connection, c.route.Multiplexed = "ssh", true
			s := plugins.Subject{Route: c.route, Profile: &setup.Profile{Login: &setup.Login{Shell: 200}}, Task: noTerminal{}}
			findings, err := backend{}.Diagnose(t.Context(), s)
			if err != nil || (len(findings) == 0) != (c.advice == "") {
				t.Fatalf("got %+v, %v", findings, err)
			}
			for _, f := range findings {
				if f.Cost != 1000 || !strings.Contains(f.Advice, c.advice) {
					t.Errorf("got %+v", f)
				}
				if plan := fmt.Sprint(backend{}.Plan(t.Context(), s, f)); !strings.Contains(plan, c.plan) {
					t.Errorf("the plan is %s", plan)
				}
			}
		})
	}
}
