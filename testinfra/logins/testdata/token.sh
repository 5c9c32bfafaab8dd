#!/bin/sh
# Puts a key in a SoftHSM token whose PIN is 4321.
set -eu
mkdir tokens
echo "directories.tokendir = $PWD/tokens" >"$SOFTHSM2_CONF"
ssh-keygen -q -t rsa -b 2048 -m PKCS8 -N '' -C '' -f token
softhsm2-util --init-token --free --label test --pin 4321 --so-pin 87654321
softhsm2-util --import token --token test --label key --id 01 --pin 4321
rm token
