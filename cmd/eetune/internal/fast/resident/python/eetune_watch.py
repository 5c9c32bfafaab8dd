"""Tells whether a file that this Python has loaded has changed since. Python and the kernel say which files those are."""

import os
import sys

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Optional


def state(path):
    # type: (Any) -> Any
    try:
        s = os.stat(path)
    except OSError:
        return None
    return s.st_ino, s.st_size, s.st_mtime, s.st_ctime


def python_folders():
    # type: () -> List[str]
    """Installing a library changes one of these folders, or makes one."""
    folders = list(sys.path)
    site = sys.modules.get("site")
    if site and hasattr(site, "getsitepackages"):  # that of an old virtualenv has none
        folders += site.getsitepackages() + [site.getusersitepackages()]
    return folders


def mapped_files():
    # type: () -> List[bytes]
    """The interpreter, its shared libraries and its locale, on Linux."""
    try:
        with open("/proc/self/maps", "rb") as maps:
            return [b"/" + line.rstrip(b"\n").partition(b" /")[2] for line in maps if b" /" in line]
    except EnvironmentError:
        return []


class Watch(object):
    def __init__(self):
        # type: () -> None
        self.states = {}  # type: Dict[Any, Any]

    def add_loaded_files(self):
        # type: () -> None
        paths = [sys.executable] + python_folders() + mapped_files()  # type: List[Any]
        paths += [getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())]
        for path in paths:
            if path and path not in self.states:
                self.states[path] = state(path)

    def changed(self):
        # type: () -> Optional[str]
        """Returns a file that has changed, if one has."""
        for path, before in self.states.items():
            if state(path) != before:
                return repr(path).lstrip("bu").strip("'")
        return None
