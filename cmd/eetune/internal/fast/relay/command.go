package relay

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident"
	"github.com/eetune/eetune/remote"
)

// This file is the one place that knows the command lines which Ansible's sh plugin builds.
// Each is accepted only if quoting its parts again, as Ansible does, gives the very same line.

var needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// quote is Python's shlex.quote.
func quote(word string) string {
	if needsNoQuotes.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
}

// lastWord returns the last word of a line, if that is quoted as Ansible quotes, and what stands before it.
func lastWord(line string) (before, word string, ok bool) {
	words, err := shellquote.Split(line)
	if err != nil || len(words) == 0 {
		return "", "", false
	}
	word = words[len(words)-1]
	before, ok = strings.CutSuffix(line, " "+quote(word))
	return before, word, ok
}

// unwrap takes off the shell that Ansible puts around a command, and become, if marker is set.
func unwrap(command, marker string) (string, error) {
	const errShell = plain("its shell is not /bin/sh")
	shell, script, ok := lastWord(command)
	script, sleeps := strings.CutSuffix(script, " && sleep 0")
	if !ok || !sleeps {
		return "", errNoModule
	} else if shell != "/bin/sh -c" {
		return "", errShell
	}
	if marker == "" {
		return script, nil
	}
	for range 2 { // su takes the shell's command line as one more word
		if shell, script, ok = lastWord(script); !ok {
			break
		}
		if inner, found := strings.CutPrefix(script, "echo "+marker+" ; "); found && strings.HasSuffix(" "+shell, " /bin/sh -c") {
			return inner, nil
		}
	}
	return "", errShell
}

// A moduleCommand is the line that runs a module.
type moduleCommand struct {
	environment [][2]string
	interpreter string
	// script is the wrapper's path. Without one, the wrapper is the command's input.
	script string
}

var (
	assignment = regexp.MustCompile(`^([A-Za-z_]\w*)=((?:'[^']*'|"'"|[\w@%+=:,./-]+)+) +`)
	// Anything more, such as flock or timeout in front of Python, has to run anew for each task.
	interpreterAndScript = regexp.MustCompile(`^((?:/usr/bin/env )?[\w@%+:,./~][\w@%+:,./~-]*(?: -[BEIOSsuv]+)*)(?: (/[\w@%+=:,./-]+/AnsiballZ_[\w.-]+))?$`)
)

func parseModuleCommand(line string) (c moduleCommand, ok bool) {
	for {
		found := assignment.FindStringSubmatch(line)
		if found == nil {
			break
		}
		value, err := shellquote.Split(found[2])
		if err != nil || len(value) != 1 || quote(value[0]) != found[2] || readAtStart.MatchString(found[1]) && strings.Contains(value[0], "\n") {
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
var readAtStart = regexp.MustCompile(`^(PYTHON|LD_|DYLD_|LC_|OPENSSL_|MALLOC_|GLIBC_|PYENV_|NSS_|RES_)|^(PATH|HOME|LANG|LANGUAGE|TZ|TZDIR|LOCPATH|GCONV_PATH|VIRTUAL_ENV|UNIXCONFDIR|UNIXUSRLIBDIR)$`)

// python returns the Python that the command would start.
func (c moduleCommand) python(nofile int) resident.Python {
	var exports string
	for _, variable := range c.environment {
		if readAtStart.MatchString(variable[0]) {
			exports += "export " + variable[0] + "=" + remote.Quote(variable[1]) + "; "
		}
	}
	return resident.Python{Command: exports + "exec " + c.interpreter, Interpreter: c.interpreter, Nofile: nofile}
}

// anyPython returns a Python for commands and files, which is needed before Ansible has found the host's.
// It imports nothing but the standard library, so it matters little which one it is.
func anyPython(known []string) resident.Python {
	candidates := slices.Concat([]string{"/usr/bin/python3", "/usr/local/bin/python3"}, known, []string{"python2.7"})
	candidates = slices.DeleteFunc(candidates, func(name string) bool { return !needsNoQuotes.MatchString(name) })
	return resident.Python{Command: "for python in " + strings.Join(candidates, " ") + `; do command -v "$python" >/dev/null && break; done; exec "$python" -ES`}
}

const safePath = `/[\w@%+=:,./-]*`

var (
	mkdirCommand = regexp.MustCompile("^\\( umask 77 && mkdir -p \"` echo (" + safePath + ") `\" ?&& mkdir \"` echo (" + safePath + "/(ansible-tmp-[\\d.-]+)) `\" && echo ([\\w.-]+)=\"` echo (" + safePath + ") `\" \\)$")
	chmodCommand = regexp.MustCompile(`^chmod u\+x((?: ` + safePath + `)+)$`)
	rmCommand    = regexp.MustCompile(`^rm -f -r (` + safePath + `) > /dev/null 2>&1$`)
)

// parseMkdir reads the command that makes a temporary folder, and says what it prints.
func parseMkdir(line string) (parent, folder, output string) {
	found := mkdirCommand.FindStringSubmatch(line)
	if found == nil || found[2] != strings.TrimSuffix(found[1], "/")+"/"+found[3] || found[4] != found[3] || found[5] != found[2] {
		return "", "", ""
	}
	return found[1], found[2], found[3] + "=" + found[2] + "\n"
}

func parseChmod(line string) (paths []string) {
	if found := chmodCommand.FindStringSubmatch(line); found != nil {
		return strings.Fields(found[1])
	}
	return nil
}

func parseRemove(line string) (folder string) {
	if found := rmCommand.FindStringSubmatch(line); found != nil {
		return strings.TrimSuffix(found[1], "/")
	}
	return ""
}
