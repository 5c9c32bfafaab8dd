package setup

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Facts are what setup gathered. They hold the environment, so they may hold secrets.
type Facts map[string]any

func (f Facts) describe(p *Profile) {
	interfaces, _ := f["ansible_interfaces"].([]any)
	route, _ := f["ansible_default_ipv4"].(map[string]any)
	p.Interfaces = len(interfaces)
	p.FQDN, _ = f["ansible_fqdn"].(string)
	p.Address, _ = route["address"].(string)
}

// Lost lists the top-level facts that other lacks, but for interfaces that have left the host meanwhile.
func (f Facts) Lost(other Facts) (lost []string) {
	interfaces, listed := other["ansible_interfaces"].([]any)
	for name, value := range f {
		fields, _ := value.(map[string]any)
		device, isInterface := fields["device"].(string)
		left := listed && isInterface && !slices.Contains(interfaces, any(device))
		if _, ok := other[name]; !ok && !left {
			lost = append(lost, name)
		}
	}
	slices.Sort(lost)
	return lost
}

// volatile matches the facts that differ between any two runs or logins.
var volatile = regexp.MustCompile(`^(gather_subset|ansible_(` + strings.Join([]string{
	`date_time`, `uptime_seconds`, `loadavg`, `memfree_mb`, `swapfree_mb`,
	`memory_mb\.\w+\.(free|used|cached)`,
	`mounts\..*\.(size|block|inode)_(available|used|total)`,
	`env\.(SSH_\w+|SUDO_COMMAND|SUDO_TTY|TMPDIR|XDG_SESSION_\w+|MOTD_SHOWN|KRB5CCNAME|SHLVL|TERM|_)`,
}, "|") + `))(\.|$)`)

// Changed lists the facts, as dotted paths, on which all runs before agree and
// no run after agrees with them. Volatile facts are left out.
func Changed(before, after []Facts) (changed []string) {
	old, now := flattenAll(before), flattenAll(after)
	if len(old) == 0 || len(now) == 0 {
		return nil
	}
	churned := churn(old[0], now[0])
	paths := maps.Clone(old[0])
	maps.Copy(paths, now[0])
	for path := range paths {
		differs := func(run map[string]string) bool { return run[path] != old[0][path] }
		agrees := func(run map[string]string) bool { return !differs(run) }
		if !slices.ContainsFunc(old, differs) && !slices.ContainsFunc(now, agrees) && !volatile.MatchString(path) &&
			!churned(path) {
			changed = append(changed, path)
		}
	}
	slices.Sort(changed)
	return changed
}

// churn matches the facts of interfaces and mounts that came or went, as those
// of containers do at any moment. If none stayed, something else is wrong.
func churn(old, now map[string]string) func(path string) bool {
	var prefixes []string
	for _, kind := range []*regexp.Regexp{interfaceFact, mountFact} {
		var moved []string
		var stayed bool
		for _, pair := range [][2]map[string]string{{old, now}, {now, old}} {
			for path := range pair[0] {
				if m := kind.FindStringSubmatch(path); m != nil && pair[1][path] == "" {
					moved = append(moved, m[1])
				} else if m != nil {
					stayed = true
				}
			}
		}
		if stayed && len(moved) > 0 {
			prefixes = append(prefixes, moved...)
			if kind == interfaceFact {
				prefixes = append(prefixes, "ansible_interfaces", "ansible_all_ipv", "ansible_locally_reachable_ips")
			}
		}
	}
	return func(path string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
	}
}

// These match one fact of each interface or mount, and capture what all its facts start with.
var (
	interfaceFact = regexp.MustCompile(`^(ansible_[^.]+(?:\.\d+)?\.)mtu$`)
	mountFact     = regexp.MustCompile(`^(ansible_mounts\..*\.)fstype$`)
)

func flattenAll(runs []Facts) (flat []map[string]string) {
	for _, run := range runs {
		if run == nil {
			continue
		}
		leaves := map[string]string{}
		for name, value := range run {
			flatten(leaves, name, value)
		}
		flat = append(flat, leaves)
	}
	return flat
}

// flatten ignores the order of lists, which comes from sets and threads.
func flatten(leaves map[string]string, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			flatten(leaves, path+"."+key, inner)
		}
	case []any:
		var items []string
		for _, item := range value {
			if entry, ok := item.(map[string]any); ok && entry["mount"] != nil {
				flatten(leaves, fmt.Sprint(path, ".", entry["mount"], ".", entry["device"]), entry)
			} else {
				items = append(items, fmt.Sprint(item))
			}
		}
		slices.Sort(items)
		leaves[path] = fmt.Sprint(items)
	default:
		leaves[path] = fmt.Sprintf("=%v", value)
	}
}
