#!/bin/sh
# Process 1 of a systemd target, until it becomes systemd. It starts as target.sh does, at
# every boot. $LAB_DISK keeps what differs from the Debian tree in $LAB_TREE.
set -eu
read -r _ # the controller has wired the network
umask 022
mount --make-rprivate /
printf %s "$LAB_NAME" >/proc/sys/kernel/hostname
cd "$LAB_DISK"
mkdir -p upper work root
mount -t overlay -o "lowerdir=$LAB_TREE,upperdir=$PWD/upper,workdir=$PWD/work" root root
cd root

# The kernel is the controller's, so nothing here may change its settings.
mount -t proc proc proc
for path in proc/sys proc/sysrq-trigger; do
	[ ! -e $path ] || mount --bind -o ro $path $path
done
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup sys/fs/cgroup

mount -t tmpfs -o mode=755 dev dev
for device in null zero full random urandom tty fuse; do
	[ ! -e /dev/$device ] || cp -a /dev/$device dev
done
mount -t devpts -o X-mount.mkdir,newinstance,ptmxmode=666,mode=620,gid=5 devpts dev/pts
ln -s pts/ptmx dev/ptmx
mount -t tmpfs -o mode=1777 tmp tmp
mount -t tmpfs -o mode=755 run run
mkdir -p run/lab run/sshd
mount --bind -o X-mount.mkdir "$LAB_DISK" run/lab/layers
cp "$LAB_DIR/host_key" "$LAB_DIR/home/.ssh/id_ed25519.pub" ${LAB_PRELOAD:+"$LAB_PRELOAD"} run/lab
for dir; do
	mount --bind -o ro,X-mount.mkdir "$dir" ".$dir"
done
pivot_root . mnt
hash -r
umount -l /mnt

if [ ! -e /etc/ssh/lab_host_key ]; then
	# These would act on the kernel or on hardware, or work in the background of a test.
	for unit in systemd-sysctl.service systemd-binfmt.service systemd-modules-load.service modprobe@.service \
		systemd-random-seed.service systemd-pstore.service systemd-journald-audit.socket \
		proc-sys-fs-binfmt_misc.automount sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount \
		sys-fs-fuse-connections.mount dev-hugepages.mount getty.target timers.target \
		ldconfig.service sshd-keygen.service systemd-journal-catalog-update.service; do
		ln -sf /dev/null "/etc/systemd/system/$unit"
	done
	mkdir -p /etc/systemd/system-generators
	ln -s /dev/null /etc/systemd/system-generators/systemd-ssh-generator # it would listen on the machine's vsock
	tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
	echo 'SSHD_OPTS="-E /run/lab/sshd.log"' >/etc/default/ssh
	chmod 755 /root # others must reach an interpreter shared below it
	eval "$LAB_INSTALL"
	sshd -t
fi

exec env -i container=other /usr/bin/setpriv \
	--bounding-set -sys_module,-sys_boot,-sys_time,-sys_rawio,-mknod,-syslog,-audit_control,-audit_read,-mac_admin,-wake_alarm \
	/usr/lib/systemd/systemd </dev/null
