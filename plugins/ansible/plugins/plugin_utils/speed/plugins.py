"""Loads Ansible's own plugins in the main process once a worker has needed them, so that later workers start with them."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
from collections.abc import Callable
from typing import Any

from ..core import loading, workers
from ..fast import notes
from .channel import Channel

KINDS = ("action", "become", "connection", "lookup", "shell")


def install() -> None:
    channel = Channel()
    known: set[tuple[str, str]] = set()

    def look(loader: Any, name: str) -> None:
        if (plugin := (loading.kind_of(loader), str(name))) not in known and plugin[0] in KINDS:
            channel.tell(plugin)

    def start(_worker: Any, fork: Callable[[], None]) -> None:
        new = set(channel.news()) - known
        known.update(new)
        with loading.importing_early(), workers.diverting_display(lambda: None), contextlib.suppress(Exception):
            for kind, name in new:
                if loading.is_own(loading.loader_of(kind), name):
                    loading.loader_of(kind).get(name, class_only=True)
                    notes.count("plugins")
            load_filters_and_tests()
        fork()

    loading.import_module_encoders()
    loading.let_new_plugins_win()
    loading.before_loading(look)
    workers.around_start(start)
    # A worker's collector would otherwise touch, and so copy, all the memory that it has inherited.
    os.register_at_fork(after_in_child=gc.freeze)


def load_filters_and_tests() -> None:
    """Ansible forgets these whenever it loads a role."""
    importlib.import_module("ansible.utils.encrypt")  # the filters' slowest import, which is safe beside any of the user's
    for kind, name in (("filter", "bool"), ("test", "match")):
        if loading.has_only_own(loader := loading.loader_of(kind)):
            loader.get(name)
