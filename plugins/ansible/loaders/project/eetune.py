"""Written by eetune: asks the installed eetune for its fast connection and its speed-ups. Without eetune, this does nothing."""

import os
import pathlib
import shutil
import subprocess
import sys

from ansible import constants as C
from ansible.plugins.connection import ConnectionBase
from ansible.utils.display import Display

DOCUMENTATION = """
name: eetune
short_description: Loads eetune, which speeds up the other connections
description: No host uses this connection. Ansible loads it at its start, and so loads eetune where that is installed.
author: The eetune maintainers
"""


class Connection(ConnectionBase):
    """Ansible expects a class of this name."""


def load() -> None:
    beside_ansible = os.pathsep.join([os.path.dirname(sys.executable), os.path.dirname(os.path.realpath(sys.argv[0]))])
    name = os.environ.get("EETUNE_BINARY") or "eetune"
    program = shutil.which(name) or shutil.which(name, path=beside_ansible)
    is_required = os.environ.get("EETUNE_FAST") == "require"
    try:
        if program:
            answer = subprocess.run([program, "loader", C.DEFAULT_LOCAL_TMP], capture_output=True, check=True, timeout=60)
            file = os.fsdecode(answer.stdout).strip()
            exec(compile(pathlib.Path(file).read_bytes(), file, "exec"), {"__file__": file, "PROGRAM": program})
        elif is_required:
            sys.exit("EETUNE_FAST is require, and eetune is not installed; put it on PATH, or name it in EETUNE_BINARY")
    except Exception as error:
        say = sys.exit if is_required else Display().warning
        say(f"the fast connection is off, as {program} does not load ({error}); upgrade eetune")


if os.environ.get("EETUNE_FAST") != "0":
    load()
