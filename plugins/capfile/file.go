// Package capfile reads and edits FreeBSD's login.conf, bytes in and bytes out.
//
// It answers as getcap(3), login_cap(3) and cap_mkdb(1) do, quirks included:
// what a file seems to say matters less than what FreeBSD makes of it.
package capfile

import (
	"errors"
	"strings"
)

// MaxSize is the size of the largest file that Parse accepts.
const MaxSize = 1 << 20

// Errors of Parse.
var (
	ErrTooLarge   = errors.New("the file is larger than 1 MiB, which no login.conf is")
	ErrTooComplex = errors.New("the file's tc= references expand to more than 64 MiB")
)

// A File is a parsed login.conf. It never changes; edits return new bytes.
type File struct {
	text    string
	lines   []*record            // every logical line that a newline closes
	byName  map[string][]*record // in file order
	closed  int                  // offset after the last of lines; FreeBSD drops the rest
	budget  int                  // bytes that expansion may still produce
	records []*record            // lines, less comments and empty ones
}

// A record is one logical line.
type record struct {
	start, end int    // its bytes in the file, with the newline
	line       int    // the physical line on which it starts
	text       string // with continuations joined
	expansion
}

// Parse reads data. Any content is a valid file: see [File.Oddities] for what is wrong with it.
func Parse(data []byte) (*File, error) {
	if len(data) > MaxSize {
		return nil, ErrTooLarge
	}
	f := &File{text: string(data), byName: map[string][]*record{}, budget: maxExpansion}
	f.split()
	for _, r := range f.records {
		f.expand(r)
	}
	if f.budget < 0 {
		return nil, ErrTooComplex
	}
	return f, nil
}

// split joins continued lines first and only then looks for comments, as getcap does.
func (f *File) split() {
	var joined []byte
	line, first := 1, 1
	for i := range len(f.text) {
		if f.text[i] != '\n' {
			joined = append(joined, f.text[i])
			continue
		}
		line++
		if n := len(joined); n > 0 && joined[n-1] == '\\' {
			joined = joined[:n-1]
			continue
		}
		f.add(&record{start: f.closed, end: i + 1, line: first, text: string(joined)})
		joined, first, f.closed = joined[:0], line, i+1
	}
}

func (f *File) add(r *record) {
	f.lines = append(f.lines, r)
	if r.ignored() {
		return
	}
	f.records = append(f.records, r)
	for _, name := range r.names() {
		if name != "" {
			f.byName[name] = append(f.byName[name], r)
		}
	}
}

// find returns the first record that carries name, or nil. A run of aliases,
// such as "a|b", is a name too.
func (f *File) find(name string) *record {
	first, _, several := strings.Cut(name, "|")
	for _, r := range f.byName[first] {
		if !several || strings.Contains("|"+nameField(r.text)+"|", "|"+name+"|") {
			return r
		}
	}
	return nil
}

// raw returns r as it stands in the file.
func (f *File) raw(r *record) string { return f.text[r.start:r.end] }

func (r *record) ignored() bool { return r.text == "" || r.text[0] == '#' || r.text[0] == 0 }

func (r *record) names() []string { return strings.Split(nameField(r.text), "|") }

func nameField(text string) string { return before(cString(text), ":") }

func firstName(text string) string { return before(nameField(text), "|") }

// cString is as much of s as C sees.
func cString(s string) string { return before(s, "\x00") }

func before(s, separator string) string {
	head, _, _ := strings.Cut(s, separator)
	return head
}
