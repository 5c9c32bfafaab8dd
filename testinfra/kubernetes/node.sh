#!/bin/sh
# Runs a one-node cluster from the current folder, which Start has filled, until stdin closes.
# It must be process 1 of its own PID, mount, UTS and IPC namespaces, in the lab's network.
set -eu
[ $$ = 1 ]

state=$PWD
name=node
address=10.99.0.1 # kubelet refuses a loopback address as the node's

await() {
	tries=600
	until "$@" >log/await 2>&1; do
		tries=$((tries - 1))
		if [ "$tries" = 0 ]; then
			echo "gave up on: $*" >&2
			tail -n 5 log/* >&2
			exit 1
		fi
		sleep 0.2
	done
}

start() {
	"$@" >"log/$1" 2>&1 </dev/null &
}

# Kubelet and runc expect to own the machine. They get private folders, cgroups and
# sysctls that they cannot write, and files that show the values which kubelet insists on.
isolate() {
	hostname "$name"
	ip address replace "$address/32" dev lo
	for folder in /run /var/lib /var/log; do
		mount -t tmpfs tmpfs "$folder"
	done
	findmnt --raw --noheadings --types cgroup,cgroup2 --output TARGET | while read -r hierarchy; do
		mount -o remount,bind,ro "$hierarchy"
	done
	mount --bind -o ro /proc/sys /proc/sys
	show /proc/sys/vm/overcommit_memory 1
	show /proc/sys/vm/panic_on_oom 0
	show /proc/sys/kernel/panic 10
	show /proc/sys/kernel/panic_on_oops 1
	show /proc/sys/kernel/keys/root_maxkeys 1000000
	show /proc/sys/kernel/keys/root_maxbytes 25000000
	show /etc/hosts "127.0.0.1 localhost $name"
	mount --make-rshared /
}

show() {
	cover=$(mktemp /run/cover.XXXXXX)
	echo "$2" >"$cover"
	mount --bind "$cover" "$1"
}

make_credentials() {
	openssl req -x509 -newkey rsa:2048 -noenc -days 1 -subj /CN=cluster -addext subjectAltName=IP:127.0.0.1 \
		-keyout server.key -out server.crt 2>log/openssl
	kubectl config set-cluster lab --server https://127.0.0.1:6443 --certificate-authority "$state/server.crt"
	for user in admin:system:masters viewer:viewers; do
		token=$(openssl rand -hex 16)
		echo "$token,${user%%:*},${user%%:*},${user#*:}" >>tokens.csv
		kubectl config set-credentials "${user%%:*}" --token "$token"
		kubectl config set-context "${user%%:*}" --cluster lab --user "${user%%:*}"
	done
	kubectl config use-context admin
}

# The only image is BusyBox, asleep. It is the pods' sandbox too.
make_image() {
	mkdir -p image/root/bin
	cp "$(command -v busybox)" image/root/bin/
	for applet in sh sleep cat rm; do
		ln -s busybox "image/root/bin/$applet"
	done
	tar -C image/root -cf image/layer.tar .
	cat >image/config.json <<-END
		{"os": "linux", "architecture": "$(dpkg --print-architecture)", "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "1000000"]},
		 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum image/layer.tar | cut -c -64)"]}}
	END
	echo '[{"RepoTags": ["localhost/busybox:lab"], "Config": "config.json", "Layers": ["layer.tar"]}]' >image/manifest.json
	tar -C image -cf image.tar manifest.json config.json layer.tar
}

configure_runtime() {
	mkdir /run/cni
	# Pods use the node's network, so this only lets the node turn Ready.
	echo '{"name": "lab", "cniVersion": "0.3.1", "plugins": [{"type": "loopback"}]}' >/run/cni/lab.conflist
	# In rootless mode, runc puts up with cgroups that it cannot write.
	printf '#!/bin/sh\nexec runc --rootless=true "$@"\n' >/run/runc-rootless
	chmod +x /run/runc-rootless
}

mkdir log
isolate
make_credentials >/dev/null
make_image
configure_runtime

start etcd --data-dir /run/etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
	--listen-peer-urls http://127.0.0.1:2380 --initial-advertise-peer-urls http://127.0.0.1:2380 --initial-cluster default=http://127.0.0.1:2380
start containerd --config containerd.toml --root "$state/containerd"
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 --advertise-address "$address" \
	--tls-cert-file server.crt --tls-private-key-file server.key --token-auth-file tokens.csv --authorization-mode RBAC \
	--service-account-issuer lab --service-account-key-file server.key --service-account-signing-key-file server.key \
	--service-cluster-ip-range 10.98.0.0/24 --endpoint-reconciler-type none
await ctr --namespace k8s.io images import image.tar
await kubectl get --raw /readyz

start kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
	--root-ca-file server.crt --service-account-private-key-file server.key --flex-volume-plugin-dir /run/flex
start kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
start kubelet --kubeconfig "$KUBECONFIG" --config kubelet.yaml --root-dir "$state/kubelet" --cert-dir "$state/kubelet-pki" --node-ip "$address"
await kubectl get serviceaccount default
await kubectl wait "node/$name" --for condition=Ready --timeout 0

echo ready
cat >/dev/null
