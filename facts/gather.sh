# shellcheck shell=sh disable=SC3045 # every sh in use has ulimit -S and -H
# Prints one "key value" line per fact. The arguments are interpreters to look for.

for python; do
	command -v "$python" >/dev/null 2>&1 || continue
	path=$(command -v "$python")
	printf 'python %s\t%s\t%s\n' "$python" "$path" "$(ls -Llin "$path" 2>/dev/null)"
done

PATH=$PATH:/sbin:/usr/sbin:/bin:/usr/bin
export LC_ALL=C

# lines KEY FILE prints a file without starting a process.
lines() {
	[ -r "$2" ] || return 0
	while IFS= read -r line || [ -n "$line" ]; do
		printf '%s %s\n' "$1" "$line"
	done <"$2"
}

ulimits() {
	for flag in t f d s c m l u n v w b k o; do
		soft=$(ulimit -S -$flag 2>/dev/null) && echo "ulimit $flag $soft $(ulimit -H -$flag)"
	done
}

system=$(uname -snrm)
printf 'uname %s\nid %s\ninvoker %s\n' "$system" "$(id)" "${SUDO_USER:-${DOAS_USER-}}"

case $system in
Linux*)
	if [ -r /proc/self/limits ]; then lines limit /proc/self/limits; else ulimits; fi
	# The shell reads a byte at a time, and these files answer only the first read.
	echo "fs.nr_open $(cat /proc/sys/fs/nr_open 2>/dev/null)"
	echo "fs.file-max $(cat /proc/sys/fs/file-max 2>/dev/null)"
	lines machine /proc/sys/kernel/random/boot_id
	lines os-release /etc/os-release
	lines container /run/systemd/container
	[ -e /.dockerenv ] && echo 'container docker'
	[ -e /run/.containerenv ] && echo 'container podman'
	# On NixOS the folder of units is a link into a read-only store.
	[ -d /run/systemd/system ] && [ ! -h /etc/systemd/system ] && command -v systemd-run >/dev/null && echo 'init systemd'
	[ -r /proc/meminfo ] && read -r _ kilobytes _ </proc/meminfo && echo "memory-kb $kilobytes"
	echo "cpus $(nproc 2>/dev/null)"
	grep -Hin nofile /usr/etc/security/limits.conf /usr/share/pam/security/limits.conf /etc/security/limits.conf \
		/usr/etc/security/limits.d/*.conf /usr/lib/security/limits.d/*.conf /usr/share/pam/security/limits.d/*.conf \
		/etc/security/limits.d/*.conf 2>/dev/null | sed 's/^/pam /'
	[ -d /var/lib/eetune ] && echo 'journal yes'
	;;
*)
	ulimits
	for name in kern.maxfiles kern.maxfilesperproc kern.boottime hw.physmem hw.physmem64 hw.memsize hw.ncpu \
		security.jail.jailed; do
		value=$(sysctl -n $name 2>/dev/null) && printf '%s %s\n' $name "$value"
	done
	case $system in FreeBSD*)
		# The entry holds a password hash, so it is cut here.
		printf 'class %s\n' "$(pw usershow "$(id -un)" 2>/dev/null | cut -d: -f5)"
		# rc leaves this file at boot. A jail may be started without rc.
		[ -e /var/run/clean_var ] && echo 'init rc.d'
		;;
	esac
	[ -d /var/db/eetune ] && echo 'journal yes'
	;;
esac
exit 0
