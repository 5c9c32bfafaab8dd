package startup

import (
	"slices"
	"strings"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/playbook"
)

// InventoryCache is the planner.
var InventoryCache = playbook.Planner(plugins.Info{
	Name: "inventory-cache", Summary: "has a slow inventory plugin keep its answer", OptIn: true,
}, planCache)

func planCache(p plugins.Project) (*plugins.PlaybookChange, error) {
	var cure play.WhatIf
	var others []string
	for _, part := range (play.Parts{}).Add(p.Startup).Add(p.Main) {
		switch {
		case part.Kind != play.Inventory || !isSlow(p.Summary, part):
		case slices.Contains(plainFiles, p.Controller.InventoryPlugins[part.Name]):
			others = append(others, part.Name)
		case strings.HasSuffix(part.Name, ".yml") || strings.HasSuffix(part.Name, ".yaml"): // a plugin's source always is
			cure = cure.And(playbook.Without(play.Removal{Kinds: []play.Kind{play.Inventory}, Name: part.Name, Share: 1}))
		default:
			others = append(others, part.Name)
		}
	}
	if len(cure.Without) == 0 && len(others) > 0 {
		return nil, plugins.Decline("Ansible caches only what inventory plugins read, and %s is a script or a plain file",
			others[0])
	} else if len(cure.Without) == 0 {
		return nil, nil
	}
	change := &plugins.PlaybookChange{
		Summary: "keep what inventory plugins have read", Cure: cure, WarmUp: true,
		Settings: []plugins.ConfigSetting{{Section: "inventory", Key: "cache", Value: "true"}},
		Caution: "The cache holds the hosts' variables, " +
			"and a host that comes or goes is missed until cache_timeout has passed, " +
			"which is an hour by default, or you pass --flush-cache.",
	}
	if strings.HasSuffix(p.InventoryCache, "memory") {
		change.Settings = append(change.Settings,
			plugins.ConfigSetting{Section: "inventory", Key: "cache_plugin", Value: "jsonfile"},
			plugins.ConfigSetting{
				Section: "inventory", Key: "cache_connection", Value: "~/.ansible/inventory-cache", Folder: true,
			})
	}
	return change, nil
}
