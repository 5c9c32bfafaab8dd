#!/bin/sh
# Stands in for jexec and jls on a controller that is not the jail's host, by
# running the host's own over ssh. Octal escapes get the arguments past csh.
command=${0##*/}
for word; do
	command="$command '$(printf '%s\n' "$word" | sed "s/'/'\\\\''/g")'"
done
octal=$(printf 'exec %s' "$command" | od -An -v -to1 | tr -d '\n' | tr ' ' '\134')
exec ssh -l root -o ControlMaster=auto -o ControlPersist=20 -o "ControlPath=$JAIL_HOST_SOCKET" -- "$JAIL_HOST" \
	"exec /bin/sh -c 'eval \"\$(printf \"\$1\")\"' sh '$octal'"
