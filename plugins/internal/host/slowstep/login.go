package slowstep

import (
	"fmt"
	"slices"

	"github.com/eetune/eetune/facts/setup"
)

// login charges each slow part of the way to the module, as often as a task pays it.
func (d *diagnosis) login() {
	l := d.Profile.Login
	if l == nil {
		return
	}
	commands, logins := d.Route.CommandsPerTask(), d.Route.CommandsPerTask()
	if d.Route.Multiplexed {
		logins = 1
	}
	auth := l.Auth
	if l.KeyExchange == 0 { // the system's ssh gives one time for some 15 round trips, and an empty command takes 3
		auth = max(auth-5*l.Shell, 0)
	}
	// sudo looks up the host's own name too, and that is one cause, not two.
	lookup := slices.IndexFunc(d.charges, func(c charge) bool { return c.cause == "hostname-lookup" })

	for _, part := range []struct {
		name              string
		took              setup.Millis
		roundTrips, times int
	}{
		{"key exchange", l.KeyExchange, 4, logins},
		{"authentication", auth, 6, logins},
		{"PAM and MOTD", l.Session, 2, logins},
		{"shell start-up", l.Shell, 6, commands},
		{"become", l.Become, 4, 1},
	} {
		// The network's own delay is nobody's fault.
		if part.took-l.RoundTrip*setup.Millis(part.roundTrips) < d.floor {
			continue
		}
		if part.name == "become" && lookup >= 0 {
			d.charges = append(d.charges, charge{
				cause: "hostname-lookup", perTask: part.took,
				evidence: fmt.Sprintf("%s waits too, for %s in each task", d.Route.Become, part.took),
			})
			continue
		}
		often := fmt.Sprintf("%d times in a task", part.times)
		perTask := part.took * setup.Millis(part.times)
		if part.times == 1 {
			often = "once in a task"
		}
		if d.Route.Multiplexed && part.name != "shell start-up" && part.name != "become" {
			often, perTask = "once for each connection", 0
		}
		d.charges = append(d.charges, charge{
			cause: "slow-login", cost: part.took * setup.Millis(part.times), perTask: perTask, culprit: part.name,
			evidence: fmt.Sprintf("%s takes %s, and is paid %s", part.name, part.took, often),
		})
	}
}
