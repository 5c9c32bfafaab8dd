package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// mainCPU is a callback that prints the CPU time of Ansible's main process.
const mainCPU = `import time
from ansible.plugins.callback import CallbackBase
class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME, CALLBACK_NEEDS_ENABLED = 2.0, "aggregate", "main_cpu", False
    def v2_playbook_on_stats(self, stats):
        print("main process", time.process_time())
`

const (
	skippedTask = "- {command: 'true', when: value_%d == 'other'}\n"
	settingTask = "- set_fact: {fact: '{{ value_%d | upper }}'}\n"
)

// controller measures the speed-ups on a role with 500 variables, whose tasks need no host.
func controller(b *bench) {
	const plain = "ansible-playbook site.yml"
	for _, folder := range []string{"roles/r/defaults", "roles/r/tasks", "callback_plugins"} {
		must(os.MkdirAll(filepath.Join(b.Dir, folder), 0o755))
	}
	b.write("ansible.cfg", "[defaults]\ninventory = hosts\nforks = 16\n")
	b.write("site.yml", "[{hosts: all, gather_facts: false, roles: [r]}]")
	b.write("callback_plugins/main_cpu.py", mainCPU)
	b.write("roles/r/defaults/main.yml", numbered(500, "value_%d: text\n"))
	play := func(hosts, tasks int, kinds ...string) {
		b.write("hosts", numbered(hosts, "h%d\n"))
		b.write("roles/r/tasks/main.yml", numbered(tasks, kinds...))
	}
	cpu := func(command string, hosts, tasks int, kinds ...string) float64 {
		play(hosts, tasks, kinds...)
		return b.race(3, false, command)[0].cpu
	}

	perTask := func(command string) float64 {
		return (cpu(command, 1, 250, skippedTask) - cpu(command, 1, 50, skippedTask)) / 200 * 1000
	}
	fmt.Printf("One skipped task takes %.1f ms of CPU (at most 5), and %.1f ms under plain Ansible\n",
		perTask(runFast), perTask(plain))

	small := cpu(runFast, 5, 40, skippedTask, settingTask)
	ratio("Ten times the hosts: CPU", cpu(runFast, 50, 40, skippedTask, settingTask), small, "s", 11)
	ratio("Ten times the tasks: CPU", cpu(runFast, 5, 400, skippedTask, settingTask), small, "s", 11)

	// No number of cores makes a run quicker than its main process, or than a sixteenth of all its work.
	play(200, 6, skippedTask, settingTask)
	costs := b.race(1, false, runFast, plain)
	on16 := func(c cost) float64 {
		expect(c, "main process")
		seconds, _ := strconv.ParseFloat(regexp.MustCompile(`main process (\S+)`).FindStringSubmatch(c.output)[1], 64) // Python wrote it
		return max(seconds, c.cpu/16)
	}
	ratio("200 hosts: the least time on 16 cores, beside plain Ansible", on16(costs[0]), on16(costs[1]), "s", 1)

	b.write("roles/r/tasks/main.yml", numbered(4, skippedTask, settingTask)+"- {ping: , connection: local}\n")
	costs = b.race(1, true, runFast, plain)
	ratio("200 hosts: peak memory, beside plain Ansible", costs[0].mebibytes, costs[1].mebibytes, "MiB", 1.25)
}

// numbered returns lines that take the formats in turn, each with its number.
func numbered(count int, formats ...string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, formats[i%len(formats)], i)
	}
	return text.String()
}
