"""Tells which of Ansible's commands only handle a task's temporary folder. The relay does those without a round trip each."""

from __future__ import annotations

import functools
import os
import re
import stat
import subprocess
import tempfile
from typing import Any

from ansible import constants as C

from .. import cache
from . import notes

# A shell takes these paths as they are.
PATH = re.compile(r"/[\w@%+=:,./-]*", re.ASCII)
NEW_FOLDER = re.compile(rf"({PATH.pattern})/(ansible-tmp-[\d.-]+)", re.ASCII)
HOME = re.compile(r"~[\w.-]*")
MODES = {"u+x": 0o100, "u+rwx": 0o700}


def step(shell: Any, command: str) -> dict[str, Any] | None:
    """Guesses what a command does, and has the shell plugin confirm it by building the same command."""
    words = command.split(" ")
    if command == shell.expand_user(words[-1]) and HOME.fullmatch(words[-1]):
        return {"do": "home", "paths": [words[-1]]}
    if (new := NEW_FOLDER.search(command)) and command == shell.mkdtemp(basefile=new[2], tmpdir=new[1]):
        return {"do": "mkdir", "paths": [new[0]], "prints": f"{new[2]}={new[0]}\n"}
    paths = [word for word in words if PATH.fullmatch(word)]
    for mode, bits in MODES.items():
        if paths and command == shell.chmod(paths, mode):
            return {"do": "chmod", "paths": paths, "mode": bits}
    if paths and command == shell.remove(paths[0], recurse=True):
        return {"do": "remove", "paths": paths[:1]}
    return None


def try_commands(shell: Any) -> str:
    """Runs the plugin's commands on the controller. Returns how one of them differs from the step that stands for it."""

    def run(command: str) -> str:
        return subprocess.run(["/bin/sh", "-c", command], capture_output=True, text=True, stdin=subprocess.DEVNULL).stdout

    def mode(path: str) -> int:
        return stat.S_IMODE(os.stat(path).st_mode) if os.path.exists(path) else -1

    usable = PATH.fullmatch(C.DEFAULT_LOCAL_TMP)
    with tempfile.TemporaryDirectory(dir=C.DEFAULT_LOCAL_TMP if usable else "/tmp") as scratch:
        parent, name = scratch + "/new", "ansible-tmp-1"
        folder, mkdir = f"{parent}/{name}", shell.mkdtemp(basefile=name, tmpdir=parent)
        made = step(shell, mkdir)
        if not made or run(mkdir) != made["prints"] or (mode(parent), mode(folder)) != (0o700, 0o700) or os.listdir(folder):
            return "this Ansible makes a temporary folder in another way"
        for text, bits in MODES.items():
            os.close(os.open(file := f"{folder}/{bits}", os.O_CREAT, 0o400))
            if run(shell.chmod([file], text)) or mode(file) != 0o400 | bits:
                return "this Ansible makes a module executable in another way"
        if run(shell.remove(folder, recurse=True)) or not os.path.isdir(parent) or os.listdir(parent):
            return "this Ansible removes a temporary folder in another way"
    return ""


@functools.lru_cache(maxsize=None)
def verdict(shell: Any) -> bytes:
    known = cache.read("temporary-folders")
    if known is None:
        try:
            known = try_commands(shell).encode()
        except (AttributeError, TypeError) as error:
            known = f"this Ansible's shell plugin has other methods: {error}".encode()
        except OSError as error:  # this may pass, so it is not kept
            return f"eetune cannot try Ansible's commands: {error}".encode()
        cache.write("temporary-folders", known)
    return known


def checked_step(shell: Any, command: str) -> dict[str, Any] | None:
    if type(shell).__module__ != "ansible.plugins.shell.sh":
        return None
    if why := verdict(shell):
        notes.fell_back("a round trip for each temporary folder", why.decode())
        return None
    return step(shell, command)
