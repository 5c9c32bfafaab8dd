package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// hugeLimit is what FreeBSD gives a host with 256 GiB. No namespace can exceed
// this machine's hard limit, so the target is an emulated guest.
const hugeLimit = 7546230

func guest(b *bench) {
	dir := filepath.Join(os.Getenv("EETUNE_TOOLS"), "guest")
	key, err := os.ReadFile(b.Key + ".pub")
	must(err)
	b.write("authorized_keys", string(key))
	qemu := exec.Command("qemu-system-x86_64", "-accel", "tcg", "-m", "1024", "-display", "none", "-monitor", "none",
		"-serial", "none", "-no-reboot",
		"-kernel", dir+"/vmlinuz", "-append", "root=/dev/nvme0n1 rw rootwait init=/init quiet mitigations=off panic=-1",
		"-drive", "file="+dir+"/disk.img,format=raw,if=none,id=disk,snapshot=on", "-device", "nvme,drive=disk,serial=guest",
		"-fw_cfg", "name=opt/keys,file="+b.Dir+"/authorized_keys",
		"-netdev", "user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:2200-:22", "-device", "virtio-net-pci,netdev=net")
	qemu.Stderr = os.Stderr
	must(qemu.Start())
	defer func() { _ = qemu.Process.Kill(); _ = qemu.Wait() }()

	must(b.AddSSHConfig("Host guest\n HostName 127.0.0.1\n Port 2200\n User root\n StrictHostKeyChecking accept-new\n" +
		" UserKnownHostsFile " + b.Dir + "/guest_key\n"))
	for deadline := time.Now().Add(5 * time.Minute); b.Command("ssh", "-o", "ConnectTimeout=10", "guest", "true").Run() != nil; time.Sleep(2 * time.Second) {
		if time.Now().After(deadline) {
			must(errors.New("the guest did not come up; `make bench` builds it with testinfra/bench/guest.sh"))
		}
	}
	// The users differ in nothing but their limits, so that they can be timed in turn.
	b.run(fmt.Sprintf(`ssh guest 'printf "%%s - nofile %%s\n" low 1024 tuned %[1]d untuned %[1]d >/etc/security/limits.d/50-bench.conf'`, hugeLimit), false)
	const host = " guest -i guest, -e ansible_python_interpreter=/opt/python2/bin/python2.7 -u "
	applied := b.run("eetune apply --yes"+host+"tuned", false)
	expect(applied, "1 tuned")
	fmt.Print(applied.output)

	const setup = "ansible -m setup" + host
	c := b.race(5, false, setup+"tuned", setup+"low")
	untuned := b.run(setup+"untuned", false)
	ratio("ansible -m setup after a default apply / at 1024: wall", c[0].wall, c[1].wall, "s", 1.15)
	fmt.Printf("untuned, at %d: %.1f s, %.1f times as long as at 1024\n", hugeLimit, untuned.wall, untuned.wall/c[1].wall)
}
