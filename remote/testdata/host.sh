#!/bin/sh
# Sets up the users of the test host. Each has the lab's key and $PASSWORD.
# shellcheck disable=SC2016 # the dollars are perl's
set -e
hash=$(perl -e 'print crypt($ENV{PASSWORD}, q($6$rounds=1000$salt$))')
uid=5000
add() {
	uid=$((uid + 1))
	echo "$1:x:$uid:$uid::/home/$1:$2" >>/etc/passwd
	echo "$1:x:$uid:" >>/etc/group
	echo "$1:$hash:20000:0:99999:7:::" >>/etc/shadow
	cp -R /home/lab "/home/$1"
	chown -R "$uid:$uid" "/home/$1"
}
for name in app asked tty askedtty noisy outsider; do add "$name" /bin/bash; done
add csh /usr/bin/tcsh
add fish /usr/bin/fish
add locked /usr/sbin/nologin
sed -i "s|^root:[^:]*|root:$hash|" /etc/shadow
sed -i 's/pam_unix.so/& nodelay/' /etc/pam.d/common-auth

cat >/etc/sudoers.d/tests <<'END'
Defaults lecture=always, timestamp_timeout=0, !mail_badpass, !mail_no_user
Defaults:tty,askedtty requiretty
tty,csh,fish,noisy ALL=(ALL) NOPASSWD: ALL
asked,askedtty ALL=(ALL) ALL
END
printf 'permit nopass lab\npermit asked\n' >/etc/doas.conf

echo 'Authorised use only. Password:' >/etc/banner
cat >/home/noisy/.bashrc <<'END'
seq 20000
printf 'no newline \377\000'
printf 'nor here' >&2
END
echo 'echo hello from csh' >/home/csh/.cshrc
