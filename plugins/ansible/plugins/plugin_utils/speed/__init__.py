"""The speed-ups inside Ansible's own processes. Each is one file here, whose install() raises if it does not fit this Ansible."""

from __future__ import annotations

import importlib
import os

from ..core.hooks import Misfit
from ..fast import notes

NAMES = ("payloads",)


def start() -> None:
    turned_off = os.environ.get("EETUNE_WITHOUT", "").split(",")
    for name in NAMES:
        try:
            if name in turned_off or "all" in turned_off:
                raise Misfit("EETUNE_WITHOUT turns it off")
            importlib.import_module("." + name, __package__).install()
        except Exception as why:  # a newer Ansible may differ in any way
            notes.part_is_off(name, str(why) if isinstance(why, Misfit) else f"it does not fit this Ansible ({why!r})")
