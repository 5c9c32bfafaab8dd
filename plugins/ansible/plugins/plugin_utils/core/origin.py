"""Says where Ansible read something."""

from __future__ import annotations

import contextlib
import os
from typing import Any


def short(path: str) -> str:
    """A file far from the project, as in an installed collection, is easier to find by its full path."""
    return min(os.path.relpath(path), os.path.abspath(path), key=len)


def origin(value: Any) -> str:
    """Returns FILE:LINE, or nothing. How Ansible keeps this is private, and it only improves a message."""
    with contextlib.suppress(Exception):
        if hasattr(value, "ansible_pos"):
            path, line, _ = value.ansible_pos
        else:
            from ansible._internal._datatag._tags import Origin

            tag = Origin.get_tag(value)
            path, line = tag.path, tag.line_num
        if line and os.path.exists(path):
            return f"{short(path)}:{line}"
    return ""
