"""Tells eetune what the running task knows of its host. It passes no secret."""

from __future__ import annotations

import json
import os
from typing import Any

import yaml
from ansible import constants as C
from ansible import context
from ansible.inventory.helpers import sort_groups
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.loader import vars_loader

from .. import route
from ..core import objects, plugins
from ..core.installation import installation
from ..route import as_list

ROOT = os.path.normpath(os.path.join(os.path.abspath(__file__), "..", "..", "..", ".."))


def collection_version() -> str:
    if os.path.exists(os.path.join(ROOT, "MANIFEST.json")):
        with open(os.path.join(ROOT, "MANIFEST.json"), encoding="utf-8") as file:
            return json.load(file)["collection_info"]["version"]
    with open(os.path.join(ROOT, "galaxy.yml"), encoding="utf-8") as file:
        return yaml.safe_load(file)["version"]


def beside_playbooks(action: Any, variables: dict[str, Any]) -> list[dict[str, Any]]:
    """The host's group_vars and host_vars beside the user's playbooks, which Ansible hides from an imported one."""
    if os.path.realpath(variables["playbook_dir"]) != os.path.realpath(os.path.join(ROOT, "playbooks")):
        return []
    host = objects.inventory(action.task.get_variable_manager()).get_host(variables["inventory_hostname"])
    files, entities = vars_loader.get("ansible.builtin.host_group_vars"), [*sort_groups(host.get_groups()), host]
    return [files.get_vars(action.loader, os.path.dirname(os.path.abspath(path)), entities) for path in context.CLIARGS["args"]]


def host_rules(action: Any, variables: dict[str, Any]) -> dict[str, Any]:
    """Reads eetune_skip and eetune_backends. Of several sources, the strictest holds."""
    sources = [variables, *beside_playbooks(action, variables)]

    def values(name: str) -> list[Any]:
        found = (action.template(source[name]) for source in sources if source.get(name) is not None)
        return [value for value in found if value is not None]

    lists = [as_list(value) for value in values("eetune_backends")]
    return {
        "skip": any(boolean(value or False) for value in values("eetune_skip")),
        "backends": [name for name in lists[0] if all(name in each for each in lists)] if lists else None,
    }


def describe(action: Any, variables: dict[str, Any]) -> dict[str, Any]:
    def variable(name: str) -> Any:
        return action.template(variables[name]) if variables.get(name) is not None else None

    def setting(name: str) -> Any:
        return action.template(C.config.get_config_value(name, variables=variables))

    become, local = action.connection.become, action.connection.transport == "local"
    login = action.login_user()
    where = route.place(route.options_of(action.connection), variables["inventory_hostname"])
    source = str(variable("inventory_file") or "")
    host = {
        "name": str(variables["inventory_hostname"]),
        "connection": "ssh" if action.connection.transport == "paramiko" else action.connection.transport,
        "address": None if local else where["address"],
        "user": str(login) if login else None,
        "interpreter": str(setting("INTERPRETER_PYTHON")),
        "fallback": as_list(setting("INTERPRETER_PYTHON_FALLBACK")),
        "module_nofile": int(setting("PYTHON_MODULE_RLIMIT_NOFILE") or 0),
        "inventory_file": os.path.realpath(source) if os.path.exists(source) else "",
        **host_rules(action, variables),
        "subset": as_list(variable("eetune_gather_subset")),
        "network_os": str(variable("ansible_network_os") or ""),
        "shell_type": plugins.shell(action.connection).SHELL_FAMILY,
        "escalation": {
            "runs": bool(become) and route.changes_user(become.get_option("become_user"), login),
            **(route.escalation(become.name.rpartition(".")[2], route.options_of(become)) if become else {}),
        },
    }
    return {**installation(), "hosts": [host]}
