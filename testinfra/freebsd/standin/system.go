//go:build linux

package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// settingsDir holds one file for each sysctl.
const settingsDir = "/etc/standin/"

func setting(name string) (string, bool) {
	value, err := os.ReadFile(settingsDir + name)
	return strings.TrimSpace(string(value)), err == nil
}

func sysctl(c call) (err error) {
	for _, name := range c.operands {
		switch value, ok := setting(name); {
		case !ok:
			fmt.Fprintf(os.Stderr, "sysctl: unknown oid '%s'\n", name)
			err = exitError{status: 1}
		case c.has('n'):
			fmt.Println(value)
		default:
			fmt.Printf("%s: %s\n", name, value)
		}
	}
	return err
}

func uname(c call) error {
	host, _ := setting("kern.hostname")
	var words []string
	for i, word := range []string{"FreeBSD", host, "13.2-RELEASE", "amd64", "amd64"} {
		if c.has("snrmp"[i]) || i == 0 && len(c.options) == 0 {
			words = append(words, word)
		}
	}
	fmt.Println(strings.Join(words, " "))
	return nil
}

func stat(c call) error {
	for _, path := range c.operands {
		var s unix.Statx_t
		if err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS, &s); err != nil {
			return fmt.Errorf("%s: stat: %w", path, err)
		}
		flags := "-"
		if s.Attributes&unix.STATX_ATTR_IMMUTABLE != 0 {
			flags = "schg"
		}
		line := strings.NewReplacer(
			"%p", strconv.FormatUint(uint64(s.Mode), 8), "%Lp", strconv.FormatUint(uint64(s.Mode&0o777), 8),
			"%u", fmt.Sprint(s.Uid), "%g", fmt.Sprint(s.Gid), "%l", fmt.Sprint(s.Nlink),
			"%z", fmt.Sprint(s.Size), "%m", fmt.Sprint(s.Mtime.Sec), "%Sf", flags,
		).Replace(c.options['f'])
		if line == "" || strings.Contains(line, "%") {
			return untaught(c.args...)
		}
		fmt.Println(line)
	}
	return nil
}

// chflags maps schg to Linux's immutable attribute, which binds root as well.
func chflags(c call) error {
	const immutable = 0x10
	if len(c.operands) != 2 || strings.TrimPrefix(c.operands[0], "no") != "schg" {
		return untaught(c.args...)
	}
	file, err := os.Open(c.operands[1])
	if err != nil {
		return err
	}
	defer file.Close()
	flags := 0
	if c.operands[0] == "schg" {
		flags = immutable
	}
	return unix.IoctlSetPointerInt(int(file.Fd()), unix.FS_IOC_SETFLAGS, flags)
}

func sha256sum(c call) error {
	if len(c.operands) == 0 {
		data, err := io.ReadAll(os.Stdin)
		fmt.Printf("%x\n", sha256.Sum256(data))
		return err
	}
	for _, path := range c.operands {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if !c.has('q') {
			fmt.Printf("SHA256 (%s) = ", path)
		}
		fmt.Printf("%x\n", sha256.Sum256(data))
	}
	return nil
}
