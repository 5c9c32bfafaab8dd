package slowstep

import (
	"fmt"
	"testing"

	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

func TestEachPartOfTheTimeGoesToOneCause(t *testing.T) {
	command := func(name string, count int, took, spawn setup.Millis) setup.Step {
		return setup.Step{Kind: setup.Command, Name: name, Count: count, Time: took, Spawn: spawn,
			Slowest: took / setup.Millis(count)}
	}
	one := func(name string, took setup.Millis, steps ...setup.Step) []setup.Collector {
		return []setup.Collector{{Name: name, Time: took, Steps: steps}}
	}
	lookup := one("platform", 10010, setup.Step{Kind: setup.Lookup, Name: "web", Count: 1, Time: 10000})
	for name, c := range map[string]struct {
		profile setup.Profile
		want    string
	}{
		"healthy": {setup.Profile{Collectors: one("hardware", 250,
			setup.Step{Kind: setup.Mount, Count: 3, Time: 1})}, ""},
		"a slow or busy host": {setup.Profile{Imports: 8000,
			Collectors: one("lsb", 1500, command("lsb_release", 1, 1500, 100))}, ""},
		"the descriptor loop": {setup.Profile{Interfaces: 30,
			Collectors: one("network", 9000, command("ip", 60, 8990, 8900))}, ""},
		"an unforeseen command": {setup.Profile{Collectors: one("hardware", 3200, command("/sbin/vgs", 1, 3000, 0))},
			"slow-command 3.00 s;"},
		"a slow ip is no crowd": {setup.Profile{Interfaces: 2, Collectors: one("network", 4000, command("ip", 8, 4000, 0))},
			"slow-command 4.00 s;"},
		"a crowd's slow spawns": {setup.Profile{Imports: 400, Interfaces: 200,
			Collectors: one("network", 9000, command("ip", 800, 9000, 8800))}, "many-interfaces 9.00 s;"},
		"many interfaces": {setup.Profile{Interfaces: 200,
			Collectors: one("network", 3000, command("ip", 800, 2500, 900))}, "many-interfaces 3.00 s;"},
		"many small scripts": {setup.Profile{Collectors: one("local", 600, command("a", 1, 200, 0),
			command("b", 1, 200, 0), command("c", 1, 200, 0))}, "local-facts 600 ms;"},
		"more scripts than are named": {setup.Profile{Collectors: one("local", 1670, command("a", 1, 7, 6),
			command("b", 1, 7, 6))}, "local-facts 1.67 s;"},
		"a wait in no step": {setup.Profile{Collectors: one("user", 5000)}, "slow-command 5.00 s;"},
		"sudo shares the lookup": {setup.Profile{Collectors: lookup, Login: &setup.Login{KeyExchange: 5, Become: 20000}},
			"hostname-lookup 10.0 s;"},
		"a distant host": {setup.Profile{Login: &setup.Login{RoundTrip: 300, KeyExchange: 900, Auth: 1200,
			Session: 300, Shell: 950}}, ""},
		"a slow shell, 6 times": {setup.Profile{Login: &setup.Login{KeyExchange: 5, Shell: 500}}, "slow-login 3.00 s;"},
		"one dead among many": {setup.Profile{Collectors: one("hardware", 13100,
			setup.Step{Kind: setup.Mount, Name: "/dead", Count: 1, Time: 10000, Slowest: 10000, Unfinished: true},
			command("udevadm", 500, 2900, 500), setup.Step{Kind: setup.Mount, Count: 500, Time: 20})},
			"dead-mount 10.0 s;many-mounts 3.00 s;"},
	} {
		c.profile.Imports = max(c.profile.Imports, 300)
		findings, _ := backend{}.Diagnose(t.Context(),
			plugins.Subject{Profile: &c.profile, Preferences: plugins.Preferences{MinGain: 100}})
		var got string
		for _, f := range findings {
			got += fmt.Sprintf("%s %s;", f.Cause, f.Cost)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
