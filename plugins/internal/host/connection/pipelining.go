package connection

import (
	"fmt"
	"strings"

	"github.com/eetune/eetune/plugins"
)

// A fault is one reason why a task sends more commands, or logs in more often, than it need.
type fault struct{ summary, advice string }

// pipeliningFaults says all that keeps pipelining off.
func pipeliningFaults(route plugins.Route) (faults []fault) {
	if route.Become == "su" && !askedFor(route) { // no setting would help
		return nil
	} else if route.Become == "su" {
		return []fault{{"pipelining is on, and Ansible never pipelines through su",
			"become by sudo, or use eetune's fast connection"}}
	}
	if !askedFor(route) {
		faults = append(faults, fault{"pipelining is off",
			settingAdvice(route.PipeliningSetBy, "set pipelining = true", "set %s to true")})
	}
	if route.PipeliningBlocker != "" {
		faults = append(faults, blocker(route))
	}
	return faults
}

// askedFor reports whether the user has turned pipelining on, and so believes that it works.
func askedFor(route plugins.Route) bool {
	return route.Pipelining || route.PipeliningBlocker == plugins.BlockedByIgnoredConfig
}

func blocker(route plugins.Route) fault {
	switch route.PipeliningBlocker {
	case plugins.BlockedByKeptFiles:
		return fault{"keep_remote_files prevents pipelining",
			"turn off keep_remote_files, in ansible.cfg or ANSIBLE_KEEP_REMOTE_FILES"}
	case plugins.BlockedByIgnoredConfig:
		return fault{"./ansible.cfg turns pipelining on, and Ansible ignores that file, as everyone can write to its folder",
			"run `chmod o-w .`"}
	case plugins.BlockedByTerminal:
		return fault{"ssh's arguments ask for a terminal, which prevents pipelining",
			"take -t and RequestTTY out of Ansible's ssh arguments"}
	}
	advice := "see whether that plugin has an option that allows it"
	if route.Become == "doas" {
		advice = "if doas asks for no password, set ansible_doas_allow_pipelining to true, which takes community.general 12.4"
	}
	return fault{"the become method " + route.Become + " prevents pipelining", advice}
}

// settingAdvice points at the place that decides a setting, since a line in ansible.cfg loses to a variable.
func settingAdvice(setBy, inConfig, inVariable string) string {
	if setBy == "" {
		return "for all hosts at once, under [ssh_connection] in ansible.cfg, " + inConfig
	}
	kind := "the variable "
	if !isVariable(setBy) {
		kind = "the environment variable "
	}
	return fmt.Sprintf(inVariable, kind+setBy) + ", as it overrides ansible.cfg"
}

// isVariable tells Ansible's variables from environment variables.
func isVariable(setBy string) bool { return strings.HasPrefix(setBy, "ansible_") }
