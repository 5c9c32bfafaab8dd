package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/eetune/eetune/testinfra/site"
)

// projects races public projects, on runs that change nothing and with warm caches. Every peer has pipelining on.
func projects(b *bench) {
	const play = "ansible-playbook site.yml "
	mitogen := cmp.Or(os.Getenv("MITOGEN"), "/usr/lib/python3/dist-packages/ansible_mitogen")
	peers := [][2]string{
		{"eetune", "eetune run --fast -- "},
		{"the connection alone", "EETUNE_WITHOUT=all eetune run --fast -- "},
		{"Mitogen", "ANSIBLE_STRATEGY_PLUGINS=" + mitogen + "/plugins/strategy ANSIBLE_STRATEGY=mitogen_linear "},
		{"pipelining", ""},
	}
	all, logs := site.PublicProjects(), make([]float64, len(peers))
	for _, p := range all {
		var names, commands []string
		for range p.Hosts {
			target, err := b.Start(site.PublicTarget)
			must(err)
			names = append(names, target.Name)
		}
		b.write("hosts", strings.Join(names, "\n"))
		b.write("site.yml", p.Playbook())
		for _, peer := range peers {
			commands = append(commands, p.Exports()+peer[1]+play+p.Flags)
		}
		b.run(commands[0], false)
		want := recap.FindAllString(b.run(commands[0], false).output, -1)
		costs := append(b.race(3, false, commands[:3]...), b.run(commands[3], false))
		fmt.Printf("\n%s: %s\n", p.Name, strings.Join(strings.Fields(want[0])[2:], " "))
		for i, c := range costs {
			expect(c, strings.Join(want, "\n"))
			logs[i] += math.Log(c.wall / costs[0].wall)
			fmt.Printf("  %-22s %6.1f s  %5.2f times eetune's  %5.1f s of the controller's CPU\n", peers[i][0], c.wall, c.wall/costs[0].wall, c.cpu)
		}
	}
	if n := float64(len(all)); n > 0 {
		fmt.Printf("\nGeometric means: Mitogen %.2f (at least 2.5), pipelining %.2f (at least 5)\n", math.Exp(logs[2]/n), math.Exp(logs[3]/n))
	}
}
