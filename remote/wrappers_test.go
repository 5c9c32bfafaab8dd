package remote_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/testinfra/lab"
)

func TestBecomeFailures(t *testing.T) {
	w := newFixture(t)
	lab.Need(t, "doas")
	target := w.host(t, "")
	wrong := func() *remote.Password { return remote.NewPassword("not " + password) }
	tests := map[string]func(*testing.T){}
	for name, c := range map[string]struct {
		user   string
		become remote.Become
		want   string
	}{
		"sudo without password":   {"asked", remote.Become{}, "wants a password; give it with -K"},
		"sudo that would prompt":  {"asked", remote.Become{Flags: "-H"}, "wants a password"},
		"doas without password":   {"asked", remote.Become{Method: "doas"}, "wants a password"},
		"su without password":     {"lab", remote.Become{Method: "su"}, "wants a password"},
		"sudo with a wrong one":   {"askedtty", remote.Become{Password: wrong()}, "password was rejected"},
		"doas with a wrong one":   {"asked", remote.Become{Method: "doas", Password: wrong()}, "password was rejected"},
		"su with a wrong one":     {"lab", remote.Become{Method: "su", Password: wrong()}, "password was rejected"},
		"no right":                {"outsider", remote.Become{Password: remote.NewPassword(password)}, "not in the sudoers file"},
		"not installed":           {"lab", remote.Become{Exe: "/no/sudo"}, "is installed"},
		"unknown method":          {"lab", remote.Become{Method: "pbrun"}, "sudo, doas or su"},
		"user that is an option":  {"lab", remote.Become{User: "-s"}, "not a valid user"},
		"user that is a command":  {"lab", remote.Become{User: "x; $(id)"}, "unknown user x; $(id)"},
		"unbalanced flags":        {"lab", remote.Become{Flags: "-H '"}, "ansible_become_flags"},
		"password with two lines": {"asked", remote.Become{Password: remote.NewPassword("a\nb")}, "line break"},
	} {
		tests[name] = func(t *testing.T) {
			err := try(t, c.become.Wrap(w.dial(t, c.user, target.Name, false)))
			wantError(t, err, remote.ErrBecome, c.want)
			if strings.Contains(fmt.Sprintf("%v %+v %#v", err, c.become, c.become), "Marker") {
				t.Errorf("the password shows: %v", err)
			}
		}
	}
	concurrently(t, 4, tests)
}

// A counter counts the processes that a transport starts.
type counter struct {
	remote.Transport
	starts atomic.Int32
}

func (c *counter) Start(ctx context.Context, cmd remote.Command) (remote.Process, error) {
	c.starts.Add(1)
	return c.Transport.Start(ctx, cmd)
}

func TestSudoQuirks(t *testing.T) {
	w := newFixture(t)
	target := w.host(t, `printf '#!/bin/sh\nsleep 4; exec sudo "$@"\n' >/usr/local/bin/slow; chmod +x /usr/local/bin/slow
		printf '#!/bin/sh\nshift 4; exec sudo -S -p Secret: "$@"\n' >/usr/local/bin/unusual; chmod +x /usr/local/bin/unusual`)

	counted := &counter{Transport: w.dial(t, "tty", target.Name, false)}
	s := remote.Shell(remote.Become{}.Wrap(counted))
	for range 3 {
		output(t, s, "true")
	}
	if n := counted.starts.Load(); n != 4 {
		t.Errorf("three scripts under requiretty took %d sessions, want 4", n)
	}

	elsewhere := remote.Shell(remote.Become{Dir: "/var"}.Wrap(w.dial(t, "lab", target.Name, false)))
	if got := output(t, elsewhere, "pwd"); got != "/var" {
		t.Errorf("with sudo_chdir, the folder is %s", got)
	}
	unusual := remote.Become{Exe: "unusual", Prompt: `Secret\s*:`, Password: remote.NewPassword(password)}
	if got := output(t, remote.Shell(unusual.Wrap(w.dial(t, "asked", target.Name, false))), "id -un"); got != "root" {
		t.Errorf("with prompt_l10n, the user is %s", got)
	}

	slow := remote.Shell(remote.Become{Exe: "slow"}.Wrap(w.dial(t, "lab", target.Name, false)))
	expect(t, slow, remote.Script{Text: "echo in time", Timeout: 3 * time.Second}, remote.Result{Stdout: []byte("in time\n")})
}

func TestJailsWithStandIn(t *testing.T) {
	w := newFixture(t)
	target := w.host(t, "")
	root := w.dial(t, "root", target.Name, false)

	names, err := remote.Jails(t.Context(), remote.Shell(root))
	if want := []string{"web", "ioc-my_db", "it's $odd!"}; err != nil || !slices.Equal(names, want) {
		t.Errorf("got %q, %v", names, err)
	}
	for jail, want := range map[remote.Jail]string{
		{Name: "web"}:                              "1",
		{Name: "it's $odd!"}:                       "3",
		{Name: "my.db", Iocage: true}:              "2",
		{Name: "web", ByHostname: true}:            "1",
		{Name: "db.example.org", ByHostname: true}: "2",
	} {
		if got := output(t, remote.Shell(jail.Wrap(root)), "echo $JAIL"); got != want {
			t.Errorf("%+v: in jail %q, want %s", jail, got, want)
		}
	}
	for _, c := range []struct {
		wrapper wrapper
		want    string
	}{
		{remote.Jail{Name: "db.example.org"}, "unknown or stopped"},
		{remote.Jail{Name: "we", ByHostname: true}, "unknown or stopped"},
		{remote.Jail{Name: "gone", Iocage: true}, "not found"},
		{remote.Jail{Name: "web", User: "nosuch"}, "no such user"},
		{remote.Jail{Name: "-l"}, "not a valid jail name"},
		{remote.Container{Engine: "podman", Exe: "engine", Name: "stopped"}, "unknown or stopped"},
		{remote.Container{Engine: "podman", Exe: "engine", Name: "gone"}, "unknown or stopped"},
		{remote.Container{Engine: "podman", Exe: "/no/podman", Name: "app"}, "No such file"},
		{remote.Chroot{Dir: "/tmp"}, "holds /bin/sh"},
	} {
		wantError(t, try(t, c.wrapper.Wrap(root)), remote.ErrUnreachable, c.want)
	}
	user := w.dial(t, "lab", target.Name, false)
	wantError(t, try(t, remote.Jail{Name: "web"}.Wrap(user)), remote.ErrBecome, "only root")
	wantError(t, try(t, remote.Chroot{Exe: "/usr/sbin/chroot", Dir: "/"}.Wrap(user)), remote.ErrBecome, "only root")
}
