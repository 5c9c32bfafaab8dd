"""Finds the private functions with which Ansible gathers a task's variables, and copies them."""

from __future__ import annotations

import copy
import importlib
import types
from collections.abc import Callable
from typing import Any

from ansible.inventory.data import InventoryData
from ansible.vars import manager

from .hooks import wrap


def optional(module: str, name: str) -> Any:
    try:
        return getattr(importlib.import_module(module), name, None)
    except ImportError:
        return None


def before_gathering(look: Callable[[Any, Any], None]) -> None:
    """Has look called with the play and the host, either of which may be None, whose variables are asked for."""

    def gathering(get_vars: Any, self: Any, /, play: Any = None, host: Any = None, *args: Any, **kwargs: Any) -> Any:
        look(play, host)
        return get_vars(self, play, host, *args, **kwargs)

    wrap(manager.VariableManager, "get_vars", gathering, takes=("self", "play", "host"))


def before_adding_localhost(look: Callable[[], None]) -> None:
    def adding(add: Any, inventory: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not inventory.localhost:
            look()
        return add(inventory, *args, **kwargs)

    wrap(InventoryData, "_create_implicit_localhost", adding, takes=("self",))


def around_facts(wrapper: Callable[..., Any]) -> None:
    """Wraps the functions that copy, clean and tag a host's facts for each task. Each takes the facts alone."""
    cleaning = "_clean_and_deprecate_top_level_facts"
    for name in ("namespace_facts", cleaning if hasattr(manager, cleaning) else "clean_facts"):
        wrap(manager, name, wrapper, takes=("facts",))


def around_decoding(decode: Callable[[str, Callable[[], Any]], Any]) -> None:
    """Since core 2.19, a cache plugin holds a host's facts as one text. Has decode called with that, and with what decodes it."""
    if interposer := optional("ansible._internal._plugins._cache", "PluginInterposer"):
        key = interposer._PAYLOAD_KEY
        wrap(interposer, "_decode", lambda real, self, value: decode(value[key], lambda: real(self, value)), ("self", "value"))


def around_tagging(wrapper: Callable[..., Any]) -> None:
    """Since core 2.19, each task gets a copy of each fact or variable that is tagged as deprecated."""
    if hasattr(manager, "_DEPRECATE_VARS"):
        manager._DEPRECATE_VARS = types.SimpleNamespace(tag=manager._DEPRECATE_VARS.tag)
        wrap(manager._DEPRECATE_VARS, "tag", wrapper)
    if hasattr(manager, "_deprecate_top_level_fact"):
        wrap(manager, "_deprecate_top_level_fact", wrapper)


def share_variables_between_copies() -> None:
    """Since core 2.19, a deep copy of one list in a template copies the engine behind it, with every variable and loaded file."""
    engine = optional("ansible._internal._templating._engine", "TemplateEngine")
    if not engine or hasattr(engine, "__deepcopy__"):
        return

    def deep_copy(self: Any, memo: dict[int, Any]) -> Any:
        memo.update({id(shared): shared for shared in (self._variables, self._loader)})  # which a filter only reads
        return vars(copy)["_reconstruct"](self, memo, *self.__reduce_ex__(4))

    engine.__deepcopy__ = deep_copy
