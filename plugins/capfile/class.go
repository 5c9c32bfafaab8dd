package capfile

import "fmt"

// Class names that mean something to FreeBSD.
const (
	defaultClass  = "default" // for users with no other
	rootClass     = "root"    // for uid 0 with no other
	daemonClass   = "daemon"  // for rc and the services that it starts
	personalClass = "me"      // applied after the user's class
)

// A User is an account in master.passwd.
type User struct {
	Name  string // may be empty
	UID   int
	Class string // the account's class field, which is usually empty
}

// wants returns the class that a login of u asks for.
func (u User) wants() string {
	switch {
	case u.Class != "":
		return u.Class
	case u.UID == 0:
		return rootClass
	}
	return defaultClass
}

// A Class is what a login gets.
type Class struct {
	Name       string // the class asked for, or "default" if FellBack
	Record     string // the first name of the record that answered
	FellBack   bool
	Soft, Hard Limit // on open files
	BadValue   bool  // an openfiles value was unreadable, and so skipped
}

// Apply returns the limits of a process of root's that takes on the class,
// given those that it had and kern.maxfilesperproc.
func (c Class) Apply(soft, hard, ceiling int64) (newSoft, newHard int64) {
	newHard = min(c.Hard.or(hard), ceiling)
	return min(c.Soft.or(soft), newHard), newHard
}

// A Fault is a reason for which FreeBSD refuses a login.
type Fault string

// The ways in which the lookup of a class fails.
const (
	Loop       Fault = "tc_loop"
	Unresolved Fault = "tc_unresolved"
	NoDefault  Fault = "no_default"

	absent Fault = "absent"
)

// A LookupError says that a class cannot be used, so that sshd and jexec -U refuse its users.
type LookupError struct {
	Class string
	Fault Fault
}

func (e *LookupError) Error() string {
	switch {
	case e.Fault == Loop:
		return fmt.Sprintf("class %q cannot log in: its tc= references loop, or nest more than %d deep", e.Class, maxHops)
	case e.Fault == Unresolved:
		return fmt.Sprintf("class %q cannot log in: one of its tc= references names no class", e.Class)
	case e.Class == defaultClass:
		return `class "default" cannot log in: it does not exist`
	}
	return fmt.Sprintf(`class %q cannot log in: it does not exist, and "default" is missing or broken`, e.Class)
}

// Class returns what u gets where no database stands beside the text. An error is a [*LookupError].
func (f *File) Class(u User) (Class, error) { return resolve(f.lookup, u) }

// Personal returns the record "me", which overrides the user's class, if there is a usable one.
func (f *File) Personal() (Class, bool) { return personal(f.lookup) }

// A lookup returns the expanded record of a name, as cgetent does.
type lookup func(name string) (full string, fault Fault)

func (f *File) lookup(name string) (string, Fault) {
	switch r := f.find(name); {
	case r == nil:
		return "", absent
	case r.loops():
		return "", Loop
	case r.unresolved:
		return cString(r.full), Unresolved
	default:
		return cString(r.full), ""
	}
}

func resolve(get lookup, u User) (Class, error) {
	name := u.wants()
	full, fault := get(name)
	if fault == "" {
		return newClass(name, full), nil
	}
	if fault != absent || name == personalClass {
		if fault == absent {
			fault = NoDefault
		}
		return Class{}, &LookupError{Class: name, Fault: fault}
	}
	if full, fault = get(defaultClass); fault != "" {
		return Class{}, &LookupError{Class: name, Fault: NoDefault}
	}
	class := newClass(defaultClass, full)
	class.FellBack = true
	return class, nil
}

func personal(get lookup) (Class, bool) {
	class, err := resolve(get, User{Class: personalClass})
	return class, err == nil
}

// newClass reads the limits of an expanded record. The -cur and -max forms beat
// the plain one wherever they stand, so a parent's can beat the child's.
func newClass(name, full string) Class {
	both, badBoth := number(full, "openfiles")
	soft, badSoft := number(full, "openfiles-cur")
	hard, badHard := number(full, "openfiles-max")
	if !soft.Set {
		soft = both
	}
	if !hard.Set {
		hard = both
	}
	return Class{Name: name, Record: firstName(full), Soft: soft, Hard: hard, BadValue: badBoth || badSoft || badHard}
}
