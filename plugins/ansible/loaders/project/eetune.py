"""Written by eetune: asks the installed eetune for its fast connection and its speed-ups. Without eetune, this does nothing."""

from __future__ import annotations

import os
import pathlib
import shutil
import site
import subprocess
import sys
import sysconfig

from ansible import constants as C
from ansible import release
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


def find_eetune() -> str | None:
    """Looks on PATH, and then wherever pip would have put it for the Python that runs Ansible."""
    name = os.environ.get("EETUNE_BINARY") or "eetune"
    folders = [os.path.dirname(os.path.realpath(sys.argv[0])), os.path.dirname(sys.executable), sysconfig.get_path("scripts")]
    if site.ENABLE_USER_SITE:
        folders.append(os.path.join(site.getuserbase(), "bin"))
    return shutil.which(name) or shutil.which(name, path=os.pathsep.join(folders))


def load() -> None:
    # A user's loader is read by every Ansible of theirs, however old.
    is_supported = tuple(map(int, release.__version__.split(".")[:2])) >= (2, 14)
    program = find_eetune() if is_supported else None
    is_required = os.environ.get("EETUNE_FAST") == "require"
    try:
        if program:
            answer = subprocess.run([program, "loader", C.DEFAULT_LOCAL_TMP], capture_output=True, check=True, timeout=60)
            file = os.fsdecode(answer.stdout).strip()
            exec(compile(pathlib.Path(file).read_bytes(), file, "exec"), {"__file__": file, "PROGRAM": program})
        elif is_required and not is_supported:
            sys.exit("EETUNE_FAST is require, and eetune needs ansible-core 2.14 or later")
        elif is_required:
            sys.exit("EETUNE_FAST is require, and eetune is not installed; put it on PATH, or name it in EETUNE_BINARY")
    except Exception as error:
        say = sys.exit if is_required else Display().warning
        say(f"the fast connection is off, as {program} does not load ({error}); upgrade eetune")


if os.environ.get("EETUNE_FAST") != "0":
    load()
