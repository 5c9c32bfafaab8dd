#!/bin/sh
# Runs one script on the target, and ends it when the controller says so, dies
# or falls silent. The controller defines, ahead of this text:
#
#   eetune_script, eetune_stdin   functions that print the script and its input
#   eetune_mark                   a word that does not occur in the output, and starts the trailer
#   eetune_seconds                how long the controller may be silent
#   eetune_limit                  how many bytes of stderr to keep on a terminal
#
# Names have a prefix so that they cannot overwrite an exported variable.
# shellcheck disable=SC2154

# Sets eetune_pids to what must be signalled. That is never process group 0, as
# some SSH servers share theirs with their sessions. Without a group of our own, it
# is the processes found earlier and all their descendants. Parents come first, so
# that none can start a new child in place of a killed one.
eetune_find_pids() {
	kill -0 "-$$" && eetune_pids=-$$ && return
	eetune_pids=$(ps -A -o pid= -o ppid= | awk -v known="$eetune_pids" '
		function walk(pids,   list, n, i) {
			n = split(pids, list, " ")
			for (i = 1; i <= n; i++) if (list[i] in alive) { delete alive[list[i]]; printf "%s ", list[i]; walk(children[list[i]]) }
		}
		{ alive[$1]; children[$2] = children[$2] " " $1 }
		END { walk(known) }')
}

# shellcheck disable=SC2086 # one word for each process
eetune_stop() {
	kill -USR2 $$
	eetune_find_pids
	kill -TERM $eetune_pids
	sleep 1
	eetune_find_pids
	/bin/sh -c 'kill -KILL "$@"' sh $eetune_pids # in another shell, because this one may be on the list
	exit
}

eetune_timer() {
	trap '' TERM HUP
	trap : ALRM
	trap 'kill -KILL $!; wait; exit' USR1
	until
		sleep "$eetune_seconds" &
		wait $!
	do
		[ $? -gt 128 ] || exit
		kill -KILL $!
		wait $!
	done
	eetune_stop
}

# shellcheck disable=SC2086 # one word for each process
eetune_listen() {
	trap '' TERM HUP
	while read -r eetune_message; do
		case $eetune_message in
		alive) kill -ALRM "$eetune_timer_pid" ;;
		terminate) eetune_find_pids && kill -TERM $eetune_pids ;;
		*) break ;;
		esac
	done
	eetune_stop
}

# The script gets a fresh shell, descriptor 4 as its stderr, and no other of ours.
eetune_run() {
	eetune_script | {
		trap : TERM
		eetune_stdin | /bin/sh -c 'eval "$(cat <&3 || echo exit 127)" 3<&-' sh 2>&4 4>&- 6>&- 7>&-
	} 3<&0
}

# A terminal has one stream, so stderr travels in the trailer, in hexadecimal.
eetune_run_on_terminal() {
	trap : TERM
	{
		trap : TERM
		{
			trap : TERM
			eetune_run
			echo "<$?>" >&7
		} | {
			trap '' TERM
			cat >&6
		}
	} 4>&1 | {
		trap '' TERM
		od -An -v -tx1 -N "$eetune_limit"
		[ -z "$(od -An -N 1)" ] || echo "$eetune_mark overlimit ;" >&6
	}
}

exec 4>&2 5<&0 2>/dev/null
eetune_state=ended eetune_pids=$$
eetune_timer >/dev/null 4>&- 5<&- &
eetune_timer_pid=$!
eetune_listen <&5 >/dev/null 4>&- &
eetune_listener_pid=$!
exec 5<&-
trap : TERM PIPE
trap eetune_state=stopped USR2 HUP

if [ -t 1 ]; then
	exec 6>&1
	eetune_report="terminal $(
		trap : TERM
		eetune_run_on_terminal 7>&1
	)"
else
	eetune_run
	eetune_report="pipes <$?>"
	echo "$eetune_mark ;" >&4
fi
if [ "$eetune_state" = ended ]; then
	kill -KILL "$eetune_listener_pid"
	kill -USR1 "$eetune_timer_pid"
fi
echo "$eetune_mark $eetune_state $eetune_report ;"
wait
