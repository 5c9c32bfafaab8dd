package capfile

import "strings"

const (
	maxHops      = 32       // getcap calls a longer chain of tc= a loop
	maxExpansion = 64 << 20 // a few lines of tc= can double a record thirty times over
)

// An expansion is a record with each tc= replaced by the fields that it names.
type expansion struct {
	visited    bool
	hops       int // the longest chain of tc= that starts here
	full       string
	unresolved bool      // a tc= here or further up names nothing
	missing    []string  // the record's own tc= targets that do not exist
	parents    []*record // and those that do
}

func (e *expansion) loops() bool { return e.hops > maxHops }

// expand fills in r.expansion, once.
func (f *File) expand(r *record) {
	if r.visited {
		return
	}
	// Whoever reaches r before it is finished has gone round in a circle.
	r.visited, r.hops = true, maxHops+1

	visible := cString(r.text)
	fields := strings.SplitAfter(visible, ":")
	hops := 0
	for i := 1; i < len(fields); i++ {
		target, verdict := matchField(strings.TrimSuffix(fields[i], ":"), "tc", '=')
		if verdict == cancelled {
			break
		}
		if verdict == other {
			continue
		}
		parent := f.find(target)
		if parent == nil {
			hops = max(hops, 1)
			r.unresolved, r.missing = true, append(r.missing, target)
			// getcap puts back a colon here even where there was none.
			fields[i] = fields[i][:len(fields[i])-1] + ":"
			continue
		}
		f.expand(parent)
		hops = max(hops, parent.hops+1)
		r.unresolved = r.unresolved || parent.unresolved
		r.parents = append(r.parents, parent)
		if fields[i] = f.inherited(parent); f.budget < 0 {
			return
		}
	}
	if r.hops = hops; !r.loops() {
		r.full = strings.Join(fields, "") + r.text[len(visible):]
	}
}

// inherited returns the text that stands in for tc=parent.
func (f *File) inherited(parent *record) string {
	if f.budget -= len(parent.full); f.budget < 0 {
		return ""
	}
	fields := strings.TrimPrefix(parent.full[len(nameField(parent.full)):], ":")
	if strings.HasSuffix(parent.full, ":") {
		return fields
	}
	return fields + ":"
}

// A match is what one field means to the search for a capability.
type match int

const (
	other match = iota
	found
	cancelled
)

// matchField compares a field with a capability's name and kind, '=' or '#'.
func matchField(field, name string, kind byte) (string, match) {
	rest, ok := strings.CutPrefix(field, name)
	switch {
	case !ok || rest == "":
		return "", other
	case rest[0] == '@':
		return "", cancelled
	case rest[0] != kind:
		return "", other
	case strings.HasPrefix(rest[1:], "@"):
		return "", cancelled
	}
	return rest[1:], found
}

// capability returns the value of the first field of an expanded record that has this name and kind.
func capability(full, name string, kind byte) (string, bool) {
	_, fields, _ := strings.Cut(full, ":")
	for field := range strings.SplitSeq(fields, ":") {
		if value, verdict := matchField(field, name, kind); verdict != other {
			return value, verdict == found
		}
	}
	return "", false
}
