# shellcheck shell=sh
# Sets a target up so that a test can stop eetune before each step: each command
# that changes a file, and each run of Python. /run/steps/stop holds an sh condition on
# $step; when it first holds, the step waits until /run/steps/go appears.
mkdir -m 777 /run/steps
cat >/run/step <<'END'
#!/bin/sh
[ -e /run/steps/stop ] && [ ! -e /run/steps/stopped ] || exit 0
echo >>/run/steps/count
step=$(wc -l </run/steps/count)
. /run/steps/stop || exit 0
: >/run/steps/stopped
until [ -e /run/steps/go ]; do sleep 0.02; done
END
chmod 755 /run/step
for command in mv cp ln sync; do
	cat "/usr/bin/$command" >"/usr/bin/real-$command"
	chmod 755 "/usr/bin/real-$command"
	rm "/usr/bin/$command"
	printf '#!/bin/sh\n/run/step </dev/null\nexec /usr/bin/real-%s "$@"\n' "$command" >"/usr/bin/$command"
	chmod 755 "/usr/bin/$command"
done
