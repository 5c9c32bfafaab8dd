# shellcheck shell=sh
# Locks for plain sh. A lock is a link that names a process. The link of one that
# died is stepped over and never removed, so two takers cannot both break it.

PATH=$PATH:/sbin:/usr/sbin:/bin:/usr/bin
umask 077

# identify PID prints what tells a live process from a later one with its number.
identify() {
	if [ -r /proc/self/stat ]; then
		read -r line <"/proc/$1/stat" || return
		# shellcheck disable=SC2086 # the fields after the name are wanted as words
		set -- "$1" ${line##*) }
		[ "$2" != Z ] && echo "$1 ${21}"
	else
		kill -0 "$1" && echo "$1 $(TZ=UTC LC_ALL=C ps -o lstart= -p "$1")"
	fi
} 2>/dev/null

# lock PATH SECONDS takes a lock until unlock or exit. If it fails, $owner has the holder.
lock() {
	trap unlock EXIT
	trap 'exit 1' HUP INT TERM
	me=$(identify $$) slot=1 waited=0
	until ln -s "$me" "$1.$slot" 2>/dev/null; do
		owner=$(readlink "$1.$slot")
		if [ -n "$owner" ] && [ "$owner" != "$(identify "${owner%% *}")" ]; then
			# Its holder may have let go just before ending.
			[ "$owner" = "$(readlink "$1.$slot")" ] && slot=$((slot + 1))
			continue
		fi
		[ "$waited" -lt "$2" ] || return 1
		waited=$((waited + 1))
		sleep 1
	done
	held=$1.$slot
}

unlock() {
	[ -z "${held-}" ] || rm -f "$held"
	held=
}

# flush makes files and folders durable. Plain sync would wait for every mount, dead ones too.
flush() {
	fsync "$@" 2>/dev/null || sync "$@" 2>/dev/null || sync
}
