package relay

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/eetune/eetune/remote"
)

var needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// quote is Python's shlex.quote.
func quote(word string) string {
	if needsNoQuotes.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
}

// A moduleCommand is the line that runs a module. It is taken as one only if quoting its parts again gives the very same line.
type moduleCommand struct {
	environment [][2]string
	interpreter string
	// script is the wrapper's path. Without one, the wrapper is the command's input.
	script string
}

var (
	assignment = regexp.MustCompile(`^([A-Za-z_]\w*)=((?:'[^']*'|"'"|[\w@%+=:,./-]+)+) +`)
	// Anything more, such as flock or timeout in front of Python, has to run anew for each task.
	interpreterAndScript = regexp.MustCompile(`^((?:/usr/bin/env )?[\w@%+:,./~][\w@%+:,./~-]*(?: -[BEIOSsuv]+)*)` +
		`(?: (/[\w@%+=:,./-]+/AnsiballZ_[\w.-]+))?$`)
)

func parseModuleCommand(line string) (c moduleCommand, ok bool) {
	for {
		found := assignment.FindStringSubmatch(line)
		if found == nil {
			break
		}
		value, err := shellquote.Split(found[2])
		if err != nil || len(value) != 1 || quote(value[0]) != found[2] ||
			readAtStart.MatchString(found[1]) && strings.Contains(value[0], "\n") {
			return c, false
		}
		c.environment, line = append(c.environment, [2]string{found[1], value[0]}), line[len(found[0]):]
	}
	found := interpreterAndScript.FindStringSubmatch(line)
	if found == nil {
		return c, false
	}
	c.interpreter, c.script = found[1], found[2]
	return c, true
}

// readAtStart matches the variables that Python, the linker or the C library read only when a process starts,
// and those by which a script in front of Python may choose one.
var readAtStart = regexp.MustCompile(`^(PYTHON|LD_|DYLD_|LC_|OPENSSL_|MALLOC_|GLIBC_|PYENV_|NSS_|RES_)|` +
	`^(PATH|HOME|LANG|LANGUAGE|TZ|TZDIR|LOCPATH|GCONV_PATH|VIRTUAL_ENV|UNIXCONFDIR|UNIXUSRLIBDIR)$`)

// holdsNoFile matches those of them that lead a Python to no file of the user's.
var holdsNoFile = regexp.MustCompile(`^(LC_\w+|LANG|LANGUAGE|TZ|HOME|PATH)$`)

var systemPython = regexp.MustCompile(`^(/usr/local/bin|/usr/bin|/usr/libexec|/bin)/(platform-)?python[\d.]*( -\w+)*$`)

// A python is the one that a command would start.
type python struct {
	// line starts it from a shell.
	line string
	// own is empty for the system's Python. Otherwise it has what another task could find among the processes, or in use.
	own string
}

func (c moduleCommand) python() (p python) {
	isSystem := systemPython.MatchString(c.interpreter)
	for _, variable := range c.environment {
		if readAtStart.MatchString(variable[0]) {
			export := "export " + variable[0] + "=" + remote.Quote(variable[1]) + "; "
			if p.line += export; !isSystem || !holdsNoFile.MatchString(variable[0]) {
				p.own += export
			}
		}
	}
	if p.line += "exec " + c.interpreter; !isSystem {
		p.own += c.interpreter
	}
	return p
}

// anyPython returns a Python for commands and files, which is needed before Ansible has found the host's.
// It imports nothing but the standard library, so it matters little which one it is.
func anyPython(known []string) python {
	candidates := slices.Concat([]string{"/usr/bin/python3", "/usr/local/bin/python3"}, known, []string{"python2.7"})
	candidates = slices.DeleteFunc(candidates, func(name string) bool { return !needsNoQuotes.MatchString(name) })
	const search = `; do command -v "$python" >/dev/null && break; done; exec "$python" -ES`
	return python{line: "for python in " + strings.Join(candidates, " ") + search}
}
