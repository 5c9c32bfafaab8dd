"""Starts the fast connection and the speed-ups inside Ansible. Each part that does not fit this Ansible stays off alone."""

from __future__ import annotations

import atexit
import contextlib
import multiprocessing
import os
import sys

from ansible import constants as C
from ansible.plugins.loader import connection_loader
from ansible.utils.display import Display

from . import cache, speed
from .core import hooks, plugins
from .fast import connection, notes, relay
from .fast.settings import SETTINGS


def start(program: str = "") -> None:
    if not hooks.claim():
        return
    SETTINGS.binary = program or SETTINGS.binary
    notes.write({"started": True})
    if SETTINGS.notes:
        restore_connection_path()
    if SETTINGS.is_off:
        return
    try:
        connection.install()
    except hooks.Misfit as why:
        if SETTINGS.is_required:
            complain(f"the fast connection does not fit: {why}; upgrade eetune")
        notes.part_is_off("the fast connection", f"{why}; upgrade eetune")
    cache.folder()  # which each worker would otherwise work out again
    speed.start()
    if not multiprocessing.parent_process():  # the collection's connection is loaded only in workers
        atexit.register(at_exit)


def restore_connection_path() -> None:
    """`eetune run --fast` has put its own folder in place of the user's. A project's loader, which may be older, stays out."""
    own = C.config.get_config_value("DEFAULT_CONNECTION_PLUGIN_PATH", variables=vars(C))
    paths = [path for path in own if not path.endswith("/.eetune/.connection")]
    if not plugins.set_search_path(connection_loader, paths):
        sys.exit("eetune cannot give this Ansible its path of connection plugins back; run without --fast, or upgrade eetune")


def complain(text: str) -> None:
    if SETTINGS.is_required:
        sys.exit(f"EETUNE_FAST is require, and {text}")
    Display().warning(text)


def at_exit() -> None:
    relay.finish()
    cache.remove_unused()
    why = notes.why_unused()
    # Colleagues need not have eetune, and the eetune command lists the reasons itself.
    if not why or (why == notes.NO_EETUNE or SETTINGS.notes) and not SETTINGS.is_required:
        return
    try:
        complain(f"no task used eetune's fast connection: {why}")
    except SystemExit as failure:  # which Python ignores at this point
        print(failure, file=sys.stderr)
        exit_now(1)


def exit_now(status: int) -> None:
    """Ansible's own handlers still remove its temporary folder, and end its ssh-agent."""
    atexit.unregister(at_exit)
    atexit._run_exitfuncs()  # noqa: SLF001 (this one is Python's)
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    os._exit(status)
