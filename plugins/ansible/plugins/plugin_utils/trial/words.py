"""Lists the names that a task may read, so that eetune can follow a skipped task's result to those that depend on it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..core import objects

WORD = re.compile(r"[A-Za-z_]\w*")
# These variables are large, and hold no template of the playbook's.
NO_TEMPLATES = ("ansible_facts", "groups", "hostvars", "vars")


def texts(value: Any) -> Iterator[str]:
    """A vaulted value is no str, and is not decrypted for this."""
    if isinstance(value, (Mapping, list)):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from texts(inner)
    elif isinstance(value, str):
        yield value


class Words:
    """Holds the variables of one play, as they are for one of its hosts."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.variables = {name: value for name, value in variables.items() if name not in NO_TEMPLATES}
        self.known: dict[str, list[str]] = {}

    def of(self, task: Any) -> list[str]:
        key = objects.uuid(task)
        if key not in self.known:
            conditions = [list(item.when or []) for item in (task, *objects.parents(task))]
            self.known[key] = self.through_variables([task.get_ds(), conditions], task.get_vars())
        return self.known[key]

    def through_variables(self, written: Any, own: Mapping[str, Any]) -> list[str]:
        """Whatever reads a variable also reads all that the variable's templates do."""
        found: set[str] = set()
        pending = list(texts(written))
        while pending:
            for word in set(WORD.findall(pending.pop())) - found:
                found.add(word)
                pending += (text for text in texts(own.get(word, self.variables.get(word))) if "{" in text)
        return sorted(found)
