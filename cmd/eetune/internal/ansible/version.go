package ansible

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"regexp"
)

const oldestVersion = "2.14"

var tooOld = regexp.MustCompile(`^(?:ansible (?:\[core )?)?(1\.\d+|2\.(?:\d|1[0-3]))\b`)

// CheckVersion refuses an Ansible that is too old.
func CheckVersion(version string) error {
	if old := tooOld.FindStringSubmatch(version); old != nil {
		return fmt.Errorf("this is Ansible %s, and eetune needs ansible-core %s or later; "+
			"2.16 is the last that reaches Python 2.7", old[1], oldestVersion)
	}
	return nil
}

// CheckInstalledVersion is CheckVersion for an Ansible that could not be asked a question.
func (a *Ansible) CheckInstalledVersion(ctx context.Context) error {
	version, _ := exec.CommandContext(ctx, cmp.Or(a.Program, "ansible"), "--version").Output()
	return CheckVersion(string(version))
}
