"""Lists the names that a task may read, so that eetune can follow a skipped task's result to those that depend on it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..core import objects

WORD = re.compile(r"[A-Za-z_]\w*")
TEMPLATE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
# These keywords and arguments hold expressions without braces.
EXPRESSIONS = ("break_when", "changed_when", "failed_when", "that", "until", "var", "when")
# These variables are large, and hold no template of the playbook's.
NO_TEMPLATES = ("ansible_facts", "groups", "hostvars", "vars")


def expressions(value: Any, bare: bool = False) -> Iterator[str]:
    """Yields the parts of a value that Jinja evaluates. A vaulted value is no str, and is not decrypted for this."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from expressions(inner, key in EXPRESSIONS)
    elif isinstance(value, list):
        for inner in value:
            yield from expressions(inner, bare)
    elif isinstance(value, str):
        yield from [value] if bare else TEMPLATE.findall(value)


class Words:
    """Holds the variables of one play, as they are for one of its hosts."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.variables = {name: value for name, value in variables.items() if name not in NO_TEMPLATES}
        self.known: dict[str, list[str]] = {}

    def of(self, task: Any) -> list[str]:
        key = objects.uuid(task)
        if key not in self.known:
            conditions = [list(item.when or []) for item in (task, *objects.parents(task))]
            self.known[key] = self.through_variables([task.get_ds(), task.args, {"when": conditions}], task.get_vars())
        return self.known[key]

    def through_variables(self, written: Any, own: Mapping[str, Any]) -> list[str]:
        """Whatever reads a variable also reads all that the variable's templates do."""
        found: set[str] = set()
        pending = list(expressions(written))
        while pending:
            for word in set(WORD.findall(pending.pop())) - found:
                found.add(word)
                pending += expressions(own.get(word, self.variables.get(word)))
        return sorted(found)
