package capfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// An Oddity is a place where the file does not do what it seems to.
type Oddity struct {
	Line int    `json:"line,omitempty"` // 0 for the file as a whole
	Text string `json:"text"`
	// Breaks says that logins fail, whole classes are lost or cap_mkdb complains.
	Breaks bool `json:"breaks"`
}

func (o Oddity) String() string {
	if o.Line == 0 {
		return o.Text
	}
	return fmt.Sprintf("line %d: %s", o.Line, o.Text)
}

// Oddities returns the harmful ones, in file order. What they quote from the file is escaped.
func (f *File) Oddities() []Oddity {
	in := inspection{File: f}
	in.encoding()
	for _, r := range f.lines {
		in.layout(r)
	}
	for _, r := range f.records {
		in.naming(r)
		in.references(r)
		in.values(r)
	}
	in.ending()
	in.compilation(f.Compile())
	slices.SortStableFunc(in.found, func(a, b Oddity) int { return cmp.Compare(a.Line, b.Line) })
	if f.find(defaultClass) == nil {
		in.breaks(0, `there is no class "default", so users without a class of their own cannot log in`)
	}
	return in.found
}

type inspection struct {
	*File
	found []Oddity
}

func (in *inspection) harms(line int, format string, args ...any) {
	in.found = append(in.found, Oddity{Line: line, Text: fmt.Sprintf(format, args...)})
}

func (in *inspection) breaks(line int, format string, args ...any) {
	in.found = append(in.found, Oddity{Line: line, Text: fmt.Sprintf(format, args...), Breaks: true})
}

func (in *inspection) lineAt(offset int) int { return 1 + strings.Count(in.text[:offset], "\n") }

// recordCRLF matches a line that is no comment and ends in CR LF.
var recordCRLF = regexp.MustCompile(`(?m)^([^#\n].*)?\r\n`)

func (in *inspection) encoding() {
	if strings.HasPrefix(in.text, "\xef\xbb\xbf") {
		in.breaks(1, "FreeBSD reads the byte order mark as part of a class name; save the file without it")
	}
	if at := recordCRLF.FindStringIndex(in.text); at != nil {
		in.breaks(in.lineAt(at[0]), "the line ends in CR LF, so no backslash continues a record; convert the file to LF")
	}
	if at := strings.IndexByte(in.text, 0); at >= 0 {
		in.breaks(in.lineAt(at), "a NUL byte hides the rest of this record; save the file as plain text, not UTF-16")
	}
}

var (
	blankAfterBackslash = regexp.MustCompile(`\\[ \t]+$`)
	looksLikeHeading    = regexp.MustCompile(`^[A-Za-z0-9_][^:=#@]*:`)
	holdsField          = regexp.MustCompile(`:[^\s:\\]`)
)

// layout finds lines that belong to another record than they seem to.
func (in *inspection) layout(r *record) {
	if strings.HasSuffix(r.text, "\r") {
		return // reported once for the file
	}
	comment := strings.HasPrefix(r.text, "#")
	lines := strings.Split(strings.TrimSuffix(in.raw(r), "\n"), "\n")
	for i, line := range lines {
		at, bare := r.line+i, strings.TrimLeft(line, " \t")
		switch {
		case bare == "":
		case bare[0] == '#':
			if i > 0 && !comment && holdsField.MatchString(line) {
				in.harms(at, "# starts no comment inside a record: the fields on this line are in force")
			} else if i > 0 && !comment && i == len(lines)-1 {
				in.harms(at, "# starts no comment inside a record: this line ends class %q", firstName(r.text))
			}
		case comment:
			in.harms(at, "the comment above ends in a backslash, and so swallows this line")
			return
		case blankAfterBackslash.MatchString(line):
			in.harms(at, "a blank follows the backslash, so the record ends here")
		case i == 0 && (bare != line || bare[0] == ':'):
			in.harms(at,
				"this line belongs to no class: a name must start its line, and any other line needs a backslash above it")
		case i > 0 && looksLikeHeading.MatchString(line) && strings.HasSuffix(lines[i-1], `:\`):
			in.harms(at, "the line above ends in a backslash, so %q is no class but part of %q",
				firstName(line), firstName(r.text))
		}
	}
}

// named reports whether r is meant as a class, and is not some lost continuation.
func (r *record) named() bool { return strings.IndexByte(spaces+":", r.text[0]) < 0 }

func (in *inspection) naming(r *record) {
	if !r.named() {
		return
	}
	if !strings.Contains(r.text, ":") {
		in.breaks(r.line, "%.40q is a stray line: neither a comment nor a record", r.text)
		return
	}
	for _, name := range r.names() {
		if first := in.find(name); first != nil && first != r {
			in.breaks(r.line, "class %.40q is already defined on line %d, and the first one wins", name, first.line)
			return
		}
	}
}

func (in *inspection) references(r *record) {
	if !r.named() {
		return
	}
	if r.loops() {
		in.breaks(r.line, "the tc= references of class %.40q loop or nest more than %d deep: "+
			"its users cannot log in, and cap_mkdb fails", firstName(r.text), maxHops)
	}
	if len(r.missing) > 0 {
		in.breaks(in.lineOf(r, "tc="+r.missing[0]), "tc= names %.40q, which is no class: users of %.40q cannot log in",
			r.missing[0], firstName(r.text))
	}
}

// fewestFiles is about the least with which a shell can still load its libraries and run a command.
const fewestFiles = 16

var openFilesField = regexp.MustCompile(`:(openfiles(?:-cur|-max)?([=#])([^:]*))`)

// values names the first openfiles field of r that does not mean what it seems to.
func (in *inspection) values(r *record) {
	for _, m := range openFilesField.FindAllStringSubmatch(cString(r.text), -1) {
		field, value := m[1], m[3]
		if strings.HasPrefix(value, "@") {
			continue // a cancellation
		}
		n, rest, ok := parseCount(unescape(value))
		if m[2] == "#" {
			n, rest = parseHashed(value)
			ok = true
		}
		switch {
		case !ok:
			in.harms(in.lineOf(r, field), "%.40q is no number, so it counts as unset", field)
		case strings.Trim(rest, spaces) != "":
			in.harms(in.lineOf(r, field), "%.40q is read as %d: a count takes no suffix or separator", field, n)
		case 0 <= n && n < fewestFiles:
			in.harms(in.lineOf(r, field), "%.40q allows %d open files, too few to be sure of starting a shell", field, n)
		default:
			continue
		}
		return
	}
}

// lineOf returns the line of r on which text stands, or its first if text is split.
func (in *inspection) lineOf(r *record, text string) int {
	raw := in.raw(r)
	return r.line + strings.Count(raw[:max(0, strings.Index(raw, text))], "\n")
}

func (in *inspection) compilation(c Compilation) {
	if c.halt.line != 0 {
		in.breaks(c.halt.line, "%s", c.halt.why)
	}
	// The usual complaints have been explained in better words by now.
	if len(c.Stderr) > 0 && !slices.ContainsFunc(in.found, func(o Oddity) bool { return o.Breaks }) {
		in.breaks(c.firstWarning, "this record makes cap_mkdb say %.80q", strings.TrimPrefix(c.Stderr[0], "cap_mkdb: "))
	}
}

func (in *inspection) ending() {
	if rest := in.text[in.closed:]; strings.Trim(rest, spaces) != "" && rest[0] != '#' {
		in.breaks(in.lineAt(in.closed), "no newline closes the last record, so FreeBSD ignores all of it")
	}
}
