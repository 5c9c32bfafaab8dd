# shellcheck shell=sh
# Describes the files named as arguments, and the local accounts. It writes nothing.
PATH=/sbin:/bin:/usr/sbin:/usr/bin

for path; do
	[ -e "$path" ] || [ -h "$path" ] || continue
	details=$(stat -f '%p %u %g %l %Sf' "$path") || exit
	printf 'file %s %s\n' "$details" "$path"
done

[ -w /etc ] && echo writable

# The second field is a password hash, which stays here.
cut -s -d: -f1,3,4,5,9 /etc/master.passwd | sed -e '/^[[:space:]]*#/d' -e 's/^/account /'
