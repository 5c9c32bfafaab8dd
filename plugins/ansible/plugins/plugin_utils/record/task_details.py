"""Describes tasks and results for a recording. Names are given as they were written, and no value is given at all."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from typing import Any

from ansible import constants as C

from ..core import objects
from ..core.origin import short
from . import structure

# A sleep that a command line always reaches: it is not in a loop, nor in the background.
SLEEP = re.compile(r"(?:^|[;\n]|&&)\s*(?:/(?:usr/)?bin/)?sleep\s+(\d+(?:\.\d+)?)s?\s*(?=$|[;\n]|&&)")
SHELL_LOOP = re.compile(r"\b(?:while|until|for|if|case)\b")


def written(item: Any, keyword: str) -> str:
    """A callback gets names with their variables filled in, and a variable may be a secret."""
    data = item.get_ds()
    value = data.get(keyword) if isinstance(data, Mapping) else None
    return ",".join(map(str, value)) if isinstance(value, list) else str(value) if isinstance(value, (str, int)) else ""


def place(item: Any) -> str:
    path, _, line = (item.get_path() or "").rpartition(":")
    return f"{short(path)}:{line}" if path else ""


def is_hidden(task: Any) -> bool:
    """no_log may be a template, which counts as true here."""
    return bool(task.no_log or C.DEFAULT_NO_LOG)


def describe_task(task: Any, hidden: bool, conditions: structure.Conditions) -> dict[str, Any]:
    if hidden:
        return {"where": place(task), "no_log": True}
    action = str(task.action).rpartition(".")[2] if re.fullmatch(r"[\w.]+", str(task.action)) else "action"
    implicit = task.get_ds() is None
    role = its_role.get_name() if (its_role := objects.role(task)) else ""
    name = "Gathering Facts" if implicit and action == "gather_facts" else written(task, "name") or action
    return {
        "name": f"{role} : {name}" if role else name,
        "action": action,
        "role": role,
        "where": place(task),
        "implicit": implicit,
        "async": bool(task.async_val),
        "delegated": bool(task.delegate_to),
        "throttle": task.throttle if isinstance(task.throttle, int) else 0,
        "loops_over_name": loops_over_name(task),
        "delegates_to_item": task.loop is not None and mentions(written(task, "delegate_to"), loop_variable(task)),
        **describe_surroundings(task, conditions),
    }


def describe_surroundings(task: Any, conditions: structure.Conditions) -> dict[str, Any]:
    """Says what has brought a task into its play. It is a best effort, as Ansible keeps most of that private."""
    with contextlib.suppress(Exception):
        found = conditions.of(task)
        return {
            "conditions": found,
            "condition_at": next((each["where"] for each in reversed(found) if each["on"] != "task"), ""),
            "tags": structure.tags(task),
            "dependency_at": structure.dependency_at(task),
            "include_loop_at": next((place(parent) for parent in objects.parents(task) if is_include_loop(parent)), ""),
        }
    return {}


def is_include_loop(parent: Any) -> bool:
    return not getattr(parent, "statically_loaded", True) and parent.loop is not None


def loop_variable(task: Any) -> str:
    return str(task.loop_control.loop_var if task.loop_control else "item")


def mentions(text: str, variable: str) -> bool:
    return variable in text and bool(re.search(rf"\b{re.escape(variable)}\b", text))


def loops_over_name(task: Any) -> bool:
    """Whether the loop's items go to the module's name, and nowhere else."""
    if task.loop is None:
        return False
    using = {key for key, value in task.args.items() if mentions(str(value), loop_variable(task))}
    return len(using) == 1 and using <= {"name", "pkg", "package"}


def describe_result(task: Any, result: Mapping[str, Any]) -> dict[str, Any]:
    if is_hidden(task) or result.get("_ansible_no_log"):
        return {}
    looped = task.loop is not None and isinstance(result.get("results"), list)
    items = [item for item in result["results"] if isinstance(item, Mapping) and not item.get("skipped")] if looped else [result]
    action = str(task.action).rpartition(".")[2]
    return {
        "items": len(items) if looped else 0,
        "command_ms": round(sum(map(command_time, items))),
        "sleep_ms": round(sum(sleep_time(action, task.args, item) for item in items)),
        "facts_bytes": len(repr(result["ansible_facts"])) if result.get("ansible_facts") else 0,
    }


def command_time(result: Mapping[str, Any]) -> float:
    """The command and shell modules say how long their command ran."""
    with contextlib.suppress(ValueError):
        hours, minutes, seconds = map(float, str(result.get("delta")).split(":"))
        return 1000 * (3600 * hours + 60 * minutes + seconds)
    return 0


def sleep_time(action: str, arguments: Mapping[str, Any], result: Mapping[str, Any]) -> float:
    if result.get("skipped"):
        return 0
    if action == "wait_for":
        only_sleeps = not any(arguments.get(name) for name in ("port", "path", "host"))
        with contextlib.suppress(ValueError, TypeError):
            return 1000 * float(result.get("elapsed", 0) if only_sleeps else arguments.get("delay", 0))
    command = result.get("cmd") or ""
    line = " ".join(map(str, command)) if isinstance(command, list) else str(command)
    return 0 if SHELL_LOOP.search(line) else min(1000 * sum(map(float, SLEEP.findall(line))), command_time(result))
