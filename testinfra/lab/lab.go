// Package lab starts throwaway targets, each a real sshd with PAM and sudo in
// namespaces of its own, for tests, the demo and benchmarks.
//
// A program first moves into the lab's namespaces with [Enter] or [Main]. Then
// [New] or [ForTest] gives a [Lab], whose targets any command run with
// [Lab.Env] reaches by name.
package lab

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// A Lab is a set of targets, and the files with which a controller reaches them.
// It is safe for concurrent use.
type Lab struct {
	Dir        string
	Home       string
	Bin        string // first in PATH; holds ssh, scp and sftp bound to SSHConfig
	Key        string // private key that root and lab accept on every target
	KnownHosts string
	SSHConfig  string
	HostKey    string // the targets' public host key, as "type base64"

	mu      sync.Mutex
	targets []*Target
}

// New makes a lab in dir. Keep that path short: Ansible puts sockets below it.
func New(dir string) (*Lab, error) {
	if !inside() {
		return nil, errOutside
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	l := &Lab{
		Dir:        dir,
		Home:       dir + "/home",
		Bin:        dir + "/bin",
		Key:        dir + "/home/.ssh/id_ed25519",
		KnownHosts: dir + "/home/.ssh/known_hosts",
		SSHConfig:  dir + "/home/.ssh/config",
	}
	if err := errors.Join(os.MkdirAll(l.Home+"/.ssh", 0o700), os.MkdirAll(l.Bin, 0o755)); err != nil {
		return nil, err
	}
	if _, err := runSh(`for key; do ssh-keygen -q -t ed25519 -N '' -C '' -f "$key" || exit; done`,
		l.Key, dir+"/host_key"); err != nil {
		return nil, err
	}
	public, err := os.ReadFile(dir + "/host_key.pub")
	if err != nil {
		return nil, err
	}
	l.HostKey = strings.TrimSpace(string(public))
	return l, l.writeClientFiles()
}

func (l *Lab) writeClientFiles() error {
	config := fmt.Sprintf(`Include "%[1]s/extra.conf"
Include "%[1]s/targets.conf"
Host *
  User lab
  IdentityFile "%[2]s"
  UserKnownHostsFile "%[3]s"
  GlobalKnownHostsFile /dev/null
  StrictHostKeyChecking yes
  UpdateHostKeys no
  KexAlgorithms curve25519-sha256,curve25519-sha256@libssh.org
`, l.Dir, l.Key, l.KnownHosts)
	if err := errors.Join(l.appendTo(l.SSHConfig, config), l.appendTo(l.KnownHosts, "")); err != nil {
		return err
	}
	// OpenSSH finds ~ in passwd, not in $HOME, so only -F gives it another config.
	for _, tool := range []string{"ssh", "scp", "sftp"} {
		path, err := systemTool(tool)
		if err != nil {
			return err
		}
		script := fmt.Sprintf("#!/bin/sh\nexec %s -F %s \"$@\"\n", quote(path), quote(l.SSHConfig))
		if err := writeProgram(filepath.Join(l.Bin, tool), script); err != nil {
			return err
		}
	}
	return nil
}

// AddSSHConfig adds ssh_config blocks that take precedence over the lab's own.
func (l *Lab) AddSSHConfig(blocks string) error {
	return l.appendTo(l.Dir+"/extra.conf", "Match all\n"+blocks+"\n")
}

// Vars returns only the variables that Env sets.
func (l *Lab) Vars() []string {
	return []string{
		"HOME=" + l.Home,
		"PATH=" + l.Bin + ":" + os.Getenv("PATH"),
		"XDG_CACHE_HOME=" + l.Home + "/.cache",
		"XDG_CONFIG_HOME=" + l.Home + "/.config",
		"XDG_STATE_HOME=" + l.Home + "/.local/state",
		"ANSIBLE_SSH_CONTROL_PATH_DIR=" + l.Dir + "/cp",
		"SSH_AUTH_SOCK=",
		"LC_ALL=C.UTF-8", // Ansible refuses a locale that is not UTF-8
	}
}

// Env returns this process's environment, changed so that ssh, ansible and
// eetune reach targets by name, as the user lab, with host key checking on.
func (l *Lab) Env() []string {
	vars := l.Vars()
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, "ANSIBLE_") ||
			slices.ContainsFunc(vars, func(v string) bool { return strings.HasPrefix(v, name+"=") })
	})
	return append(inherited, vars...)
}

// Command prepares a command that runs on the controller with Env.
func (l *Lab) Command(name string, args ...string) *exec.Cmd {
	if own, err := exec.LookPath(filepath.Join(l.Bin, name)); err == nil {
		name = own
	}
	cmd := exec.Command(name, args...)
	cmd.Env = l.Env()
	return cmd
}

// Close stops every target. It leaves Dir in place.
func (l *Lab) Close() {
	l.mu.Lock()
	targets := l.targets
	l.targets = nil
	l.mu.Unlock()
	for _, t := range targets {
		t.Stop()
	}
}

func (l *Lab) appendTo(path, text string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}

// writeProgram writes from a child, because a descriptor open for writing here
// could leak into a concurrent fork and make the program "text file busy".
func writeProgram(path, text string) error {
	_, err := runSh(`printf %s "$2" >"$1" && chmod 755 "$1"`, path, text)
	return err
}

func installed(tool string) bool {
	_, inPath := exec.LookPath(tool)
	_, inSystem := systemTool(tool)
	return inPath == nil || inSystem == nil
}

// systemTool ignores PATH, which may lack sbin or hold another lab's wrappers.
func systemTool(tool string) (string, error) {
	for _, dir := range filepath.SplitList(systemPath) {
		if path, err := exec.LookPath(filepath.Join(dir, tool)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed", tool)
}

func runSh(script string, args ...string) (string, error) {
	cmd := exec.Command("/bin/sh", append([]string{"-c", script, "sh"}, args...)...)
	cmd.Env = []string{"PATH=" + systemPath}
	return output(cmd)
}

// output returns a command's stdout, and its stderr as part of any error.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), err
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
