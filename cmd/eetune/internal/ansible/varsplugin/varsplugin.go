// Package varsplugin holds the Ansible plugins that read a project's settings.json.
package varsplugin

import _ "embed"

var (
	//go:embed eetune_settings.py
	settings []byte
	//go:embed gather_facts.py
	gatherFacts []byte
)

// GatherFacts returns the action plugin alone, for a folder of action plugins within .eetune.
func GatherFacts() []byte { return gatherFacts }

// Files returns the plugins by their paths in a folder of vars plugins. The action plugin's
// folder is hidden, or Ansible would take it for a vars plugin too.
func Files() map[string][]byte {
	return map[string][]byte{"eetune_settings.py": settings, ".actions/gather_facts.py": gatherFacts}
}
