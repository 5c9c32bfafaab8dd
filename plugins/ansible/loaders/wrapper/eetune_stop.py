"""Stops the ansible-playbook of a wrapper script before its first task, and tells eetune how it was started.

It then waits, so that the script's temporary files and tunnels last while eetune makes its trials.
"""

from __future__ import annotations

import json
import os
import socket
import sys

with socket.socket(socket.AF_UNIX) as eetune:
    eetune.connect(os.environ["_EETUNE_WRAPPER"])
    eetune.sendall(json.dumps({"argv": sys.argv, "env": dict(os.environ), "dir": os.getcwd()}).encode())
    eetune.recv(1)
sys.exit(1)
