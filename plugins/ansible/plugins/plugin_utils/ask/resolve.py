"""Resolves every selected host with Ansible's own inventory, variables, templating and option rules."""

from __future__ import annotations

import json
import os
import shutil
from typing import Any

from ansible import constants as C
from ansible import context
from ansible.cli import CLI
from ansible.inventory.manager import split_host_pattern
from ansible.module_utils.common.text.converters import to_text
from ansible.plugins.loader import vars_loader
from ansible.vars import plugins as vars_plugins
from ansible.vars.hostvars import HostVars

from ..core import objects
from ..core.installation import installation
from ..route import text
from ..trial import caches
from . import gathering, playbook, ssh
from .host import Resolver

SETTINGS_PLUGIN = os.path.normpath(os.path.join(__file__, "..", "..", "..", "..", "loaders", "settings"))


def start(adhoc: Any, request: dict[str, Any], helper_folder: str) -> dict[str, Any] | None:
    play = adhoc.get_plays()[0]
    manager, loader = play.get_variable_manager(), play.get_loader()
    inventory = objects.inventory(manager)
    HostVars(inventory=inventory, variable_manager=manager, loader=loader)  # for templates that use hostvars
    load_settings(request, helper_folder)
    if request["hosts"] is not None:
        inventory.restrict_to_hosts([host for host in map(inventory.get_host, request["hosts"]) if host])
    if request["fact_use"]:
        from . import factuse

        return factuse.fact_use(playbook.load(request["playbooks"], manager, loader), manager, loader)
    if request["survey"]:
        from . import survey

        return survey.survey(playbook.load(request["playbooks"], manager, loader), manager, loader)
    if not request["task"]:
        return resolve(play, request)
    caches.protect_facts(manager)
    for name, variables in request["task"]["vars"].items():
        for key, value in variables.items():
            manager.set_host_variable(name, key, value)
    return None


def load_settings(request: dict[str, Any], helper_folder: str) -> None:
    """Adds eetune's vars plugin, with the variables that are being tried."""
    shutil.copytree(SETTINGS_PLUGIN, os.path.join(helper_folder, "vars"), ignore=shutil.ignore_patterns("__pycache__"))
    if request["vars"]:
        with open(os.path.join(helper_folder, "vars", "pending.json"), "w", encoding="utf-8") as file:
            json.dump([{"host": name, "vars": request["vars"]} for name in request["hosts"]], file)
    if request["vars"] or os.path.exists(os.path.join(request["settings_dir"], "settings.json")):
        vars_loader.add_directory(os.path.join(helper_folder, "vars"))
        vars_plugins.cached_vars_plugin_order = None  # 2.16 lists the plugins once, while it reads the inventory


def resolve(play: Any, request: dict[str, Any]) -> dict[str, Any]:
    manager, loader = play.get_variable_manager(), play.get_loader()
    inventory = objects.inventory(manager)
    vars_path, settings = list(C.DEFAULT_VARS_PLUGIN_PATH), request["settings_dir"]
    sources = list(context.CLIARGS["inventory"] or [])
    implicit = sources == ["/etc/ansible/hosts"] and not inventory.hosts
    pattern = context.CLIARGS["args"]
    selected = inventory.get_hosts("localhost" if implicit and pattern == "all" else pattern)
    plays: dict[Any, list[Any]] = {host: [play] for host in selected}

    late_hosts = False
    if request["playbooks"]:
        loaded = playbook.load(request["playbooks"], manager, loader)
        plays = playbook.plays_by_host(loaded, manager, loader)
        if pattern != "all":
            plays = {host: its for host, its in plays.items() if host in selected}
        late_hosts = playbook.gathers_from_late_hosts(loaded, manager, loader)

    hosts = []
    for host, its in plays.items():
        entry = {"name": host.name, "groups": sorted(g.name for g in host.get_groups() if g.name != "all")}
        chosen = playbook.first_gathering(its)
        try:
            resolver = Resolver(host, chosen, manager, loader, in_playbook=chosen is not play)
            entry.update(resolver.describe(request["secrets"]), **gathering.describe(resolver, its, request))
            entry["watched"] = {name: text(resolver.var(name)) for name in request["vars"] or []}
        except Exception as error:
            entry["error"] = str(error)
        entry["prompt"] = playbook.awaited_prompt(chosen, manager, entry.get("error", ""))
        hosts.append(entry)

    parts = [part for part in split_host_pattern(pattern) + list(objects.limit(inventory)) if part not in ("all", "")]
    forks, origin = C.config.get_config_value_and_origin("DEFAULT_FORKS")
    return {
        **installation(),
        "config_file": C.CONFIG_FILE,
        "ignored_config": ssh.ignored_config(),
        "forks": forks if origin != "default" else 0,
        "implicit": implicit,
        "sources": sources,
        "unmatched": [part for part in parts if not objects.hosts_matching(inventory, part.lstrip("!&"))],
        "late_hosts": late_hosts,
        "vars_path": vars_path,
        "own_vars_path": C.config.get_config_value_and_origin("DEFAULT_VARS_PLUGIN_PATH")[1] != "default",
        "reads_settings": any(os.path.realpath(path) == os.path.realpath(settings) for path in vars_path),
        "own_fact_cache": C.CACHE_PLUGIN.rpartition(".")[2] != "memory",
        "cache_path": list(C.DEFAULT_CACHE_PLUGIN_PATH),
        "inventory_cache": gathering.inventory_cache() if request["playbooks"] else None,
        "gathering": C.DEFAULT_GATHERING,
        "ask_password": asks("DEFAULT_ASK_PASS", "ANSIBLE_ASK_PASS"),
        "ask_become_password": asks("DEFAULT_BECOME_ASK_PASS", "ANSIBLE_BECOME_ASK_PASS"),
        "password": password_from("connection_password_file") if request["secrets"] else None,
        "become_password": password_from("become_password_file") if request["secrets"] else None,
        "hosts": hosts,
    }


def asks(setting: str, variable: str) -> bool:
    """eetune turns these prompts off for this process, and asks in Ansible's place."""
    del os.environ[variable]
    return bool(C.config.get_config_value(setting))


def password_from(argument: str) -> str | None:
    path = context.CLIARGS.get(argument)
    return to_text(CLI.get_password_from_file(path)) if path else None
