package cfgfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A Setting is what the file should say.
type Setting struct {
	Section string `json:"section"`
	Key     string `json:"key"`
	// Value is the whole value. Where Addition is given, it is used only if the file has no value yet.
	Value string `json:"value,omitempty"`
	// Addition goes at the end of the file's value, and starts with its separator.
	// Value ends with it too, or is all but that separator.
	Addition string `json:"addition,omitempty"`
	// Comment, if any, goes on a line of its own above the setting.
	Comment string `json:"comment,omitempty"`
}

// An Edit is a setting that was made, with all that is needed to take it out again.
// It does not hold a value that was only added to, as that may be a secret.
type Edit struct {
	Setting
	// Was is the value that Value replaced. NewLine and NewSection say that the file had no such setting, and no such section.
	Was        string `json:"was,omitempty"`
	NewLine    bool   `json:"new_line,omitempty"`
	NewSection bool   `json:"new_section,omitempty"`
}

var plainName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

// Set makes a setting. An edit that Ansible would read otherwise than was meant is an error.
func Set(text string, s Setting) (string, Edit, error) {
	e := Edit{Setting: s}
	if !plainName.MatchString(s.Section) || !plainName.MatchString(s.Key) ||
		strings.ContainsAny(s.Value+s.Addition+s.Comment, "\r\n") {
		return "", e, fmt.Errorf("%.40q is no setting that fits on one line", s.Key)
	}
	f, err := parse(text)
	if err != nil {
		return "", e, err
	}
	want, name := f.values(), [2]string{s.Section, s.Key}
	o, at := f.find(s.Section, s.Key), 0
	switch old := want[name]; {
	case o == nil:
		at, e.NewSection = f.add(s)
		want[name], e.NewLine = s.Value, true
	case s.Addition != "" && old != "":
		parts := f.addedTo(o, s)
		end := parts[len(parts)-1]
		closing := f.lines[end.line][end.to:o.last().to]
		f.replace(end, f.textAt(end)+s.Addition)
		want[name], at, e.Value = strings.TrimSuffix(old, closing)+s.Addition+closing, o.first, ""
	case len(o.value) > 1:
		return "", e, fmt.Errorf("the value of %s goes on over several lines; put it on one", s.Key)
	default:
		f.replace(o.last(), s.Value)
		want[name], at, e.Was = s.Value, o.first, old
		if old != "" && s.Comment != "" {
			e.Comment += "; it was " + old
		}
	}
	if e.Comment != "" {
		f.insert(at, indentOf(f.lines[at])+"# "+e.Comment)
	}
	text, err = f.checked(want)
	return text, e, err
}

// addedTo returns the part of a value that a setting adds to. Ansible takes the quotes off a
// text only if they enclose all of it, so words go inside them. It takes none off a list of paths.
func (f *file) addedTo(o *option, s Setting) []span {
	value, parts := f.valueOf(o), slices.Clone(o.value)
	last := len(value) - 1
	if strings.HasPrefix(s.Addition, " ") && last > 0 && strings.ContainsAny(value[:1], `"'`) && value[last] == value[0] &&
		value[last-1] != '\\' {
		parts[0].from++
		parts[len(parts)-1].to--
	}
	return parts
}

// add puts a new setting at its section's end, indented like its neighbour, so that neither continues the other's value.
func (f *file) add(s Setting) (at int, newSection bool) {
	header, found := f.headers[s.Section]
	if !found {
		if len(f.lines) > 0 {
			f.insert(len(f.lines), "")
		}
		header = len(f.lines)
		f.insert(header, "["+s.Section+"]")
	}
	at, indent := header+1, ""
	if next := slices.IndexFunc(f.lines[at:], func(line string) bool { from, to := content(line); return from < to }); next >= 0 {
		indent = indentOf(f.lines[at+next])
	}
	for _, o := range f.options {
		if o.section == s.Section {
			at, indent = o.last().line+1, indentOf(f.lines[o.first])
		}
	}
	f.insert(at, indent+s.Key+" = "+s.Value)
	return at, !found
}

func (f *file) insert(at int, line string) { f.lines = slices.Insert(f.lines, at, line+f.eol) }

func (f *file) replace(s span, with string) {
	f.lines[s.line] = f.lines[s.line][:s.from] + with + f.lines[s.line][s.to:]
}

