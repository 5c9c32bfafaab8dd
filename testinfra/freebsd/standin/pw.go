//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	masterPasswd = "/etc/master.passwd"
	publicPasswd = "/etc/pwd.db" // the same without hashes; here it is text
)

// An account is the ten fields of a line of master.passwd.
type account []string

func (a account) name() string  { return a[0] }
func (a account) uid() int      { n, _ := strconv.Atoi(a[2]); return n }
func (a account) gid() int      { n, _ := strconv.Atoi(a[3]); return n }
func (a account) class() string { return a[4] }
func (a account) home() string  { return a[8] }

// findAccount returns all accounts, and the index of the named one or -1.
func findAccount(name string) ([]account, int, error) {
	path := publicPasswd
	if os.Geteuid() == 0 {
		path = masterPasswd
	}
	data, err := os.ReadFile(path)
	var all []account
	for line := range strings.SplitSeq(strings.TrimSpace(string(data)), "\n") {
		all = append(all, strings.Split(line, ":"))
	}
	return all, slices.IndexFunc(all, func(a account) bool { return a.name() == name }), err
}

func pw(c call) error {
	if len(c.operands) < 2 {
		return untaught(c.args...)
	}
	verb, args := c.operands[0], c.operands[1:]
	if !strings.HasPrefix(args[0], "-") {
		args = append([]string{"-n"}, args...)
	}
	c, err := parse("pw", "L:n:", args)
	if err != nil {
		return err
	}
	all, i, err := findAccount(c.options['n'])
	switch {
	case err != nil:
		return err
	case i < 0:
		return exitError{67, fmt.Sprintf("no such user `%s'", c.options['n'])}
	case verb == "usershow":
		fmt.Println(strings.Join(all[i], ":")) // for root, with the hash
		return nil
	case verb != "usermod" || !c.has('L'):
		return untaught(verb)
	case os.Geteuid() != 0:
		return exitError{77, "you must be root"}
	}
	all[i][4] = c.options['L'] // whether the class exists or not
	var master, public string
	for _, a := range all {
		master += strings.Join(a, ":") + "\n"
		public += a.name() + ":*:" + strings.Join(a[2:], ":") + "\n"
	}
	if err := os.WriteFile(masterPasswd, []byte(master), 0o600); err != nil {
		return err
	}
	return os.WriteFile(publicPasswd, []byte(public), 0o644)
}
