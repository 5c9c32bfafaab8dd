//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/eetune/eetune/plugins/capfile"
)

const loginConf = "/etc/login.conf"

// classes is a login.conf or its database.
type classes interface {
	Class(capfile.User) (capfile.Class, error)
	Personal() (capfile.Class, bool)
}

// open returns what FreeBSD would read for path, or nil.
func open(path string, uid, gid int) classes {
	var s unix.Stat_t
	if unix.Lstat(path, &s) == nil {
		foreign := s.Uid != 0 && int(s.Uid) != uid
		writable := s.Mode&0o002 != 0 || s.Mode&0o020 != 0 && int(s.Gid) != gid
		if s.Mode&unix.S_IFMT != unix.S_IFREG || foreign || writable {
			return nil
		}
	}
	if db, err := readDB(path + ".db"); err == nil {
		return db
	}
	if file, err := readText(path); err == nil {
		return file
	}
	return nil
}

// classesOf returns the classes that a login applies, in order. An error refuses the login.
func classesOf(a account, personal bool) ([]capfile.Class, error) {
	var applied []capfile.Class
	system := open(loginConf, 0, 0)
	if system != nil {
		class, err := system.Class(capfile.User{UID: a.uid(), Class: a.class()})
		if err != nil {
			return nil, err
		}
		applied = append(applied, class)
	}
	for _, source := range []classes{open(a.home()+"/.login_conf", a.uid(), a.gid()), system} {
		if source == nil || !personal {
			continue
		}
		if me, ok := source.Personal(); ok {
			return append(applied, me), nil
		}
	}
	return applied, nil
}

// impose gives a process the limits that this one's would become under these classes.
func impose(pid int, applied []capfile.Class) error {
	// Go has raised its own soft limit, and shows the inherited one only to a child.
	out, err := exec.Command("/bin/sh", "-c", "ulimit -S -n; ulimit -H -n").Output()
	if err != nil {
		return err
	}
	var soft, hard, ceiling int64
	text, _ := setting("kern.maxfilesperproc")
	if _, err := fmt.Sscan(string(out)+text, &soft, &hard, &ceiling); err != nil {
		return err
	}
	for _, class := range applied {
		soft, hard = class.Apply(soft, hard, ceiling)
	}
	if pid == os.Getpid() {
		// Only this call stops Go from restoring the old limit at exec.
		return syscall.Setrlimit(unix.RLIMIT_NOFILE, &syscall.Rlimit{Cur: uint64(soft), Max: uint64(hard)})
	}
	return unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: uint64(soft), Max: uint64(hard)}, nil)
}

// pamClass runs under pam_exec. It refuses an account whose class is broken, and
// sets the limits of the sshd that called it, so once for a connection.
func pamClass(call) error {
	all, i, err := findAccount(os.Getenv("PAM_USER"))
	if err != nil || i < 0 {
		return fmt.Errorf("no such user (%w)", err)
	}
	applied, err := classesOf(all[i], all[i].uid() == 0)
	if err != nil || os.Getenv("PAM_TYPE") != "open_session" {
		return err
	}
	return impose(os.Getppid(), applied)
}

// su is installed setuid for the group wheel, and asks for no password.
func su(c call) error {
	if len(c.operands) != 3 || c.operands[0] != "root" || c.operands[1] != "-c" {
		return untaught(c.args...)
	}
	if syscall.Setuid(0) != nil || become("root") != nil {
		return errors.New("Sorry")
	}
	return execute([]string{"tcsh", "-c", c.operands[2]})
}

func limits(c call) error {
	n, err := strconv.ParseInt(c.options['n'], 10, 64)
	if err != nil {
		return untaught(c.args...)
	}
	class := capfile.Class{Soft: capfile.Limit{Set: true, Value: n}, Hard: capfile.Limit{Set: !c.has('S'), Value: n}}
	if err := impose(os.Getpid(), []capfile.Class{class}); err != nil {
		return err
	}
	return execute(c.operands)
}
