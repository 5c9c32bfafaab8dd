#!/bin/sh
# A stand-in for sudo 1.9, in its words. It changes no user, and takes only the options that Ansible gives it.
# A test links to it from a host's folder. It wants the password in the file "password" there, if there is one.
host=${0%/*}
fail() {
	echo "sudo: $1" >&2
	exit 1
}
user='' prompt='' from_stdin='' may_ask=yes
while getopts :HSnp:u: option; do
	case $option in
	H) ;;
	S) from_stdin=yes ;;
	n) may_ask='' ;;
	p) prompt=$OPTARG ;;
	u) user=$OPTARG ;;
	*) fail "invalid option -- '$OPTARG'" ;;
	esac
done
shift $((OPTIND - 1))
[ -n "$user" ] && [ -n "$from_stdin" ] && [ "$1" = /bin/sh ] || fail "the stand-in needs -S, -u and /bin/sh"
echo "$user" >>"$host/sudos"
if [ -e "$host/password" ]; then
	[ -n "$may_ask" ] || fail "a password is required"
	for try in 1 2 3; do
		printf %s "$prompt" >&2
		IFS= read -r given || fail "no password was provided"
		echo "$try" >>"$host/tries"
		if [ -e "$host/pam-hangs" ]; then exec sleep 60; fi
		[ "$given" = "$(cat "$host/password")" ] && break
		[ "$try" = 3 ] && fail "3 incorrect password attempts"
		echo "Sorry, try again." >&2
	done
fi
USER=$user exec "$@"
