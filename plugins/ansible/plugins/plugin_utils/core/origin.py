"""Says where Ansible read something."""

from __future__ import annotations

import contextlib
import functools
import os
from typing import Any

try:
    from ansible._internal._datatag._tags import Origin
except ImportError:  # before core 2.19
    Origin = None


@functools.lru_cache(maxsize=None)
def short(path: str) -> str:
    """A file far from the project, as in an installed collection, is easier to find by its full path."""
    return min(os.path.relpath(path), os.path.abspath(path), key=len)


@functools.lru_cache(maxsize=None)
def is_file(path: str) -> bool:
    return os.path.exists(path)


def position(value: Any) -> tuple[str, int]:
    """Returns a path and a line, which are empty if Ansible does not tell. How it keeps them is private."""
    with contextlib.suppress(Exception):
        if Origin is None:
            return value.ansible_pos[:2]
        tag = Origin.get_tag(value)
        return tag.path, tag.line_num
    return "", 0


def origin(value: Any) -> str:
    """Returns FILE:LINE, or nothing."""
    path, line = position(value)
    return f"{short(path)}:{line}" if path and line and is_file(path) else ""
