"""Says how a host's plays gather facts, which decides what eetune may gather in their place."""

from __future__ import annotations

import os
from typing import Any

import yaml
from ansible import constants as C
from ansible.plugins.doc_fragments.inventory_cache import ModuleDocFragment

from ..route import as_list
from . import playbook


def describe(resolver: Any, plays: list[Any], request: dict[str, Any]) -> dict[str, Any]:
    modules = {name.rpartition(".")[2] for name in as_list(resolver.option("FACTS_MODULES"))}
    listed = [name for name in str(resolver.var("eetune_gather_playbooks") or "").split(":") if name]
    safe = {os.path.realpath(os.path.join(request["settings_dir"], "..", name)) for name in listed}
    playbooks = [os.path.realpath(path) for path in request["playbooks"] or []]
    return {
        "prefetchable": playbook.gathers_once(plays) and modules <= {"smart", "setup"},
        "exclude": as_list(resolver.var("eetune_gather_exclude") or []),
        "exclude_in": listed,
        "exclude_reaches": "*" in listed or (bool(playbooks) and safe.issuperset(playbooks)),
    }


def inventory_cache() -> str:
    """The cache that inventory plugins use, unless their own file names one. It falls back to the fact cache's setting."""
    options = yaml.safe_load(ModuleDocFragment.DOCUMENTATION)["options"]
    C.config.initialize_plugin_configuration_definitions("inventory", "eetune", {"cache_plugin": options["cache_plugin"]})
    return str(C.config.get_config_value("cache_plugin", plugin_type="inventory", plugin_name="eetune"))
