# shellcheck shell=sh disable=SC2154 # this is the last part of a record's undo.sh
# One change by eetune. Its steps are the numbered files in this folder: N.path
# names a file, or N.get and N.set read and store a setting; N.before and N.after
# hold its content, and are missing for no file; N.hunks says which lines differ.
# The file is-STATE is renamed as the change moves on.

cd "$(dirname "$0")" || exit 1
record=$PWD
steps=$(cat steps)

audit() {
	logger -t eetune "$1 $(cat title)" 2>/dev/null
	return 0
}

# holds N SIDE tells whether step N is as before or after the change.
holds() {
	locate "$1"
	if [ -e "$1.get" ]; then
		[ "$(sh "$1.get" </dev/null)" = "$(cat "$1.$2")" ]
	elif [ -e "$1.$2" ]; then
		[ ! -h "$path" ] && same "$path" "$1.$2"
	else
		[ ! -e "$path" ] && [ ! -h "$path" ]
	fi
}

# store N SIDE gives a setting its value from before or after the change.
store() {
	sh "$1.set" "$(cat "$1.$2")" </dev/null >&2 && holds "$1" "$2" || return 1
}

# without_own_lines N FILE prints a text file without the lines that step N wrote.
without_own_lines() {
	[ -e "$1.hunks" ] && [ -f "$2" ] && [ ! -h "$path" ] || return
	[ $(($(LC_ALL=C tr -dc '\000' <"$2" | wc -c))) = 0 ] || return
	before=$1.before
	[ -e "$before" ] || before=/dev/null
	{ cat "$2" && echo; } | LC_ALL=C awk -f own_lines.awk part=1 "$1.hunks" part=2 "$before" part=3 "$1.after" part=4 -
}

# The status of make_step and restore_step is 2 if someone's edit is in the way.
make_step() {
	locate "$1"
	if [ -e "$1.set" ]; then
		store "$1" after
		return
	fi
	[ -e "$1.after" ] || copy "$path" "$1.original" || return 1
	prepare "$1" apply "$1.after" && replace "$1" apply "$1.before" "$1.after"
}

restore_step() {
	locate "$1"
	if [ ! -e "$1.set" ]; then
		carry_over "$1" apply
		release "$1" undo || return
	fi
	if holds "$1" before; then
		return 0
	elif ! holds "$1" after; then
		# A later step that had to stay may have been derived from this file.
		[ "$left" = 0 ] || return 2
		remove_own_lines "$1"
	elif [ -e "$1.set" ]; then
		store "$1" before
	else
		# On a full disk there is no room for a copy, but the replaced file is still there.
		prepare "$1" undo "$1.before" || { same "$beside-apply-old" "$1.before" && mv "$beside-apply-old" "$fresh"; } || return 1
		replace "$1" undo "$1.after" "$1.before"
	fi
}

remove_own_lines() {
	[ -e "$1.hunks" ] && [ -f "$path" ] || return 2
	rm -f "$1.seen" "$1.wanted"
	read_all "$path" >"$1.seen" || return 1
	without_own_lines "$1" "$1.seen" >/dev/null || return 2
	without_own_lines "$1" "$1.seen" >"$1.wanted" || return 1
	same "$1.seen" "$1.wanted" && return
	[ -s "$1.wanted" ] || [ -e "$1.before" ] || rm -f "$1.wanted"
	prepare "$1" undo "$1.wanted" && replace "$1" undo "$1.seen" "$1.wanted"
}

tidy_step() {
	[ ! -e "$1.get" ] || return 0
	locate "$1"
	release "$1" apply && release "$1" undo && release "$1" back
}

# tidy removes all that the change needed only while it was under way.
tidy() {
	for step in $steps; do tidy_step "$step"; done
	remove_boot_hook
	rm -f armed
}

# end STATE closes a record of which nothing is left to take back.
end() {
	tidy
	[ -e "is-$1" ] || mv is-* "is-$1" && flush . && audit "$1"
}

is_active() {
	[ -e is-pending ] || [ -e is-reverting ] || [ -e is-kept ] || [ -e is-undoing ]
}

