"""Says what Ansible makes of settings of ansible.cfg: what overrides each, and whether it has the wanted value."""

from __future__ import annotations

import configparser
import os
import re
import runpy
from typing import Any

import yaml
from ansible import constants as C
from ansible import release
from ansible.config.manager import ensure_type
from ansible.plugins.doc_fragments.inventory_cache import ModuleDocFragment
from ansible.plugins.loader import connection_loader

from ..core import hooks

PATH_TYPES = ("path", "pathspec", "pathlist", "tmppath", "tmp", "temppath")


def definitions() -> dict[tuple[str, str], tuple[Any, Any, str, Any]]:
    """Returns each option by the section and key that set it. A plugin's own takes the place of a general one."""
    connection_loader.get("ssh", class_only=True)  # which registers its options
    cache = yaml.safe_load(ModuleDocFragment.DOCUMENTATION)["options"]
    C.config.initialize_plugin_configuration_definitions("inventory", "eetune", cache)
    return {
        (entry["section"], entry["key"]): (kind, plugin, name, definition)
        for kind, plugin in (("inventory", "eetune"), (None, None), ("connection", "ssh"))
        for name, definition in C.config.get_configuration_definitions(kind, plugin).items()
        for entry in definition.get("ini") or []
    }


def describe(wanted: dict[str, Any], kind: Any, plugin: Any, name: str, definition: Any) -> dict[str, Any]:
    variables = None if kind else vars(C)  # Ansible's own defaults are templates that read its other settings
    value, origin = C.config.get_config_value_and_origin(name, plugin_type=kind, plugin_name=plugin, variables=variables)
    separator = {"pathspec": ":", "pathlist": ",", "list": ","}.get(definition.get("type"), " ")
    if not wanted["add"]:
        in_force = value == ensure_type(wanted["value"], definition.get("type"))
    elif definition.get("type") in PATH_TYPES:
        in_force = os.path.realpath(wanted["value"]) in map(os.path.realpath, value or [])
    else:
        in_force = wanted["value"] in (value or "")
    source, _, variable = str(origin).partition(": ")
    return {
        "variable": definition["env"][-1]["name"] if definition.get("env") else "",
        "overridden_by": variable if source == "env" else "",
        "in_force": in_force,
        "separator": separator,
        "present": (separator.join(map(str, value)) if isinstance(value, list) else str(value or "")) if wanted["add"] else "",
    }


def relative_paths(known: Any) -> dict[str, tuple[Any, Any, str, Any]]:
    """The settings that would mean something else in a copy of the file, as Ansible takes a path from the file's folder."""
    parser = configparser.RawConfigParser(inline_comment_prefixes=(";",))
    parser.read(C.CONFIG_FILE or [], encoding="utf-8")
    return {
        key: option
        for (section, key), option in known.items()
        if option[-1].get("type") in PATH_TYPES and re.search(r"(^|[:,])\s*[^/~${\s]", parser.get(section, key, fallback=""))
    }


def eetune_for_loaders() -> str:
    """Asks the loader itself. It loads nothing here, as eetune turns the fast connection off for each question."""
    loader = os.path.normpath(os.path.join(__file__, "..", "..", "..", "..", "loaders", "project", "eetune.py"))
    return str(runpy.run_path(loader)["find_eetune"]() or "")


def start(_adhoc: Any, request: list[dict[str, Any]], _folder: str) -> dict[str, Any]:
    known = definitions()
    found = ((wanted, known.get((wanted["section"], wanted["key"]))) for wanted in request)
    relative = relative_paths(known)
    in_full = (describe({"add": True, "value": ""}, *option) for option in relative.values())
    return {
        "file": C.CONFIG_FILE,
        "fast_obstacle": hooks.why_never_fast(),
        "eetune": eetune_for_loaders(),
        "version": release.__version__,
        "relative": sorted(relative),
        "absolute_paths": [f"{each['variable']}={each['present']}" for each in in_full if each["variable"]],
        "options": [describe(wanted, *option) if option else {"unknown": True} for wanted, option in found],
    }
