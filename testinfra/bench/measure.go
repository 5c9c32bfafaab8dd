package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/eetune/eetune/testinfra/fault"
	"github.com/eetune/eetune/testinfra/lab"
)

type bench struct {
	*lab.Lab
	// before, if set, is called ahead of each run.
	before func()
}

func (b *bench) start(name string, faults ...string) *lab.Target {
	spec, err := fault.Add(lab.Spec{Name: name}, faults...)
	must(err)
	target, err := b.Start(spec)
	must(err)
	return target
}

func (b *bench) write(name, text string) {
	must(os.WriteFile(filepath.Join(b.Dir, name), []byte(text), 0o644))
}

// A cost is what one command took of the controller.
type cost struct {
	wall, cpu float64 // seconds
	mebibytes float64
	output    string
}

// run runs a shell command with Ansible's best settings. Its CPU time includes
// the processes that it leaves behind, such as ssh masters, which are then ended
// so that every run logs in afresh. Watching memory costs CPU, so it is optional.
func (b *bench) run(command string, watchMemory bool) (c cost) {
	if b.before != nil {
		b.before()
	}
	cmd := b.Command("sh", "-c", command)
	var output bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = b.Dir, &output, &output, time.Second
	cmd.Env = append(cmd.Env, "ANSIBLE_PIPELINING=1", "ANSIBLE_TIMEOUT=120", "ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3")
	others := controllerProcesses()
	ours := func() []string {
		return slices.DeleteFunc(controllerProcesses(), func(p string) bool { return slices.Contains(others, p) })
	}

	began, done := time.Now(), make(chan error)
	go func() { done <- cmd.Run() }()
	for running := true; running; {
		select {
		case err := <-done:
			if running = false; err != nil {
				must(fmt.Errorf("%s: %w\n%.3000s", command, err, &output))
			}
		case <-time.After(300 * time.Millisecond):
			if watchMemory {
				c.mebibytes = max(c.mebibytes, proportionalMemory(ours()))
			}
		}
	}
	c.wall, c.output = time.Since(began).Seconds(), output.String()
	c.cpu = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	for _, process := range ours() {
		c.cpu += cpuSeconds(process)
		pid, _ := strconv.Atoi(filepath.Base(process))
		if line, _ := os.ReadFile(process + "/cmdline"); !bytes.Contains(line, []byte(`"linger": "1`)) { // that is kept on purpose
			_ = syscall.Kill(pid, syscall.SIGTERM)
		}
	}
	return c
}

// controllerProcesses lists the /proc folders of the lab's own PID namespace, and so no target's.
func controllerProcesses() []string {
	own, _ := os.Readlink("/proc/self/ns/pid")
	all, _ := filepath.Glob("/proc/[0-9]*")
	return slices.DeleteFunc(all, func(process string) bool { ns, _ := os.Readlink(process + "/ns/pid"); return ns != own })
}

func cpuSeconds(process string) float64 {
	text, _ := os.ReadFile(process + "/schedstat")
	var nanoseconds float64
	_, _ = fmt.Sscan(string(text), &nanoseconds)
	return nanoseconds / 1e9
}

func proportionalMemory(processes []string) (mebibytes float64) {
	for _, process := range processes {
		text, _ := os.ReadFile(process + "/smaps_rollup")
		_, rest, _ := strings.Cut(string(text), "\nPss:")
		var kibibytes float64
		_, _ = fmt.Sscan(rest, &kibibytes)
		mebibytes += kibibytes / 1024
	}
	return mebibytes
}

// race runs the commands in turn, and returns each one's median cost.
func (b *bench) race(rounds int, watchMemory bool, commands ...string) []cost {
	runs := make([][]cost, len(commands))
	for range rounds {
		for i, command := range commands {
			runs[i] = append(runs[i], b.run(command, watchMemory))
		}
	}
	medians := make([]cost, len(commands))
	for i, costs := range runs {
		medians[i] = medianOf(costs)
	}
	return medians
}

// A peer is a way to run a playbook. Its command goes in front of ansible-playbook.
type peer struct {
	name, command string
	// The slow ones run once, between the others' runs.
	slow bool
}

// takeTurns returns each peer's median cost. Every run must print the recap.
func (b *bench) takeTurns(rounds int, peers []peer, around func(command string) string, recap string) (medians []cost) {
	runs := make([][]cost, len(peers))
	for round := range rounds {
		for i, p := range peers {
			if !p.slow || round == rounds/2 {
				c := b.run(around(p.command), false)
				expect(c, recap)
				runs[i] = append(runs[i], c)
			}
		}
	}
	for _, costs := range runs {
		medians = append(medians, medianOf(costs))
	}
	return medians
}

func medianOf(costs []cost) cost {
	median := func(part func(cost) float64) float64 {
		var values []float64
		for _, c := range costs {
			values = append(values, part(c))
		}
		slices.Sort(values)
		return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return cost{median(func(c cost) float64 { return c.wall }), median(func(c cost) float64 { return c.cpu }),
		median(func(c cost) float64 { return c.mebibytes }), costs[len(costs)-1].output}
}

// ratio prints one result beside its target.
func ratio(what string, ours, theirs float64, unit string, target float64) {
	verdict := "met"
	if ours/theirs > target {
		verdict = "MISSED"
	}
	fmt.Printf("%-58s %8.2f / %8.2f %-3s = %5.2f  (at most %.2f: %s)\n", what, ours, theirs, unit, ours/theirs, target, verdict)
}

// expect guards against timing a run that did not do its work.
func expect(c cost, text string) {
	if !strings.Contains(c.output, text) {
		must(fmt.Errorf("the output lacks %q:\n%.3000s", text, c.output))
	}
}
