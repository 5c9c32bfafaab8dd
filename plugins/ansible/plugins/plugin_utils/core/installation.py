"""Describes the running Ansible to eetune."""

from __future__ import annotations

import os
import sys
from typing import Any

from ansible import constants as C
from ansible import release

# os-release IDs that Ansible's interpreter table knows by their family.
FAMILIES = {
    "redhat": ("rhel", "centos", "rocky", "almalinux", "ol", "amzn", "scientific", "cloudlinux", "eurolinux", "virtuozzo"),
    "debian": ("raspbian", "linuxmint", "kali", "devuan", "pop", "neon", "parrot", "deepin"),
}


def installation() -> dict[str, Any]:
    # Newer releases have no such table.
    table = getattr(C, "_INTERPRETER_PYTHON_DISTRO_MAP", None) or getattr(C, "INTERPRETER_PYTHON_DISTRO_MAP", {})
    spread = {**{member: table.get(family) for family, members in FAMILIES.items() for member in members}, **table}
    return {
        "version": release.__version__,
        "install": [sys.executable, os.path.dirname(release.__file__), C.DEFAULT_MODULE_COMPRESSION],
        "python_by_distribution": {name: {str(k): v for k, v in paths.items()} for name, paths in spread.items() if paths},
    }
