#!/bin/sh
# Process 1 of a target. It starts in fresh namespaces, with its settings in
# LAB_* and the folders to share as arguments.
set -eu
read -r _ # the controller has wired the network
umask 022
mount --make-rprivate /
mount -t proc proc /proc
mount -t sysfs sysfs /sys # so that /sys/class/net shows this network
mount -t tmpfs -o mode=755 run /run
mkdir -p /run/lab/layers /run/sshd /run/lock

# Take hold of the controller's files before they are hidden.
cp "$LAB_DIR/host_key" "$LAB_DIR/home/.ssh/id_ed25519.pub" ${LAB_PRELOAD:+"$LAB_PRELOAD"} /run/lab
n=0
for dir; do
	n=$((n + 1))
	mount --bind -o ro,X-mount.mkdir "$dir" "/run/lab/share$n"
done

mount -t tmpfs -o mode=700 layers /run/lab/layers
for dir in etc usr var opt bin sbin lib; do
	if [ -L "/$dir" ] || [ ! -d "/$dir" ]; then continue; fi
	layer=/run/lab/layers/$dir
	mkdir "$layer" "$layer.work"
	mount -t overlay -o "lowerdir=/$dir,upperdir=$layer,workdir=$layer.work" "$dir" "/$dir"
done
mount -t tmpfs -o mode=1777 tmp /tmp
mount -t tmpfs -o mode=755 home /home
mount -t tmpfs -o mode=755 root /root # others must reach an interpreter shared below it
n=0
for dir; do
	n=$((n + 1))
	mount --move -o X-mount.mkdir "/run/lab/share$n" "$dir"
done

rm -rf /var/lib/eetune /var/db/eetune /etc/resolv.conf /etc/ssh/ssh_host_* /etc/ssh/sshd_config.d/*
mkdir -p /var/db /home/lab/.ssh /root/.ssh /etc/ssh/sshd_config.d
printf %s "$LAB_NAME" >/proc/sys/kernel/hostname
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
env -i PATH="$PATH" "$(command -v sshd)" -E /run/lab/sshd.log </dev/null || {
	cat /run/lab/sshd.log
	exit 1
}

# Waiting reaps orphans. The target ends when the controller closes stdin.
exec 3<&0
cat <&3 >/dev/null &
wait
