package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/eetune/eetune/plugins"
)

// Plugins is the output of `eetune plugins`.
type Plugins struct {
	Version int      `json:"version"`
	Plugins []Plugin `json:"plugins"`
	Dirs    []string `json:"dirs"`
}

// A Plugin is one backend.
type Plugin struct {
	plugins.Info
	Path    string          `json:"path,omitempty"` // empty for a built-in one
	State   string          `json:"state"`          // "ready" or "broken"
	Error   string          `json:"error,omitempty"`
	Targets bool            `json:"targets,omitempty"` // it has objects of its own
	Values  plugins.Options `json:"values,omitempty"`
}

// Plugins writes the list.
func (t *Terminal) Plugins(list Plugins) {
	for _, p := range list.Plugins {
		t.say(0, bold, "%s", strings.Join(strings.Fields(fmt.Sprintf("%s %s (%s, %s)", p.Name, p.Version,
			cmp.Or(p.Path, "built in"), p.State)), " "))
		if p.Error != "" {
			t.say(2, red, "%s", p.Error)
			continue
		}
		t.say(2, normal, "%s", p.Summary)
		var uses []string
		if len(p.Fixes) > 0 {
			uses = append(uses, "fixes "+strings.Join(p.Fixes, ", "))
		}
		if len(p.OS) > 0 {
			uses = append(uses, "on "+strings.Join(p.OS, ", "))
		}
		if p.OptIn {
			uses = append(uses, "only with --backend "+p.Name)
		}
		if p.Targets {
			uses = append(uses, "only with --targets "+p.Name)
		}
		if len(uses) > 0 {
			t.say(2, faint, "%s", strings.Join(uses, "; "))
		}
		for _, o := range p.Options {
			t.say(2, normal, "option %s (%s, now %s): %s", o.Name, o.Type, cmp.Or(p.Values[o.Name], "unset"), o.Help)
		}
	}
	t.blank()
	t.Say("External plugins are looked for in %s.", strings.Join(list.Dirs, ", "))
}
