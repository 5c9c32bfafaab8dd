# shellcheck shell=sh disable=SC2154 # the variables come from host.go
# Turns a lab target into the FreeBSD stand-in, with one user and one jail.
# Set ahead of this text: program, login_conf, python, python_prefix, user, jail, hash.

limit=$(awk '/^Max open files/ { print $5 }' /proc/self/limits)
mkdir -p /etc/standin /usr/libexec/gnu /usr/libexec/standin
while read -r name value; do echo "$value" >"/etc/standin/$name"; done <<END
kern.hostname fbsd.lab.test
kern.maxfiles $((limit * 10 / 9))
kern.maxfilesperproc $limit
kern.boottime { sec = 1700000000, usec = 0 } Tue Nov 14 22:13:20 2023
hw.physmem 1061662720
hw.ncpu 2
security.jail.jailed 0
END

groupadd -f wheel
useradd -m -u 1001 -G wheel -s /bin/sh -p '*' "$user"
cp -R /root/.ssh "/home/$user/"
chown -R "$user" "/home/$user"
tcsh=$(command -v tcsh)
sed -i "/^root:/s|[^:]*\$|$tcsh|" /etc/passwd
cat >/etc/master.passwd <<END
root:$hash:0:0::0:0:Charlie &:/root:/bin/csh
toor:*:0:0::0:0:Bourne-again Superuser:/root:
$user:$hash:1001:$(id -g "$user")::0:0:User &:/home/$user:/bin/sh
nobody:*:65534:65534::0:0:Unprivileged user:/nonexistent:/usr/sbin/nologin
END
chmod 600 /etc/master.passwd
printf %s "$login_conf" >/etc/login.conf
rm -f /etc/os-release
ln -s "$python" /usr/local/bin/python

cat >/etc/pam.d/sshd <<END
auth required pam_permit.so
account required pam_exec.so quiet /usr/libexec/standin/pam-class
session required pam_exec.so quiet /usr/libexec/standin/pam-class
END

# The jail shares /usr but for /usr/local, as a thin jail does. The lab's root
# folder is the controller's, so jails live under /var.
root=/var/jails/$jail
mkdir -p "$root"
mount -t tmpfs -o mode=755 jail "$root"
(
	cd "$root" || exit
	mkdir -p dev proc root usr var/db var/tmp "home/$user"
	mkdir -m 1777 tmp
	chown "$user" "home/$user"
	for link in bin sbin lib lib64; do ln -s "usr/$link" "$link"; done
	mount --bind -o ro /usr usr
	mount -t tmpfs -o mode=755 local usr/local
	mkdir usr/local/bin usr/local/lib
	cp -P /usr/local/bin/python "$python" usr/local/bin
	cp /usr/local/lib/slow-close.so usr/local/lib
	[ "$python_prefix" = /usr ] || mount --bind -o ro,X-mount.mkdir "$python_prefix" ".$python_prefix"
	mount --rbind /dev dev
	mount -t proc proc proc
	cp -a /etc .
	echo 1 >etc/standin/security.jail.jailed
	echo "$jail.lab.test" >etc/standin/kern.hostname
)

# The host has booted through rc, and the jail has not.
mkdir /etc/rc.d
: >/var/run/clean_var

# From here on the tools are FreeBSD's, so the originals are called by their new path.
gnu=/usr/libexec/gnu
cp "$program" /usr/libexec/standin/standin
cp /usr/bin/ln /usr/bin/rm /usr/bin/sync /usr/bin/cp $gnu
for name in $("$program"); do
	if [ -f "/usr/bin/$name" ]; then $gnu/cp "/usr/bin/$name" "$gnu/.$name" && $gnu/ln -f "$gnu/.$name" "$gnu/$name"; fi
	case $name in
	pam-class) place=/usr/libexec/standin ;;
	pw | jexec | jls | daemon | sysctl) place=/usr/sbin ;;
	*) place=/usr/bin ;;
	esac
	$gnu/ln -sf /usr/libexec/standin/standin "$place/$name"
done
$gnu/rm /usr/bin/su
install -m 4750 -g wheel "$program" /usr/bin/su
for name in base64 bash capsh chattr findmnt flock getfattr ip lsb_release lsblk prlimit setsid shuf sudo tac; do
	$gnu/rm -f "/usr/bin/$name" "/usr/sbin/$name"
done

for enter in env "jexec $jail"; do
	$enter cap_mkdb /etc/login.conf
	$enter pw usermod root -L ''
done
