"""Tells eetune what the running task knows of its host. It passes no secret."""

from __future__ import annotations

import json
import os
from typing import Any

import yaml
from ansible import constants as C
from ansible.module_utils.parsing.convert_bool import boolean

from .installation import installation


def collection_version() -> str:
    root = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    if os.path.exists(os.path.join(root, "MANIFEST.json")):
        with open(os.path.join(root, "MANIFEST.json"), encoding="utf-8") as file:
            return json.load(file)["collection_info"]["version"]
    with open(os.path.join(root, "galaxy.yml"), encoding="utf-8") as file:
        return yaml.safe_load(file)["version"]


def plugin_variables(action: Any, variables: dict[str, Any], kind: str, name: str) -> dict[str, Any]:
    return {key: action._templar.template(variables[key]) for key in C.config.get_plugin_vars(kind, name) if key in variables}


def as_list(value: Any) -> list[str]:
    return [str(item).strip() for item in (value.split(",") if isinstance(value, str) else value or [])]


def describe(action: Any, variables: dict[str, Any]) -> dict[str, Any]:
    def variable(name: str) -> Any:
        return action._templar.template(variables[name]) if variables.get(name) is not None else None

    def setting(name: str) -> Any:
        return action._templar.template(C.config.get_config_value(name, variables=variables))

    def connection_option(*names: str) -> str | None:
        found = (action.get_connection_option(name) for name in names)
        return next((str(value) for value in found if value), None)

    become, local = action._connection.become, action._connection.transport == "local"
    login = action._get_remote_user()
    source = str(variable("inventory_file") or "")
    backends = variable("eetune_backends")
    host = {
        "name": str(variables["inventory_hostname"]),
        "connection": "ssh" if action._connection.transport == "paramiko" else action._connection.transport,
        "address": None if local else connection_option("host", "remote_addr") or str(variables["inventory_hostname"]),
        "user": str(login) if login else None,
        "interpreter": str(setting("INTERPRETER_PYTHON")),
        "fallback": as_list(setting("INTERPRETER_PYTHON_FALLBACK")),
        "module_nofile": int(setting("PYTHON_MODULE_RLIMIT_NOFILE") or 0),
        "inventory_file": os.path.realpath(source) if os.path.exists(source) else "",
        "skip": boolean(variable("eetune_skip") or False),
        "backends": None if backends is None else as_list(backends),
        "subset": as_list(variable("eetune_gather_subset")),
        "network_os": str(variable("ansible_network_os") or ""),
        "shell_type": action._connection._shell.SHELL_FAMILY,
        "escalation": {
            "runs": bool(become) and (become.get_option("become_user") != login or bool(C.BECOME_ALLOW_SAME_USER)),
            "method": become.name.rpartition(".")[2] if become else "",
        },
    }
    return {**installation(), "hosts": [host]}
