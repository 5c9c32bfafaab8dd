# shellcheck shell=sh
# Prints the journal in the current folder, one "key value" line each.

for record in changes/*; do
	for marker in "$record"/is-*; do
		[ -e "$marker" ] || continue
		printf 'record %s\nstate %s\n' "$(cat "$record/record.json")" "${marker##*/is-}"
		case ${marker##*/is-} in kept | pending | reverting | undoing)
			printf 'change %s\n' "$(cat "$record/change.json")"
			sh "$record/undo.sh" differences
			;;
		esac
	done
done
for mark in settled/*; do
	if [ -e "$mark" ]; then printf 'settled %s %s\n' "${mark##*/}" "$(cat "$mark")"; fi
done
