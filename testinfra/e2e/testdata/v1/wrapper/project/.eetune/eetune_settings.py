"""Written by eetune: gives Ansible the host variables in settings.json, beside this file.

It adds no host, and sets nothing for a host of another inventory.
"""

from __future__ import annotations

import functools
import json
import os
from typing import Any

from ansible.inventory.host import Host
from ansible.plugins.vars import BaseVarsPlugin

FOLDER = os.environ.get("_EETUNE_SETTINGS_DIR") or os.path.dirname(os.path.abspath(__file__))
SETTINGS = os.path.join(FOLDER, "settings.json")


def settings() -> dict[str, list[dict[str, Any]]]:
    """A task may change the file in the middle of a play."""
    return read(os.stat(SETTINGS).st_mtime_ns if os.path.exists(SETTINGS) else None)


@functools.lru_cache(maxsize=1)
def read(written: int | None) -> dict[str, list[dict[str, Any]]]:
    entries = []
    if written is not None:
        with open(SETTINGS, encoding="utf-8") as file:
            entries = json.load(file)["hosts"]
    by_host: dict[str, list[dict[str, Any]]] = {}
    # eetune passes the variables that it is still proving in the environment.
    for entry in entries + json.loads(os.environ.get("_EETUNE_PENDING", "[]")):
        by_host.setdefault(entry["host"], []).append(entry)
    return by_host


def inventory_of(host: Host) -> str:
    source = str(host.vars.get("inventory_file") or "")
    if not os.path.exists(source):
        return ""
    relative = os.path.relpath(os.path.realpath(source), os.path.realpath(os.path.dirname(FOLDER)))
    return os.path.realpath(source) if relative.startswith("../../") else relative


class VarsModule(BaseVarsPlugin):
    is_stateless = True

    def get_vars(self, loader: Any, path: str, entities: Any) -> dict[str, str]:
        found: dict[str, str] = {}
        for host in entities if isinstance(entities, list) else [entities]:
            for entry in settings().get(host.name, []) if isinstance(host, Host) else []:
                inventory = inventory_of(host)
                if not inventory or entry.get("inventory", inventory) == inventory:
                    found.update(entry["vars"])
        return found
