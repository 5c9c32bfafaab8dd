package main

import (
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

func playbook(b *bench)    { b.raceEveryday(1, 0, "") }
func playbookFar(b *bench) { b.raceEveryday(1, latency, "") }
func playbook25(b *bench)  { b.raceEveryday(25, latency, "") }

func playbookFirst(b *bench) {
	b.raceEveryday(1, 0, "rm -rf /opt/app /home/app /home/deploy; userdel deploy; userdel app; groupdel app; true")
}

func (b *bench) raceEveryday(hosts int, roundTrip time.Duration, undo string) {
	b.project(site.Playbook())
	b.racePlaybook(b.targets(hosts, roundTrip, ""), roundTrip, undo)
}

func playbookRole(b *bench) {
	b.project(site.Role())
	for _, roundTrip := range []time.Duration{0, latency} {
		targets := b.targets(1, roundTrip, "useradd --user-group sensu; mkdir /etc/sensu")
		b.racePlaybook(targets, roundTrip, "")
		b.racePlaybook(targets, roundTrip, "rm -f /etc/sensu/*")
	}
}

func (b *bench) project(files fs.FS) {
	must(os.CopyFS(b.Dir, files))
	must(os.Mkdir(filepath.Join(b.Dir, "replay"), 0o755))
	b.write("replay/replay.py", replayPlugin)
	b.write("ansible.cfg", site.Config+site.DebianCollections)
}

func (b *bench) targets(n int, roundTrip time.Duration, setup string) []*lab.Target {
	return b.startAll(n, lab.Spec{RoundTrip: roundTrip, Setup: setup})
}

func (b *bench) startAll(n int, spec lab.Spec) (targets []*lab.Target) {
	for range n {
		target, err := b.Start(spec)
		must(err)
		targets = append(targets, target)
	}
	return targets
}

// list writes the inventory.
func (b *bench) list(targets []*lab.Target) {
	var names []string
	for _, target := range targets {
		names = append(names, target.Name)
	}
	b.write("hosts", strings.Join(names, "\n"))
}

var recap = regexp.MustCompile(`(?m)^\S+ +: ok=.*$`)

// racePlaybook times the runs that change nothing. With a script that undoes the playbook, it times first runs.
func (b *bench) racePlaybook(targets []*lab.Target, roundTrip time.Duration, undo string) {
	b.list(targets)
	const play, replay = "ansible-playbook site.yml", "ANSIBLE_CONNECTION_PLUGINS=replay ANSIBLE_TRANSPORT=replay "
	const defaults, lingers = "ANSIBLE_PIPELINING=0 ", "eetune run --fast --linger 1h -- "
	b.before = nil
	b.run(defaults+lingers+play, false)
	b.before = func() {
		for _, target := range targets {
			_, err := target.Sh(undo)
			must(err)
		}
	}
	want := recap.FindAllString(b.run("REPLAY=record "+replay+play, false).output, -1)

	peers := []peer{
		{name: "eetune", command: defaults + "eetune run --fast -- "},
		{name: "eetune --linger", command: defaults + lingers},
		{name: "defaults", command: defaults, slow: true},
		{name: "pipelining", slow: true},
		{name: "Mitogen", command: mitogen()},
		{name: "replayed", command: replay},
	}
	if earlier := os.Getenv("EARLIER"); earlier != "" {
		peers = append(peers, peer{name: "earlier eetune", command: defaults + earlier + " run --fast -- "})
	}
	costs := b.takeTurns(3, peers, func(command string) string { return command + play }, strings.Join(want, "\n"))
	b.run("eetune disconnect", false)

	kind := map[bool]string{true: "a run that changes nothing", false: "a first run"}[undo == ""]
	fmt.Printf("\n%d hosts, %s, %s\n", len(targets), roundTrip, kind)
	// goals has how many times as fast eetune is to be, without latency and with it.
	goals := map[string][2]float64{"defaults": {3, 7}, "pipelining": {3, 3.3}, "Mitogen": {1.3, 1.3}}
	ours, lingering := costs[0].wall, costs[1].wall
	for i, c := range costs {
		fmt.Printf("  %-16s %6.1f s  %5.2f times eetune's  %5.2f times that with --linger",
			peers[i].name, c.wall, c.wall/ours, c.wall/lingering)
		if goal := goals[peers[i].name][roundTrip/latency]; goal > 0 {
			fmt.Printf("  (at least %.1f: %s)", goal, map[bool]string{true: "met", false: "MISSED"}[c.wall/ours >= goal])
		}
		fmt.Println()
	}
}
