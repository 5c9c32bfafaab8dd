package capfile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	softField    = "openfiles-cur="
	continuation = "\\\n"
)

// A mark is the comment that Cap leaves above its work, for people and for Revert.
type mark struct {
	added bool // the whole class, and not just one field
	class string
	limit int64
}

var markComment = regexp.MustCompile(`^# eetune (capped|added) class (".*"): soft limit of (\d+) open files\n$`)

func (m mark) comment() string {
	verb := "capped"
	if m.added {
		verb = "added"
	}
	return fmt.Sprintf("# eetune %s class %q: soft limit of %d open files\n", verb, m.class, m.limit)
}

func (m mark) field() string     { return fmt.Sprintf("%s%d:", softField, m.limit) }
func (m mark) fieldLine() string { return "\t:" + m.field() + continuation }
func (m mark) heading() string   { return m.class + ":" + continuation + m.fieldLine() }

func (f *File) marks() []mark {
	var marks []mark
	for _, r := range f.lines {
		parts := markComment.FindStringSubmatch(f.raw(r))
		if parts == nil {
			continue
		}
		class, badClass := strconv.Unquote(parts[2])
		limit, badLimit := strconv.ParseInt(parts[3], 10, 64)
		if badClass == nil && badLimit == nil {
			marks = append(marks, mark{added: parts[1] == "added", class: class, limit: limit})
		}
	}
	return marks
}

func (f *File) markOf(class string) (mark, bool) {
	for _, m := range f.marks() {
		if m.class == class {
			return m, true
		}
	}
	return mark{}, false
}

// Revert takes out of f the cap that turned before into after, and keeps all
// that was edited since. It refuses if the cap's own lines were, or if another
// class has come to depend on a class that would go.
func (f *File) Revert(before, after *File) ([]byte, error) {
	earlier := before.marks()
	for _, m := range after.marks() {
		if slices.Contains(earlier, m) {
			continue
		}
		if old, ok := before.markOf(m.class); ok {
			text, err := f.renumber(m, old.limit)
			return []byte(text), err
		}
		text, err := f.remove(m)
		return []byte(text), err
	}
	return []byte(f.text), nil
}

// renumber gives a cap another limit.
func (f *File) renumber(m mark, limit int64) (string, error) {
	next := m
	next.limit = limit
	r := f.find(m.class)
	if r == nil || !strings.Contains(f.raw(r), ":"+m.field()) {
		return "", m.edited()
	}
	return f.rewrite(m, next.comment(), r, strings.Replace(f.raw(r), ":"+m.field(), ":"+next.field(), 1)), nil
}

// remove takes out a cap, or what is left of one that someone has taken out by hand.
func (f *File) remove(m mark) (string, error) {
	r := f.find(m.class)
	if r == nil {
		return f.rewrite(m, "", nil, ""), nil
	}
	raw := f.raw(r)
	if m.added {
		parent, ok := strings.CutPrefix(raw, m.heading()+"\t:tc=")
		if !ok || strings.Count(parent, ":") != 1 || !strings.HasSuffix(parent, ":\n") {
			return "", m.edited()
		}
		for _, child := range f.records {
			if slices.Contains(child.parents, r) {
				return "", fmt.Errorf("class %q on line %d now inherits from %q: give it another parent first",
					firstName(child.text), child.line, m.class)
			}
		}
		return f.rewrite(m, "", r, ""), nil
	}
	head, tail, ok := strings.Cut(raw, ":"+m.field())
	switch {
	case !ok && strings.Contains(raw, softField):
		return "", m.edited()
	case !ok:
	case strings.HasSuffix(head, "\n\t") && strings.HasPrefix(tail, continuation):
		raw = strings.TrimSuffix(head, "\t") + strings.TrimPrefix(tail, continuation)
	default:
		raw = head + ":" + tail
	}
	return f.rewrite(m, "", r, raw), nil
}

func (m mark) edited() error {
	return fmt.Errorf("the cap in class %q has been edited since eetune wrote it: take out the cap and its comment by hand",
		m.class)
}

// rewrite returns the file with new text for m's comment and for the record r.
func (f *File) rewrite(m mark, comment string, r *record, raw string) string {
	var out strings.Builder
	old := m.comment()
	for _, line := range f.lines {
		switch {
		case line == r:
			out.WriteString(raw)
		case f.raw(line) == old:
			out.WriteString(comment)
		default:
			out.WriteString(f.raw(line))
		}
	}
	return out.String() + f.text[f.closed:]
}
