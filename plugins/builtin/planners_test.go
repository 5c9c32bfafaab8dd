package builtin

import (
	"fmt"
	"strings"
	"testing"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
)

// proposal is what a planner makes of a project: its refusal, why its change is not safe, or the change.
func proposal(t *testing.T, backend string, r *play.Recording, p plugins.Project) string {
	change, err := named(backend).(plugins.PlaybookPlanner).PlanPlaybook(t.Context(), p)
	switch {
	case err != nil:
		return "declined: " + err.Error()
	case change == nil:
		return "nothing"
	case change.Unsafe != "":
		return "unsafe: " + change.Unsafe
	}
	if err, saves := change.Validate(), play.NewReplay(r).Saving(change.Cure); err != nil || saves <= 0 {
		t.Errorf("%s would save %s (%v)", backend, saves, err)
	}
	text := change.Summary
	for _, s := range change.Settings {
		text += fmt.Sprintf("; %s = %s", s.Key, s.Value)
	}
	return text
}

func TestEachCureOnItsRecording(t *testing.T) {
	type project = plugins.Project
	at := func(fact string) map[string]string { return map[string]string{fact: "site.yml:9"} }
	for _, c := range []struct {
		backend, recording string
		change             func(*project)
		want               string
	}{
		{"pipelining", "pipelining", nil, "pipelining = true"},
		{"pipelining", "tidy", nil, "nothing"},
		{"pipelining", "pipelining", func(p *project) { p.Routes[0].Connection = "local" },
			"declined: no host is reached by ssh"},
		{"pipelining", "pipelining", func(p *project) { p.Routes[0].PipeliningSetBy = "ansible_pipelining" },
			"declined: ansible_pipelining"},
		{"pipelining", "pipelining", func(p *project) { p.Routes[0].PipeliningBlocker = plugins.BlockedByTerminal },
			"declined: Ansible"},
		{"connection-sharing", "sharing", nil, "ssh_args = -o ControlMaster=auto"},
		{"connection-sharing", "tidy", nil, "nothing"},
		{"connection-sharing", "sharing", func(p *project) { p.Routes[0].SSHArgs = "-o controlmaster=no" },
			"declined: ssh_args has"},
		{"fast-connection", "tidy", nil, "use eetune's connection"},
		{"more-forks", "forks", nil, "forks = 6"},
		{"more-forks", "tidy", nil, "nothing"},
		{"more-forks", "forks", func(p *project) { p.Memory, p.ProcessMemory = 6<<30, 1<<30 }, "forks = 3"},
		{"more-forks", "forks", func(p *project) { p.Memory = 128 << 20 }, "declined: the controller has no memory"},
		{"more-forks", "forks", func(p *project) { p.ForksTyped = true }, "declined: --forks"},
		{"smart-gathering", "repeated-gathering", nil, "gathering = smart"},
		{"smart-gathering", "tidy", nil, "nothing"},
		{"smart-gathering", "repeated-gathering", func(p *project) {
			p.Facts = plugins.FactUse{ReadLater: at("ansible_hostname"), Differ: []string{"ansible_hostname"}}
		}, "unsafe: a play needs its facts gathered again: site.yml:9"},
		{"fewer-facts", "tidy", func(p *project) { p.Facts.Read = at("ansible_mounts") },
			"facts of facter, network, ohai, virtual"},
		{"fewer-facts", "tidy", func(p *project) { p.Facts.Unknown = []string{"site.yml:9"} }, "unsafe: there is no telling"},
		{"fewer-facts", "pause", nil, "nothing"},
		{"no-fact-injection", "large-facts", nil, "inject_facts_as_vars = false"},
		{"no-fact-injection", "large-facts", func(p *project) { p.Facts.Injected = at("ansible_fqdn") },
			"write ansible_facts.fqdn"},
		{"inventory-cache", "inventory-source", nil, "declined: Ansible caches only what inventory plugins read"},
		{"inventory-cache", "tidy", nil, "nothing"},
	} {
		r := recorded(t, c.recording)
		p := project{Playbook: plugins.Playbook{Summary: r.Summary()}, Routes: []plugins.Route{{Connection: "ssh"}}}
		if c.change != nil {
			c.change(&p)
		}
		if got := proposal(t, c.backend, r, p); !strings.Contains(got, c.want) {
			t.Errorf("%s on %s: got %q, want %q", c.backend, c.recording, got, c.want)
		}
	}

	r := recorded(t, "inventory-source")
	first := r.Tasks[0].Hosts[0].Before
	for i, part := range first {
		first[i].Name = strings.Replace(part.Name, ".sh", ".yml", 1) // as if a plugin had read it
	}
	p := project{Playbook: plugins.Playbook{Summary: r.Summary()}, InventoryCache: "memory"}
	if got := proposal(t, "inventory-cache", r, p); !strings.Contains(got, "cache = true; cache_plugin = jsonfile") {
		t.Errorf("inventory-cache: got %q", got)
	}
}
