# shellcheck shell=sh disable=SC2154 # this is one part of a record's undo.sh
# Makes sure that an unproven change is reverted without its controller: by a timer,
# and at the next boot. The record's file "init" says what the host has for that.

# locate_hook sets $init, and the names of this record's units or rc.d script.
locate_hook() {
	init=$(cat init)
	hook=eetune-revert-${record##*/}
	unit=/etc/systemd/system/$hook.service
	unit_link=/etc/systemd/system/multi-user.target.wants/$hook.service
}

# systemd reads the unit at boot, so the running one is not made to reload.
# The revert comes before logins are allowed, and cannot keep them waiting for long.
install_unit() {
	mkdir -p "${unit_link%/*}" && ln -sf "$unit" "$unit_link" && printf '%s\n' \
		'[Unit]' \
		'Description=Revert an unproven change by eetune' \
		"RequiresMountsFor=$record" \
		'Before=systemd-user-sessions.service ssh.service sshd.service' \
		'[Service]' \
		'Type=oneshot' \
		'TimeoutStartSec=60' \
		"ExecStart=/bin/sh $record/undo.sh boot" >"$unit" &&
		flush "$unit" "${unit%/*}" "${unit_link%/*}"
}

# install_rc_script FOLDER
install_rc_script() {
	printf '%s\n' \
		'#!/bin/sh' \
		'# Reverts an unproven change by eetune, and is removed with its verdict.' \
		"# PROVIDE: $hook" \
		'# REQUIRE: SERVERS' \
		'# BEFORE: DAEMON LOGIN' \
		"case \$1 in *start) /bin/sh $record/undo.sh boot ;; esac" >"$1/$hook" &&
		chmod 555 "$1/$hook" && flush "$1/$hook" "$1"
}

install_boot_hook() (
	umask 022
	case $init in
	systemd) install_unit ;;
	rc.d) install_rc_script /etc/rc.d 2>/dev/null || { mkdir -p /usr/local/etc/rc.d && install_rc_script /usr/local/etc/rc.d; } ;;
	esac
)

remove_boot_hook() {
	locate_hook
	case $init in
	systemd) rm -f "$unit_link" "$unit" ;;
	rc.d) rm -f "/etc/rc.d/$hook" "/usr/local/etc/rc.d/$hook" ;;
	esac
}

# start_timer SECONDS returns once the timer runs. Under systemd it is a unit of its own,
# because with KillUserProcesses=yes logind ends all that a login has started.
start_timer() {
	set -- /bin/sh "$record/undo.sh" timer "$1"
	if [ "$init" = systemd ]; then
		systemd-run --quiet --unit="$hook-$$" --description='Revert timer of an unproven change by eetune' "$@" || return
	elif command -v setsid >/dev/null; then
		setsid "$@" 2>/dev/null &
	elif command -v daemon >/dev/null; then
		daemon "$@" 2>/dev/null
	else
		set -m
		nohup "$@" 2>/dev/null &
	fi </dev/null >/dev/null
	for seconds in 0.02 0.02 0.05 0.1 0.2 0.5 1 1 2 5 5 5 10; do
		[ -e armed ] && return
		sleep $seconds 2>/dev/null || sleep 1
	done
	[ -e armed ]
}

# timer SECONDS reverts the change unless it is renewed or kept in time, and retries for 5 min.
# The timer and keep both start by renaming is-pending, so only one of them can win.
timer() {
	trap '' HUP
	: >armed
	left_seconds=$1 tries=30
	while [ -e is-pending ] || [ -e is-reverting ] && [ "$tries" -gt 0 ]; do
		sleep 1
		[ -e renew ] && rm -f renew && left_seconds=$1
		left_seconds=$((left_seconds - 1))
		[ "$left_seconds" -gt 0 ] && continue
		lock ../../write 60
		mv is-pending is-reverting 2>/dev/null
		[ -e is-reverting ] && take_back reverted
		unlock
		left_seconds=10 tries=$((tries - 1))
	done
	# The login that kept the change may have ended before it could tidy up.
	if [ -e armed ] && lock ../../write 60 && [ -e armed ] && [ -e is-kept ]; then tidy; fi
}
