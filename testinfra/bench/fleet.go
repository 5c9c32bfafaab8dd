package main

import (
	"fmt"
	"strings"

	"github.com/eetune/eetune/testinfra/lab"
)

const (
	check    = "eetune check -i hosts -f 50"
	setup    = "ansible all -i hosts -f 50 -m setup >/dev/null"
	gatherer = "- hosts: all\n"
)

func (b *bench) startFleet(size int) {
	var inventory strings.Builder
	for i := range size {
		fmt.Fprintln(&inventory, b.start(fmt.Sprint("web", i)).Name)
	}
	b.write("hosts", inventory.String())
	b.run(check+" web0", false) // captures the payload, as only a user's first run does
}

func fleet50(b *bench) {
	b.startFleet(50)
	b.write("gather.yml", gatherer)
	const play = "ansible-playbook -i hosts -f 50 gather.yml"
	c := b.race(3, false, check, setup, "eetune run --prefetch -- "+play, play)
	expect(c[0], "50 hosts: 50 ok")
	expect(c[2], "50 hosts: 50 ok")
	ratio("check / ansible -m setup, 50 hosts: wall", c[0].wall, c[1].wall, "s", 1)
	ratio("  controller CPU", c[0].cpu, c[1].cpu, "s", 1.0/3)
	ratio("run --prefetch / the play alone, 50 hosts: wall", c[2].wall, c[3].wall, "s", 1)
}

func fleet250(b *bench) {
	b.startFleet(250)
	c := b.race(1, true, check, setup)
	expect(c[0], "250 hosts: 250 ok")
	ratio("check / ansible -m setup, 250 hosts: controller CPU", c[0].cpu, c[1].cpu, "s", 1.0/6)
	ratio("  controller memory", c[0].mebibytes, c[1].mebibytes, "MiB", 0.25)
	c = b.race(3, false, "eetune facts -i hosts -f 50", "ansible all -i hosts -f 50 -m raw -a 'ulimit -n'")
	ratio("facts / ansible -m raw, 250 hosts: wall", c[0].wall, c[1].wall, "s", 0.5)
}

func fleet2500(b *bench) {
	var ports []int
	for i := range 4 {
		target, err := b.Start(lab.Spec{Name: fmt.Sprint("pool", i), ListenAll: true, SSHDConfig: "MaxStartups 300"})
		must(err)
		ports = append(ports, target.Port)
	}
	for _, size := range []int{250, 2500} {
		var inventory strings.Builder
		for i := range size {
			fmt.Fprintf(&inventory, "h%d ansible_host=127.9.%d.%d ansible_port=%d\n", i, i/250, i%250+1, ports[i%len(ports)])
		}
		b.write(fmt.Sprint(size), inventory.String())
	}
	const facts = "ulimit -n 1024; eetune facts -f 50 -i "
	c := b.race(1, true, facts+"2500", facts+"250")
	expect(c[0], "2,500 hosts: 2,500 ok")
	ratio("facts, 2,500 hosts / ten times 250: wall", c[0].wall, 10*c[1].wall, "s", 1.2)
	ratio("  controller memory / 300 MiB, at 1024 open files", c[0].mebibytes, 300, "MiB", 1)
}