// checked returns the text if it reads as want.
func (f *file) checked(want map[[2]string]string) (string, error) {
	if again, err := parse(f.String()); err != nil || !maps.Equal(again.values(), want) {
		return "", errors.New("the edit would change how Ansible reads the file; make it by hand")
	}
	return f.String(), nil
}

// addition finds what an edit added to a value, unless someone has made it part of a longer word.
func (f *file) addition(o *option, e Edit) (span, bool) {
	if o == nil || e.Addition == "" {
		return span{}, false
	}
	separator, words := e.Addition[:1], e.Addition[1:]
	for _, s := range slices.Backward(f.addedTo(o, e.Setting)) {
		i := strings.LastIndex(separator+f.textAt(s)+separator, e.Addition+separator)
		if i > 0 {
			return span{s.line, s.from + i - 1, s.from + i + len(words)}, true
		} else if i == 0 { // it has become the first, so the separator after it goes
			return span{s.line, s.from, min(s.from+len(e.Addition), s.to)}, true
		}
	}
	return span{}, false
}

// Drift says how the file no longer has an edit, or returns "".
func Drift(text string, e Edit) (string, error) {
	f, err := parse(text)
	if err != nil {
		return "", err
	}
	o := f.find(e.Section, e.Key)
	switch _, added := f.addition(o, e); {
	case o == nil:
		return fmt.Sprintf("%s is no longer under [%s]", e.Key, e.Section), nil
	case e.Addition != "" && !added:
		return fmt.Sprintf("%s no longer has %s", e.Key, e.Addition[1:]), nil
	case e.Addition == "" && f.valueOf(o) != e.Value:
		return fmt.Sprintf("%s is no longer %s", e.Key, e.Value), nil
	}
	return "", nil
}

// Undo takes an edit out. A value that someone has changed since is theirs, and stays.
func Undo(text string, e Edit) (string, error) {
	f, err := parse(text)
	if err != nil {
		return "", err
	}
	want, name := f.values(), [2]string{e.Section, e.Key}
	o := f.find(e.Section, e.Key)
	switch added, found := f.addition(o, e); {
	case o != nil && e.Value != "" && want[name] == e.Value && e.NewLine:
		delete(want, name)
		// A remark that someone has put behind the value stays.
		line := f.lines[o.first]
		if f.lines[o.first] = ""; trim(line[o.last().to:]) != "" {
			f.lines[o.first] = indentOf(line) + strings.TrimLeftFunc(line[o.last().to:], isSpace)
		}
	case o != nil && e.Value != "" && want[name] == e.Value:
		f.replace(o.last(), e.Was)
		want[name] = e.Was
	case found:
		f.replace(added, "")
		rest, err := parse(f.String())
		if err != nil {
			return "", err
		}
		want[name] = rest.values()[name]
	}
	if i := slices.IndexFunc(f.lines, func(line string) bool { return trim(line) == "# "+e.Comment }); i >= 0 &&
		e.Comment != "" {
		f.lines[i] = ""
	}
	if e.NewSection {
		f.removeIfEmpty(e.Section)
	}
	return f.checked(want)
}

// removeIfEmpty removes a section that holds nothing, not even a comment, with the blank line that add put before it.
func (f *file) removeIfEmpty(section string) {
	header, found := f.headers[section]
	if !found || trim(f.lines[header]) != "["+section+"]" {
		return
	}
	end := len(f.lines)
	for _, other := range f.headers {
		if other > header {
			end = min(end, other)
		}
	}
	if trim(strings.Join(f.lines[header+1:end], "")) != "" {
		return
	}
	if f.lines[header] = ""; header > 0 && trim(f.lines[header-1]) == "" {
		f.lines[header-1] = ""
	} else if header == 0 && end < len(f.lines) && trim(f.lines[end-1]) == "" {
		f.lines[end-1] = "" // the next section has become the first
	}
}

// Lines spells settings for a person to put into a file. A value that is added to is not shown.
func Lines(edits []Edit) string {
	edits = slices.SortedStableFunc(slices.Values(edits), func(a, b Edit) int { return cmp.Compare(a.Section, b.Section) })
	var b strings.Builder
	for i, e := range edits {
		if i == 0 || edits[i-1].Section != e.Section {
			fmt.Fprintf(&b, "[%s]\n", e.Section)
		}
		fmt.Fprintf(&b, "%s = %s\n", e.Key, cmp.Or(e.Value, "..."+e.Addition))
	}
	return b.String()
}
