"""Makes the plugins that go by the names of Ansible's own, so that no playbook or inventory has to name another."""

from __future__ import annotations

import atexit
import contextlib
import importlib
import multiprocessing
import multiprocessing.util
import os
import sys
from typing import Any

from ansible import constants as C
from ansible.errors import AnsibleError
from ansible.plugins.connection import ConnectionBase
from ansible.plugins.loader import connection_loader

# The collection's files are put beside this one.
from . import fast_payloads, fast_relay  # type: ignore[attr-defined]
from .fast_connection import subclass  # type: ignore[import-not-found]
from .fast_settings import note, obstacle, worker  # type: ignore[import-not-found]

FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
IN_COLLECTIONS = {
    "jail": "community.general.jail",
    "iocage": "community.general.iocage",
    "chroot": "community.general.chroot",
    "docker": "community.docker.docker",
    "podman": "containers.podman.podman",
}


def load(kind: str, module_name: str) -> tuple[Any, str]:
    """Returns a plugin's class and its documentation."""
    if kind in IN_COLLECTIONS:
        return from_collection(kind), ""
    own_name = f"ansible.plugins.connection.{kind}"
    if module_name == own_name:  # Ansible has given the caller the name of the module that it extends
        del sys.modules[own_name]
    base = importlib.import_module(own_name)
    return subclass(base.Connection, kind), base.DOCUMENTATION


def from_collection(kind: str) -> Any:
    """Ansible loads all of these plugins at its start. Each loads its collection only once a host uses it."""

    def load_real_plugin(self: Any, *args: Any, **kwargs: Any) -> None:
        base = connection_loader.get(IN_COLLECTIONS[kind], class_only=True)
        if not base:
            raise AnsibleError(f"the connection plugin '{kind}' was not found")
        definitions = C.config.get_configuration_definitions("connection", base._load_name)
        C.config.initialize_plugin_configuration_definitions("connection", kind, definitions)
        self.__class__ = subclass(base, kind)
        self.__init__(*args, **kwargs)

    plugin: Any = type("Connection", (ConnectionBase,), {"__init__": load_real_plugin})
    plugin.__abstractmethods__ = frozenset()
    return plugin


def note_bypass() -> None:
    """A full name such as ansible.builtin.ssh passes these plugins by, and so does the user's own plugin of the same name."""
    task = worker()._task
    name = str(worker()._task_vars.get("ansible_connection") or task.connection)
    if task.delegate_to or "{" in name or name in ("smart", "eetune.host.fast"):
        return
    short = name.removeprefix("ansible.legacy.")
    if "." in short or os.path.dirname(connection_loader.find_plugin(short) or "") != FOLDER:
        note("not through eetune", f"the connection is {name}")


def in_worker(_: Any) -> None:
    for prepare in (note_bypass, fast_payloads.offer):
        with contextlib.suppress(Exception):  # the task can do without either
            prepare()


def at_exit() -> None:
    fast_relay.finish()
    fast_payloads.keep()


# The ansible command loads a connection only in its workers, where it is too late for these.
if not obstacle() and not multiprocessing.parent_process():
    fast_payloads.find()
    multiprocessing.util.register_after_fork(in_worker, in_worker)
    atexit.register(at_exit)
