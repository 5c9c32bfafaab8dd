"""Written by eetune: gives Ansible the host variables in settings.json, beside this file.

It adds no host, and sets nothing for a host of another inventory.
"""

from __future__ import annotations

import functools
import json
import os
import shutil
from typing import Any

from ansible import constants as C
from ansible.inventory.host import Host
from ansible.plugins.loader import action_loader
from ansible.plugins.vars import BaseVarsPlugin

DOCUMENTATION = """
name: eetune_settings
short_description: Host variables that eetune has proven
description: Host variables that eetune has proven.
options:
  stage:
    description: The variables are read for each task, whatever run_vars_plugins says, as a task may change them.
    default: task
"""

HERE = os.path.dirname(os.path.abspath(__file__))
shutil.rmtree(os.path.join(HERE, "__pycache__"), ignore_errors=True)  # this folder is in version control
# eetune runs a copy of this file from a temporary folder, beside the variables that it is still trying.
FOLDER = os.environ.get("_EETUNE_SETTINGS_DIR") or HERE
PENDING = os.path.join(HERE, "pending.json")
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
    if FOLDER != HERE and os.path.exists(PENDING):
        with open(PENDING, encoding="utf-8") as file:
            entries += json.load(file)
    by_host: dict[str, list[dict[str, Any]]] = {}
    for entry in entries:
        by_host.setdefault(entry["host"], []).append(entry)
    return by_host


def inventory_of(host: Host) -> str:
    source = str(host.vars.get("inventory_file") or "")
    if not os.path.exists(source):
        return ""
    relative = os.path.relpath(os.path.realpath(source), os.path.realpath(os.path.dirname(FOLDER)))
    return os.path.realpath(source) if relative.startswith("../../") else relative


def add_fact_gathering() -> None:
    """Puts eetune's gather_facts ahead of Ansible's, but not ahead of the user's own."""
    if any(os.path.exists(os.path.join(folder, "gather_facts.py")) for folder in C.DEFAULT_ACTION_PLUGIN_PATH):
        return
    action_loader.add_directory(os.path.join(HERE, ".actions"))
    # Where the inventory is a comma list, Ansible has found its own by now. Should this private cache go, it keeps that one.
    for found in getattr(action_loader, "_plugin_path_cache", {}).values():
        if getattr(found.get("gather_facts"), "internal", False):
            del found["gather_facts"]


if any("eetune_gather_exclude" in entry["vars"] for entries in settings().values() for entry in entries):
    add_fact_gathering()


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
