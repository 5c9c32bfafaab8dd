// Package startup finds what delays a playbook's first task: the inventory, vault and YAML.
package startup

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/playbook"
)

// Backend is the diagnoser.
var Backend = playbook.Backend("playbook-startup", "finds a slow inventory, vault or YAML parser", inventory, vault, yaml)

// isSlow is true of a source that takes a good part of the run, and longer than Ansible takes to start.
func isSlow(s play.Summary, source play.Part) bool {
	return source.Time > max(playbook.Noticeable*s.Wall, s.Startup.Time(play.Loading))
}

// plainFiles are the inventory plugins that only parse a file. Like script, they have no cache.
var plainFiles = []string{"ini", "yaml", "toml", "host_list", "advanced_host_list", "constructed", "generator"}

func inventory(s play.Summary) (findings []plugins.PlaybookFinding) {
	for _, part := range (play.Parts{}).Add(s.Startup).Add(s.Main) {
		f := plugins.PlaybookFinding{
			Cause: "slow-inventory", Where: part.Name,
			Cure: playbook.Without(play.Removal{Kinds: []play.Kind{part.Kind}, Name: part.Name, Share: 1}),
		}
		switch source := cmp.Or(part.Name, "a list of hosts"); {
		case part.Kind == play.InventoryHost:
			f.Summary = fmt.Sprintf("the inventory script %s has no _meta, so Ansible ran it %d more times, once for each host",
				source, part.Count)
			f.Advice = "Have --list give every host's variables, even if there are none.\n\"_meta\": {\"hostvars\": {}}"
		case part.Kind == play.Inventory && isSlow(s, part):
			f.Summary = fmt.Sprintf("reading the inventory %s takes %s", source, part.Time)
			f.Advice, f.AtMost = inventoryAdvice(s.Controller.InventoryPlugins[part.Name])
		default:
			continue
		}
		findings = append(findings, f)
	}
	return findings[:min(len(findings), playbook.MostFindings)]
}

func inventoryAdvice(plugin string) (advice string, atMost bool) {
	switch {
	case slices.Contains(plainFiles, plugin):
		return "No cache helps, as Ansible only parses and builds it. Split it, " +
			"and name only the part that a run needs, with -i.", true
	case plugin == "script":
		return "Ansible keeps no script's answer. Have the script keep it in a file; it can then be out of date.", false
	}
	return "Let it keep its answer; a cached inventory can be out of date. " +
		"An inventory plugin does so with this in ansible.cfg:\n" +
		"[inventory]\ncache = true\ncache_plugin = jsonfile\ncache_connection = ~/.ansible/inventory-cache", false
}

func vault(s play.Summary) []plugins.PlaybookFinding {
	took, count := playbook.Everywhere(s).Of(play.Vault)
	if took < playbook.Noticeable*s.Wall || count < 2 {
		return nil
	}
	return []plugins.PlaybookFinding{{
		Cause: "slow-startup", Cure: playbook.Without(play.Removal{Kinds: []play.Kind{play.Vault}, Share: 1 - 1/float64(count)}),
		Summary: fmt.Sprintf("vault decrypted at least %d files or values, which took %s in all", count, took),
		Advice: "Each takes the same time, however small it is. " +
			"Put the secrets into one vaulted file, in place of many files or !vault values.",
	}}
}

const (
	// libYAMLShare is the part of PyYAML's time that its C parser spares.
	libYAMLShare = 0.8
	// loadingShare is the part of Ansible's own start that goes into reading its YAML files without that parser.
	loadingShare = 0.75
)

func yaml(s play.Summary) []plugins.PlaybookFinding {
	if s.Controller.LibYAML {
		return nil
	}
	took := playbook.Everywhere(s).Time(play.YAML)
	took += loadingShare * s.Startup.Time(play.Loading)
	return []plugins.PlaybookFinding{{
		Cause: "slow-startup",
		Cure: play.WhatIf{Without: []play.Removal{
			{Kinds: []play.Kind{play.YAML}, Share: libYAMLShare}, {
				Kinds: []play.Kind{play.Loading}, Share: loadingShare * libYAMLShare,
			},
		}},
		Summary: fmt.Sprintf("this Ansible's PyYAML has no libyaml, so reading YAML took about %s", took),
		Advice: "Install libyaml, and PyYAML again; `ansible --version` should then say libyaml = True.\n" +
			"pip install --force-reinstall --no-cache-dir pyyaml",
	}}
}
