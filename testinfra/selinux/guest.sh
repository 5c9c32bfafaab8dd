#!/bin/sh
# Turns the tree that `setup.sh selinux` has built into the disk of a guest under enforcing SELinux, once. It needs root.
set -eu

guest=${EETUNE_TOOLS:?run this through make}/selinux
root=$guest/debian13
[ ! -e "$guest/disk.img" ] || exit 0
echo "building a Debian guest with SELinux in $guest"

rm -f "$guest/key" "$root/etc/resolv.conf"
ssh-keygen -q -t ed25519 -N '' -C '' -f "$guest/key"
cp "$root"/boot/vmlinuz-* "$guest/vmlinuz"
cp "$root"/boot/initrd.img-* "$guest/initrd"
echo guest >"$root/etc/hostname"
printf '127.0.0.1 localhost\n127.0.1.1 guest\n' >"$root/etc/hosts"
echo 'nameserver 127.0.0.53' >"$root/etc/resolv.conf"
printf '[Match]\nType=ether\n[Network]\nAddress=10.0.2.15/24\n' >"$root/etc/systemd/network/guest.network"
echo 'lab ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/lab"
# shellcheck disable=SC2016 # the guest's shell expands it
chroot "$root" sh -ec '
	id lab >/dev/null 2>&1 || useradd -m -s /bin/bash -p "*" lab
	install -d -o lab -g lab -m 700 /home/lab/.ssh
	echo "$0" >/home/lab/.ssh/authorized_keys
	systemctl -q enable systemd-networkd
	systemctl -q mask systemd-networkd-wait-online.service timers.target getty.target
	sed -i s/^SELINUX=.*/SELINUX=enforcing/ /etc/selinux/config
	rm -f /var/cache/apt/archives/*.deb
	setfiles -F /etc/selinux/default/contexts/files/file_contexts /' "$(cat "$guest/key.pub")"
mke2fs -q -t ext4 -d "$root" "$guest/disk.new" 2G
mv "$guest/disk.new" "$guest/disk.img"
