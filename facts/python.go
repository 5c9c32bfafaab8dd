package facts

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/eetune/eetune/remote"
)

// Python holds the settings by which Ansible picks a target's interpreter.
type Python struct {
	// Configured is a command, or one of Ansible's "auto" modes.
	Configured string `json:"configured"`
	// Fallback lists what discovery looks for, best first.
	Fallback []string `json:"fallback"`
	// ByDistribution gives the interpreter by os-release ID and first version.
	ByDistribution map[string]map[string]string `json:"by_distribution"`
}

const legacyPython = "/usr/bin/python"

// Discovered reports whether Ansible looks for the interpreter itself.
func (p Python) Discovered() bool {
	return slices.Contains([]string{"", "auto", "auto_silent", "auto_legacy", "auto_legacy_silent"}, p.Configured)
}

// ShellCommand quotes an interpreter setting, which may be several words, for sh.
func ShellCommand(interpreter string) string {
	words := splitCommand(interpreter)
	for i, word := range words {
		words[i] = shellWord(word)
	}
	return strings.Join(words, " ")
}

func splitCommand(command string) []string {
	words, err := shellquote.Split(command)
	if err != nil || len(words) == 0 {
		return []string{command}
	}
	return words
}

// shellWord quotes all but a leading "~/", which the shell expands for Ansible too.
func shellWord(word string) string {
	if rest, ok := strings.CutPrefix(word, "~/"); ok {
		return "~/" + remote.Quote(rest)
	}
	return remote.Quote(word)
}

func (p Python) candidates() []string {
	if !p.Discovered() {
		return splitCommand(p.Configured)
	}
	names := append([]string{legacyPython}, p.Fallback...)
	for _, versions := range p.ByDistribution {
		names = slices.AppendSeq(names, maps.Values(versions))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

type program struct{ name, path, stamp string }

func parseFound(rows []string) (found []program) {
	for _, row := range rows {
		if parts := strings.SplitN(row, "\t", 3); len(parts) == 3 {
			p := program{name: parts[0], path: parts[1]}
			if listing := strings.Fields(parts[2]); len(listing) > 5 {
				p.stamp = listing[0] + "/" + listing[5] // inode and size
			}
			found = append(found, p)
		}
	}
	return found
}

func (p Python) choose(f Facts, found []program) (interpreter, stamp string) {
	if !p.Discovered() {
		var stamps []string
		for _, program := range found {
			stamps = append(stamps, program.stamp)
		}
		return p.Configured, strings.Join(stamps, " ")
	}
	preferred := p.Fallback
	if packaged := byVersion(p.ByDistribution[f.Distribution], f.Version); packaged != "" {
		preferred = append([]string{packaged}, preferred...)
		if strings.HasPrefix(p.Configured, "auto_legacy") {
			preferred = append([]string{legacyPython}, preferred...)
		}
	}
	for _, name := range preferred {
		if i := slices.IndexFunc(found, func(p program) bool { return p.name == name }); i >= 0 {
			return found[i].path, found[i].stamp
		}
	}
	return "", ""
}

// byVersion takes the newest entry that is not newer than version, else the oldest.
func byVersion(entries map[string]string, version string) string {
	if len(entries) == 0 || version == "" {
		return ""
	}
	versions := slices.SortedFunc(maps.Keys(entries), compareVersions)
	match := versions[0]
	for _, v := range versions {
		if compareVersions(v, version) <= 0 {
			match = v
		}
	}
	return entries[match]
}

func compareVersions(a, b string) int {
	return slices.CompareFunc(strings.Split(a, "."), strings.Split(b, "."), func(a, b string) int {
		x, _ := strconv.Atoi(a)
		y, _ := strconv.Atoi(b)
		return x - y
	})
}
