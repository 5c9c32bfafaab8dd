//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// jailsDir holds the root folder of each running jail.
const jailsDir = "/var/jails"

// A jail is the parameters that jls knows.
type jail map[string]string

func jails() []jail {
	var all []jail
	entries, _ := os.ReadDir(jailsDir) // a jail has none
	for i, entry := range entries {
		path := filepath.Join(jailsDir, entry.Name())
		host, _ := os.ReadFile(path + settingsDir + "kern.hostname")
		all = append(all, jail{
			"jid": strconv.Itoa(i + 1), "name": entry.Name(), "path": path, "host.hostname": strings.TrimSpace(string(host)),
		})
	}
	return all
}

func jls(c call) error {
	if len(c.operands) == 0 {
		return untaught("the table for people")
	}
	for _, j := range jails() {
		var values []string
		for _, name := range c.operands {
			value, ok := j[name]
			if !ok {
				return fmt.Errorf("unknown parameter: %s", name)
			}
			values = append(values, value)
		}
		fmt.Println(strings.Join(values, " "))
	}
	return nil
}

// jexec applies a login class only with -U. Otherwise the caller's limits stay.
func jexec(c call) error {
	if len(c.operands) == 0 || c.has('l') || c.has('u') {
		return untaught(c.args...)
	}
	all, id := jails(), c.operands[0]
	i := slices.IndexFunc(all, func(j jail) bool { return j["name"] == id || j["jid"] == id })
	switch {
	case i < 0:
		return fmt.Errorf("jail %q not found", id)
	case os.Geteuid() != 0:
		return fmt.Errorf("jail_attach(%s): Operation not permitted", all[i]["jid"])
	}
	if err := errors.Join(syscall.Chroot(all[i]["path"]), os.Chdir("/")); err != nil {
		return err
	}
	if c.has('U') {
		if err := become(c.options['U']); err != nil {
			return err
		}
	}
	return execute(c.operands[1:])
}

func become(name string) error {
	all, i, err := findAccount(name)
	if err != nil || i < 0 {
		return fmt.Errorf("%s: no such user", name)
	}
	user := all[i]
	applied, err := classesOf(user, true)
	if err != nil {
		return fmt.Errorf("getpwclass: %s: Bad file descriptor", name)
	}
	return errors.Join(impose(os.Getpid(), applied), os.Setenv("HOME", user.home()), os.Setenv("USER", name),
		syscall.Setgroups(nil), syscall.Setgid(user.gid()), syscall.Setuid(user.uid()))
}
