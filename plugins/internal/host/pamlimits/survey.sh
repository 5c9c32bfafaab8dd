# shellcheck shell=sh
# Prints the PAM services among the arguments that run pam_limits, and the existing drop-ins.

# Prints a service's pam_limits lines, in the order in which they run.
limits_lines() {
	for folder in /etc/pam.d /usr/lib/pam.d /usr/etc/pam.d /usr/share/pam/pam.d; do
		[ -f "$folder/$1" ] && break
	done
	[ -f "$folder/$1" ] && [ "$2" -lt 8 ] || return 0
	awk '{ sub(/#.*/, "") }
		$1 == "@include" { print "include", $2 }
		$1 ~ /^-?session$/ { if ($2 ~ /^(include|substack)$/) print "include", $3; else if (/pam_limits\.so/) { $1 = "line"; print } }' "$folder/$1" |
		while read -r kind rest; do
			if [ "$kind" = line ]; then printf '%s\n' "$rest"; else (limits_lines "$rest" $(($2 + 1))); fi
		done
}

for service; do
	last=$(limits_lines "$service" 0 | tail -n 1)
	if [ -n "$last" ]; then printf 'service %s\n' "$service"; fi
	case $last in *' conf='*)
		last=${last##* conf=}
		printf 'conf-%s %s\n' "$service" "${last%% *}"
		;;
	esac
done
if [ -w /etc/security/limits.d ]; then echo 'writable yes'; fi
# pam_limits sorts the vendor's files in with those of /etc. The vendor's folder is chosen when PAM is built.
for folder in /etc /usr/etc /usr/lib /usr/share/pam; do
	for file in "$folder"/security/limits.d/*.conf; do
		if [ -e "$file" ]; then printf 'file %s\n' "${file##*/}"; fi
	done
done
