package capfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// An Edit is a file in which one user has a soft limit on open files.
type Edit struct {
	Data   []byte
	Class  string // the class that gives the limit
	Assign bool   // the account must be moved to Class
}

// Cap gives u a soft limit of n open files, and changes nothing for anyone else.
//
// The limit becomes the first field of u's class, where it beats all others, if
// that class is u's alone. Otherwise u gets a class of its own that inherits the
// present one. Accounts lists the system's users; nil means that they are not
// known, and then only root's class counts as unshared.
func (f *File) Cap(u User, n int64, accounts []User) (Edit, error) {
	if n < fewestFiles || n == Infinity {
		return Edit{}, fmt.Errorf("%d is no usable limit on open files: choose %d or more", n, fewestFiles)
	}
	class, err := f.Class(u)
	if err != nil {
		return Edit{}, err
	}
	if class.Soft == (Limit{Set: true, Value: n}) {
		return Edit{Data: []byte(f.text), Class: class.Name}, nil
	}
	name, texts, err := f.candidates(u, class, n, accounts)
	if err != nil {
		return Edit{}, err
	}
	for _, text := range texts {
		if err = f.verify(text, class.Name, name, n); err == nil {
			return Edit{Data: []byte(text), Class: name, Assign: name != u.wants()}, nil
		}
	}
	return Edit{}, fmt.Errorf("class %q cannot be capped safely: %w", class.Name, err)
}

// candidates returns the class that is to hold the cap, and ways to write it, the tidiest first.
func (f *File) candidates(u User, class Class, n int64, accounts []User) (name string, texts []string, err error) {
	name = u.wants()
	if !f.private(name, u, accounts) {
		name = dedicatedName(u)
	}
	r := f.find(name)
	if r == nil {
		return name, f.withClass(mark{added: true, class: name, limit: n}, f.find(class.Name), class.Name), nil
	}
	if old, ok := f.markOf(name); ok && f.private(name, u, accounts) {
		text, err := f.renumber(old, n)
		return name, []string{text}, err
	}
	if name != u.wants() {
		return "", nil, fmt.Errorf("class %q exists and is not for this user alone: rename or remove it", name)
	}
	return name, []string{f.withField(mark{class: name, limit: n}, r)}, nil
}

// private reports whether a change to the class of this name would reach nobody but u.
func (f *File) private(name string, u User, accounts []User) bool {
	r := f.find(name)
	isIt := func(other string) bool { return other == name || r != nil && f.find(other) == r }
	isRoots := u.UID == 0 && name == rootClass
	switch {
	case r == nil && !isRoots:
		return false
	case accounts == nil && !isRoots && name != dedicatedName(u):
		return false
	case isIt(defaultClass) || isIt(daemonClass) || isIt(personalClass) || isIt(rootClass) && u.UID != 0:
		return false
	}
	inherits := func(child *record) bool {
		return slices.Contains(child.parents, r) || slices.Contains(child.missing, name)
	}
	shares := func(other User) bool { return other.UID != u.UID && isIt(other.wants()) }
	return !slices.ContainsFunc(f.records, inherits) && !slices.ContainsFunc(accounts, shares)
}

// plainName leaves room for a prefix in the 32 bytes that the kernel keeps of a class name.
var plainName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]{0,24}$`)

func dedicatedName(u User) string {
	if plainName.MatchString(u.Name) {
		return "eetune-" + u.Name
	}
	return fmt.Sprintf("eetune-%d", u.UID)
}

// withField makes the cap the first field of r, on a line of its own if r is laid out that way.
func (f *File) withField(m mark, r *record) string {
	at := r.start + strings.IndexByte(f.raw(r), ':') + 1
	field := m.field()
	if strings.HasPrefix(f.text[at:], continuation) {
		at, field = at+len(continuation), m.fieldLine()
	}
	return f.text[:r.start] + m.comment() + f.text[r.start:at] + field + f.text[at:]
}

// withClass adds a class after the last complete line. Failing that it goes
// above its parent, since cap_mkdb may never get as far as the end.
func (f *File) withClass(m mark, parent *record, parentName string) []string {
	block := m.comment() + m.heading() + "\t:tc=" + parentName + ":\n"
	return []string{
		f.text[:f.closed] + block + f.text[f.closed:],
		f.text[:parent.start] + block + f.text[parent.start:],
	}
}

// verify proves, by reading text as FreeBSD would, that its class named capped
// is f's class named from with a soft limit of n, and that nothing else moved.
func (f *File) verify(text, from, capped string, n int64) error {
	edited, err := Parse([]byte(text))
	if err != nil {
		return err
	}
	was, _ := f.lookup(from)
	now, fault := edited.lookup(capped)
	if fault != "" {
		return &LookupError{Class: capped, Fault: fault}
	}
	if newClass(capped, now).Soft.Value != n || !slices.Equal(withoutSoft(was), withoutSoft(now)) {
		return errors.New("the edit would change more than its soft limit")
	}
	if err := f.sameBut(edited, capped); err != nil {
		return err
	}
	if db := edited.Compile().DB; db != nil {
		if stored, _ := db.lookup(capped); stored != now {
			return errors.New("cap_mkdb would leave it out of the database")
		}
	}
	return nil
}

// sameBut checks that every name leads to the same record in edited as in f, those of one class aside.
func (f *File) sameBut(edited *File, class string) error {
	for _, side := range []*File{f, edited} {
		for name := range side.byName {
			if side.find(name) == side.find(class) {
				continue
			}
			was, oldFault := f.lookup(name)
			if now, fault := edited.lookup(name); now != was || fault != oldFault {
				return fmt.Errorf("class %q would change too", name)
			}
		}
	}
	return nil
}

func withoutSoft(full string) []string {
	return slices.DeleteFunc(fields(full), func(field string) bool { return strings.HasPrefix(field, softField) })
}
