#!/bin/sh
# Passes ssh's question to the controller, and its answer back, through two
# named pipes in this script's folder.
[ "${SSH_ASKPASS_PROMPT-}" != none ] || exit 0 # a notice, such as to touch a FIDO key
printf '%s\000' "$1" >"${0%/*}/question" || exit
IFS= read -r answer <"${0%/*}/answer" || exit
printf '%s\n' "$answer"
