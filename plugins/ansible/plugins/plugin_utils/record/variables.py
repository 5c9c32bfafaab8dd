"""Finds the variable that a template belongs to, and the files that hold most of a task's variables."""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

from ..core.origin import is_file, origin, position, short
from .clock import Span

NOT_WRITTEN = frozenset(("hostvars", "vars", "groups", "ansible_facts", "ansible_delegated_vars"))
# So much of a list or dictionary is searched for templates.
DEEPEST, WIDEST = 3, 200
# A template that has taken this many seconds is worth a search of all variables, as a host or a role may have its own value.
WORTH_A_SEARCH = 0.05
# Without any variables, gathering them takes about as long as this many more would add.
FIXED_COST = 300
LEAST_SHARE = 0.15


class Variables:
    """It lives in the main process, and looks at each name once. Workers inherit what it has found."""

    def __init__(self) -> None:
        self.current: Any = {}
        self.has_searched = False
        self.seen: set[str] = set(NOT_WRITTEN)
        self.names: dict[str, dict[tuple[str, int], tuple[str, str]]] = {}
        self.shares: dict[int, list[tuple[str, float]]] = {}

    def update(self, variables: Any) -> None:
        if variables is not self.current:
            self.current, self.has_searched = variables, False
            if not self.seen.issuperset(variables):
                self.index(set(variables) - self.seen)

    def index(self, names: set[str]) -> None:
        self.seen |= names
        for name in names:
            for text in templates_in(self.current[name], DEEPEST):
                self.names.setdefault(text, {})[position(text)] = str(name), origin(text)

    def find(self, text: str, span: Span | None = None) -> tuple[str, str] | None:
        """Returns the name and the place of the variable that has this template. A task may have the same text elsewhere."""
        found = self.names[text].get(position(text)) if text in self.names else None
        if not found and not self.has_searched and span and span.seconds > WORTH_A_SEARCH:
            self.has_searched = True
            self.index(set(self.current) - NOT_WRITTEN)
            return self.find(text)
        return found

    def files(self) -> list[tuple[str, float]]:
        """Returns each file's share of the cost of merging and copying the variables, which grows with their number."""
        if len(self.current) < FIXED_COST * LEAST_SHARE:
            return []
        key = round(10 * math.log(len(self.current)))  # they are counted again once there are a tenth more or fewer
        if key not in self.shares:
            counts = collections.Counter(position(name)[0] for name in self.current)
            shares = ((path, count / (len(self.current) + FIXED_COST)) for path, count in counts.items() if path)
            self.shares[key] = [(short(path), share) for path, share in shares if share >= LEAST_SHARE and is_file(path)]
        return self.shares[key]


def templates_in(value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, str):
        if "{{" in value or "{%" in value:
            yield value
    elif depth and isinstance(value, (dict, list)):
        for inner in itertools.islice(value.values() if isinstance(value, Mapping) else value, WIDEST):
            yield from templates_in(inner, depth - 1)
