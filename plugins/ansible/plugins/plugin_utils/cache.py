"""Finds the folder in which eetune keeps what it has learnt of the installed Ansible, from one run to the next."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator

from ansible import release

CORE = os.path.dirname(release.__file__)
UNUSED_SECONDS = 30 * 24 * 3600
MOST_BYTES = 128 << 20


def sources(folder: str) -> Iterator[tuple[str, int, int, int]]:
    for entry in os.scandir(folder):
        if entry.is_dir() and entry.name != "__pycache__":
            yield from sources(entry.path)
        elif entry.name.endswith((".py", ".yml")) and entry.is_file():
            state = entry.stat()
            yield entry.path, state.st_size, state.st_mtime_ns, state.st_ctime_ns


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode(errors="replace")).hexdigest()[:32]


@functools.lru_cache(maxsize=None)
def folder() -> str:
    """Its name changes with Python, with eetune, and with any file of Ansible's. It is empty where nothing can be kept."""
    with contextlib.suppress(OSError):
        key = digest((sys.version, sorted(sources(CORE)), sorted(sources(os.path.dirname(__file__)))))
        parent = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "eetune", "modules")
        for path in (parent, os.path.join(parent, key)):
            os.makedirs(path, mode=0o700, exist_ok=True)
            state = os.lstat(path)
            if state.st_uid != os.geteuid() or state.st_mode & 0o077:  # what is there runs as root on the hosts
                return ""
        os.utime(path)
        return path
    return ""


def read(name: str) -> bytes | None:
    """An entry that is damaged counts as missing."""
    with contextlib.suppress(OSError), open(os.path.join(folder() or os.devnull, name), "rb") as file:
        checksum, data = file.read(32), file.read()
        if hashlib.sha256(data).digest() == checksum:
            return data
    return None


def write(name: str, data: bytes) -> None:
    """Two runs may write at once. If the disk is full, the next run does the work again."""
    with contextlib.suppress(OSError), tempfile.TemporaryDirectory(dir=folder() or os.devnull, prefix=".") as new:
        with open(os.path.join(new, name), "wb") as file:
            file.write(hashlib.sha256(data).digest() + data)
        os.replace(file.name, os.path.join(folder(), name))


def remove_unused() -> None:
    """Removes the folders of installations that have gone out of use, and the oldest entries past the limit."""
    with contextlib.suppress(OSError):
        for entry in os.scandir(os.path.dirname(folder())):
            if entry.stat().st_mtime < time.time() - UNUSED_SECONDS:
                shutil.rmtree(entry, ignore_errors=True)
        room = MOST_BYTES
        for entry in sorted(os.scandir(folder()), key=lambda entry: -entry.stat().st_mtime):
            if (room := room - entry.stat().st_size) < 0:
                os.remove(entry)
