# shellcheck shell=sh
# Gives a new target its name, its users and sshd's settings, and runs its Spec's Setup.
rm -rf /var/lib/eetune /var/db/eetune /etc/resolv.conf /etc/ssh/ssh_host_* /etc/ssh/sshd_config.d/*
# A target that could import the controller's Ansible would hide a module that has lost its own zip.
[ "$LAB_HAS_ANSIBLE" = true ] || rm -rf /usr/lib/python3/dist-packages/ansible
mkdir -p /var/db /home/lab/.ssh /root/.ssh /etc/ssh/sshd_config.d
echo "$LAB_NAME" >/etc/hostname
printf '127.0.0.1 localhost\n::1 ip6-localhost\n127.0.1.1 %s.lab.test %s\n' "$LAB_NAME" "$LAB_NAME" >/etc/hosts
echo 'nameserver 127.0.0.53' >/etc/resolv.conf

echo 'lab:x:4242:4242::/home/lab:/bin/bash' >>/etc/passwd
echo 'lab:x:4242:' >>/etc/group
echo 'lab:*:20000:0:99999:7:::' >>/etc/shadow
echo 'lab ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/lab
chmod 440 /etc/sudoers.d/lab
cp /run/lab/id_ed25519.pub /home/lab/.ssh/authorized_keys
cp /run/lab/id_ed25519.pub /root/.ssh/authorized_keys
chown -R 4242:4242 /home/lab

mv /run/lab/host_key /etc/ssh/lab_host_key
printf '%s\n' "$LAB_SPEC_CONFIG" >/etc/ssh/sshd_config.d/10-spec.conf
printf '%s\n' "$LAB_CONFIG" 'PidFile /run/lab/sshd.pid' >/etc/ssh/sshd_config.d/20-lab.conf

if [ -n "$LAB_PRELOAD" ]; then
	mv "/run/lab/${LAB_PRELOAD##*/}" /usr/local/lib/slow-close.so
	printf '#!/bin/sh\nLD_PRELOAD=/usr/local/lib/slow-close.so exec "%s" "$@"\n' "$LAB_PYTHON" >"$LAB_SLOW_PYTHON"
	chmod 755 "$LAB_SLOW_PYTHON" /usr/local/lib/slow-close.so
fi

env -i PATH="$PATH" HOME=/root sh -ec "$LAB_SETUP" </dev/null
