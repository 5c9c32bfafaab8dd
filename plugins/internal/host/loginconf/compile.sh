# shellcheck shell=sh
# Compiles stdin and prints the database; all that cap_mkdb says goes to stderr.
# The name is fresh because cap_mkdb would copy records from a database beside its input.
PATH=/sbin:/bin:/usr/sbin:/usr/bin

dir=$(mktemp -d "${TMPDIR:-/tmp}/eetune.XXXXXXXX") || exit
trap 'rm -rf "$dir"' EXIT
trap 'exit 1' HUP INT PIPE TERM

cat >"$dir/login.conf" && cap_mkdb -v "$dir/login.conf" >&2 && cat "$dir/login.conf.db"
