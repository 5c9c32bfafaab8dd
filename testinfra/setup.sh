#!/bin/sh
# Installs what a make target needs and this machine lacks, and says what that is.
# Usage: setup.sh demo|test|lint|ansible|newest|testing|installers|roles|peers|projects|selinux|guest
# Outside CI, what cannot be installed is only reported, and the tests that need it are skipped by name.
set -eu

tools=${EETUNE_TOOLS:?run this through make}
PATH=$PATH:/usr/sbin:/sbin

cannot() {
	echo "setup: $*" >&2
	[ "${CI-}" != true ] || exit 1
}

# debian PACKAGE...
debian() {
	command -v dpkg-query >/dev/null || {
		cannot "this is not Debian or Ubuntu; install the equivalents of: $*"
		return
	}
	missing=
	for package; do
		[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing="$missing $package"
	done
	[ -n "$missing" ] || return 0
	as_root=
	if [ "$(id -u)" != 0 ]; then
		as_root=sudo
		if ! command -v sudo >/dev/null || { ! sudo -n true 2>/dev/null && [ ! -t 0 ]; }; then
			cannot "root is needed to install these packages:$missing"
			return
		fi
	fi
	echo "setup: installing with apt-get:$missing"
	case $missing in *openssh-server*)
		echo "setup: Debian starts an SSH service with openssh-server; eetune does not need that, and 'systemctl disable --now ssh' stops it"
		;;
	esac
	$as_root apt-get -qq update || true # an unrelated source may be out of reach
	# shellcheck disable=SC2086 # the list is wanted as words
	$as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install -y --no-install-recommends $missing >/dev/null ||
		cannot "apt-get could not install:$missing"
}

# forge NAME PROGRAM PACKAGE... installs packages into $tools/NAME, unless PROGRAM is there.
forge() {
	prefix=$tools/$1 program=$2
	shift 2
	[ ! -x "$prefix/bin/$program" ] || return 0
	manager=$(command -v micromamba || command -v mamba || command -v conda) || {
		cannot "micromamba, mamba or conda is needed to install from conda-forge: $*"
		return
	}
	echo "setup: installing from conda-forge into $prefix: $*"
	"$manager" create -y -q -p "$prefix" --override-channels -c conda-forge "$@" >/dev/null || cannot "conda-forge could not provide: $*"
}

targets() {
	debian openssh-server openssh-client sudo iproute2 procps util-linux gcc libc6-dev python3 "$@"
	command -v ansible >/dev/null || debian ansible-core
	python2.7 -c '' 2>/dev/null || ls "${PYENV_ROOT:-$HOME/.pyenv}"/versions/2.7*/bin/python2.7 >/dev/null 2>&1 || forge python2 python2.7 python=2.7
}

# debian_mirror prints nothing where apt has no Debian source, as on Ubuntu.
debian_mirror() {
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1
}

