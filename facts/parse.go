package facts

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// answer holds the values that gather.sh printed under each key.
type answer map[string][]string

func (a answer) text(key string) string {
	if values := a[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// number is 0 for a figure that the target lacks.
func (a answer) number(key string) int64 {
	n, _ := parseLimit(a.text(key), 1)
	return int64(n)
}

func (a answer) osRelease(name string) string {
	for _, line := range a["os-release"] {
		if value, ok := strings.CutPrefix(line, name+"="); ok {
			return strings.Trim(value, `"'`)
		}
	}
	return ""
}

func parse(output string, python Python) (Facts, error) {
	a := answer{}
	for line := range strings.Lines(output) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		a[key] = append(a[key], value)
	}
	uname := strings.Fields(a.text("uname"))
	who, known := parseID(a.text("id"))
	limits := parseLimits(a["limit"], a["ulimit"])
	nofile, limited := limits["nofile"]
	if len(uname) < 4 || !known || !limited {
		return Facts{}, errors.New("reading limits: uname, id or ulimit gave no usable answer; " +
			"eetune needs a POSIX shell and utilities on the target")
	}

	f := Facts{
		OS: uname[0], Hostname: uname[1], Kernel: uname[2], Arch: uname[3],
		Distribution: a.osRelease("ID"), Version: a.osRelease("VERSION_ID"),
		MemoryBytes: cmp.Or(a.number("memory-kb")<<10, a.number("hw.memsize"), a.number("hw.physmem64"), a.number("hw.physmem")),
		CPUs:        int(cmp.Or(a.number("cpus"), a.number("hw.ncpu"))),
		Container:   a.text("container"),
		Init:        a.text("init"),
		Machine:     cmp.Or(a.text("machine"), bootTime.FindString(a.text("kern.boottime"))),
		User:        who.name, UID: who.uid, Invoker: a.text("invoker"), LoginClass: a.text("class"),
		NofileSoft: nofile.Soft, NofileHard: nofile.Hard, Limits: limits,
		NrOpen: a.number("fs.nr_open"), FileMax: a.number("fs.file-max"),
		MaxFiles: a.number("kern.maxfiles"), MaxFilesPerProc: a.number("kern.maxfilesperproc"),
		HasJournal: a.text("journal") != "",
	}
	if a.number("security.jail.jailed") == 1 {
		f.Container = "jail"
	}
	if f.System().LoginClasses && f.UID == 0 {
		f.LoginClass = cmp.Or(f.LoginClass, "root")
	} else if f.System().LoginClasses {
		f.LoginClass = cmp.Or(f.LoginClass, "default")
	}
	f.Interpreter, f.InterpreterStamp = python.choose(f, parseFound(a["python"]))
	f.NofileSource = nofileSource(f, who, a["pam"])
	return f, nil
}

// bootTime drops the local date that follows, which jails may print in other time zones.
var bootTime = regexp.MustCompile(`sec = \d+, usec = \d+`)

type identity struct {
	name   string
	uid    int
	gid    int
	groups []string
}

var (
	idLine  = regexp.MustCompile(`^uid=(\d+)(?:\((.*?)\))? gid=(\d+)(.*)`)
	idGroup = regexp.MustCompile(`\((.*?)\)`)
)

func parseID(line string) (identity, bool) {
	m := idLine.FindStringSubmatch(line)
	if m == nil {
		return identity{}, false
	}
	who := identity{name: cmp.Or(m[2], m[1])}
	who.uid, _ = strconv.Atoi(m[1])
	who.gid, _ = strconv.Atoi(m[3])
	for _, group := range idGroup.FindAllStringSubmatch(m[4], -1) {
		who.groups = append(who.groups, group[1])
	}
	return who, true
}
