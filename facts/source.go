package facts

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// nofileSource says where the soft open-file limit comes from. An entry is named
// only if it explains the limit that was really seen.
func nofileSource(f Facts, who identity, pamLines []string) string {
	if entry, ok := winningEntry(who, pamLines, leastPrecedence(f)); ok && entry.explains(f) {
		return fmt.Sprintf("%s (%s)", entry.place, strings.Join(entry.fields, " "))
	}
	switch {
	case f.MaxFilesPerProc > 0 && int64(f.NofileSoft) == f.MaxFilesPerProc:
		return "kern.maxfilesperproc, as no login class sets a lower limit"
	case f.System().LoginClasses:
		return fmt.Sprintf("login class %s, or inherited from the caller", f.LoginClass)
	case f.Container != "":
		return "the container runtime (" + f.Container + "), or the system's default"
	}
	return "inherited from the calling process, or the system's default"
}

// A pamEntry is a line of limits.conf that sets the soft open-file limit.
type pamEntry struct {
	place  string   // file:line
	fields []string // domain, type, item, value
}

func (e pamEntry) explains(f Facts) bool {
	value := e.fields[3]
	asked, ok := parseLimit(value, 1)
	if value == "-1" || value == "infinity" {
		asked, ok = Unlimited, true
	}
	return ok && min(asked, f.NofileHard) == f.NofileSoft
}

var grepLine = regexp.MustCompile(`^(.*?:\d+):([^#]*)`)

// leastPrecedence is the vaguest kind of entry that counts: Debian patches pam_limits to spare root from groups and "*".
func leastPrecedence(f Facts) precedence {
	if f.UID == 0 && (f.Distribution == "debian" || f.Distribution == "ubuntu") {
		return byUser
	}
	return anyone
}

// winningEntry follows pam_limits: a user beats a group, which beats "*", and
// among equals the last one read wins.
func winningEntry(who identity, lines []string, best precedence) (winner pamEntry, found bool) {
	for _, line := range inReadingOrder(lines) {
		m := grepLine.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		fields := strings.Fields(m[2])
		for i := 1; i < len(fields); i++ {
			fields[i] = strings.ToLower(fields[i]) // only the domain's case matters
		}
		if len(fields) < 4 || fields[2] != "nofile" || fields[1] != "soft" && fields[1] != "-" {
			continue
		}
		if p := who.matches(fields[0]); p >= best {
			best, winner, found = p, pamEntry{m[1], fields[:4]}, true
		}
	}
	return winner, found
}

// inReadingOrder puts limits.conf first, and then the drop-ins by name, whether they are the vendor's or in /etc.
func inReadingOrder(lines []string) []string {
	dropIn := func(line string) string {
		file, _, _ := strings.Cut(line, ":")
		_, name, _ := strings.Cut(file, "/limits.d/")
		return name
	}
	return slices.SortedStableFunc(slices.Values(lines), func(a, b string) int { return strings.Compare(dropIn(a), dropIn(b)) })
}

type precedence int

const (
	noMatch precedence = iota
	anyone
	byGroup
	byUser
)

func (who identity) matches(domain string) precedence {
	group, isGroup := strings.CutPrefix(domain, "@")
	switch {
	case domain == who.name, !isGroup && inRange(domain, who.uid):
		return byUser
	case isGroup && (slices.Contains(who.groups, group) || inRange(group, who.gid)):
		return byGroup
	case domain == "*":
		return anyone
	}
	return noMatch
}

// inRange reads the forms "min:max", "min:" and ":id".
func inRange(text string, id int) bool {
	from, to, ok := strings.Cut(text, ":")
	low, lowErr := strconv.Atoi(cmp.Or(from, to))
	high, highErr := strconv.Atoi(cmp.Or(to, strconv.Itoa(id)))
	return ok && lowErr == nil && highErr == nil && low <= id && id <= high
}
