// Package ansible holds the collection eetune.host, with all of eetune's Python that runs inside Ansible, laid out as it runs.
package ansible

import "embed"

// Files is this folder, less its tests.
//
//go:embed *.md galaxy.yml meta playbooks roles plugins/*/*.py plugins/plugin_utils/*/*.py loaders/*/*.py loaders/settings/.actions/*.py
var Files embed.FS
