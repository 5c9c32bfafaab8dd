"""Lets a trial read the user's fact and inventory caches, and keeps it from writing to them.

Under --check, a cacheable set_fact would otherwise record work that was never done, and the next real run would skip it.
"""

from __future__ import annotations

from typing import Any

from ansible.plugins.loader import cache_loader

from ..core import hooks, objects
from . import settings


class Overlay:
    """A cache plugin that reads through to the user's own, and writes to another."""

    def __init__(self, own: Any, changes: Any) -> None:
        self.own, self.changes = own, changes
        self.deleted: set[str] = set()
        self.flushed = False

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "own"), name)  # a copy has no attribute at first

    def hides(self, key: str) -> bool:
        return self.flushed or key in self.deleted

    def contains(self, key: str) -> bool:
        return self.changes.contains(key) or not self.hides(key) and self.own.contains(key)

    def get(self, key: str) -> Any:
        if self.changes.contains(key):
            return self.changes.get(key)
        if self.hides(key):
            raise KeyError(key)
        return self.own.get(key)

    def keys(self) -> list[str]:
        own, changed = self.own.keys(), self.changes.keys()
        return list(dict.fromkeys([*(key for key in own if not self.hides(key)), *changed]))

    def set(self, key: str, value: Any) -> None:
        self.changes.set(key, value)

    def delete(self, key: str) -> None:
        self.deleted.add(key)
        if self.changes.contains(key):
            self.changes.delete(key)

    def flush(self) -> None:
        self.flushed = True
        self.changes.flush()


def is_memory(name: Any) -> bool:
    return str(name) in ("memory", "ansible.builtin.memory", "ansible.legacy.memory")


def protect_all() -> None:
    """Covers every cache that Ansible opens from now on. An inventory source may name a cache plugin of its own."""

    def covering(get: Any, name: str, *args: Any, **options: Any) -> Any:
        own = get(name, *args, **options)
        if own is None or is_memory(name):
            return own
        if options and settings.INVENTORY_CACHE:  # only inventory plugins give options
            return Overlay(own, get("ansible.builtin.jsonfile", _uri=settings.INVENTORY_CACHE, _timeout=0, _prefix=""))
        return Overlay(own, get("ansible.builtin.memory"))

    hooks.wrap(cache_loader, "get", covering, takes=("name",))


def protect_facts(manager: Any) -> None:
    """Covers a fact cache that is open already."""
    own = objects.fact_cache(manager)
    if own is not None and not isinstance(own, Overlay):
        objects.set_fact_cache(manager, Overlay(own, cache_loader.get("ansible.builtin.memory")))
