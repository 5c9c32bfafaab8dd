package loginconf

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/capfile"
	"github.com/eetune/eetune/remote"
)

//go:embed survey.sh
var surveyScript string

// passwdFiles are those that pw usermod replaces.
var passwdFiles = []string{"/etc/master.passwd", "/etc/passwd", "/etc/pwd.db", "/etc/spwd.db"}

// A system is the state of a target's login classes.
type system struct {
	listing
	text  *plugins.Content
	file  *capfile.File
	rawDB *plugins.Content // nil if there is none
	db    *capfile.DB
	dbErr error
}

// survey reads login.conf and its database, and declines a file that FreeBSD would not read.
func survey(ctx context.Context, s plugins.Subject) (*system, error) {
	if err := plugins.NeedRoot(s); err != nil {
		return nil, err
	}
	found, err := list(ctx, s.Admin, append([]string{"/etc", textPath, dbPath}, passwdFiles...)...)
	if err != nil {
		return nil, err
	}
	info, ok := found.files[textPath]
	if !ok {
		return nil, plugins.Decline("there is no %s; restore it from the base system", textPath)
	}
	if flaw := info.distrusted(0, 0); flaw != "" {
		return nil, plugins.Decline("%s %s, so FreeBSD ignores it; "+
			"make it a regular file of root:wheel with mode 0644, which puts all of it in force", textPath, flaw)
	}
	sys := &system{listing: found}
	if sys.text, err = plugins.ReadFile(ctx, s.Admin, textPath); err != nil {
		return nil, err
	}
	if sys.file, err = parse(sys.text); err != nil {
		return nil, err
	}
	if sys.rawDB, err = plugins.ReadFile(ctx, s.Admin, dbPath); err != nil {
		return nil, err
	}
	sys.db, sys.dbErr = capfile.ReadDB([]byte(sys.rawDB.String()))
	return sys, nil
}

func parse(text *plugins.Content) (*capfile.File, error) {
	file, err := capfile.Parse([]byte(text.String()))
	if err != nil {
		return nil, plugins.Decline("%s: %v", textPath, err)
	}
	return file, nil
}

// usesDB reports whether logins read the database. If they read the text, they go on doing so.
func (sys *system) usesDB() bool { return !errors.Is(sys.dbErr, capfile.ErrNotDB) }

// pending names the classes that a rebuild of the database would change.
func (sys *system) pending() []string {
	if !sys.usesDB() {
		return nil
	}
	rebuilt := sys.file.Compile().DB
	if sys.db == nil || rebuilt == nil {
		return []string{"every class"}
	}
	return sys.db.Differences(rebuilt)
}

// A listing is the output of survey.sh.
type listing struct {
	files    map[string]fileInfo
	writable bool
	accounts []account
}

type account struct {
	capfile.User
	gid  int
	home string
}

func list(ctx context.Context, r remote.Runner, paths ...string) (listing, error) {
	script := "set --"
	for _, path := range paths {
		script += " " + remote.Quote(path)
	}
	out, err := remote.Output(ctx, r, remote.Script{Text: script + "\n" + surveyScript})
	if err != nil {
		return listing{}, fmt.Errorf("looking at %s: %w", textPath, err)
	}
	l := listing{files: map[string]fileInfo{}}
	for line := range strings.SplitSeq(string(out), "\n") {
		switch kind, rest, _ := strings.Cut(line, " "); kind {
		case "writable":
			l.writable = true
		case "account":
			if f := strings.Split(rest, ":"); len(f) == 5 {
				l.accounts = append(l.accounts, account{capfile.User{Name: f[0], UID: id(f[1]), Class: f[3]}, id(f[2]), f[4]})
			}
		case "file":
			var info fileInfo
			f := strings.SplitN(rest, " ", 6)
			_, err := fmt.Sscanf(rest, "%o %d %d %d %s", &info.mode, &info.uid, &info.gid, &info.links, &info.flags)
			if err != nil || len(f) < 6 {
				return listing{}, fmt.Errorf("stat printed %q, which is not what FreeBSD's prints", rest)
			}
			l.files[f[5]] = info
		}
	}
	return l, nil
}

// id reads a uid or gid. Entries for NIS have none, and count as somebody else.
func id(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		return -1
	}
	return n
}

func (l listing) account(name string) (account, error) {
	i := slices.IndexFunc(l.accounts, func(a account) bool { return a.Name == name })
	if i < 0 {
		return account{}, plugins.Decline("%q is not in /etc/master.passwd; "+
			"a directory's user gets a login class in the directory", name)
	}
	return l.accounts[i], nil
}

func (l listing) users() []capfile.User {
	users := make([]capfile.User, len(l.accounts))
	for i, a := range l.accounts {
		users[i] = a.User
	}
	return users
}

// changeable declines unless root can replace each of these files.
func (l listing) changeable(paths ...string) error {
	for _, path := range paths {
		for flag := range strings.SplitSeq(l.files[path].flags, ",") {
			pinned := strings.HasSuffix(flag, "unlnk") && path != "/etc" // a pinned folder's files can be replaced
			if pinned || strings.HasSuffix(flag, "chg") || strings.HasSuffix(flag, "appnd") {
				return plugins.Decline("%s has the flag %s, which stops even root; "+
					"clear it with `chflags no%[2]s %[1]s`, for a jail from its host", path, flag)
			}
		}
	}
	if !l.writable {
		return plugins.Decline("/etc is read-only; make the edit where it comes from, or use the backend module-rlimit")
	}
	return nil
}

type fileInfo struct {
	mode            uint32
	uid, gid, links int
	flags           string // as ls -o prints them
}

// distrusted says why FreeBSD would ignore a login.conf that is meant for this owner, or returns "".
func (f fileInfo) distrusted(uid, gid int) string {
	const typeBits, regular, symlink = 0o170000, 0o100000, 0o120000
	switch {
	case f.mode&typeBits == symlink:
		return "is a symbolic link"
	case f.mode&typeBits != regular:
		return "is not a regular file"
	case f.uid != 0 && f.uid != uid:
		return fmt.Sprintf("is owned by uid %d", f.uid)
	case f.mode&0o002 != 0:
		return "is writable by everyone"
	case f.mode&0o020 != 0 && f.gid != gid:
		return fmt.Sprintf("is writable by group %d", f.gid)
	}
	return ""
}
