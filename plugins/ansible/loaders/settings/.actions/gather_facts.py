"""Written by eetune: Ansible's own fact gathering, less the collectors that settings.json leaves out for a host.

Each exclude-*.json beside this file leaves collectors out for all hosts. Either happens only in the playbooks that were shown
not to need their facts.
"""

from __future__ import annotations

import importlib.util
import json
import os
import pathlib
import shutil
from typing import Any

import ansible.plugins.action
from ansible import context

HERE = os.path.dirname(os.path.abspath(__file__))
shutil.rmtree(os.path.join(HERE, "__pycache__"), ignore_errors=True)  # this folder is in version control


def builtin_action() -> Any:
    """Ansible has given this file the name of its own module, so that one cannot be imported."""
    path = os.path.join(ansible.plugins.action.__path__[0], "gather_facts.py")
    spec: Any = importlib.util.spec_from_file_location("ansible.plugins.action.builtin_gather_facts", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.ActionModule


def reaches(listed: list[str], playbooks: Any, project: str) -> bool:
    if "*" in listed:
        return True
    safe = {os.path.realpath(os.path.join(project, name)) for name in listed}
    return bool(playbooks) and not isinstance(playbooks, str) and all(os.path.realpath(path) in safe for path in playbooks)


def for_all_hosts() -> list[tuple[list[str], list[str]]]:
    rules = (json.loads(path.read_text(encoding="utf-8")) for path in sorted(pathlib.Path(HERE).glob("exclude-*.json")))
    return [(rule["collectors"], rule["playbooks"]) for rule in rules]


class ActionModule(builtin_action()):  # type: ignore[misc]
    def _get_module_args(self, fact_module: str, task_vars: Any) -> Any:
        """Ansible has merged the play's subset and module_defaults by now."""
        arguments = super()._get_module_args(fact_module, task_vars)
        project = os.path.join(HERE, "..", "..")
        of_host = str(task_vars.get("eetune_gather_exclude") or "").split(",")
        listed = str(task_vars.get("eetune_gather_playbooks") or "").split(":")
        rules = [(of_host, listed), *for_all_hosts()]
        excluded = [name for names, safe in rules if reaches(safe, context.CLIARGS["args"], project) for name in names if name]
        wanted = excluded and fact_module.rpartition(".")[2] == "setup" and not self._task.register
        if wanted and not os.environ.get("EETUNE_GATHER_ALL"):
            subset = arguments.get("gather_subset") or ["all"]
            own = subset.split(",") if isinstance(subset, str) else list(subset)
            arguments["gather_subset"] = own + ["!" + name for name in excluded]
        return arguments
