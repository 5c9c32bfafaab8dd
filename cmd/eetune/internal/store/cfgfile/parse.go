// Package cfgfile edits an ansible.cfg, and leaves every other byte of it alone.
package cfgfile

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A file is the text in lines, with the places of what Python's configparser reads in them.
type file struct {
	// lines have their line ends. The last was given one if it had none, and unended says so.
	lines   []string
	unended bool
	eol     string

	headers map[string]int // each section's line
	options []option
}

// An option is one key, whose value may go on over indented lines.
type option struct {
	section, key string
	first        int
	value        []span
}

// A span is a part of one line.
type span struct{ line, from, to int }

func (o *option) last() span { return o.value[len(o.value)-1] }

// isSpace is Python's, which has four more characters than Go's.
func isSpace(r rune) bool { return unicode.IsSpace(r) || 0x1c <= r && r <= 0x1f }

func trim(text string) string { return strings.TrimFunc(text, isSpace) }

// content returns where a line's text lies, less its comment and the space around it.
func content(line string) (from, to int) {
	from = len(line) - len(strings.TrimLeftFunc(line, isSpace))
	if strings.HasPrefix(line[from:], "#") {
		return from, from
	}
	to, afterSpace := len(line), true
	for i, r := range line {
		if r == ';' && afterSpace {
			to = i
			break
		}
		afterSpace = isSpace(r)
	}
	return from, max(len(strings.TrimRightFunc(line[:to], isSpace)), from)
}

func indentOf(line string) string { from, _ := content(line); return line[:from] }

// parse names no line's text in an error, as the file may hold a token.
func parse(text string) (*file, error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("it is not UTF-8, which Ansible needs")
	}
	if strings.HasPrefix(text, "\ufeff") {
		return nil, errors.New("it starts with a byte order mark, which Ansible cannot read")
	}
	f := &file{eol: "\n", headers: map[string]int{}, unended: text != "" && !strings.HasSuffix(text, "\n")}
	if first, _, ended := strings.Cut(text, "\n"); ended && strings.HasSuffix(first, "\r") {
		f.eol = "\r\n"
	}
	if strings.ContainsRune(strings.ReplaceAll(text, "\r\n", ""), '\r') {
		return nil, errors.New("it has a carriage return that ends no line, and Ansible takes only LF or CRLF for a line's end")
	}
	if f.unended {
		text += f.eol
	}
	var section string
	open, depth := false, 0 // whether a line that is indented deeper continues a value
	for line := range strings.Lines(text) {
		n := len(f.lines)
		f.lines = append(f.lines, line)
		from, to := content(line)
		words, indent := line[from:to], utf8.RuneCountInString(line[:from])
		closing, delimiter := strings.LastIndexByte(words, ']'), strings.IndexAny(words, "=:")
		switch {
		case words == "":
		case open && indent > depth:
			o := &f.options[len(f.options)-1]
			o.value = append(o.value, span{n, from, to})
		case words[0] == '[' && closing > 1:
			section, open = words[1:closing], false
			if _, twice := f.headers[section]; twice && section != "DEFAULT" {
				return nil, fmt.Errorf("line %d repeats a section", n+1)
			}
			f.headers[section] = n
		case section == "" || delimiter < 1:
			return nil, fmt.Errorf("line %d is neither a section nor a setting within one", n+1)
		default:
			key := strings.ToLower(strings.TrimRightFunc(words[:delimiter], isSpace))
			if f.find(section, key) != nil {
				return nil, fmt.Errorf("line %d repeats a setting", n+1)
			}
			value := strings.TrimLeftFunc(words[delimiter+1:], isSpace)
			f.options, open, depth = append(f.options, option{section, key, n, []span{{n, to - len(value), to}}}), true, indent
		}
	}
	return f, nil
}

func (f *file) find(section, key string) *option {
	for i, o := range f.options {
		if o.section == section && o.key == key {
			return &f.options[i]
		}
	}
	return nil
}

func (f *file) textAt(s span) string { return f.lines[s.line][s.from:s.to] }

func (f *file) valueOf(o *option) string {
	parts := make([]string, len(o.value))
	for i, s := range o.value {
		parts[i] = f.textAt(s)
	}
	return strings.Join(parts, "\n")
}

// values returns all that Ansible would read, by section and key.
func (f *file) values() map[[2]string]string {
	all := map[[2]string]string{}
	for _, o := range f.options {
		all[[2]string{o.section, o.key}] = f.valueOf(&o)
	}
	return all
}

func (f *file) String() string {
	text := strings.Join(f.lines, "")
	if f.unended {
		return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
	}
	return text
}

// Get returns a setting's value as it is written, and whether the file has the setting.
func Get(text, section, key string) (value string, found bool, err error) {
	f, err := parse(text)
	if err != nil {
		return "", false, err
	}
	value, found = f.values()[[2]string{section, key}]
	return value, found, nil
}
