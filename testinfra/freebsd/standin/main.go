//go:build linux

// Standin makes a Linux target answer as FreeBSD 13.2 does, for tests. It is
// one program under many names: FreeBSD's own tools, with their recorded output,
// and guards that keep GNU options from the tools that both systems have.
//
// What it has not been taught is an error, so that no test passes by accident.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// A tool is run with its options already parsed.
type tool struct {
	options string // as for getopt(3)
	run     func(c call) error
}

var tools = map[string]tool{
	"cap_mkdb":  {"bf:lv", capMkdb},
	"chflags":   {"", chflags},
	"daemon":    {"cf", daemon},
	"date":      {"nr:u", date},
	"fsync":     {"", func(c call) error { return runGNU("sync", c.operands) }},
	"head":      {"c:n:", head},
	"jexec":     {"lU:u:", jexec},
	"jls":       {"q", jls},
	"limits":    {"Sn:", limits},
	"mktemp":    {"dp:qu", same},
	"pam-class": {"", pamClass},
	"pw":        {"", pw},
	"sed":       {"Ee:f:i:nru", sed},
	"sha256":    {"q", sha256sum},
	"stat":      {"f:", stat},
	"su":        {"", su},
	"sysctl":    {"n", sysctl},
	"uname":     {"mnprs", uname},
	"wc":        {"clmw", wc},

	// FreeBSD's options, less those to which GNU gives another meaning.
	"chmod": {"Rfrvwx", same},
	"chown": {"HLPRfhv", same},
	"cmp":   {"i:ln:s", same},
	"cp":    {"HLPRafilnprsvx", same},
	"cut":   {"b:c:d:f:ns", same},
	"env":   {"0iS:u:v", same},
	"ln":    {"LPfinsv", same},
	"mkdir": {"m:pv", same},
	"mv":    {"finv", same},
	"rm":    {"IRdfirv", same},
	"tail":  {"Fc:fn:q", same},
	"touch": {"achmr:t:", same},
	"xargs": {"0E:I:L:P:n:rs:tx", same},
}

func main() {
	name := filepath.Base(os.Args[0])
	t, ok := tools[name]
	if !ok {
		for name := range tools {
			fmt.Println(name) // for the script that installs them
		}
		return
	}
	c, err := parse(name, t.options, os.Args[1:])
	if err == nil {
		err = t.run(c)
	}
	if err == nil {
		return
	}
	status := 1
	if e, ok := errors.AsType[exitError](err); ok {
		status = e.status
	}
	if err.Error() != "" {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
	}
	os.Exit(status)
}

type exitError struct {
	status  int
	message string
}

func (e exitError) Error() string { return e.message }

func untaught(what ...string) error {
	return fmt.Errorf("the stand-in has not been taught %q", strings.Join(what, " "))
}

// A call is a parsed command line.
type call struct {
	name     string
	args     []string
	options  map[byte]string
	operands []string
}

func (c call) has(option byte) bool { _, ok := c.options[option]; return ok }

// parse is BSD's getopt: no long options, and none after the first operand.
func parse(name, known string, args []string) (call, error) {
	c := call{name: name, args: args, options: map[byte]string{}}
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		letters := args[0][1:]
		if args = args[1:]; letters == "-" {
			break
		}
		for letters != "" {
			option, value := letters[0], ""
			at := strings.IndexByte(known, option)
			if at < 0 || option == ':' {
				return c, fmt.Errorf("illegal option -- %c", option)
			}
			if letters = letters[1:]; strings.HasPrefix(known[at+1:], ":") {
				switch {
				case letters != "":
					value, letters = letters, ""
				case len(args) > 0:
					value, args = args[0], args[1:]
				default:
					return c, fmt.Errorf("option requires an argument -- %c", option)
				}
			}
			c.options[option] = value
		}
	}
	c.operands = args
	return c, nil
}

// execute replaces this process with a command.
func execute(args []string) error {
	if len(args) == 0 {
		return untaught("no command")
	}
	path, err := exec.LookPath(args[0])
	if err != nil {
		return fmt.Errorf("execvp: %s: No such file or directory", args[0])
	}
	return syscall.Exec(path, args, os.Environ())
}