# take_back STATE takes the change out, last step first, and keeps all later edits.
take_back() {
	if [ -e is-pending ]; then
		mv is-pending is-reverting || return
	elif [ -e is-kept ]; then
		mv is-kept is-undoing || return
	fi
	left=0 reversed=
	for step in $steps; do reversed="$step $reversed"; done
	for step in $reversed; do
		for _ in 1 2 3; do
			restore_step "$step"
			outcome=$?
			[ $outcome = 2 ] || break
		done
		case $outcome in
		0) tidy_step "$step" && continue ;;
		2) say "$path was edited since, and eetune's part cannot be told from the edit; compare it with $record/$step.before" ;;
		*) say "$path could not be restored; free some space or make it writable, and try again" ;;
		esac
		left=1
	done
	[ "$left" = 0 ] && end "$1"
}

# check exits with status 3 unless every step is as the plan found it.
check() {
	for step in $steps; do
		holds "$step" before && continue
		# An undo does not wait for a moment at which nobody is appending.
		[ -e undoes ] && [ -e "$step.before" ] && begins_with "$path" "$step.before" && continue
		say "$path has changed since the plan was made"
		exit 3
	done
}

# refuse STATUS [WHY] ends an apply that has changed nothing yet.
refuse() {
	[ $# = 1 ] || say "$2"
	remove_boot_hook 2>/dev/null
	rm -rf "$record"
	exit "$1"
}

apply() {
	same steps steps || refuse 1 "files cannot be compared here, so nothing could be taken back; install cmp (diffutils)"
	(check) || refuse 3
	locate_hook
	start_timer "$1" || refuse 1 "the revert timer did not start"
	install_boot_hook || refuse 1 "the revert at boot could not be installed for $init; free some space or make its folder writable"
	audit applying
	made=
	for step in $steps; do
		make_step "$step"
		case $? in
		0) made="$made $step" && continue ;;
		2) steps=$made && say "$path has changed since the plan was made" && take_back abandoned && exit 3 ;;
		*) say "$path could not be written" && take_back abandoned ;;
		esac
		exit 1
	done
}

keep() {
	for step in $steps; do
		[ -e is-pending ] || break
		locate "$step"
		carry_over "$step" apply
		[ $? = 2 ] || continue
		put_back "$step" apply "$step.after"
		say "another program was saving $path while it was changed; apply again"
		exit 1
	done
	if ! mv is-pending is-kept 2>/dev/null; then
		say "the change was taken back meanwhile, by its timer, a reboot or another controller"
		exit 1
	fi
	flush .
	tidy
	audit kept
}

boot() {
	if [ -e is-pending ] || [ -e is-reverting ]; then take_back reverted; else tidy; fi
}

undo() {
	if ! is_active; then
		say "this change is not in force, so nothing was done"
		return
	fi
	take_back "${1-undone}" || return
	[ $# -gt 0 ] || say "done. $(cat afterwards)"
}

# differences names the steps that are not as the change left them, and which of those take_back can undo.
differences() {
	for step in $steps; do
		holds "$step" after && continue
		echo "differs $step"
		holds "$step" before || ! without_own_lines "$step" "$path" >/dev/null || echo "separable $step"
	done
}

# stop ends the script when its controller has gone. Lines that were appended to a file
# as it was replaced would otherwise be missing until the script is run again.
stop() {
	trap '' HUP INT TERM
	for step in $steps; do
		[ ! -e "$step.get" ] || continue
		locate "$step"
		for kind in apply undo back; do carry_over "$step" $kind; done
	done
	exit 1
}

action=${1-undo}
[ $# = 0 ] || shift
case $action in
check | differences) $action ;;
timer) timer "$1" || true ;; # systemd would keep a failed unit
apply | keep | end | boot | undo)
	lock ../../write 30 || {
		say "cannot lock the journal${owner:+, which process ${owner%% *} holds}"
		exit 1
	}
	trap stop HUP INT TERM
	$action "$@"
	;;
*) say "run this script without arguments to undo the change" && exit 1 ;;
esac