# root_tree NAME SUITE PACKAGE... builds a root file system for the lab's systemd targets, unless it is there with these packages.
root_tree() {
	tree=$tools/$1 suite=$2
	shift 2
	[ "$(cat "$tree/.packages" 2>/dev/null)" != "$*" ] || return 0
	debian debootstrap debian-archive-keyring
	if [ "$(id -u)" != 0 ] || ! command -v debootstrap >/dev/null; then
		cannot "root and debootstrap are needed to build a target of Debian $suite"
		return
	fi
	echo "setup: building Debian $suite in $tree, with debootstrap"
	mirror=$(debian_mirror)
	eval "$(apt-config shell http_proxy Acquire::http::Proxy https_proxy Acquire::https::Proxy)"
	export http_proxy https_proxy
	mkdir -p "$tools"
	new=$(mktemp -d "$tree.XXXXXX")
	# What debootstrap mounts must not outlive it.
	if unshare --mount debootstrap --variant=minbase --include="$(echo "$*" | tr ' ' ,)" "$suite" "$new" ${mirror:+"$mirror"} >"$tree.log" 2>&1; then
		rm -rf "$tree" "$new"/var/cache/apt/archives/*.deb
		echo "$*" >"$new/.packages"
		chmod 755 "$new"
		mv "$new" "$tree"
	else
		rm -rf "$new"
		cannot "debootstrap failed; see $tree.log"
	fi
}

# systemd_tree NAME SUITE PACKAGE... is root_tree with what every systemd target has.
systemd_tree() {
	root_tree "$@" systemd systemd-sysv libpam-systemd dbus openssh-server openssh-client sudo sudo-rs busybox acl attr python3 iproute2 procps
}

base() { systemd_tree debian13 trixie; }

# with_packages FOLDER PACKAGE... copies Debian 13 below $tools/FOLDER, with more packages. A target has no route out to install them.
with_packages() {
	tree=$tools/$1/debian13
	shift
	[ "$(cat "$tree/.packages" 2>/dev/null)" != "$*" ] || return 0
	echo "setup: installing into $tree: $*"
	rm -rf "$tree"
	mkdir -p "${tree%/*}"
	cp -a "$tools/debian13" "$tree"
	cp /etc/resolv.conf /etc/hosts "$tree/etc/"
	apt-config dump Acquire::http::Proxy Acquire::https::Proxy >"$tree/etc/apt/apt.conf.d/proxy"
	printf '#!/bin/sh\nexit 101\n' >"$tree/usr/sbin/policy-rc.d" # so that no service starts on this machine
	chmod 755 "$tree/usr/sbin/policy-rc.d"
	# shellcheck disable=SC2016 # the inner shell expands these
	if DEBIAN_FRONTEND=noninteractive unshare --mount --pid --fork sh -ec 'mount -t proc proc "$0/proc"; mount --bind /dev "$0/dev"
		chroot "$0" apt-get -qq update; chroot "$0" apt-get -qq install -y --no-install-recommends "$@"' "$tree" "$@" >"$tree.log" 2>&1; then
		rm "$tree/usr/sbin/policy-rc.d" "$tree/etc/apt/apt.conf.d/proxy"
		echo "$*" >"$tree/.packages"
	else
		cannot "apt-get failed; see $tree.log"
	fi
}

# from_testing FOLDER PACKAGE... unpacks packages of Debian's testing suite into FOLDER. This machine's apt learns nothing of that suite.
from_testing() (
	cd "$1"
	shift
	mkdir -p lists/partial cache empty
	mirror=$(debian_mirror)
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror:-http://deb.debian.org/debian} testing main" >sources.list
	private_apt() {
		apt-get -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts="$PWD/empty" -o Dir::State::Lists="$PWD/lists" \
			-o Dir::Cache="$PWD/cache" -o Dir::State::Status=/dev/null -o APT::Sandbox::User=root -o Acquire::Languages=none "$@"
	}
	private_apt update && private_apt download "$@" || exit
	for package in ./*.deb; do
		dpkg-deb -x "$package" . || exit
	done
)

# The newest Ansible is that of Debian's testing suite. It runs on a Python of its own, so no target can import it.
newest() {
	prefix=$tools/ansible-newest
	[ ! -e "$prefix/.unpacked" ] || return 0
	debian debian-archive-keyring
	rm -rf "$prefix"
	forge ansible-newest python python=3.13 jinja2 pyyaml cryptography packaging resolvelib netaddr jmespath bcrypt passlib pytest
	[ -x "$prefix/bin/python" ] || return 0
	echo "setup: unpacking Ansible and Mitogen from Debian's testing suite into $prefix"
	new=$(mktemp -d "$prefix.XXXXXX")
	if from_testing "$new" ansible-core ansible ansible-mitogen python3-mitogen; then
		mv "$new"/usr/lib/python3/dist-packages/* "$prefix/lib/python3.13/site-packages/"
		for program in "$new"/usr/bin/*; do
			sed "1s|.*|#!$prefix/bin/python|" "$program" >"$prefix/bin/${program##*/}"
			chmod 755 "$prefix/bin/${program##*/}"
		done
		"$prefix/bin/python" -m compileall -q "$prefix/lib/python3.13/site-packages/ansible" >/dev/null
		touch "$prefix/.unpacked"
	else
		cannot "apt-get could not fetch Ansible from Debian's testing suite"
	fi
	rm -rf "$new"
}

case ${1-} in
demo) targets ;;
test)
	targets sshpass opendoas tcsh fish mksh busybox-static acl attr chromium ansible python3-ansible-runner podman runc python3-apt python3-pytest
	base
	forge ansible-lint ansible-lint ansible-lint 'python>=3.11' 'ansible-core>=2.16'
	go mod download # the tests build eetune inside the lab, which has no route out
	;;
lint) CI=true forge lint golangci-lint 'golangci-lint>=2.11' ruff mypy shellcheck ;;
ansible)
	debian ansible-core softhsm2
	for core in 2.16 2.19 2.20; do
		CI=true forge "ansible-$core" ansible "ansible-core=$core" python=3.12 bcrypt netaddr passlib
	done
	CI=true newest
	;;
newest) newest ;;
testing) systemd_tree debian-testing testing rust-coreutils ;;
installers)
	debian git
	CI=true forge installers molecule molecule pip pipx uv python=3.13
	;;
roles) debian ansible rsync ;;
peers) debian ansible ansible-mitogen ;;
projects)
	base
	newest
	with_packages projects nginx postgresql postgresql-contrib libpq-dev python3-psycopg2 fail2ban unattended-upgrades python3-apt \
		python3-debian locales libpam-passwdqc cron iputils-ping kmod e2fsprogs
	;;
selinux)
	debian qemu-system-x86 e2fsprogs
	base
	with_packages selinux selinux-policy-default policycoreutils linux-image-cloud-amd64 udev
	;;
guest) targets qemu-system-x86 debootstrap e2fsprogs ;;
*)
	echo "usage: $0 demo|test|lint|ansible|newest|testing|installers|roles|peers|projects|selinux|guest" >&2
	exit 2
	;;
esac
