package relay

import (
	"regexp"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident"
)

// Projects that eetune 1.1 cured hold a copy of its plugin. That copy speaks this version, runs only under core 2.14 to 2.20,
// and leaves it to the relay to read the command lines of those releases.
const storedProtocol = 1

type storedRequest struct {
	// Marker is what become echoes ahead of the command.
	Marker string
	HangUp bool `json:"hang_up"`
}

// storedShape lacks become, whose command line eetune then builds.
var storedShape = shape{"/bin/sh -c '", 1, "'"}

func (k residentKey) leavesBecomeToRelay() bool { return k.shape == storedShape }

// readStored gives such a plugin's request the fields of today's.
func (req *request) readStored() (err error) {
	if req.Line, err = unwrap(req.Command, req.Marker); err != nil {
		return err
	}
	req.Shape, req.Terminal = storedShape, req.HangUp
	if !req.Sudoable {
		req.Step = storedStep(req.Line)
	}
	return nil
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

const safePath = `/[\w@%+=:,./-]*`

var (
	homeCommand  = regexp.MustCompile(`^echo (~[\w.-]*)$`)
	mkdirCommand = regexp.MustCompile("^\\( umask 77 && mkdir -p \"` echo " + safePath + " `\" ?&& mkdir \"` echo " +
		"(" + safePath + "/(ansible-tmp-[\\d.-]+)) `\" && echo ansible-tmp-[\\d.-]+=\"` echo " + safePath + " `\" \\)$")
	chmodCommand = regexp.MustCompile(`^chmod u\+x((?: ` + safePath + `)+)$`)
	rmCommand    = regexp.MustCompile(`^rm -f -r (` + safePath + `) > /dev/null 2>&1$`)
)

func storedStep(line string) *tempStep {
	if found := homeCommand.FindStringSubmatch(line); found != nil {
		return &tempStep{Do: askHome, Paths: found[1:]}
	} else if found := mkdirCommand.FindStringSubmatch(line); found != nil {
		return &tempStep{Do: resident.Mkdir, Paths: found[1:2], Prints: found[2] + "=" + found[1] + "\n"}
	} else if found := chmodCommand.FindStringSubmatch(line); found != nil {
		return &tempStep{Do: resident.Chmod, Paths: strings.Fields(found[1]), Mode: 0o100}
	} else if found := rmCommand.FindStringSubmatch(line); found != nil {
		return &tempStep{Do: resident.Remove, Paths: found[1:]}
	}
	return nil
}
