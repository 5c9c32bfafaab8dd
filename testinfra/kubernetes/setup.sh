#!/bin/sh
# Installs what the test cluster needs below $EETUNE_TOOLS/kubernetes, and nothing in the system's folders.
set -eu

tools=${EETUNE_TOOLS:-$HOME/.cache/eetune-tools}/kubernetes
version=1.34

need() {
	command -v "$1" >/dev/null || {
		echo "$0: $1 is not installed; it is needed to fetch $2" >&2
		exit 1
	}
}

go mod download # the tests build eetune inside the lab, which has no route out

if [ ! -x "$tools/conda/bin/kubelet" ]; then
	need micromamba "Kubernetes from conda-forge"
	echo "Installing Kubernetes $version and etcd from conda-forge into $tools/conda (about 160 MB to download)."
	micromamba create --yes --quiet --prefix "$tools/conda" --override-channels --channel conda-forge \
		"kubernetes-server=$version" "kubernetes-node=$version" "kubernetes-client=$version" etcd
fi

if [ ! -d "$tools/debian" ]; then
	need apt-get "containerd from Debian"
	echo "Unpacking Debian's containerd, runc and busybox-static into $tools/debian (about 30 MB to download)."
	work=$(mktemp -d "$tools/download.XXXXXX")
	trap 'rm -rf "$work"' EXIT
	(cd "$work" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download containerd runc busybox-static)
	for package in "$work"/*.deb; do
		dpkg-deb --extract "$package" "$work/root"
	done
	mv "$work/root" "$tools/debian"
fi

echo "The cluster's programs are in $tools."
