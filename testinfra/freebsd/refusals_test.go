package freebsd

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/eetune/eetune/facts"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/builtin"
	"github.com/eetune/eetune/remote"
)

type jailRunner struct{ remote.Runner }

func (r jailRunner) Run(ctx context.Context, script remote.Script) (remote.Result, error) {
	script.Text = InJail(script.Text)
	return r.Runner.Run(ctx, script)
}

// refusalsHold provokes, in a real jail, the refusals that rest on how FreeBSD
// itself behaves. The backend's own tests have them all, on the stand-in.
func refusalsHold(t *testing.T, h *Host) {
	subject := plugins.Subject{
		Facts:       facts.Facts{OS: "FreeBSD", User: "root", NofileSoft: facts.Unlimited},
		Route:       plugins.Route{Connection: "jail", Jail: Jail, LoginUser: "root", Relogin: true},
		Preferences: plugins.Preferences{Nofile: plugins.DefaultNofile},
		Admin:       jailRunner{h.Root()},
	}
	named := func(b plugins.Backend) bool { return b.Info().Name == "login-conf" }
	loginConf := builtin.Backends[slices.IndexFunc(builtin.Backends, named)].(plugins.Planner)
	for _, test := range []struct{ reason, setUp, tearDown string }{
		{"is a symbolic link", "mv etc/login.conf etc/real; ln -s real etc/login.conf", "rm etc/real"},
		{"is owned by uid 1", "chown 1 etc/login.conf", ":"},
		{"has the flag schg", "chflags schg etc/login.conf", "chflags noschg etc/login.conf"},
		{"is read-only", "cp -a etc tmp; mount -t nullfs -o ro tmp/etc etc", "umount etc; rm -r tmp/etc"},
		{"pending edit", "echo late:tc=default: >>etc/login.conf", ":"},
		{"already broken", "echo late:tc=gone: >>etc/login.conf; cap_mkdb etc/login.conf", ":"},
		{"would override the cap", "cd root; echo me:openfiles=9: >.login_conf; cap_mkdb .login_conf; : >.login_conf", ":"},
	} {
		t.Run(test.reason, func(t *testing.T) {
			const atJailsRoot = "set -e; cd /var/jails/" + Jail + "; "
			h.Preserve(t)
			h.Sh(t, atJailsRoot+test.setUp)
			defer h.Sh(t, atJailsRoot+test.tearDown)
			_, err := loginConf.Plan(t.Context(), subject, plugins.Finding{Cause: "nofile"})
			if err == nil || !strings.Contains(err.Error(), test.reason) {
				t.Errorf("got %v", err)
			}
		})
	}
}
