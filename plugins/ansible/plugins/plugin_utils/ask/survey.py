"""Reads playbooks before they are run several times: what they would ask for, and what a --limit would change in them."""

from __future__ import annotations

import contextlib
import os
import pathlib
import resource
import sys
from collections.abc import Mapping
from typing import Any

from . import factuse, playbook

# These keywords, modules and variables make one host's tasks depend on which others are in the run.
OF_ALL_HOSTS = (
    *("run_once", "serial", "max_fail_percentage", "add_host", "group_by"),
    *("hostvars", "play_hosts", "ansible_play_hosts", "ansible_play_hosts_all", "ansible_play_batch", "ansible_limit"),
)


class Surveyor(factuse.Reader):
    def __init__(self, manager: Any, loader: Any) -> None:
        super().__init__(manager, loader)
        self.prompts: dict[str, str] = {}
        self.acting: set[str] = set()
        self.of_all_hosts: dict[str, str] = {}
        self.tasks = 0

    def read_keywords(self, item: Any, place: str) -> None:
        super().read_keywords(item, place)
        written = item.get_ds() if isinstance(item.get_ds(), Mapping) else {}
        if written.get("check_mode", True) is not True:
            self.acting.add(place)
        for keyword in OF_ALL_HOSTS:
            if written.get(keyword):
                self.of_all_hosts.setdefault(keyword, place)

    def read_action(self, task: Any, play: Any, place: str) -> None:
        action = str(task.action).rpartition(".")[2]
        self.tasks += action != "meta"
        if action == "pause" and not {"seconds", "minutes"} & set(task.args):
            self.prompts[place] = ""
        if action in OF_ALL_HOSTS:
            self.of_all_hosts.setdefault(action, place)
        super().read_action(task, play, place)


def memory() -> int:
    """A container may be allowed less than its machine has."""
    size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with contextlib.suppress(OSError, ValueError):
        size = min(size, int(pathlib.Path("/sys/fs/cgroup/memory.max").read_text()))
    return size


def survey(plays: list[Any], manager: Any, loader: Any) -> dict[str, Any]:
    process = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    reader, later = Surveyor(manager, loader), factuse.Reader(manager, loader)
    reader.read_plays(plays)
    later.read_plays(plays[1:])
    for play in plays:
        for prompt in play.vars_prompt or []:
            if prompt["name"] not in manager.extra_vars:
                reader.prompts[os.path.relpath(play.get_path())] = prompt["name"]
    of_all_hosts = {**{name: place for name, place in reader.names.items() if name in OF_ALL_HOSTS}, **reader.of_all_hosts}
    return {
        **reader.answer(),
        "read_later": later.facts,
        "names": reader.names,
        "prompts": [{"where": place, "variable": name} for place, name in reader.prompts.items()],
        "acting": sorted(reader.acting),
        "of_all_hosts": [f"{name} at {place}" for name, place in of_all_hosts.items()],
        "play_hosts": [[host.name for host in playbook.hosts_of(play, manager, loader)] for play in plays],
        "tasks": reader.tasks,
        "memory": memory(),
        "process_memory": process,
    }
