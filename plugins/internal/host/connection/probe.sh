# shellcheck shell=sh disable=SC2154 # eetune sets login and remote_tmp
# Says in one word what pipelining would break here. It runs as a task does.

# sudo lists the login user's Defaults for every become user and command.
sudo_needs_terminal() {
	if [ "$(id -u)" = 0 ] && [ -n "$login" ]; then set -- -U "$login"; fi
	LC_ALL=C sudo -n -l "$@" 2>&1 </dev/null | grep -Eq 'must have a tty|(^|[ ,])requiretty'
}

# A folder such as /tmp is everyone's, and is never made.
remote_tmp_is_shared() {
	case $remote_tmp in
	\~ | \~/* | *\$HOME* | *\$\{HOME\}*)
		# become may have left HOME as it was.
		[ -n "$login" ] && [ "$(id -un)" != "$login" ] && [ -n "$(find "$HOME/." -prune -user "$login" 2>/dev/null)" ]
		;;
	*\$USER* | *\$\{USER\}* | *\$LOGNAME* | *\$\{LOGNAME\}*) false ;;
	*) [ -z "$(find "$remote_tmp/." -prune -perm -1000 2>/dev/null)" ] ;;
	esac
}

if (: </dev/tty) 2>/dev/null || sudo_needs_terminal; then
	echo terminal
elif remote_tmp_is_shared; then
	echo shared
fi
