package logins

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/lab"
)

func TestEetuneLogsInAsAnsibleDoes(t *testing.T) {
	for _, server := range []struct {
		name  string
		spec  lab.Spec
		sudos []string
	}{
		{"OpenSSH 9", lab.Spec{}, []string{"sudo"}},
		{"OpenSSH 10", lab.Spec{Systemd: true, SSHDConfig: noPenalties}, []string{"sudo", "sudo-rs"}},
	} {
		if server.spec.Systemd && !full() {
			continue
		}
		t.Run(server.name, func(t *testing.T) {
			t.Parallel()
			lab.Need(t, "ansible", "sshpass", "bash")
			l := lab.ForTest(t)
			routes := chooseRoutes(server.sudos, minorVersion(t, l))
			s := newSite(t, l, server.spec, routes)
			byEnv := map[string][]route{}
			for _, r := range routes {
				byEnv[r.env] = append(byEnv[r.env], r)
			}
			for _, env := range slices.Sorted(maps.Keys(byEnv)) {
				s.compare(t, byEnv[env], strings.Fields(env))
			}
			t.Logf("%d routes", len(routes))
		})
	}
}

func chooseRoutes(sudos []string, version int) []route {
	routes := slices.Concat(keyRoutes, passwordRoutes, hostKeyRoutes, proxyRoutes, suRoutes)
	for _, exe := range sudos {
		for _, r := range sudoRoutes {
			r.name, r.vars = strings.Replace(r.name, "sudo", exe, 1), strings.ReplaceAll(r.vars, "@SUDO", exe)
			// sudo-rs rewords the prompt, and ansible-core up to at least 2.20 waits for its own until the timeout.
			if r.ansibleMayFail = exe == "sudo-rs" && strings.Contains(r.vars, "become_password"); r.ansibleMayFail {
				r.vars += " ansible_timeout=10"
			}
			routes = append(routes, r)
		}
	}
	return slices.DeleteFunc(routes, func(r route) bool { return r.since > version || !r.short && !full() })
}

func (s *site) compare(t *testing.T, routes []route, env []string) {
	inventory := s.inventory(t, routes)
	run := func(name string, args ...string) (stdout, stderr string, log sshdLog) {
		before := len(s.server.Log())
		cmd := s.command(name, append(args, "-i", inventory, "--forks", "6")...)
		var out, errs bytes.Buffer
		cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, env...), &out, &errs
		_ = cmd.Run() // some routes are meant to fail
		return out.String(), errs.String(), readLog(s.settledLog(t)[before:])
	}
	const reached = "echo {{ inventory_hostname }} reached $(id -un)"
	played, complaints, ansibleLog := run("ansible", "all", "-m", "raw", "-a", reached)
	report, messages, eetuneLog := run("eetune", "facts", "--format", "json", "-vv")
	// A module needs more than a login, such as a remote_tmp that its user can write, so raw is no measure for it.
	module := []string{"all", "-m", "shell", "-a", reached, "-e", "ansible_python_interpreter=/usr/bin/python3"}
	fast, fastMessages, fastLog := run("eetune", slices.Concat([]string{"run", "--fast", "--", "ansible"}, module)...)
	t.Log(fastMessages)
	plain, _, _ := run("ansible", module...)
	if userIn(plain, "plain") == nobody && userIn(played, "plain") != nobody {
		t.Fatalf("the module failed on the simplest route, so it shows nothing:\n%s", plain)
	}
	if hosts := gjson.Get(report, "hosts").Array(); len(hosts) != len(routes) {
		t.Fatalf("eetune reported on %d of %d hosts:\n%s%s", len(hosts), len(routes), report, messages)
	}
	if eetuneLog.anonymous > ansibleLog.anonymous {
		t.Errorf("eetune left %d connections before naming a user, and Ansible %d", eetuneLog.anonymous, ansibleLog.anonymous)
	}

	for _, r := range routes {
		t.Run(r.name, func(t *testing.T) {
			host := gjson.Get(report, fmt.Sprintf("hosts.#(name==%q)", r.name))
			ours, theirs := cmp.Or(host.Get("facts.user").String(), nobody), userIn(played, r.name)
			if got, want := userIn(fast, r.name), userIn(plain, r.name); got != want && !r.ansibleMayFail {
				t.Errorf("Ansible's module reached %s, and over the fast connection %s:\n%s", want, got,
					regexp.MustCompile(`(?m)^`+r.name+` \|(.*\n){1,7}`).FindString(fast))
			}
			if want := cmp.Or(r.reaches, r.name); ours != theirs && !r.ansibleMayFail || ours != want && want != whoever {
				said := regexp.MustCompile(`(?m)^` + r.name + ` \|(.*\n){1,5}`).FindString(played)
				t.Errorf("Ansible reached %s and eetune %s, want %s\nAnsible: %s\neetune: %s", theirs, ours, want,
					cmp.Or(said, complaints), host.Get("error"))
			}
			if ours, theirs := eetuneLog.accepted[r.name], ansibleLog.accepted[r.name]; !maps.Equal(ours, theirs) {
				t.Errorf("sshd accepted %v from eetune, and %v from Ansible", ours, theirs)
			}
			if theirs != nobody && len(ansibleLog.accepted[r.name]) == 0 {
				t.Error("the login is not in sshd's log")
			}
			for who, log := range map[string]sshdLog{"eetune": eetuneLog, "the fast connection": fastLog} {
				for failure, n := range log.failed[r.name] {
					if allowed := ansibleLog.failed[r.name][failure]; n > allowed {
						t.Errorf("sshd logged %q %d times for %s, and %d for Ansible", failure, n, who, allowed)
					}
				}
			}
			if got := host.Get("error").String(); !strings.Contains(got, r.advice) {
				t.Errorf("the error %q lacks %q", got, r.advice)
			}
			system := regexp.MustCompile(`using the system ssh.* host=` + r.name + ` .*`).FindString(messages)
			if (system != "") != r.system {
				t.Errorf("want the system's ssh: %t; the log has %q", r.system, system)
			}
		})
	}
}

// userIn returns the user that a route has reached, from Ansible's output.
func userIn(output, route string) string {
	if m := regexp.MustCompile(`(?m)^` + route + ` reached ([\w-]+)`).FindStringSubmatch(output); m != nil {
		return m[1]
	}
	return nobody
}

// OpenSSH 10 blocks an address after about three refused logins. This server offers GSSAPI, and only ssh can use the route's key.
func TestSystemSSHDrawsNoPenalty(t *testing.T) {
	if !full() {
		t.Skip("part of make test-logins")
	}
	t.Parallel()
	lab.Need(t, "ansible")
	routes := []route{{name: "hashed", config: "IdentityFile @KEYS/hashed/%C\nGSSAPIAuthentication yes", authorized: "own"}}
	s := newSite(t, lab.ForTest(t), lab.Spec{Systemd: true, SSHDConfig: "GSSAPIAuthentication yes\n"}, routes)
	inventory := s.inventory(t, routes)
	for range 6 {
		output(t, s.command("eetune", "status", "-i", inventory))
	}
	output(t, s.command("ansible", "all", "-i", inventory, "-m", "ping"))
	if log := s.settledLog(t); strings.Contains(log, "penalty") || strings.Contains(log, "Connection closed by authenticating") {
		t.Errorf("sshd has penalised us:\n%s", log)
	}
}
