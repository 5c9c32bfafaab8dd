#!/bin/sh
# Process 1 of a light target. It starts in fresh namespaces, with its settings in
# LAB_* and the folders to share as arguments.
set -eu
read -r _ # the controller has wired the network
umask 022
mount --make-rprivate /
mount -t proc proc /proc
mount -t sysfs sysfs /sys # so that /sys/class/net shows this network
mount -t tmpfs -o mode=755 run /run
mkdir -p /run/lab/layers /run/sshd /run/lock

# The controller's files are about to be hidden.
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

printf %s "$LAB_NAME" >/proc/sys/kernel/hostname
eval "$LAB_INSTALL"
env -i PATH="$PATH" "$(command -v sshd)" -E /run/lab/sshd.log </dev/null || {
	cat /run/lab/sshd.log
	exit 1
}

# Waiting reaps orphans. The target ends when the controller closes stdin.
exec 3<&0
cat <&3 >/dev/null &
wait
