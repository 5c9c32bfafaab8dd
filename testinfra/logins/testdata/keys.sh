#!/bin/sh
# Makes the keys of the routes in the current folder. $1 is the lab's key, and $2 its host key.
set -eu
key() {
	name=$1
	shift
	ssh-keygen -q -t ed25519 -N '' -C '' -f "$name" "$@"
}
for name in own wrong signed held ca; do key $name; done
key locked -N open-sesame -a 1
key rsa -t rsa -b 2048
cp "$1.pub" lab.pub
cp own readable
chmod 644 readable
ssh-keygen -q -s ca -I user -n staff signed.pub
printf '#!/bin/sh\nexec ssh -i %s/own "$@"\n' "$PWD" >wrapper
printf '#!/bin/sh\nexec ssh -o ControlMaster=no "$@"\n' >unshared
chmod +x wrapper unshared

# The agents end with the lab.
ssh-agent -a "$PWD/agent" >/dev/null
SSH_AUTH_SOCK=agent ssh-add -q wrong held
ssh-agent -a "$PWD/crowded" >/dev/null
for n in 1 2 3 4 5 6 7; do
	key "spare$n"
	SSH_AUTH_SOCK=crowded ssh-add -q "spare$n"
done

# A server has one certificate for each type of key, so a route picks one with HostKeyAlgorithms.
for bits in 256 384 521; do key "host$bits" -t ecdsa -b $bits; done
ssh-keygen -q -h -I good -s ca -n server host256.pub
ssh-keygen -q -h -I sha1 -s rsa -t ssh-rsa -n server host384.pub
ssh-keygen -q -h -I wildcard -s ca -n 'serv*' host521.pub
cp rsa hostrsa
cp rsa.pub hostrsa.pub
ssh-keygen -q -h -I all -s ca hostrsa.pub
printf '@cert-authority * %s\n' "$(cat ca.pub)" "$(cat rsa.pub)" >authorities
printf 'server %s\n' "$2" "$(cat host256.pub)" >known
echo "server $(cat wrong.pub)" >changed
printf '@revoked * %s\n' "$2" "$(cat host256.pub)" >revoked
