#!/bin/sh
# A strict stand-in for "docker exec" and "podman exec", with podman 4.3's
# messages. As with a real engine, signals to the client do not reach the command.
fail() {
	echo "Error: $*" >&2
	exit 125
}
if [ "$1" = --log-level ]; then shift 2; fi
[ "$1 $2" = "exec -i" ] || fail "stand-in: unexpected call: $*"
shift 2
user=root
if [ "$1" = -u ]; then user=$2 && shift 2; fi
case $1 in
app) shift ;;
stopped) fail "can only create exec sessions on running containers: container state improper" ;;
*) fail "no container with name or ID \"$1\" found: no such container" ;;
esac
exec setsid --fork --wait setpriv --reuid "$user" --regid "$user" --init-groups "$@"
