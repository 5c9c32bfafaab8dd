// Package fault gives lab targets the real faults that make Ansible's setup slow.
package fault

import (
	"fmt"
	"strings"

	"github.com/eetune/eetune/testinfra/lab"
)

// A fault is a script for a target's set-up. It reads its amount as $n.
type fault struct {
	amount     string // the default
	script     string
	ownNetwork bool
}

// hold runs Python code that takes a socket or a device, and then keeps it without ever answering.
func hold(code string) string {
	return "/usr/bin/python3 -c '" + code + "; import os, time; os.fork() or time.sleep(1e6)' >/dev/null 2>&1"
}

var faults = map[string]fault{
	// Under Debian's PAM a high limit must be configured in, and "*" does not match root.
	"nofile": {
		amount: "$(ulimit -Hn)", script: `printf '%s - nofile %s\n' '*' "$n" root "$n" >/etc/security/limits.d/50-high.conf`,
	},
	"hostname-lookup": {amount: "2", ownNetwork: true, script: `printf '127.0.0.1 localhost\n::1 ip6-localhost\n' >/etc/hosts
printf 'nameserver 127.0.0.53\noptions timeout:%s attempts:1\n' "$n" >/etc/resolv.conf
` + hold(`import socket; s = socket.socket(type=socket.SOCK_DGRAM); s.bind(("127.0.0.53", 53))`)},
	"dead-mount": {script: "mkdir /opt/dead\n" + hold(`import ctypes, os; fd = os.open("/dev/fuse", os.O_RDWR); `+
		`assert ctypes.CDLL(None).mount(b"server:/export", b"/opt/dead", b"fuse", 0, b"fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other" % fd) == 0`)},
	// Ansible looks only at mounts whose device is a path, and runs udevadm for each.
	"many-mounts": {amount: "300", script: `[ -e /usr/bin/udevadm ] || { printf '#!/bin/sh\nexit 1\n' >/usr/bin/udevadm; chmod 755 /usr/bin/udevadm; }
/usr/bin/python3 -c 'import ctypes, os, sys
for i in range(int(sys.argv[1])):
    path = b"/opt/mounts/%d" % i
    os.makedirs(path)
    assert ctypes.CDLL(None).mount(b"server:/export/%d" % i, path, b"tmpfs", 0, b"") == 0' "$n"`},
	"many-interfaces": {
		amount: "200", ownNetwork: true, script: `seq $((n / 2)) | sed 's/.*/link add a& type veth peer name b&/' | ip -batch -`,
	},
	"slow-command": {
		amount: "2", script: `printf '#!/bin/sh\nsleep %s\n' "$n" >/usr/bin/lsb_release; chmod 755 /usr/bin/lsb_release`,
	},
	"external-facts": {
		amount: "2",
		script: `printf '#!/bin/sh\nsleep %s\necho "{\\"slow\\": true}"\n' "$n" >/usr/bin/facter; chmod 755 /usr/bin/facter`,
	},
	"local-facts": {amount: "2", script: `mkdir -p /etc/ansible/facts.d
printf '#!/bin/sh\nsleep %s\necho "{\\"rack\\": 4}"\n' "$n" >/etc/ansible/facts.d/inventory.fact; chmod 755 /etc/ansible/facts.d/inventory.fact`},
	"bytecode":   {script: `find /usr/lib/python3* -name __pycache__ -not -path '*-packages/*' -prune -exec rm -r {} +`},
	"slow-shell": {amount: "1", script: `echo "sleep $n" | tee /root/.bashrc >/home/lab/.bashrc`},
	"slow-motd": {
		amount: "2",
		script: `mkdir -p /etc/update-motd.d; printf '#!/bin/sh\nsleep %s\n' "$n" >/etc/update-motd.d/50-slow; chmod 755 /etc/update-motd.d/50-slow`,
	},
}

// Add gives a target's spec the named faults, each NAME or NAME=AMOUNT. The amount is in seconds, or a count.
func Add(spec lab.Spec, names ...string) (lab.Spec, error) {
	for _, text := range names {
		name, amount, given := strings.Cut(text, "=")
		f, known := faults[name]
		if !known {
			return spec, fmt.Errorf("there is no fault %q", name)
		}
		if !given {
			amount = f.amount
		}
		spec.OwnNetwork = spec.OwnNetwork || f.ownNetwork
		spec.Setup += fmt.Sprintf("\nn=%s\n%s\n", amount, f.script)
	}
	return spec, nil
}
