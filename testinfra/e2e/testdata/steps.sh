# shellcheck shell=sh disable=SC2016 # the wrappers expand their own variables
# Lets a test pause eetune on this target before each step. A step is a command that changes a
# file, or a run of Python. /run/steps/stop holds an sh condition on $step, the step's number.
# The first step for which it holds waits until /run/steps/go appears.
mkdir -p /usr/local/libexec /etc/tmpfiles.d
cat >/usr/local/libexec/step <<'END'
#!/bin/sh
[ -e /run/steps/stop ] && [ ! -e /run/steps/stopped ] || exit 0
echo >>/run/steps/count
step=$(wc -l </run/steps/count)
. /run/steps/stop || exit 0
: >/run/steps/stopped
until [ -e /run/steps/go ]; do sleep 0.02; done
END
chmod 755 /usr/local/libexec/step
mkdir -m 777 /run/steps
ln -s /usr/local/libexec/step /run/step
printf '%s\n' 'd /run/steps 777' 'L /run/step - - - - /usr/local/libexec/step' >/etc/tmpfiles.d/steps.conf # for after a reboot

# wrap COMMAND CODE runs some code before a command.
wrap() {
	cat "/usr/bin/$1" >"/usr/bin/real-$1"
	rm "/usr/bin/$1"
	printf '#!/bin/sh\n%s\nexec /usr/bin/real-%s "$@"\n' "$2" "$1" >"/usr/bin/$1"
	chmod 755 "/usr/bin/$1" "/usr/bin/real-$1"
}
step='[ ! -e /run/steps/stop ] || /run/step </dev/null'
for command in mv cp sync; do wrap $command "$step"; done
# How often a lock is tried, and whether the timer takes one, depends on timing. Those are no steps.
wrap ln '[ "$1" = -s ] && { [ -h "$3" ] || grep -q timer /proc/$PPID/cmdline; } || '"$step"

# The revert timer counts sleeps of one second. While this file exists, it runs out at once.
wrap sleep '[ "$*" = 1 ] && [ -e /run/steps/skip-sleep ] && exit'
