#!/bin/sh
# Run this as root, without arguments, to undo one change by eetune.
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

# shellcheck shell=sh disable=SC2154 # lock.sh is put in front of this file
# One change by eetune. Its steps are the numbered files in this folder: N.path
# names a file, or N.get and N.set read and store a setting; N.before and N.after
# hold its content, and are missing for no file. is-STATE is renamed as it moves on.

cd "$(dirname "$0")" || exit 1
record=$PWD
steps=$(cat steps)

say() {
	echo "eetune: $*" >&2
}

audit() {
	logger -t eetune "$1 $(cat title)" 2>/dev/null
	return 0
}

# locate N sets $path, and two names beside it that no program reads as configuration.
locate() {
	path=$(cat "$1.path")
	fresh=${path%/*}/.${path##*/}.eetune-new
	spare=${path%/*}/.${path##*/}.eetune-old
}

# same A B compares two files. Minimal Linux images have no cmp.
same() {
	if command -v cmp >/dev/null; then
		cmp -s "$1" "$2"
	else
		sum=$(sha256sum <"$1") && [ -f "$2" ] && [ "$sum" = "$(sha256sum <"$2")" ]
	fi
}

# holds N SIDE tells whether step N is as before or after the change.
holds() {
	locate "$1"
	if [ -e "$1.get" ]; then
		[ "$(sh "$1.get" </dev/null)" = "$(cat "$1.$2")" ]
	elif [ -e "$1.$2" ]; then
		[ ! -h "$path" ] && same "$1.$2" "$path"
	else
		[ ! -e "$path" ] && [ ! -h "$path" ]
	fi
}

# prepare N SIDE writes the new file beside the old, whose owner, mode, ACL and label it copies.
prepare() {
	rm -f "$fresh"
	if [ -e "$path" ]; then
		cp -a "$path" "$fresh"
	elif [ -e "$1.original" ]; then
		cp -a "$1.original" "$fresh"
	else
		: >"$fresh" && chmod "$(cat "$1.mode")" "$fresh"
	fi && cat "$1.$2" >"$fresh" && flush "$fresh"
}

# move N FROM TO takes step N from one side to the other, in a single rename. It
# looks again just before, as someone may have saved the file meanwhile.
move() {
	locate "$1"
	if [ -e "$1.set" ]; then
		sh "$1.set" "$(cat "$1.$3")" </dev/null >&2 && holds "$1" "$3"
		return
	elif [ ! -e "$1.$3" ]; then
		cp -a "$path" "$1.original" 2>/dev/null
		holds "$1" "$2" && rm -f "$path"
	elif [ "$3" = before ] && same "$1.before" "$spare"; then
		mv -f "$spare" "$path"
	else
		prepare "$1" "$3" && holds "$1" "$2" && mv -f "$fresh" "$path"
	fi && flush "${path%/*}/" && return
	rm -f "$fresh"
	return 1
}

tidy() {
	for step in $steps; do
		locate "$step"
		[ -e "$step.get" ] || rm -f "$fresh" "$spare"
	done
}

# take_back STATE restores, last step first, all that nobody has edited since.
take_back() {
	if [ -e is-pending ]; then
		mv is-pending is-reverting || return
	elif [ -e is-kept ]; then
		mv is-kept is-undoing || return
	elif [ ! -e is-reverting ] && [ ! -e is-undoing ]; then
		say "this change is not in force"
		return 0
	fi
	left=0
	for step in $(echo "$steps" | sort -rn); do
		if holds "$step" before; then
			continue
		elif ! holds "$step" after; then
			say "$path was changed since and is left alone; compare it with $record/$step.before"
			left=1
		elif ! move "$step" after before; then
			say "$path could not be restored; free some space or make it writable, and try again"
			left=1
		fi
	done
	[ "$left" = 0 ] || return 1
	tidy
	mv is-* "is-$1" && flush . && audit "$1"
}

start_timer() {
	if command -v setsid >/dev/null; then
		setsid sh "$record/undo.sh" timer "$1" &
	elif command -v daemon >/dev/null; then
		daemon sh "$record/undo.sh" timer "$1"
	else
		set -m
		nohup sh "$record/undo.sh" timer "$1" &
	fi </dev/null 2>/dev/null
}

apply() {
	if ! same steps steps; then
		say "files cannot be compared here, so nothing could be taken back; install cmp (diffutils)"
		rm -rf "$record"
		exit 1
	fi
	for step in $steps; do
		holds "$step" before && continue
		say "$path has changed since the plan was made"
		rm -rf "$record"
		exit 3
	done
	if [ "$(start_timer "$1")" != armed ]; then
		say "the revert timer did not start"
		rm -rf "$record"
		exit 1
	fi
	audit applying
	for step in $steps; do
		locate "$step"
		# A second name for the old file lets a revert succeed on a full disk.
		[ -e "$step.get" ] || { rm -f "$spare" && ln "$path" "$spare" 2>/dev/null; }
		move "$step" before after && continue
		say "$path could not be written"
		take_back abandoned
		exit 1
	done
}

# The timer and keep both start by renaming is-pending, so only one of them can win.
timer() {
	trap '' HUP
	echo armed
	exec >/dev/null
	left_seconds=$1 tries=30
	while [ -e is-pending ] || [ -e is-reverting ] && [ "$tries" -gt 0 ]; do
		sleep 1
		[ -e renew ] && rm -f renew && left_seconds=$1
		left_seconds=$((left_seconds - 1))
		[ "$left_seconds" -gt 0 ] && continue
		lock ../../write 60
		mv is-pending is-reverting
		[ -e is-reverting ] && take_back reverted
		unlock
		left_seconds=10 tries=$((tries - 1))
	done
}

keep() {
	if ! mv is-pending is-kept 2>/dev/null; then
		say "the change was taken back meanwhile, by its timer or another controller"
		exit 1
	fi
	flush .
	tidy
	audit kept
}

# end STATE closes a change of which nothing is left to take back.
end() {
	tidy
	[ -e "is-$1" ] || mv is-* "is-$1" && flush . && audit "$1"
}

differences() {
	for step in $steps; do
		holds "$step" after || echo "differs $step"
	done
}

case ${1-undo} in
timer) timer "$2" ;;
differences) differences ;;
*)
	lock ../../write 30 || {
		say "cannot lock the journal${owner:+, which process ${owner%% *} holds}"
		exit 1
	}
	case ${1-undo} in
	apply) apply "$2" ;;
	keep) keep ;;
	end) end "$2" ;;
	undo)
		take_back "${2-undone}" || exit
		[ $# -gt 0 ] || say "done. $(cat afterwards)"
		;;
	*) say "run this script without arguments to undo the change" && exit 1 ;;
	esac
	;;
esac
