#!/bin/sh
# A strict stand-in for jexec, jls and iocage, by the name it is called. Messages
# of the first two are FreeBSD 13.2's. A "jail" is only $JAIL in the environment.
# shellcheck disable=SC2016 # a name that must stay text
fail() {
	echo "$*" >&2
	exit 1
}
jails='1 web web.example.org
2 ioc-my_db db.example.org
3 it'\''s $odd! odd'

case ${0##*/}:$* in
"jls:name") echo "$jails" | sed 's/^[^ ]* //; s/ [^ ]*$//' ;;
"jls:jid name host.hostname") echo "$jails" ;;
"iocage:get host_hostuuid my.db") echo my.db ;;
iocage:get\ host_hostuuid\ *) fail "jail '$3' not found!" ;;
jexec:*)
	user=
	if [ "$1" = -U ]; then user=$2 && shift 2; fi
	case $1 in
	-*) fail 'usage: jexec [-l] [-u username | -U username] jail [command ...]' ;;
	1 | web) JAIL=1 ;;
	2 | ioc-my_db) JAIL=2 ;;
	3 | "it's \$odd!") JAIL=3 ;;
	*) fail "jexec: jail \"$1\" not found" ;;
	esac
	shift
	[ "$(id -u)" = 0 ] || fail "jexec: jail_attach($JAIL): Operation not permitted"
	export JAIL
	[ -n "$user" ] || exec "$@"
	id "$user" >/dev/null 2>&1 || fail "jexec: $user: no such user"
	exec setpriv --reuid "$user" --regid "$user" --init-groups "$@"
	;;
*) fail "stand-in: unexpected call: $0 $*" ;;
esac
