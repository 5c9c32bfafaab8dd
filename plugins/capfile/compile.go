package capfile

import (
	"iter"
	"strings"
)

// maxNameField is the size of the buffer into which cap_mkdb copies names, unchecked.
const maxNameField = 1024

// A Compilation is the outcome of cap_mkdb -v.
type Compilation struct {
	Status  int
	Records int      // the count that it prints
	Stderr  []string // one line each
	DB      *DB      // nil if it fails, for it then deletes the database

	halt         halt
	firstWarning int // the line of the record behind Stderr[0]
}

// A halt is the place where cap_mkdb gives up on the rest of a file. Line is 0 if it does not.
type halt struct {
	line int
	why  string
}

// Compile predicts what cap_mkdb does with the file when no database stands beside it.
// It exits 0 on many files that lock users out, some of them without a word.
func (f *File) Compile() Compilation {
	c := Compilation{DB: &DB{pairs: map[string]string{}}}
	for h := range headings(f.text) {
		if len(c.Stderr) == 0 {
			c.firstWarning = h.line
		}
		switch full, fault := f.lookup(before(h.names, "|")); {
		case !h.closed:
			return c.fail("file argument", halt{h.line, "no colon follows this line, so cap_mkdb fails and deletes the database"})
		case len(h.names) >= maxNameField-1:
			return c.fail("name field too long", halt{
				h.line, "more than 1 KiB stands between here and the next colon, which overruns a buffer in cap_mkdb",
			})
		case fault == Loop:
			return c.fail("potential reference loop detected", halt{})
		case fault == absent:
			c.halt = halt{h.line, "cap_mkdb stops here without a word, and leaves every later class out of the database"}
			return c
		default:
			c.store(full, fault == Unresolved)
		}
	}
	return c
}

func (c *Compilation) fail(message string, at halt) Compilation {
	c.warn(message)
	return Compilation{Status: 1, Stderr: c.Stderr, halt: at, firstWarning: c.firstWarning}
}

func (c *Compilation) warn(message string) { c.Stderr = append(c.Stderr, "cap_mkdb: "+message) }

// store files a record under its whole name field, and each alias as a pointer to that.
func (c *Compilation) store(full string, unresolved bool) {
	names, _, ok := strings.Cut(full, ":")
	if !ok {
		c.warn("no name field: " + full[:min(len(full), 20)])
		return
	}
	tag := tagRecord
	if unresolved {
		tag = tagUnresolved
		c.warn("record not tc expanded: " + names)
	}
	if c.duplicate(names) {
		return
	}
	c.DB.pairs[names] = tag + full + "\x00"
	c.Records++
	if !strings.Contains(names, "|") {
		return
	}
	pointer := tagAlias + names
	for start, i := 0, 0; i <= len(names); i++ {
		if i > start && (i == len(names) || names[i] == '|') {
			if alias := names[start:i]; !c.duplicate(alias) {
				c.DB.pairs[alias] = pointer
			}
			start = i + 1
		}
	}
}

func (c *Compilation) duplicate(key string) bool {
	_, taken := c.DB.pairs[key]
	if taken {
		c.warn("ignored duplicate: " + key)
	}
	return taken
}

// A heading is what cap_mkdb takes for the name field of a record.
type heading struct {
	line   int
	names  string
	closed bool // by a colon, before the end of the file
}

// headings follows cgetnext, which has its own idea of where records start:
// it reads physical lines, and a name runs on to the next colon on any line.
func headings(text string) iter.Seq[heading] {
	return func(yield func(heading) bool) {
		var open *heading
		number, continued := 0, false
		for line := range strings.Lines(text) {
			number++
			line = line[:len(line)-1] // the newline, or else the file's last byte
			if open == nil {
				skip := continued || line == "" || strings.IndexByte(spaces+":#", line[0]) >= 0
				if continued = strings.HasSuffix(line, `\`); skip {
					continue
				}
				open = &heading{line: number}
			}
			part, _, closed := strings.Cut(before(cString(line), `\`), ":")
			if len(open.names) < maxNameField {
				open.names += part
			}
			if open.closed = closed; closed {
				if !yield(*open) {
					return
				}
				open = nil
			}
		}
		if open != nil {
			yield(*open)
		}
	}
}
