package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/site"
)

//go:embed replay.py
var replayPlugin string

const latency = 30 * time.Millisecond

func playbook(b *bench) {
	b.project(site.Playbook())
	for _, roundTrip := range []time.Duration{0, latency} {
		targets := b.targets(4, roundTrip, "")
		b.racePlaybook(targets[:1], roundTrip, "")
		b.racePlaybook(targets, roundTrip, "")
	}
}

func playbookFirst(b *bench) {
	b.project(site.Playbook())
	for _, roundTrip := range []time.Duration{0, latency} {
		b.racePlaybook(b.targets(1, roundTrip, ""), roundTrip, "rm -rf /opt/app /home/app /home/deploy; userdel deploy; userdel app; groupdel app; true")
	}
}

func playbookRole(b *bench) {
	b.project(site.Role())
	for _, roundTrip := range []time.Duration{0, latency} {
		targets := b.targets(1, roundTrip, "useradd --user-group sensu; mkdir /etc/sensu")
		b.racePlaybook(targets, roundTrip, "")
		b.racePlaybook(targets, roundTrip, "rm -f /etc/sensu/*")
	}
}

func playbook25(b *bench) {
	b.project(site.Playbook())
	b.racePlaybook(b.targets(25, latency, ""), latency, "")
}

func (b *bench) project(files fs.FS) {
	must(os.CopyFS(b.Dir, files))
	must(os.Mkdir(filepath.Join(b.Dir, "replay"), 0o755))
	b.write("replay/replay.py", replayPlugin)
	b.write("ansible.cfg", site.Config+site.DebianCollections)
}

func (b *bench) targets(n int, roundTrip time.Duration, setup string) (targets []*lab.Target) {
	for range n {
		target, err := b.Start(lab.Spec{RoundTrip: roundTrip, Setup: setup})
		must(err)
		targets = append(targets, target)
	}
	return targets
}

var recap = regexp.MustCompile(`(?m)^\S+ +: ok=.*$`)

// racePlaybook times the runs that change nothing. With a script that undoes the playbook, it times first runs.
func (b *bench) racePlaybook(targets []*lab.Target, roundTrip time.Duration, undo string) {
	var names []string
	for _, target := range targets {
		names = append(names, target.Name)
	}
	b.write("hosts", strings.Join(names, "\n"))
	const play, replay = "ansible-playbook site.yml", "ANSIBLE_CONNECTION_PLUGINS=replay ANSIBLE_TRANSPORT=replay "
	const defaults, lingers = "ANSIBLE_PIPELINING=0 ", "eetune run --fast --linger 1h -- "
	mitogen := cmp.Or(os.Getenv("MITOGEN"), "/usr/lib/python3/dist-packages/ansible_mitogen")
	b.before = nil
	b.run(defaults+lingers+play, false)
	b.before = func() {
		for _, target := range targets {
			_, err := target.Sh(undo)
			must(err)
		}
	}
	want := recap.FindAllString(b.run("REPLAY=record "+replay+play, false).output, -1)

	peers := []struct {
		name, command string
		// The slow ones run once, between the others' runs.
		slow bool
		// goal is how many times as fast eetune is to be, without latency and with it.
		goal  [2]float64
		costs []cost
	}{
		{name: "eetune", command: defaults + "eetune run --fast -- " + play},
		{name: "eetune --linger", command: defaults + lingers + play},
		{name: "defaults", command: defaults + play, slow: true, goal: [2]float64{3, 7}},
		{name: "pipelining", command: play, slow: true, goal: [2]float64{2.5, 3.3}},
		{name: "Mitogen", command: "ANSIBLE_STRATEGY_PLUGINS=" + mitogen + "/plugins/strategy ANSIBLE_STRATEGY=mitogen_linear " + play, goal: [2]float64{1.3, 1.3}},
		{name: "replayed", command: replay + play},
	}
	if earlier := os.Getenv("EARLIER"); earlier != "" {
		peers = append(peers, peers[0])
		peers[len(peers)-1].name, peers[len(peers)-1].command = "earlier eetune", defaults+earlier+" run --fast -- "+play
	}
	for round := range 3 {
		for i, peer := range peers {
			if !peer.slow || round == 1 {
				c := b.run(peer.command, false)
				expect(c, strings.Join(want, "\n"))
				peers[i].costs = append(peers[i].costs, c)
			}
		}
	}
	b.run("eetune disconnect", false)

	kind := map[bool]string{true: "a run that changes nothing", false: "a first run"}[undo == ""]
	fmt.Printf("\n%d hosts, %s, %s\n", len(targets), roundTrip, kind)
	ours, lingering := medianOf(peers[0].costs).wall, medianOf(peers[1].costs).wall
	for _, peer := range peers {
		c := medianOf(peer.costs)
		fmt.Printf("  %-16s %6.1f s  %5.2f times eetune's  %5.2f times that with --linger", peer.name, c.wall, c.wall/ours, c.wall/lingering)
		if goal := peer.goal[roundTrip/latency]; goal > 0 {
			fmt.Printf("  (at least %.1f: %s)", goal, map[bool]string{true: "met", false: "MISSED"}[c.wall/ours >= goal])
		}
		fmt.Println()
	}
}
