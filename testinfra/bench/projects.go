package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/eetune/eetune/testinfra/site"
)

func projects(b *bench)       { b.raceProjects(0, 0, 3) }
func projectsFar(b *bench)    { b.raceProjects(0, latency, 3) }
func projectsTen(b *bench)    { b.raceProjects(10, 0, 1) }
func projectsTenFar(b *bench) { b.raceProjects(10, latency, 1) }

// mitogen returns the variables that turn Mitogen on.
func mitogen() string {
	folder := cmp.Or(os.Getenv("MITOGEN"), "/usr/lib/python3/dist-packages/ansible_mitogen")
	return "ANSIBLE_STRATEGY_PLUGINS=" + folder + "/plugins/strategy ANSIBLE_STRATEGY=mitogen_linear "
}

// raceProjects races public projects, on runs that change nothing. Every peer has pipelining on.
// With no number of hosts, each project has its own.
func (b *bench) raceProjects(hosts int, roundTrip time.Duration, rounds int) {
	const fast, alone, cold = "eetune run --fast -- ", "EETUNE_WITHOUT=all ", "XDG_CACHE_HOME=$(mktemp -d -p $PWD) "
	peers := []peer{
		{name: "eetune", command: fast},
		{name: "Mitogen", command: mitogen()},
		{name: "pipelining", slow: true},
	}
	if hosts == 0 && roundTrip == 0 {
		peers = append(peers,
			peer{name: "the connection alone", command: alone + fast, slow: true},
			peer{name: "eetune, cold", command: cold + fast, slow: true},
			peer{name: "the connection alone, cold", command: cold + alone + fast, slow: true})
	}
	all, logs := site.PublicProjects(), make([]float64, len(peers))
	for _, p := range all {
		spec := site.PublicTarget
		spec.RoundTrip = roundTrip
		targets := b.startAll(cmp.Or(hosts, p.Hosts), spec)
		b.list(targets)
		b.write("site.yml", p.Playbook())
		around := func(command string) string { return p.Exports() + command + "ansible-playbook site.yml " + p.Flags }
		b.run(around(fast), false)
		want := recap.FindAllString(b.run(around(fast), false).output, -1)
		fmt.Printf("\n%s on %d hosts, %s: %s\n", p.Name, len(targets), roundTrip, strings.Join(strings.Fields(want[0])[2:], " "))
		costs := b.takeTurns(rounds, peers, around, strings.Join(want, "\n"))
		for i, c := range costs {
			logs[i] += math.Log(c.wall / costs[0].wall)
			fmt.Printf("  %-26s %6.1f s  %5.2f times eetune's  %5.1f s of the controller's CPU\n",
				peers[i].name, c.wall, c.wall/costs[0].wall, c.cpu)
		}
		for _, target := range targets {
			target.Stop()
		}
	}
	if n := float64(len(all)); n > 0 {
		fmt.Printf("\nGeometric means: Mitogen %.2f (at least 2.5), pipelining %.2f (at least 5)\n",
			math.Exp(logs[1]/n), math.Exp(logs[2]/n))
	}
}
