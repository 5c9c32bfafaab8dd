package builtin

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/eetune/eetune/facts"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/host/limitcap"
	"github.com/eetune/eetune/plugins/plugintest"
	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/ssh"
	"github.com/eetune/eetune/testinfra/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }

// host starts a target, and returns it as backends see it over ssh.
func host(t *testing.T, prepare string) plugins.Subject {
	l := lab.ForTest(t)
	l.Setenv(t)
	l.MustStart(t, lab.Spec{Name: "web", Setup: "echo '* - nofile 8000' >/etc/security/limits.d/50-high.conf; " +
		"echo 127.0.0.1 localhost >/etc/hosts\n" + prepare})
	dialer := new(ssh.Dialer)
	t.Cleanup(func() { dialer.Close() })
	conn, err := dialer.Dial(t.Context(), ssh.Options{Host: "web", HostKeyChecking: true})
	if err != nil {
		t.Fatal(err)
	}
	s := plugins.Subject{
		Name: "web", Task: remote.Shell(conn), Admin: remote.Shell(remote.Become{}.Wrap(conn)),
		Preferences: plugins.Preferences{Nofile: 1024},
		Route:       plugins.Route{Connection: "ssh", LoginUser: "lab", Relogin: true},
		Profile:     &setup.Profile{Nofile: 8000, FQDN: "web"},
	}
	if s.Facts, err = facts.Gather(t.Context(), s.Task, facts.Python{Configured: "/usr/bin/python3"}); err != nil {
		t.Fatal(err)
	}
	return s
}

func named(name string) plugins.Backend {
	for _, backend := range Backends {
		if backend.Info().Name == name {
			return backend
		}
	}
	panic(name)
}

// login-conf runs the suite in its own package, on the FreeBSD stand-in.
func TestConformance(t *testing.T) {
	s := host(t, "")
	for _, backend := range Backends {
		if info := backend.Info(); len(info.Fixes) > 0 && info.Name != "login-conf" {
			t.Run(info.Name, func(t *testing.T) {
				finding := plugins.Finding{Cause: info.Fixes[0], Data: map[string]string{"collectors": "hardware"}}
				plugintest.Run(t, backend, plugintest.Case{Subject: s, Finding: finding,
					Watch: []string{"/etc", "/usr/local/bin"}})
				s := s
				s.Options, _ = info.Resolve(nil)
				candidates, err := backend.(plugins.Planner).Plan(t.Context(), s, finding)
				if err != nil || !slices.Contains(candidates[0].Expect, limitcap.HardLimitStays) {
					t.Errorf("it does not expect the hard limit to stay: %+v, %v", candidates, err)
				}
			})
		}
	}
}

func TestPlansAndRefusals(t *testing.T) {
	const limits = "/etc/security/limits.d/"
	sudo := func(s *plugins.Subject) { s.Route.Become, s.Facts.User = "sudo", "root" }
	for name, c := range map[string]struct {
		backend, prepare string
		adjust           func(*plugins.Subject)
		want             string // in the last file's path and text, or in the refusal
	}{
		"sorts after every drop-in": {"pam-limits", "touch " + limits + "zzz-site.conf", nil, "zzz-sitez-eetune-lab.conf"},
		"and after the vendor's": {"pam-limits",
			"mkdir -p /usr/etc/security/limits.d; touch /usr/etc/security/limits.d/zzz-vendor.conf", nil,
			"zzz-vendorz-eetune-lab.conf"},
		"conf= hides the drop-ins": {"pam-limits",
			"touch /etc/own; sed -i 's|pam_limits.so|& conf=/etc/own debug|' /etc/pam.d/sshd", nil,
			"add `lab soft nofile 1024` to /etc/own"},
		"conf= in an earlier service": {"pam-limits", "touch /etc/own; sed -i 's|pam_limits.so|& conf=/etc/own|' /etc/pam.d/sshd",
			sudo, "zz-eetune-root.conf"},
		"sudo applies root's entry": {"pam-limits", "", sudo, "root soft nofile 1024"},
		"sudo without pam_limits":   {"pam-limits", "sed -i /pam_limits/d /etc/pam.d/sudo", sudo, "lab soft nofile 1024"},
		"pam_limits by an include": {"pam-limits",
			"sed -i /pam_limits/d /etc/pam.d/sshd; echo 'session required pam_limits.so' >>/etc/pam.d/common-session", nil,
			"lab soft"},
		"no pam_limits on the route": {"pam-limits", "sed -i /pam_limits/d /etc/pam.d/sshd", nil, "no PAM service"},
		"a container has no login": {"pam-limits", "",
			func(s *plugins.Subject) { s.Route = plugins.Route{Connection: "podman"} }, "does not log in"},
		"a name that is a pattern": {"pam-limits", "",
			func(s *plugins.Subject) { s.Route.LoginUser = "@staff" }, "cannot name"},
		"someone else's file": {"wrapper", "echo mine >/usr/local/bin/eetune-python", nil, "is something else"},
		"the FQDN comes first": {"hosts-file", "printf '127.0.1.1 other' >>/etc/hosts",
			func(s *plugins.Subject) { s.Profile.FQDN = "web.example" }, "other\n127.0.1.2\tweb.example web #"},
		"a managed file": {"hosts-file", "echo '# Ansible managed' >>/etc/hosts", nil,
			"add this line to its template:\n127.0.1.1\tweb"},
		"a managed block is not": {"hosts-file", "echo '# BEGIN ANSIBLE MANAGED BLOCK' >>/etc/hosts", nil, "web # added"},
		"a runtime's mount":      {"hosts-file", "mount --bind /etc/hosts /etc/hosts", nil, "--add-host"},
		"a link":                 {"hosts-file", "mv /etc/hosts /etc/real; ln -s real /etc/hosts", nil, "is a link"},
		"DNS first":              {"hosts-file", "echo 'hosts: dns files' >/etc/nsswitch.conf", nil, "asks DNS before"},
	} {
		t.Run(name, func(t *testing.T) {
			s, backend := host(t, c.prepare), named(c.backend)
			s.Options, _ = backend.Info().Resolve(nil)
			if c.adjust != nil {
				c.adjust(&s)
			}
			candidates, err := plugintest.Dial(t, backend).Plan(t.Context(), s, plugins.Finding{})
			var got string
			if declined, ok := errors.AsType[*plugins.Declined](err); ok {
				got = declined.Reason
			} else if err == nil {
				got = candidates[0].Change.Files[0].Path + candidates[0].Change.Files[0].After.String()
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("got %q (%v), want %q", got, err, c.want)
			}
		})
	}
}
