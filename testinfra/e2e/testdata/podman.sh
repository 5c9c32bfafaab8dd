# shellcheck shell=sh
# Run in private mount and PID namespaces, this starts a real podman container
# called box, with no image and no network, and then runs its arguments. It leaves
# this machine's /etc, cgroups and container storage alone.
set -eu
for folder in /run /var/lib /dev/shm; do mount -t tmpfs none $folder; done
mount --rbind /etc /etc
mount -o remount,bind,ro /etc
[ ! -d /etc/cni ] || mount -t tmpfs none /etc/cni # podman keeps a lock there
for cgroup in $(findmnt -rn -t cgroup,cgroup2 -o TARGET); do mount -o remount,bind,ro "$cgroup"; done
mkdir -p /run/test/bin /run/test/root/bin /run/test/root/tmp /run/test/root/opt /run/test/root/etc
cp "$(command -v busybox)" /run/test/root/bin
chroot /run/test/root /bin/busybox --install -s /bin
cp "$FIXED_PYTHON" /run/test/root/opt/fixed-python
chmod 755 /run/test/root/opt/fixed-python

# Given no cgroup by name, a rootless runc does without one.
cat >/run/test/runtime <<END
#!/bin/sh
sed -i 's/"cgroupsPath":"[^"]*",//' /var/lib/containers/storage/vfs-containers/*/userdata/config.json
exec $(command -v runc) --rootless=true "\$@"
END
printf '#!/bin/sh\nexec %s --runtime /run/test/runtime --cgroup-manager cgroupfs --storage-driver vfs --events-backend none --log-level error "$@"\n' \
	"$(command -v podman)" >/run/test/bin/podman
chmod 755 /run/test/runtime /run/test/bin/podman
PATH=/run/test/bin:$PATH
# With WITH_PYTHON set, the container sees this machine's programs and libraries.
podman run ${WITH_PYTHON:+-v /usr:/usr:ro -v /lib:/lib:ro -v /lib64:/lib64:ro} -d --name box --hostname box --add-host box:127.0.0.1 --network none --pids-limit -1 \
	--ulimit nofile=8000:8000 --ulimit nproc=1000 --rootfs /run/test/root sleep 600 >/dev/null
# So does a chroot into its folder.
for folder in ${WITH_PYTHON:+/usr /lib /lib64 /dev}; do mount --mkdir --bind -o ro "$folder" "/run/test/root$folder"; done
"$@"
