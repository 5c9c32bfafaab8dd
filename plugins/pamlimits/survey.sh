# shellcheck shell=sh
# Prints the PAM services among the arguments that run pam_limits, and the existing drop-ins.

uses_limits() {
	for folder in /etc/pam.d /usr/lib/pam.d /usr/etc/pam.d; do
		[ -f "$folder/$1" ] && break
	done
	[ -f "$folder/$1" ] && [ "$2" -lt 8 ] || return 1
	grep -Eq '^[[:space:]]*-?session[^#]*pam_limits\.so' "$folder/$1" && return 0
	awk '$1 == "@include" { print $2 } $1 ~ /^-?session$/ && $2 ~ /^(include|substack)$/ { print $3 }' "$folder/$1" | {
		while read -r included; do
			(uses_limits "$included" $(($2 + 1))) && exit 0
		done
		exit 1
	}
}

for service; do
	if uses_limits "$service" 0; then printf 'service %s\n' "$service"; fi
done
if [ -w /etc/security/limits.d ]; then echo 'writable yes'; fi
for file in /etc/security/limits.d/*.conf; do
	if [ -e "$file" ]; then printf 'file %s\n' "${file##*/}"; fi
done
