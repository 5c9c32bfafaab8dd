"""Reads the private parts of Ansible's plays, tasks, results, inventory and workers."""

from __future__ import annotations

import multiprocessing
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ansible.playbook.loop_control import LoopControl


def uuid(item: Any) -> str:
    return str(item._uuid)


def parents(task: Any) -> Iterator[Any]:
    """Yields the blocks and includes around a task, innermost first."""
    while (task := task._parent) is not None:
        yield task


def role(task: Any) -> Any:
    return task._role


def role_path(role: Any) -> str:
    return str(role._role_path)


def play(task: Any) -> Any:
    return next(parent._play for parent in parents(task) if getattr(parent, "_play", None))


def own(item: Any, keyword: str) -> list[Any]:
    """The `when` or the tags of a task, block or role, without those that it inherits."""
    values = getattr(item, "_" + keyword, None)
    return values if isinstance(values, list) else [values] if isinstance(values, (str, bool)) else []


def dependencies(role: Any) -> list[Any]:
    """The entries of a role's meta/main.yml, as they are written."""
    return [entry.get_ds() for entry in role._metadata.dependencies] if role._metadata else []


def import_conditions(play: Any) -> Any:
    """The `when` of the import_playbook that brought the play."""
    return play._included_conditional


def keywords(item: Any) -> set[str]:
    """The keywords that this Ansible takes on a play, role, block or task."""
    return set(item.fattributes)


def loop_keywords() -> set[str]:
    return keywords(LoopControl())


def registers(task: Any) -> set[str]:
    """The variables that get a task's result, or a part of it. Since core 2.21 a task may have several."""
    written = task.register
    return set(map(str, written)) if isinstance(written, Mapping) else {str(written)} if written else set()


def unpack(result: Any) -> tuple[Any, Any, Any]:
    """Returns a result's host, task and values, whose names are public since core 2.19."""
    if hasattr(result, "result"):
        return result.host, result.task, result.result
    return result._host, result._task, result._result


def host_and_task(result: Any) -> tuple[Any, Any]:
    """Since core 2.19, asking for a result's values has Ansible copy them."""
    return (result.host, result.task) if hasattr(result, "task") else (result._host, result._task)


def inventory(variable_manager: Any) -> Any:
    return variable_manager._inventory


def fact_cache(variable_manager: Any) -> Any:
    """The cache plugin, if any. Before core 2.19 a mapping stands in front of it."""
    cache = variable_manager._fact_cache
    return getattr(cache, "_plugin", None) if isinstance(cache, Mapping) else cache


def set_fact_cache(variable_manager: Any, plugin: Any) -> None:
    if isinstance(variable_manager._fact_cache, Mapping):
        variable_manager._fact_cache._plugin = plugin  # type: ignore[attr-defined]
    else:
        variable_manager._fact_cache = plugin


def limit(inventory: Any) -> list[str]:
    return list(inventory._subset or [])


def hosts_matching(inventory: Any, pattern: str) -> list[Any]:
    """The hosts of one part of a pattern, whatever --limit says."""
    return inventory._match_one_pattern(pattern)


class Worker(NamedTuple):
    host: str
    task: Any
    variables: Any


def worker() -> Worker:
    """What this process works on. In Ansible's main process, all of it is empty."""
    process = multiprocessing.current_process()
    host = str(getattr(getattr(process, "_host", None), "name", ""))
    return Worker(host, getattr(process, "_task", None), getattr(process, "_task_vars", None))
