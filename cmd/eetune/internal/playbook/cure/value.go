package cure

import (
	"fmt"
	"hash/maphash"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unique"
)

// A value is one part of a result, in the form in which it is compared. The zero value is a part that is absent.
type value struct {
	hash uint64
	// shown is the start of the value, as JSON would spell it.
	shown unique.Handle[string]
	// shape is a hash of all but its digits.
	shape  uint32
	isText bool
}

var seed = maphash.MakeSeed()

func valueOf(v any) value {
	const mostShown = 120
	switch v := v.(type) {
	case string:
		shown := fmt.Sprintf("%.*q", mostShown, v)
		if len(v) > len(shown) {
			shown += "..."
		}
		return newValue("="+v, shown, true)
	case map[string]any, []any:
		return newValue(fmt.Sprint(v), fmt.Sprintf("%.*s", mostShown, fmt.Sprint(v)), true)
	case nil:
		return word("null")
	}
	return word(fmt.Sprint(v))
}

// word is a value that can be no secret.
func word(text string) value { return newValue(text, text, false) }

func newValue(text, shown string, isText bool) value {
	withoutDigits := strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return -1
		}
		return r
	}, text)
	return value{maphash.String(seed, text), unique.Make(shown), uint32(maphash.String(seed, withoutDigits)), isText}
}

func (v value) String() string {
	if v == (value{}) {
		return "absent"
	}
	return v.shown.Value()
}

const pathSeparator = "\x00"

var (
	// aboutTheRun are the parts of a result that say how long the module took or how Ansible started it, or
	// that repeat another part.
	aboutTheRun = regexp.MustCompile(`^(\x00results\x00\d+)?\x00(_ansible_\w+|warnings|deprecations|exception|module_stdout|module_stderr|` +
		`elapsed|delta|stdout_lines|stderr_lines)$`)
	// unitProperty matches what systemd says of a unit. It lists the unit's dependencies in no fixed order.
	unitProperty = regexp.MustCompile(`^(\x00results\x00\d+)?\x00status\x00[A-Z]\w+$`)
	// unitUsage matches systemd's counts of what a unit has used. For sshd, that is the run itself.
	unitUsage = regexp.MustCompile(`\x00status\x00(CPUUsageNSec|Memory\w*(Current|Peak|Available)|TasksCurrent|` +
		`IO(Read|Write)(Bytes|Operations)|IP(In|E)gress(Bytes|Packets)|NAccepted|NConnections)$`)
	// sshGoodbye is what ssh adds to the output of a command that had a terminal.
	sshGoodbye = regexp.MustCompile(`(Shared c|C)onnection to \S+ closed\.\r?\n?`)
	// temporaryFile matches the names of the files that Ansible and eetune make in order to run a task.
	temporaryFile = regexp.MustCompile(`ansible-(tmp|moduletmp|local)-\d|ansible_[\w.]+_payload_\w{8}|AnsiballZ_\w+\.py|` +
		regexp.QuoteMeta(trialConfigPrefix))
	// temporaryFolder matches the folders that hold those, and folderContents what stat says of their contents.
	temporaryFolder = regexp.MustCompile(`^((/private|/var|/usr)?/tmp|.*/\.ansible(/tmp)?)/?$`)
	folderContents  = []string{"nlink", "size", "blocks", "atime", "mtime", "ctime"}
)

// flatten adds each part of a result to fields, by its path, but for what only tells how Ansible ran the task.
func (r *run) flatten(fields map[string]value, path string, v any) {
	if strings.Count(path, pathSeparator) <= 3 && aboutTheRun.MatchString(path) ||
		strings.Contains(path, "status") && unitUsage.MatchString(path) {
		return
	}
	var flat value
	switch v := v.(type) {
	case map[string]any:
		flat = word("a map")
		for name, inner := range v {
			if !countsTemporaryFiles(v, name) {
				r.flatten(fields, path+pathSeparator+name, inner)
			}
		}
	case []any:
		flat = word("a list")
		for i, inner := range slices.DeleteFunc(slices.Clone(v), r.isAboutTheRun) {
			r.flatten(fields, fmt.Sprint(path, pathSeparator, i), inner)
		}
	case string:
		if unitProperty.MatchString(path) {
			v = strings.Join(slices.Sorted(strings.FieldsSeq(v)), " ")
		}
		flat = valueOf(r.withoutLinesAboutTheRun(v))
	default:
		flat = valueOf(v)
	}
	fields[unique.Make(path).Value()] = flat
}

// countsTemporaryFiles reports whether a field of stat's or find's result changes when Ansible makes a temporary file.
func countsTemporaryFiles(result map[string]any, field string) bool {
	if _, listsThem := result["files"].([]any); listsThem && (field == "matched" || field == "examined") {
		return true
	}
	path, _ := result["path"].(string)
	return slices.Contains(folderContents, field) && temporaryFolder.MatchString(path)
}

// isAboutTheRun reports whether an item of a list is one of Ansible's temporary files, or a line of ssh's own.
func (r *run) isAboutTheRun(item any) bool {
	if file, isMap := item.(map[string]any); isMap {
		item = file["path"]
	}
	text, _ := item.(string)
	return text != "" && r.withoutLinesAboutTheRun(text) == ""
}

// withoutLinesAboutTheRun drops whole lines. One with the random name of a temporary file would differ in every run anyway.
func (r *run) withoutLinesAboutTheRun(text string) string {
	if r.realConfig != nil {
		text = r.realConfig.Replace(text)
	}
	if strings.Contains(text, "onnection to ") {
		text = sshGoodbye.ReplaceAllString(text, "")
	}
	if (strings.Contains(text, "nsib") || strings.Contains(text, trialConfigPrefix)) && temporaryFile.MatchString(text) {
		text = strings.Join(slices.DeleteFunc(strings.Split(text, "\n"), temporaryFile.MatchString), "\n")
	}
	return text
}
