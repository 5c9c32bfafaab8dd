package loginconf

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/eetune/eetune/facts"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/plugintest"
	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/testinfra/freebsd"
	"github.com/eetune/eetune/testinfra/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }

var finding = plugins.Finding{Cause: "nofile"}

func subject(user string, admin remote.Runner) plugins.Subject {
	s := plugins.Subject{
		Facts:       facts.Facts{OS: "FreeBSD", User: user, NofileSoft: 7546230},
		Route:       plugins.Route{Connection: "ssh", LoginUser: user, Relogin: true},
		Preferences: plugins.Preferences{Nofile: 4096},
		Admin:       admin,
	}
	if user != "root" {
		s.Facts.UID = 1001
	}
	return s
}

func wantDeclined(t *testing.T, err error, reason string) {
	t.Helper()
	if _, declined := errors.AsType[*plugins.Declined](err); !declined || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v, want to be declined with %q", err, reason)
	}
}

func TestWhoseClassCounts(t *testing.T) {
	ssh := func(become string, args ...string) plugins.Route {
		return plugins.Route{Connection: "ssh", LoginUser: "alice", Relogin: true, Become: become, BecomeArgs: args}
	}
	tests := []struct {
		name     string
		route    plugins.Route
		task     string
		want     string
		personal bool
		declined string
	}{
		{name: "ssh", route: ssh(""), task: "alice", want: "alice"},
		{name: "ssh as root", route: plugins.Route{LoginUser: "root", Relogin: true}, task: "root", want: "root", personal: true},
		{name: "sudo", route: ssh("sudo"), task: "root", want: "alice"},
		{name: "su to root", route: ssh("su"), task: "root", want: "root", personal: true},
		{name: "su -l", route: ssh("su", "su", "-l"), task: "www", want: "www", personal: true},
		{name: "sudo su -", route: ssh("su", "sudo", "-H", "/usr/bin/su", "-"), task: "www", want: "www", personal: true},
		{name: "su -lm", route: ssh("su", "su", "-lm"), task: "www", want: "alice"},
		{name: "su -m -l", route: ssh("su", "su", "-m", "-fl"), task: "www", want: "www", personal: true},
		{name: "su -c", route: ssh("su", "su", "-c", "mail"), task: "www", declined: "login class mail"},
		{name: "sudo -i", route: ssh("sudo", "sudo", "-i", "-p", "-c"), task: "www", want: "alice"},
		{name: "sudo -c -", route: ssh("sudo", "sudo", "-Hc", "-"), task: "www", want: "www", personal: true},
		{name: "su to another", route: ssh("su"), task: "www", want: "alice"},
		{name: "doas", route: ssh("doas"), task: "www", want: "www", personal: true},
		{name: "jexec -U", route: plugins.Route{Jail: "web", LoginUser: "www", Relogin: true}, task: "www",
			want: "www", personal: true},
		{name: "su after plain jexec", route: plugins.Route{Jail: "web", Become: "su"}, task: "root",
			want: "root", personal: true},
		{name: "plain jexec", route: plugins.Route{Connection: "jail", Jail: "web"}, task: "root", declined: "ansible_user=root"},
		{name: "local", route: plugins.Route{Connection: "local"}, task: "root", declined: "limits -S -n 4096"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := subject(test.task, nil)
			s.Route = test.route
			got, err := entryOf(s)
			if test.declined != "" {
				wantDeclined(t, err, test.declined)
			} else if err != nil || got.user != test.want || got.personal != test.personal {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
}

func TestDeclinesUnseen(t *testing.T) {
	s := subject("root", nil)
	_, err := backend{}.Plan(t.Context(), s, finding)
	wantDeclined(t, err, "needs root")
	s.Facts.OS = "OpenBSD"
	_, err = backend{}.Plan(t.Context(), s, finding)
	wantDeclined(t, err, "OpenBSD reads login.conf by other rules")
}

// discreet fails the test if a password hash comes back from the target.
type discreet struct {
	remote.Runner
	t *testing.T
}

func (d discreet) Run(ctx context.Context, script remote.Script) (remote.Result, error) {
	result, err := d.Runner.Run(ctx, script)
	if strings.Contains(string(result.Stdout)+string(result.Stderr), freebsd.Hash) {
		d.t.Errorf("a password hash left the target through:\n%s", script.Text)
	}
	return result, err
}

// A host is the stand-in, for the length of one subtest.
type host struct {
	*freebsd.Host
	t *testing.T
}

func use(t *testing.T, h *freebsd.Host) host {
	h.Preserve(t)
	return host{h, t}
}

func (h host) subject(user string) plugins.Subject { return subject(user, discreet{h.Root(), h.t}) }

func (h host) sh(script string) string { h.t.Helper(); return h.Sh(h.t, script) }

func (h host) plan(s plugins.Subject) plugins.Change {
	h.t.Helper()
	candidates, err := backend{}.Plan(h.t.Context(), s, finding)
	if err != nil {
		h.t.Fatal(err)
	}
	return candidates[0].Change
}

func (h host) execute(c plugins.Change) {
	h.t.Helper()
	for _, e := range c.Files {
		_, err := remote.Output(h.t.Context(), h.Root(), remote.Script{Text: "cat >" + e.Path, Stdin: e.After.Data})
		if err != nil {
			h.t.Fatal(err)
		}
	}
	for _, s := range c.Settings {
		h.sh("set -- " + remote.Quote(s.After) + "; " + s.Set)
	}
}

const (
	rebuild  = "; cap_mkdb /etc/login.conf"
	addClass = "echo late:umask=077:tc=default: >>/etc/login.conf"
)

func TestOnStandIn(t *testing.T) {
	h := freebsd.StandIn(t)
	for _, user := range []string{"root", freebsd.User} {
		t.Run("conformance for "+user, func(t *testing.T) {
			plugintest.Run(t, Backend, plugintest.Case{Subject: use(t, h).subject(user), Finding: finding})
		})
	}
	t.Run("refusals", func(t *testing.T) { testRefusals(t, h) })
	t.Run("plans", func(t *testing.T) { testPlans(t, h) })
	t.Run("undo", func(t *testing.T) { testUndo(t, h) })
}

func testRefusals(t *testing.T, standIn *freebsd.Host) {
	const fakeMkdb = `mv /usr/bin/cap_mkdb /tmp; printf '#!/bin/sh\n%s\n' `
	const realMkdb = "mv -f /tmp/cap_mkdb /usr/bin"
	tests := []struct{ name, setUp, tearDown, reason string }{
		{"stale database", addClass, "", "disagrees with /etc/login.conf about late"},
		{"damaged database", "dd if=/etc/login.conf.db bs=4096 count=2 of=/tmp/cut; mv /tmp/cut /etc/login.conf.db",
			"", "about every class"},
		{"symlink", "mv /etc/login.conf /tmp/real; ln -s /tmp/real /etc/login.conf", "", "is a symbolic link"},
		{"owner", "chown 1001 /etc/login.conf", "", "is owned by uid 1001"},
		{"world-writable", "chmod 666 /etc/login.conf", "", "writable by everyone"},
		{"group-writable", "chown 0:1001 /etc/login.conf; chmod 664 /etc/login.conf", "", "writable by group 1001"},
		{"missing", "rm /etc/login.conf", "", "there is no /etc/login.conf"},
		{"schg", "chflags schg /etc/login.conf.db", "", "chflags noschg /etc/login.conf.db"},
		{"read-only", "mount --rbind -o ro /etc /etc", "umount -l /etc", "read-only"},
		{"too large", "dd if=/dev/zero bs=1024 count=1025 >/etc/login.conf", "", "larger than 1 MiB"},
		{"broken", `printf 'default:x:\nroot:tc=gone:\n' >/etc/login.conf` + rebuild, "",
			`already broken; repair it first: line 2: tc= names "gone"`},
		{"CRLF", `printf 'default:\\\r\n\t:x:\r\n' >/etc/login.conf` + rebuild, "", "line 1: the line ends in CR LF"},
		{"personal file", "echo me:openfiles=unlimited: >/root/.login_conf", "",
			`"me" in /root/.login_conf sets the soft limit to infinity`},
		{"personal database", "cd /root; echo me:openfiles-cur=9999: >.login_conf; cap_mkdb .login_conf; : >.login_conf", "",
			"to 9999"},
		{"personal hard link", "cd /root; : >twin; ln twin .login_conf", "rm /root/twin", "is a hard link"},
		{"me in login.conf", "echo me:openfiles=9999: >>/etc/login.conf" + rebuild, "", `"me" in /etc/login.conf`},
		{"managed", "echo '# Ansible managed' >>/etc/login.conf", "", "root:\\\n\t:openfiles-cur=4096:\\\nthen run: cap_mkdb"},
		{"already lower", "echo default:openfiles=2048: >/etc/login.conf" + rebuild, "",
			"already gives root a soft limit of 2048"},
		{"cap_mkdb fails", fakeMkdb + "'exit 1' >/usr/bin/cap_mkdb; chmod 755 /usr/bin/cap_mkdb", realMkdb, "does not compile"},
		{"cap_mkdb warns", fakeMkdb + `'/tmp/cap_mkdb "$@"; echo oh >&2' >/usr/bin/cap_mkdb; chmod 755 /usr/bin/cap_mkdb`,
			realMkdb, "was expected"},
		{"cap_mkdb copies old records", fakeMkdb +
			`'/tmp/cap_mkdb "$@"; cp /etc/login.conf.db "$2.db"' >/usr/bin/cap_mkdb; chmod 755 /usr/bin/cap_mkdb`, realMkdb,
			"stored root otherwise"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			h := use(t, standIn)
			h.sh(test.setUp)
			defer h.sh(test.tearDown + "\n:")
			_, err := backend{}.Plan(t.Context(), h.subject("root"), finding)
			wantDeclined(t, err, test.reason)
			if left := h.sh("ls /tmp"); strings.Contains(left, "eetune") {
				t.Errorf("left in /tmp: %s", left)
			}
		})
	}
}

func testPlans(t *testing.T, standIn *freebsd.Host) {
	tests := []struct {
		name, setUp, user string
		adjust            func(*plugins.Subject)
		files, settings   int
		says              string
	}{
		{name: "root", user: "root", files: 2, says: "root and toor"},
		{name: "a user of class default", user: freebsd.User, files: 2, settings: 1, says: "moves to eetune-" + freebsd.User},
		{name: "a user alone in a class", setUp: "pw usermod " + freebsd.User + " -L staff", user: freebsd.User, files: 2,
			says: "in login class staff"},
		{name: "no database", setUp: "rm /etc/login.conf.db", user: "root", files: 1},
		{name: "a database that FreeBSD ignores", setUp: "echo garbage >/etc/login.conf.db", user: "root", files: 1},
		{name: "only comments are newer than the database", setUp: "echo '# note' >>/etc/login.conf", user: "root", files: 2},
		{name: "sshd ignores a user's own file", setUp: "echo me:openfiles=9999: >/home/" + freebsd.User + "/.login_conf",
			user: freebsd.User, files: 2, settings: 1},
		{name: "FreeBSD ignores a writable own file",
			setUp: "cd /root; echo me:openfiles=9999: >.login_conf; chmod 666 .login_conf", user: "root", files: 2},
		{name: "an oddity elsewhere", setUp: "echo news2:openfiles=64k: >>/etc/login.conf" + rebuild, user: "root", files: 2,
			says: "is read as 64"},
		{name: "forced", setUp: "echo '# Ansible managed' >>/etc/login.conf", user: "root", files: 2,
			adjust: func(s *plugins.Subject) { s.Preferences.Force = true }},
		{name: "a stale database by leave", setUp: addClass, user: "root", files: 2, says: "activates pending edits to late",
			adjust: func(s *plugins.Subject) { s.Options = plugins.Options{rebuildOption: "true"} }},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			h := use(t, standIn)
			h.sh(test.setUp + "\n:")
			s := h.subject(test.user)
			if test.adjust != nil {
				test.adjust(&s)
			}
			c := h.plan(s)
			if said := c.Summary + "\n" + strings.Join(c.Notes, "\n"); len(c.Files) != test.files ||
				len(c.Settings) != test.settings || !strings.Contains(said, test.says) {
				t.Errorf("%d files, %d settings:\n%s", len(c.Files), len(c.Settings), said)
			}
		})
	}
}

