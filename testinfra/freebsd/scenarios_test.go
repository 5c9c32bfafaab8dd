package freebsd

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	nofile    = "1024"
	loginConf = " --backend login-conf --nofile " + nofile
	apply     = "apply --yes" + loginConf
	undo      = "undo --yes"
	poll      = 100 * time.Millisecond

	asRoot   = "fbsd ansible_host=HOST ansible_user=root"
	asUser   = "fbsd ansible_host=HOST ansible_user=" + User + " ansible_become_method=su"
	jailLine = Jail + " ansible_connection=jail"
)

// scenarios run alike on the stand-in and on a real host.
var scenarios = []struct {
	name, inventory string
	run             func(*testing.T, project)
}{
	{"a jail with -U, undone by the script", jailLine + " ansible_user=root", jailWithUser},
	{"root over ssh", asRoot, rootOverSSH},
	{"a user over ssh, undone around a later edit", asUser, userOverSSH},
	{"a jail without -U", jailLine, jailWithoutUser},
	{"a wrapper through sshjail", Jail + "@HOST ansible_connection=sshjail ansible_user=root", wrapperInJail},
	{"a jail's user through jailexec", Jail +
		" ansible_connection=jailexec ansible_user=root ansible_jail_host=HOST ansible_jail_privilege_escalation=none " +
		"ansible_jail_user=" + User, userInJail},
	{"a host's jails", asRoot, hostsJails},
	{"an unknown jail", "nosuch ansible_connection=jail", unknownJail},
	{"a broken candidate", asRoot, brokenCandidate},
	{"a cap that locks the user out", asUser, lockOut},
	{"the revert timer", asUser, revertTimer},
	{"the revert at boot", asUser, revertAtBoot},
}

// tune applies a fix, which must be this backend's and gain time.
func (p project) tune(backend, args string) result {
	p.t.Helper()
	r := p.run(0, "tuned", args)
	if r.Facts.OS != "FreeBSD" || r.nofile().Backend != backend || r.After.Median <= 0 || r.After.Median >= r.Before.Median {
		p.t.Errorf("want a gain by %s, got %s", backend, brief([]result{r}))
	}
	p.t.Logf("setup took %.0f ms before %v and %.0f ms after %v", r.Before.Median, r.Before.Samples,
		r.After.Median, r.After.Samples)
	return r
}

func rootOverSSH(_ *testing.T, p project) {
	original := p.state()
	p.tune("login-conf", "apply --yes --nofile "+nofile)
	p.wantCapped(true, login(p.Host, "root"))
	p.wantCapped(false, login(p.Host, User))
	p.run(0, "undone", undo)
	p.wantCapped(false, login(p.Host, "root"))
	p.wantState(original, "after undo")
}

func userOverSSH(t *testing.T, p project) {
	const laterEdit = "echo late:umask=077:tc=default: >>/etc/login.conf && cap_mkdb /etc/login.conf"
	p.Sh(t, "cp /etc/login.conf /tmp/original && "+laterEdit)
	want := p.state()
	p.Sh(t, "cat /tmp/original >/etc/login.conf && rm /tmp/original && cap_mkdb /etc/login.conf")

	p.tune("login-conf", apply)
	p.wantCapped(true, login(p.Host, User))
	p.wantCapped(false, login(p.Host, "root"))
	p.Sh(t, laterEdit)
	p.run(0, "undone", undo)
	p.wantCapped(false, login(p.Host, User))
	p.wantState(want, "after undo")
}

func jailWithUser(t *testing.T, p project) {
	original := p.state()
	r := p.tune("login-conf", apply)
	p.wantCapped(true, jexec("root"))
	p.wantCapped(false, jexec(""))
	p.wantCapped(false, login(p.Host, "root"))
	if len(r.Changes) != 1 {
		t.Fatalf("want one change, got %+v", r.Changes)
	}
	p.Sh(t, InJail("sh "+r.Changes[0].Script))
	p.wantState(original, "after the undo script")
	p.run(0, "ok", "status")
}

// jailWithoutUser is the inventory line on which editing login.conf does nothing.
func jailWithoutUser(t *testing.T, p project) {
	original := p.state()
	r := p.tune("module-rlimit", "apply --yes --nofile "+nofile)
	if !strings.Contains(r.refusal(), "ansible_user=root") {
		t.Errorf("login-conf gave no remedy: %q", r.refusal())
	}
	p.wantState(original, "with module-rlimit")
	set := func() bool {
		settings, _ := os.ReadFile(filepath.Join(p.dir, ".eetune", "settings.json"))
		return strings.Contains(string(settings), "ansible_python_module_rlimit_nofile")
	}
	applied := set()
	if p.run(0, "undone", undo); !applied || set() {
		t.Errorf("the variable was set: %v, and is still set: %v", applied, set())
	}
}

func wrapperInJail(t *testing.T, p project) {
	original := p.state()
	p.tune("wrapper", "apply --yes --backend wrapper --nofile "+nofile)
	const script = `/usr/local/bin/eetune-python -c 'import os; print(os.sysconf("SC_OPEN_MAX"))'`
	if got := p.Sh(t, "test ! -e /usr/local/bin/eetune-python && "+InJail(script)); got != nofile {
		t.Errorf("under the wrapper, the limit is %s", got)
	}
	p.run(0, "undone", undo)
	p.wantState(original, "after undo")
}

