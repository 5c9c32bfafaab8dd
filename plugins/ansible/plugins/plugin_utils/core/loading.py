"""Tells Ansible's own plugins from all others, and lets the main process load them as a worker would have."""

from __future__ import annotations

import glob
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ansible import constants as C
from ansible import release
from ansible.plugins import loader as loaders

from .hooks import wrap
from .workers import around_start

CORE = os.path.dirname(release.__file__) + os.sep
# The modules that the main process has imported, and that only a worker would have.
imported_early: set[str] = set()
# Likewise, the loaders of filters and tests that it may have filled.
loaded_early: set[Any] = set()


def short_name(name: str) -> str:
    return name.removeprefix("ansible.builtin.").removeprefix("ansible.legacy.")


def is_own(loader: Any, name: str) -> bool:
    """Whether a name leads to a plugin of Ansible's. Finding that out imports nothing of a collection's."""
    file = os.path.join(CORE, "plugins", loader.package.rpartition(".")[2], short_name(name) + ".py")
    return "." not in short_name(name) and os.path.exists(file) and str(loader.find_plugin(name)).startswith(CORE)


def has_only_own(loader: Any) -> bool:
    """Ansible imports every file of filters or of tests on its path, whichever one of them is asked for."""
    folders = [folder for folder in loader._get_paths() if not folder.startswith(CORE) and os.path.isdir(folder)]
    if not any(name.endswith(".py") for folder in folders for name in os.listdir(folder)):
        loaded_early.add(loader)
        return True
    if loader in loaded_early:  # a task has written one, which a worker would have found
        loaded_early.remove(loader)
        loader._clear_caches()
    return False


def before_loading(look: Callable[[Any, str], None]) -> None:
    """Has look called with the loader and the name of each plugin that is asked for, but for filters and tests."""

    def loading(get: Any, loader: Any, /, name: str, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(loader, loaders.Jinja2Loader):
            look(loader, name)
        return get(loader, name, *args, **kwargs)

    wrap(loaders.PluginLoader, "get_with_context", loading, takes=("self", "name"))


def before_filter_or_test(look: Callable[[Any, str], None]) -> None:
    try:
        from ansible._internal._templating._jinja_plugins import JinjaPluginIntercept
    except ImportError:  # before core 2.19
        from ansible.template import JinjaPluginIntercept

    def getting(get: Any, plugins: Any, name: str) -> Any:
        look(getattr(plugins, "_plugin_loader", None) or plugins._pluginloader, name)
        return get(plugins, name)

    wrap(JinjaPluginIntercept, "__getitem__", getting, takes=("self", "key"))


def import_module_encoders() -> None:
    """Since core 2.19, each worker imports these to encode a module's arguments and to decode its result."""
    for direction in ("c2m", "m2c"):
        with suppress(ImportError):
            importlib.import_module(f"ansible.module_utils._internal._json._profiles._module_legacy_{direction}")


def loader_of(kind: str) -> Any:
    return getattr(loaders, f"{kind}_loader", None)


def kind_of(loader: Any) -> str:
    return str(loader.package.rpartition(".")[2])


@contextmanager
def importing_early() -> Iterator[None]:
    """A task may yet write a plugin, so the main process forgets which folders it has searched for a worker's plugins."""
    count = len(sys.modules)
    searched = [(each, set(each._searched_paths)) for each in map(loader_of, ("become", "connection", "lookup", "shell"))]
    try:
        yield
    finally:
        for loader, folders in searched:
            loader._searched_paths = folders
        if len(sys.modules) > count:
            imported_early.update(list(sys.modules)[count:])


def let_new_plugins_win() -> None:
    """A later role may bring a plugin of the same name as one that was loaded early, and a task may write one."""
    if hasattr(loaders.PluginLoader.add_directory, "__wrapped__"):
        return

    def adding(add: Any, loader: Any, /, directory: str, *args: Any, **kwargs: Any) -> None:
        add(loader, directory, *args, **kwargs)
        folders = (directory, os.path.join(directory, loader.subdir))
        for file in (file for folder in folders for file in glob.glob(glob.escape(folder) + "/*.py")):
            name = os.path.basename(file).removesuffix(".py")
            if f"{loader.package}.{name}" in imported_early:
                imported_early.remove(f"{loader.package}.{name}")
                sys.modules.pop(f"{loader.package}.{name}", None)
                C.config._plugins.get(kind_of(loader), {}).pop(name, None)

    def start(_worker: Any, fork: Callable[[], None]) -> None:
        for loader in list(loaded_early):
            has_only_own(loader)
        fork()

    around_start(start)
    wrap(loaders.PluginLoader, "add_directory", adding, takes=("self", "directory"))
