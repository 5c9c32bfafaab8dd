#!/bin/sh
# Builds the benchmark's Debian guest in $EETUNE_TOOLS/guest, once. It needs root.
set -eu

guest=${EETUNE_TOOLS:?run this through make}/guest
[ ! -e "$guest/disk.img" ] || exit 0
for prefix in "$EETUNE_TOOLS/python2" "${PYENV_ROOT:-$HOME/.pyenv}"/versions/2.7*; do
	[ -x "$prefix/bin/python2.7" ] && break
done
[ -x "$prefix/bin/python2.7" ] || { echo "the guest needs Python 2.7, from pyenv or conda-forge" >&2 && exit 1; }

echo "building a Debian guest in $guest, with debootstrap"
root=$guest/root
mkdir -p "$guest"
debootstrap --variant=minbase --include=openssh-server,sudo,iproute2,kmod,libffi8,libbz2-1.0 bookworm "$root" >"$guest/debootstrap.log"
(
	cd "$guest"
	apt-get -qq download "$(apt-cache depends linux-image-cloud-amd64 | sed -n 's/.*Depends: //p')"
	dpkg-deb -x linux-image-*.deb kernel
	cp kernel/boot/vmlinuz-* vmlinuz
	cp -a kernel/lib/modules "$root/lib/"
	chroot "$root" depmod "$(ls kernel/lib/modules)"
)
mkdir -p "$root/opt/python2"
tar -C "$prefix" --exclude=test --exclude='*.a' -c . | tar -C "$root/opt/python2" -x
echo /opt/python2/lib >"$root/etc/ld.so.conf.d/python2.conf"
# shellcheck disable=SC2016 # the guest's shell expands it
chroot "$root" sh -ec '
	ldconfig
	/opt/python2/bin/python2.7 -m compileall -q -f /opt/python2/lib/python2.7 >/dev/null || true
	for user in low tuned untuned; do useradd -m -p "*" $user; echo "$user ALL=(ALL) NOPASSWD: ALL"; done >/etc/sudoers.d/bench
	echo "127.0.0.1 localhost guest" >/etc/hosts
	echo "AuthorizedKeysFile /etc/ssh/keys" >/etc/ssh/sshd_config.d/bench.conf
	rm -f /etc/resolv.conf /var/cache/apt/archives/*.deb'

cat >"$root/init" <<'END'
#!/bin/sh
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mkdir -p /dev/pts /dev/shm /run/sshd
mount -t devpts devpts /dev/pts
mount -t tmpfs shm /dev/shm
modprobe -a virtio_pci virtio_net qemu_fw_cfg
cat /sys/firmware/qemu_fw_cfg/by_name/opt/keys/raw >/etc/ssh/keys
echo guest >/proc/sys/kernel/hostname
echo 1073741816 >/proc/sys/fs/nr_open
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
/usr/sbin/sshd -D &
wait
END
chmod 755 "$root/init"
mke2fs -q -t ext4 -d "$root" "$guest/disk.new" 1500M
mv "$guest/disk.new" "$guest/disk.img"
rm -rf --one-file-system "$root" "$guest/kernel" "$guest"/*.deb
