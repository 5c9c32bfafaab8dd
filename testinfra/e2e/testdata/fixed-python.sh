#!/bin/sh
# shellcheck disable=SC3045 # dash has ulimit -S
# A stand-in for Python in tests of safety rather than speed. It answers as
# eetune's timer and spawn test do, with times that follow from the host's state:
# the soft open-file limit or the payload's own, and whether /etc/hosts has the host's name.
# Its imports are slow, so that a login which a busy machine has slowed is no finding beside them.
[ ! -e /run/step ] || /run/step
[ $# -gt 1 ] || exec /usr/bin/python3 "$@" # a module, sent by Ansible itself
for last; do :; done
if [ $# = 3 ]; then
	echo "${last}e-6"
	exit
fi
asked=$(grep -E -o '(min.existing_hard, |rlimit_nofile=)[1-9][0-9]*' | tr -dc 0-9)
last=${asked:-$last}
[ "$last" != 0 ] || last=$(ulimit -Sn)
grep -qw "$(uname -n)" /etc/hosts && lookup=0 || lookup=5
awk -v limit="$last" -v lookup="$lookup" -v name="$(uname -n)" 'BEGIN {
	spawned = 1.3 + limit / 5000; ended = spawned + lookup
	printf "{\"began\": 0, \"ended\": %f, \"cpu\": 0.3}@", ended
	print "{\"event\": \"started\", \"at\": 0.01, \"python\": \"2.7.18\"}"
	printf "{\"event\": \"limit\", \"nofile\": %d}\n", limit
	print "{\"event\": \"begin\", \"id\": 1, \"at\": 1.3, \"kind\": \"collector\", \"name\": \"platform\"}"
	for (id = 2; id < 102; id++) {
		printf "{\"event\": \"begin\", \"id\": %d, \"at\": 1.3, \"kind\": \"command\", \"name\": \"uname\"}\n", id
		printf "{\"event\": \"spawned\", \"id\": %d, \"at\": %f}\n{\"event\": \"end\", \"id\": %d, \"at\": %f}\n", id, spawned, id, spawned
	}
	printf "{\"event\": \"begin\", \"id\": 0, \"at\": %f, \"kind\": \"lookup\", \"name\": \"%s\"}\n", spawned, name
	printf "{\"event\": \"end\", \"id\": 0, \"at\": %f}\n{\"event\": \"end\", \"id\": 1, \"at\": %f}\n", ended, ended
	printf "@{\"ansible_facts\": {\"ansible_fqdn\": \"%s\"}}@", name
}' | tr @ '\000'
