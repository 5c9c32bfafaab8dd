"""Finds what a task inherits from the blocks, imports and roles around it, and where that is written."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..core import objects
from ..core.origin import origin


class Conditions:
    """Describes conditions without their texts, which may quote a secret. Those that read the same get the same number."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def of(self, task: Any) -> list[dict[str, Any]]:
        """Returns one entry for each condition, in the order in which Ansible tries them."""
        conditions = task.when or []
        if not conditions:
            return []
        holders = [*(task.get_dep_chain() or []), *reversed(list(objects.parents(task))), task]
        # The outermost holder wins, as its condition is tried first.
        holder_of = {id(own): holder for holder in reversed(holders) for own in objects.own(holder, "when")}
        found = []
        for condition in conditions:
            on, where = describe_holder(task, holder_of.get(id(condition), task), condition)
            found.append({"on": on, "where": where, "text": self.numbers.setdefault(str(condition), len(self.numbers) + 1)})
        return found


def describe_holder(task: Any, holder: Any, condition: Any) -> tuple[str, str]:
    if holder is task:
        return "task", origin(task.get_ds())
    chain = task.get_dep_chain() or []
    if any(holder is role for role in chain):
        return "role", role_at(task, chain[: chain.index(holder) + 1]) or origin(condition)
    if any(condition is own for own in objects.import_conditions(objects.play(task)) or []):
        return "playbook", origin(condition) or origin(objects.play(task).get_ds())
    return "import" if hasattr(holder, "action") else "block", origin(holder.get_ds()) or origin(condition)


def role_at(task: Any, chain: list[Any]) -> str:
    """Returns the place that names the last role of a chain of dependencies: a play's roles, or another role's meta/main.yml."""
    entries = objects.dependencies(chain[-2]) if len(chain) > 1 else (objects.play(task).get_ds() or {}).get("roles") or []
    for entry in entries:
        name = entry.get("role", entry.get("name")) if isinstance(entry, Mapping) else entry
        if str(name).replace(".", "/").rstrip("/").rpartition("/")[2] == short_name(chain[-1]):
            return origin(entry)
    return ""


def short_name(role: Any) -> str:
    return str(role.get_name()).replace(".", "/").rpartition("/")[2]


def dependency_at(task: Any) -> str:
    chain = task.get_dep_chain() or []
    return role_at(task, chain) if len(chain) > 1 else ""


def tags(task: Any) -> list[str]:
    """Ansible has filled in the tags that are templates by now, and a variable may be a secret. So only the others are given."""
    if not (in_force := task.tags):
        return []
    written = {tag for role in task.get_dep_chain() or [] for tag in objects.own(role, "tags")}
    for holder in (task, *objects.parents(task), objects.play(task)):
        own = holder.get_ds().get("tags") if isinstance(holder.get_ds(), Mapping) else None
        written.update(map(str, own) if isinstance(own, list) else map(str.strip, str(own).split(",")))
    return sorted({str(tag) for tag in in_force if str(tag) in written})
