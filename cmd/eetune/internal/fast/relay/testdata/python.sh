#!/bin/sh
# Counts its starts, reads a profile as a login shell would, and becomes Python. A test links to it from a host's folder.
host=${0%/*}
echo start >>"$host/starts"
# shellcheck source=/dev/null
if [ -e "$host/profile" ]; then . "$host/profile"; fi
exec "$host/real-python" "$@"
