# shellcheck shell=sh disable=SC2154 # the variables come from host.go
# Gives a disposable FreeBSD host one user and one thin jail ("up"), or takes
# them away ("down"). Set ahead of this text: action, user, jail, hash.
PATH=/sbin:/bin:/usr/sbin:/usr/bin
root=/var/jails/$jail
saved=/var/jails/$jail.saved
shared='bin sbin lib libexec usr/bin usr/sbin usr/lib usr/libexec usr/share usr/local/lib'

up() {
	set -e
	mkdir -p /var/jails
	mkdir "$saved"
	cp -p /etc/pam.d/su "$saved"
	sysctl -e kern.maxfiles kern.maxfilesperproc >"$saved/sysctl"

	for dir in $shared; do
		[ -d "/$dir" ] || continue
		mkdir -p "$root/$dir"
		mount -t nullfs -o ro "/$dir" "$root/$dir"
	done
	mkdir -p "$root/dev" "$root/root" "$root/home" "$root/var/db" "$root/var/run" "$root/var/mail" "$root/usr/local/bin"
	mkdir -m 1777 "$root/tmp" "$root/var/tmp"
	cp -a /etc "$root/"
	cp -a /usr/local/bin/python* "$root/usr/local/bin/"
	jail -c name="$jail" path="$root" host.hostname="$jail.lab.test" ip4=inherit mount.devfs persist
	echo "127.0.0.1 $jail.lab.test" >>"$root/etc/hosts"

	for enter in env "jexec $jail"; do
		echo "$hash" | $enter pw useradd "$user" -m -G wheel -s /bin/sh -H 0
	done
	mkdir -p "/home/$user/.ssh"
	cp /root/.ssh/authorized_keys "/home/$user/.ssh/"
	chown -R "$user" "/home/$user"
	{ echo "auth sufficient pam_group.so no_warn group=$user ruser" && cat "$saved/su"; } >/etc/pam.d/su
}

down() {
	[ -d "$saved" ] || return 0
	jail -r "$jail"
	for dir in dev $shared; do umount -f "$root/$dir"; done
	mount -p | grep -qF "$root/" || rm -rf "$root"
	pw userdel "$user" -r
	cp -p "$saved/su" /etc/pam.d/su
	xargs sysctl <"$saved/sysctl"
	rm -r "$saved"
} 2>/dev/null

"$action"
