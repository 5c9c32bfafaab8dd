"""The speed-ups inside Ansible's own processes. Each is one file here, whose install() raises if it does not fit this Ansible."""

from __future__ import annotations

import importlib
import multiprocessing
import os

from ansible import constants as C
from ansible.utils.display import Display

from ..core.hooks import Misfit
from ..fast import notes

# A later one wraps an earlier one.
NAMES = ("payloads", "waiting", "variables", "forks", "plugins", "templates")
LOAD_EARLY = ("forks", "plugins")


def start() -> None:
    turned_off = os.environ.get("EETUNE_WITHOUT", "").split(",")
    for name in NAMES[:1] if multiprocessing.parent_process() else NAMES:  # in a worker, it is too late for the rest
        if name in turned_off or "all" in turned_off:
            notes.part_is_off(name, "EETUNE_WITHOUT turns it off", by_choice=True)
        elif name in LOAD_EARLY and (Display().verbosity > 1 or C.DEFAULT_DEBUG):
            notes.part_is_off(name, "with -vv, Ansible says what each worker loads", by_choice=True)
        elif why := install(name):
            notes.part_is_off(name, why)


def install(name: str) -> str:
    """Returns why a speed-up does not fit, if it does not."""
    try:
        importlib.import_module("." + name, __package__).install()
    except Exception as why:  # a newer Ansible may differ in any way
        return str(why) if isinstance(why, Misfit) else f"it does not fit this Ansible ({why!r})"
    return ""
