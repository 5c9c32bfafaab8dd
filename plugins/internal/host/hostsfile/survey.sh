# shellcheck shell=sh
# Prints a word for each thing that stands in the way of an edit to /etc/hosts.

if grep -qs ' /etc/hosts ' /proc/self/mounts; then echo mounted; fi
if [ ! -w /etc ] || [ ! -w /etc/hosts ]; then echo read-only; fi
if grep -Eqs '^hosts:[^#]*dns[^#]*files' /etc/nsswitch.conf; then echo dns-first; fi
if grep -Eqis '^[[:space:]]*manage_etc_hosts:[[:space:]]*"?(true|yes|template|localhost)' \
	/etc/cloud/cloud.cfg /etc/cloud/cloud.cfg.d/*.cfg /var/lib/cloud/instance/user-data.txt ||
	grep -qs '^#.*manage_etc_hosts' /etc/hosts; then
	echo cloud-init
fi
