"""Puts probes in the place of a play's tasks: one for each way in which a task or a handler could reach a host.

A trial shows nothing about a handler that was not notified, nor about a task that was skipped. The probes have those
tasks' own keywords, roles and variables, so Ansible works out each login and become as it would for the task.
"""

from __future__ import annotations

import re
from typing import Any

from ansible.playbook.block import Block
from ansible.playbook.handler import Handler

from ..ask import factuse
from ..core import objects, probe
from ..record import task_details
from . import settings

ACTION = "eetune.bundled.route"
# These never reach a host.
ON_CONTROLLER = ("add_host", "assert", "debug", "fail", "group_by", "include_vars", "meta", "pause", "set_fact", "set_stats")
# The place and name of the task for which each probe stands, by the probe's id.
PROBED: dict[str, tuple[str, str]] = {}


def route_keywords(task: Any) -> dict[str, Any]:
    names = ("connection", "delegate_to", "environment", "port", "remote_user")
    return {name: getattr(task, name) for name in sorted(objects.keywords(task)) if name in names or name.startswith("become")}


def route(task: Any) -> str:
    """Is the same for two tasks that reach a host alike. A role, or a task's own variables, may change what a template gives."""
    keywords, variables, role = route_keywords(task), task.get_vars(), objects.role(task)
    if "{" not in repr(list(keywords.values())):
        variables = {name: value for name, value in variables.items() if name.startswith("ansible_")}
    return repr((keywords, variables, role and objects.uuid(role)))


def probe_of(task: Any, unknown: str = "") -> Any:
    """With unknown, which says why an include cannot be followed, the probe only fails."""
    where = task_details.place(task)
    name = "" if task_details.is_hidden(task) else task_details.written(task, "name")
    keywords = {
        **route_keywords(task),
        "action": ACTION,
        "args": {"unknown": unknown},
        "name": "route",
        "vars": task.vars,
        "no_log": False,  # a probe has none of the task's arguments, and eetune must see why it fails
        "check_mode": False,
        "ignore_errors": True,
        "ignore_unreachable": True,
        "any_errors_fatal": False,
        # One login to a named host is enough, and many that fail could lock its account.
        "run_once": task.run_once or bool(task.delegate_to) and "{" not in str(task.delegate_to),
    }
    variable = task.loop_control.loop_var if task.loop_control else "item"
    if task.loop is not None and re.search(rf"\b{re.escape(str(variable))}\b", route(task)):
        keywords.update(loop=task.loop, loop_with=task.loop_with, loop_control=task.loop_control)
    made = probe.beside(task, keywords)
    PROBED[objects.uuid(made)] = (where, name or str(task.action).rpartition(".")[2])
    return made


class Collector(factuse.Reader):
    """Follows includes as far as they can be followed before they run."""

    def __init__(self, manager: Any, loader: Any) -> None:
        super().__init__(manager, loader)
        self.tasks: list[Any] = []
        self.route = ""

    def first_time(self, *key: Any) -> bool:
        """A file that is included again, with another become, has other routes."""
        return super().first_time(*key, self.route)

    def read_task(self, task: Any, play: Any) -> None:
        """Only the includes matter here, and not what the task's templates read."""
        place, action, self.route = task_details.place(task), str(task.action).rpartition(".")[2], route(task)
        if place in settings.SETTERS and not isinstance(task, Handler):
            # It no longer stands behind the includes that brought it, so it takes their conditions.
            task.when = [condition for item in (*reversed([*objects.parents(task)]), task) for condition in item.when or []]
            task.ignore_errors, task.notify = True, None
            self.tasks.append(task)
        if action not in ON_CONTROLLER and self.first_time("route"):
            self.tasks.append(probe_of(task))
        if action in ("include", "include_tasks", "include_role"):
            self.route += repr(task.args.get("apply"))
            with self.following(place, "what it includes"):
                self.read_action(task, play, place)
            if place in self.unknown and self.first_time("unknown", place):
                self.tasks.append(probe_of(task, self.unknown[place]))


def replace_tasks(play: Any) -> None:
    """The play must be the copy that Ansible is about to run."""
    collector = Collector(play.get_variable_manager(), play.get_loader())
    collector.read_blocks([*play.compile(), *play.handlers], play)
    block = Block(play=play)
    block.block = collector.tasks
    play.compile = lambda: [block]
