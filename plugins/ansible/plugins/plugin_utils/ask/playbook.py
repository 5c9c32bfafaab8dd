"""Reads playbooks without running them: their hosts, and which of their plays gather facts."""

from __future__ import annotations

import os
from typing import Any

from ansible import constants as C
from ansible.playbook import Playbook
from ansible.plugins.loader import add_all_plugin_dirs
from ansible.template import Templar
from ansible.utils.collection_loader import AnsibleCollectionConfig

from ..core import objects, plugins


def load(paths: list[str], manager: Any, loader: Any) -> list[Any]:
    """Loads the plays with the plugins and collections beside them, as ansible-playbook does."""
    folders = [os.path.dirname(os.path.abspath(path)) for path in paths]
    for folder in folders:
        add_all_plugin_dirs(folder)
    AnsibleCollectionConfig.playbook_paths = folders
    plays = []
    for path in paths:
        AnsibleCollectionConfig.default_collection = plugins.collection_of(path)
        plays += Playbook.load(path, variable_manager=manager, loader=loader).get_plays()
    return plays


def hosts_of(play: Any, manager: Any, loader: Any, ignore_limits: bool = False) -> list[Any]:
    try:
        pattern = Templar(loader=loader, variables=manager.get_vars(play=play)).template(play.hosts)
    except Exception:  # it depends on what an earlier play sets
        return []
    pattern = pattern if isinstance(pattern, str) else list(pattern)
    return objects.inventory(manager).get_hosts(pattern, ignore_limits=ignore_limits)


def plays_by_host(plays: list[Any], manager: Any, loader: Any) -> dict[Any, list[Any]]:
    found: dict[Any, list[Any]] = {}
    for play in plays:
        for host in hosts_of(play, manager, loader):
            found.setdefault(host, []).append(play)
    return found


def gathers_from_late_hosts(plays: list[Any], manager: Any, loader: Any) -> bool:
    """Whether a play gathers from hosts that only an earlier play's group_by or add_host can give it."""
    return any(gathers(play) and not hosts_of(play, manager, loader, ignore_limits=True) for play in plays[1:])


def gathers(play: Any) -> bool:
    return C.DEFAULT_GATHERING != "explicit" if play.gather_facts is None else play.gather_facts is not False


def first_gathering(plays: list[Any]) -> Any:
    return next((play for play in plays if gathers(play)), plays[0])


def gathers_once(plays: list[Any]) -> bool | None:
    """Whether facts gathered beforehand are the ones that these plays would get.

    None means that smart gathering, which a cache needs, would skip a gathering that they rely on.
    """
    count = sum(gathers(play) for play in plays)
    if count > 1 and C.DEFAULT_GATHERING != "smart":
        return None
    return gathers(plays[0]) and plays[0].gather_facts in (None, True) and not (plays[0].environment or plays[0].vars_prompt)


def awaited_prompt(play: Any, manager: Any, error: str) -> str | None:
    """The vars_prompt without whose answer a host's route is unknown: a connection variable, or one that a template lacked."""
    names = (prompt["name"] for prompt in play.vars_prompt or [] if prompt["name"] not in manager.extra_vars)
    return next((name for name in names if name.startswith("ansible_") or f"'{name}' is undefined" in error), None)
