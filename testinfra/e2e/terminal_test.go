package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
)

// converse runs eetune on a terminal of the given width. The script alternates what to wait for and what to type.
func (r *rig) converse(width uint16, command string, script ...string) (screen string, status int) {
	cmd := r.Command("sh", "-c", command)
	cmd.Dir, cmd.Env = r.project, append(cmd.Env, "TERM=xterm", "NO_COLOR=", "ANSIBLE_PIPELINING=1",
		"ANSIBLE_PYTHON_INTERPRETER="+fixedPython)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: width})
	r.must(err)
	defer terminal.Close()
	defer time.AfterFunc(3*time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	for buffer, seen := make([]byte, 4096), 0; ; {
		n, err := terminal.Read(buffer)
		if screen += string(buffer[:n]); err != nil {
			break
		}
		if len(script) > 0 && strings.Contains(screen[seen:], script[0]) {
			time.Sleep(200 * time.Millisecond) // a password prompt turns echo off after printing
			_, _ = terminal.WriteString(script[1])
			script, seen = script[2:], len(screen)
		}
	}
	if _ = cmd.Wait(); len(script) > 0 {
		r.Fatalf("never saw %q:\n%s", script[0], screen)
	}
	return screen, cmd.ProcessState.ExitCode()
}

func TestOnATerminal(t *testing.T) {
	t.Parallel()
	s := stage(t, "pam-limits")
	s.target.MustSh(t, `echo 'lab ALL=(ALL) ALL' >/etc/sudoers.d/lab; echo lab:`+marker+` | chpasswd
printf '#!/bin/sh\necho "$@" >>/run/syslog\n' >/usr/bin/logger; chmod 755 /usr/bin/logger`)
	s.old = s.files()
	const apply = "eetune apply -i hosts --nofile 1024 -K --reason 'change 42'"

	screen, status := s.converse(60, "NO_COLOR=1 "+apply, "BECOME password", marker+"\n", "Change 1 host? [y/N]", "\n")
	if status != 1 || regexp.MustCompile(`\x1b\[\d+m`).MatchString(screen) || !strings.Contains(screen, "\rcheck 0/1") ||
		!slices.Equal(s.files(), s.old) {
		t.Errorf("declining, without colour, gave status %d:\n%q", status, screen)
	}
	if !regexp.MustCompile(`(?m)^ +every new session of lab gets.{0,26}\r$`).MatchString(screen) {
		t.Errorf("prose is not wrapped to 60 columns:\n%s", screen)
	}

	screen, status = s.converse(100, apply, "BECOME password", marker+"\n", "[y/N]", "y\n")
	if status != 0 || !strings.Contains(screen, "\x1b[32mtuned") || strings.Contains(screen, marker) {
		t.Errorf("agreeing gave status %d:\n%s", status, screen)
	}
	// logger is a stand-in here, as the lab runs no syslog daemon.
	if log, _ := os.ReadFile(s.target.Path("/run/syslog")); !regexp.MustCompile(`eetune kept change=\S+ run=\S+ backend=pam-limits operator="\S+" reason="change 42"`).Match(log) {
		t.Errorf("syslog has %q", log)
	}

	// The password is asked for once, and Ctrl-C reaches the playbook.
	s.write("vault-pass", "sesame")
	s.write("secret.yml", "secret: value")
	s.expect(0, s.start("ansible-vault", "encrypt", "--vault-password-file", "vault-pass", "secret.yml"))
	s.write("site.yml", "- hosts: all\n  gather_facts: false\n  vars_files: [secret.yml]\n  tasks:\n    - raw: id -un\n"+
		"      become: true\n    - name: Waiting\n      raw: sleep 60\n")
	screen, status = s.converse(100, "exec eetune run -- ansible-playbook -vK --ask-vault-pass -i hosts site.yml",
		"Vault password", "sesame\n", "BECOME password", marker+"\n", "[Waiting]", "\x03")
	if strings.Count(screen, "BECOME password") != 1 || !strings.Contains(screen, `root\r\n`) ||
		strings.Contains(screen, "WRN") || status != 99 {
		t.Errorf("run gave status %d:\n%s", status, screen)
	}

	// The same holds where ansible.cfg asks.
	s.write("ansible.cfg", "[defaults]\nask_vault_pass = true\n[privilege_escalation]\nbecome_ask_pass = true\n")
	s.write("site.yml", "- hosts: all\n  gather_facts: false\n  tasks:\n    - raw: id -un\n      become: true\n")
	screen, status = s.converse(100, "eetune run -- ansible-playbook -v -e @secret.yml -i hosts site.yml", "Vault password",
		"sesame\n", "BECOME password", marker+"\n")
	if strings.Count(screen, " password") != 2 || !strings.Contains(screen, `root\r\n`) || strings.Contains(screen, "WRN") ||
		status != 0 {
		t.Errorf("run with prompts from ansible.cfg gave status %d:\n%s", status, screen)
	}
}