func testUndo(t *testing.T, standIn *freebsd.Host) {
	tests := []struct {
		name, later, declined string
		compiled              bool // the later edit is in the database
	}{
		{name: "a compiled edit stays in force", later: addClass + rebuild, compiled: true},
		{name: "a pending edit stays pending", later: addClass},
		{name: "one of each", later: addClass + rebuild + "; echo later:x: >>/etc/login.conf", declined: rebuildOption},
		{name: "the cap was edited", later: "sed -i '' s/cur=4096/cur=5000/ /etc/login.conf", declined: "has been edited"},
		{name: "the class has a new member", later: addClass + "; pw usermod nobody -L eetune-" + freebsd.User,
			declined: "nobody has since been put in class"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			h := use(t, standIn)
			s := h.subject(freebsd.User)
			want := h.sh("cat /etc/login.conf") + "\nlate:umask=077:tc=default:"
			applied := h.plan(s)
			h.execute(applied)
			h.sh(test.later)
			undo, err := backend{}.Undo(t.Context(), s, applied)
			if test.declined != "" {
				wantDeclined(t, err, test.declined)
				return
			} else if err != nil {
				t.Fatal(err)
			}
			h.execute(undo)
			if got := h.sh("cat /etc/login.conf"); got != want {
				t.Errorf("login.conf is now:\n%s", got)
			}
			db := h.sh("cat /etc/login.conf.db")
			if strings.Contains(db, "eetune") || strings.Contains(db, "late:") != test.compiled {
				t.Errorf("the database has the cap, or the later edit changed sides")
			}
			if class := h.sh(applied.Settings[0].Get); class != "" {
				t.Errorf("the user is still in class %q", class)
			}
			if again, err := (backend{}).Undo(t.Context(), s, applied); err != nil || !again.Empty() {
				t.Errorf("a second Undo gave %+v, %v", again.Summary, err)
			}
		})
	}
}
