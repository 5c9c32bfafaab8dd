package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/site"
)

const (
	runFast = "eetune run --fast -- ansible-playbook site.yml"
	// relayPeak is a task that prints the most memory that the relay has had.
	relayPeak = `{debug: {msg: "{{ lookup('pipe', 'grep VmHWM /proc/$(pgrep -f [r]elay...protocol)/status') }}"}, run_once: true}`
)

func (b *bench) play(tasks ...string) {
	b.write("ansible.cfg", site.Config)
	b.write("site.yml", "[{hosts: all, gather_facts: false, tasks: ["+strings.Join(tasks, ", ")+"]}]")
}

// peaks returns each VmHWM of a run's output, in MiB.
func peaks(c cost) (mebibytes []float64) {
	expect(c, "VmHWM")
	for _, found := range regexp.MustCompile(`"(?:msg|stdout)": "VmHWM:\\t *(\d+) kB`).FindAllStringSubmatch(c.output, -1) {
		kibibytes, _ := strconv.ParseFloat(found[1], 64) // it is digits
		mebibytes = append(mebibytes, kibibytes/1024)
	}
	return mebibytes
}

func relay500(b *bench) {
	target, err := b.Start(lab.Spec{ListenAll: true})
	must(err)
	var inventory strings.Builder
	for i := range 500 {
		fmt.Fprintf(&inventory, "h%d ansible_host=127.9.%d.%d ansible_port=%d\n", i, i/250, i%250+1, target.Port)
	}
	b.write("hosts", inventory.String())
	b.play("ping: ", "ping: ", relayPeak)
	const usualLimit, forks = "ulimit -S -n 1024; ", " -f 10"
	c := b.run(usualLimit+runFast+forks, true)
	if trouble := regexp.MustCompile(`without the fast.*\n.*`).FindString(c.output); trouble != "" {
		must(fmt.Errorf("not every host was held:\n%s", trouble))
	}
	ratio("the relay's memory with 500 hosts", peaks(c)[0], 300, "MiB", 1)
	b.play("ping: ", "ping: ")
	ratio("the whole controller's, beside plain Ansible", c.mebibytes, b.run("ansible-playbook site.yml"+forks, true).mebibytes,
		"MiB", 1.25)
}

func resident(b *bench) {
	b.project(site.Playbook())
	b.write("hosts", b.start("web").Name)
	const peak = `shell: "grep VmHWM /proc/$(($(ps -o ppid= -p $(ps -o ppid= -p $PPID))))/status"`
	b.write("memory.yml", "[{import_playbook: site.yml}, {hosts: all, become: true, gather_facts: false, tasks: [{"+peak+
		`}, {stat: {path: /etc}, loop: "{{ range(5000) | list }}", no_log: true}, {`+peak+"}]}]")
	found := peaks(b.run("eetune run --fast -- ansible-playbook memory.yml -v", false))
	ratio("a resident after the playbook and 5,000 more modules", found[1], 40, "MiB", 1)
	ratio("  beside the same before them", found[1], found[0], "MiB", 1.05)
}

func largeCopy(b *bench) {
	target := b.start("web")
	b.write("hosts", target.Name)
	b.before = func() { _, _ = target.Sh("rm -f /tmp/copy") } // at first there is none
	b.play("{copy: {src: file, dest: /tmp/copy}}", relayPeak)
	small := peaks(b.run("head -c 2M /dev/urandom >file; "+runFast, false))[0]
	large := peaks(b.run("head -c 2G /dev/urandom >file; "+runFast, false))[0]
	ratio("the relay's memory for a copy of 2 GiB, beside 2 MiB", large, small, "MiB", 1.1)
	b.play("{copy: {src: file, dest: /tmp/copy}}")
	c := b.race(3, false, runFast, "ansible-playbook site.yml")
	ratio("that copy, beside sftp", c[0].wall, c[1].wall, "s", 1)
}
