"""Keeps the payloads of Ansible's own modules between runs. Ansible builds them anew in each, which takes seconds.

This is the one place that knows where Ansible keeps them during a run.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator

from ansible import constants as C
from ansible import release
from ansible.plugins.loader import module_loader, module_utils_loader

CORE = os.path.dirname(release.__file__)
OF_THIS_RUN = os.path.join(C.DEFAULT_LOCAL_TMP, "ansiballz_cache")
# This file says that a payload of this run may hold code from outside Ansible.
OTHER_CODE_SEEN = os.path.join(C.DEFAULT_LOCAL_TMP, "eetune-other-code")
UNUSED_SECONDS = 30 * 24 * 3600
kept = ""


def sources(folder: str) -> Iterator[tuple[str, int, int, int]]:
    for entry in os.scandir(folder):
        if entry.is_dir() and entry.name != "__pycache__":
            yield from sources(entry.path)
        elif entry.name.endswith(".py"):
            state = entry.stat()
            yield entry.path, state.st_size, state.st_mtime_ns, state.st_ctime_ns


def find() -> None:
    """The folder's name changes with any file that goes into a payload, or that builds one."""
    global kept
    with contextlib.suppress(OSError):
        files = sorted(file for name in ("modules", "module_utils", "executor") for file in sources(os.path.join(CORE, name)))
        key = hashlib.sha256(repr((release.__version__, sys.version, files)).encode(errors="replace")).hexdigest()[:32]
        parent = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "eetune", "modules")
        folder = os.path.join(parent, key)
        for path in (parent, folder):
            os.makedirs(path, mode=0o700, exist_ok=True)
            state = os.lstat(path)
            if state.st_uid != os.geteuid() or state.st_mode & 0o077:  # what is there runs as root on the hosts
                return
        os.utime(folder)
        kept = folder


def names(folder: str) -> set[str]:
    """An underscore ahead of a module's name marks it as deprecated, and does not hide it."""
    return {name.partition(".")[0].lstrip("_") for name in os.listdir(folder)} - {"", "init__", "pycache__"}


def replaces_own_code() -> bool:
    """A role or a playbook may bring its own copy of one of Ansible's modules or module_utils, and at any time during a run."""
    for loader, name in ((module_loader, "modules"), (module_utils_loader, "module_utils")):
        own, paths = os.path.join(CORE, name), loader._get_paths(subdirs=loader is module_loader)
        others = [path for path in paths if not (path + "/").startswith(own + "/") and os.path.isdir(path)]
        if others and names(own) & set().union(*map(names, others)):
            return True
    return False


def is_own(payload: str) -> bool:
    """Up to core 2.18, a module in a library folder is named as if it were Ansible's own."""
    package, _, module = payload.partition("-")[0].rpartition(".")
    return package == "ansible.modules" and os.path.exists(os.path.join(CORE, "modules", module + ".py"))


def offer() -> None:
    """Links the kept payloads into this run's folder, before a worker would build one."""
    if not kept:
        return
    if replaces_own_code():
        open(OTHER_CODE_SEEN, "w").close()
        for entry in os.scandir(OF_THIS_RUN):
            if entry.is_symlink():
                os.remove(entry)
    elif not os.path.exists(OF_THIS_RUN):
        os.mkdir(OF_THIS_RUN)
        for name in os.listdir(kept):
            os.symlink(os.path.join(kept, name), os.path.join(OF_THIS_RUN, name))


def keep() -> None:
    if not kept or os.path.exists(OTHER_CODE_SEEN):
        return
    with contextlib.suppress(OSError):
        for entry in os.scandir(OF_THIS_RUN):
            is_new = not entry.is_symlink() and not entry.name.endswith(("-part", ".lock"))
            if is_new and is_own(entry.name):
                with tempfile.NamedTemporaryFile(dir=kept, prefix=".", delete=False) as copy, open(entry, "rb") as payload:
                    shutil.copyfileobj(payload, copy)
                    copy.flush()
                    os.fsync(copy.fileno())
                os.replace(copy.name, os.path.join(kept, entry.name))
        for entry in os.scandir(os.path.dirname(kept)):
            if entry.stat().st_mtime < time.time() - UNUSED_SECONDS:
                shutil.rmtree(entry, ignore_errors=True)
