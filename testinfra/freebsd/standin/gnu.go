//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// gnuDir holds the Linux tools that the stand-in has displaced.
const gnuDir = "/usr/libexec/gnu/"

func runGNU(name string, args []string) error {
	return syscall.Exec(gnuDir+name, append([]string{name}, args...), os.Environ())
}

// same hands a call whose options FreeBSD accepts to the GNU tool.
func same(c call) error {
	options := c.args[:len(c.args)-len(c.operands)]
	if len(c.operands) == 0 || slices.Contains(options, "--") {
		return runGNU(c.name, c.args)
	}
	return runGNU(c.name, slices.Concat(options, []string{"--"}, c.operands))
}

func head(c call) error {
	if strings.HasPrefix(c.options['n'], "-") {
		return fmt.Errorf("illegal line count -- %s", c.options['n'])
	}
	return same(c)
}

// sed's -i takes the next word as a suffix, and its patterns have no GNU escapes.
func sed(c call) error {
	if i := slices.Index(c.args, "-i"); i >= 0 && c.has('i') {
		c.args = slices.Replace(slices.Clone(c.args), i, i+2, "-i"+c.options['i'])
	}
	c.args = append([]string{"--posix"}, c.args...)
	return same(c)
}

func date(c call) error {
	var args []string
	if c.has('u') {
		args = append(args, "-u")
	}
	if c.has('r') {
		args = append(args, "-d", "@"+c.options['r'])
	}
	for _, format := range c.operands {
		args = append(args, strings.ReplaceAll(format, "%N", "N"))
	}
	return runGNU("date", args)
}

// wc pads its count, which breaks scripts that compare it as text.
func wc(c call) error {
	if len(c.options) != 1 || len(c.operands) > 1 {
		return untaught(c.args...)
	}
	cmd := exec.Command(gnuDir+"wc", c.args...)
	cmd.Stdin, cmd.Stderr = os.Stdin, os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return exitError{status: 1}
	}
	digits := strings.IndexAny(string(out), " \n")
	fmt.Printf("%8s%s", out[:digits], out[digits:])
	return nil
}

// daemon starts a command in a session of its own, and returns at once.
func daemon(c call) error {
	if len(c.operands) == 0 {
		return errors.New("usage: daemon [-cf] command arguments")
	}
	cmd := exec.Command(c.operands[0], c.operands[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if c.has('c') {
		cmd.Dir = "/"
	}
	if !c.has('f') {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	}
	return cmd.Start()
}