func userInJail(_ *testing.T, p project) {
	original := p.state()
	p.tune("login-conf", apply)
	p.wantCapped(true, jexec(User))
	p.wantCapped(false, jexec("root"))
	p.run(0, "undone", undo)
	p.wantState(original, "after undo")
}

// hostsJails also shows that check writes nothing, and that a stale database stops only its own system.
func hostsJails(t *testing.T, p project) {
	p.Sh(t, "echo pending:tc=default: >>/etc/login.conf")
	original := p.state()
	all := p.runAll(0, "check --jails"+loginConf)
	inJail := slices.IndexFunc(all, func(r result) bool { return strings.Contains(r.Name, Jail) })
	if inJail < 0 || all[inJail].Status != "tunable" || all[0].Status != "advice" ||
		!strings.Contains(all[0].refusal(), "pending") {
		t.Errorf("want advice for the host and a plan for its jail, got %s", brief(all))
	}
	p.wantState(original, "after check")
}

func unknownJail(t *testing.T, p project) {
	if r := p.run(4, "unreachable", "check"); !strings.Contains(r.Error, "unknown or stopped") {
		t.Errorf("the error is %q", r.Error)
	}
}

// brokenCandidate spoils the text on its way into cap_mkdb, which still exits 0.
func brokenCandidate(t *testing.T, p project) {
	original := p.state()
	p.Sh(t, `mv /usr/bin/cap_mkdb /var/tmp && cat >/usr/bin/cap_mkdb <<'END' && chmod 755 /usr/bin/cap_mkdb
#!/bin/sh
sed -i '' s/tc=default/tc=gone/ "$2" && exec /var/tmp/cap_mkdb "$@"
END`)
	defer p.Sh(t, "mv -f /var/tmp/cap_mkdb /usr/bin")
	if r := p.run(0, "advice", apply); !strings.Contains(r.refusal(), "record not tc expanded") {
		t.Errorf("the reason is %q", r.refusal())
	}
	p.wantState(original, "after the refusal")
}

// whenCapped makes each ssh command of the user's run script first, if its login got the cap.
func (p project) whenCapped(script string) {
	p.t.Helper()
	const keys = "/home/" + User + "/.ssh/authorized_keys"
	p.Sh(p.t, `cat >/var/tmp/gate <<'END'
[ "$(ulimit -S -n)" != `+nofile+` ] || { `+script+`; }
exec /bin/sh -c "$SSH_ORIGINAL_COMMAND"
END
chmod 644 /var/tmp/gate && cp `+keys+` /var/tmp/keys && sed 's|^|command="/bin/sh /var/tmp/gate" |' /var/tmp/keys >`+keys)
	p.t.Cleanup(func() { p.Sh(p.t, "cat /var/tmp/keys >"+keys+" && rm /var/tmp/keys /var/tmp/gate") })
}

func lockOut(_ *testing.T, p project) {
	original := p.state()
	p.whenCapped("exit 1")
	p.run(2, "reverted", apply)
	p.wantState(original, "after the rollback")
	p.wantCapped(false, login(p.Host, User))
}

// killWithTheChangeInForce kills the controller while it waits for its first login under the cap.
// It returns the process ID of the revert timer.
func (p project) killWithTheChangeInForce() (timer string) {
	t, original := p.t, p.state()
	p.whenCapped(": >/tmp/capped; cat >/dev/null; exit 1")
	defer p.Sh(t, "rm -f /tmp/capped")
	cmd := p.command(apply)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for !p.has("/tmp/capped") {
		select {
		case err := <-ended:
			t.Fatalf("eetune ended without a login under the cap: %v", err)
		case <-time.After(poll):
		}
	}
	if err := cmd.Process.Kill(); err != nil || <-ended == nil || p.state() == original {
		t.Fatalf("eetune was not killed with its change in force: %v", err)
	}
	return p.Sh(t, "pgrep -n -f '/var/db/eetune/changes/.*/undo.sh [t]imer'")
}

func revertTimer(t *testing.T, p project) {
	original := p.state()
	timer := p.killWithTheChangeInForce()
	// The timer counts sleeps of one second, so ending each at once makes it run out.
	for deadline := time.Now().Add(5 * time.Minute); !p.has(reverted); {
		_, _ = p.Try(strings.Repeat("pkill -P "+timer+" -x sleep\n", 30)) // it fails between two sleeps
		if time.Now().After(deadline) {
			t.Fatal("the timer did not revert the change")
		}
	}
	p.wantState(original, "after the timer")
	p.wantCapped(false, login(p.Host, User))
}

// revertAtBoot does what a reboot would: it ends the timer, and starts the script as rc does.
func revertAtBoot(t *testing.T, p project) {
	original := p.state()
	timer := p.killWithTheChangeInForce()
	p.Sh(t, "kill -KILL "+timer+"; set faststart; for script in /etc/rc.d/eetune-revert-*; do (. $script); done")
	if !p.has(reverted) {
		t.Error("the change is not marked as reverted")
	}
	p.wantState(original, "after the boot")
	p.wantCapped(false, login(p.Host, User))
}

const reverted = "/var/db/eetune/changes/*/is-reverted"

func (p project) has(pattern string) bool {
	_, err := p.Try("ls " + pattern)
	return err == nil
}
