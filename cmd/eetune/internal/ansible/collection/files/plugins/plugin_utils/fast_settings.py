"""Says whether the fast connection is on, and takes note of what goes without it."""

from __future__ import annotations

import contextlib
import json
import multiprocessing
import os
from typing import Any, NamedTuple

from ansible.release import __version__
from ansible.utils.display import Display

# The fast connection relies on private formats, which are tested on these releases.
OLDEST, NEWEST = (2, 14), (2, 20)
CORE = tuple(int(part) for part in __version__.split(".")[:2])


class Plain(Exception):
    """Says why Ansible's own plugin has to do something. Nothing of it has been started."""


class Settings(NamedTuple):
    binary: str
    linger: str
    system_ssh: bool = False
    # notes is the file from which `eetune run --fast` learns what went the plain way.
    notes: str = ""


def read_settings() -> Settings:
    """Takes eetune's own variables out of the environment, so that no task sees them."""
    given = json.loads(os.environ.pop("_EETUNE_FAST", "{}"))
    for name, value in given.pop("restore", {}).items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    settings = Settings(os.environ.get("EETUNE_BINARY") or "eetune", os.environ.get("EETUNE_LINGER", ""))
    return settings._replace(**{name: value for name, value in given.items() if value and name in Settings._fields})


SETTINGS = read_settings()
TURNED_OFF = os.environ.get("EETUNE_FAST") == "0"


def obstacle() -> str:
    if not OLDEST <= CORE <= NEWEST:
        return f"this eetune has not been tested with ansible-core {__version__}"
    return "EETUNE_FAST is 0" if TURNED_OFF else ""


def worker() -> Any:
    return multiprocessing.current_process()


def host_name() -> str:
    return str(getattr(getattr(worker(), "_host", None), "name", ""))


def this_task() -> dict[str, Any]:
    """What has become of this worker's task. The recorder of `eetune profile` reads it too."""
    return worker().__dict__.setdefault("eetune_fast", {"module_ms": 0, "fell_back": []})


def note(way: str, reason: str) -> None:
    text = f"{way}: {reason}"
    if TURNED_OFF or text in this_task()["fell_back"]:
        return
    this_task()["fell_back"].append(text)
    Display().v(f"eetune: {text}", host=host_name() or None)
    if SETTINGS.notes:
        with contextlib.suppress(OSError), open(SETTINGS.notes, "a", encoding="utf-8") as file:
            file.write(json.dumps({"host": host_name(), "text": text}) + "\n")
