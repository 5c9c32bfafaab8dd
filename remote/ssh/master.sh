#!/bin/sh
# Runs an ssh master as the leader of a process group. When stdin ends, as it
# does with the controller, the group ends and the folder $1 is removed.
folder=$1
shift
exec 3<&0
{
	trap '' TERM
	read -r _ <&3
	rm -rf "$folder"
	kill -TERM 0
} >/dev/null 2>&1 &
# Its own input is a named pipe, which never ends and never has anything to read.
exec "$@" <>"$folder/input" 3<&-
