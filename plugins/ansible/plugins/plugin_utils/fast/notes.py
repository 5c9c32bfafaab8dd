"""Takes note of what uses the fast connection and of what falls back, and says so if no task has used it."""

from __future__ import annotations

import collections
import contextlib
import json
import multiprocessing
import multiprocessing.util
import os
from typing import Any

from ansible import constants as C
from ansible.utils.display import Display

from ..core import objects
from .settings import SETTINGS

NO_EETUNE = "eetune is not on PATH"
# How often each speed-up has spared this process some work.
counts: collections.Counter[str] = collections.Counter()
os.register_at_fork(after_in_child=counts.clear)


class FallBack(Exception):
    """Says why Ansible's own plugin has to do something. Nothing of it has been started."""


def write(line: dict[str, Any]) -> None:
    """Workers append side by side, so each line is one write."""
    with contextlib.suppress(OSError), open(path(), "a", encoding="utf-8") as file:
        file.write(json.dumps(line) + "\n")


def path() -> str:
    return SETTINGS.notes or os.path.join(C.DEFAULT_LOCAL_TMP, "eetune-notes")


def this_task() -> dict[str, Any]:
    """What has become of this worker's task. The recorder of `eetune profile` reads it too."""
    return multiprocessing.current_process().__dict__.setdefault("eetune_fast", {"module_ms": 0, "fell_back": []})


def used(module_ms: float) -> None:
    if module_ms and not this_task()["module_ms"]:
        write({"used": True})
    this_task()["module_ms"] += module_ms


def fell_back(way: str, reason: str) -> None:
    text, host = f"{way}: {reason}", objects.worker().host
    if SETTINGS.is_off or text in this_task()["fell_back"]:
        return
    this_task()["fell_back"].append(text)
    Display().v(f"eetune: {text}", host=host or None)
    write({"host": host, "text": text})


def kept_login() -> None:
    """A task that gets a new Python has still used the fast connection."""
    write({"used": True})


def count(speed_up: str) -> None:
    if not counts and SETTINGS.notes:  # multiprocessing runs this at the end of a worker, and of the main process
        multiprocessing.util.Finalize(None, lambda: write({"counts": counts}), exitpriority=100)
    counts[speed_up] += 1


def part_is_off(name: str, reason: str, by_choice: bool = False) -> None:
    """A part that does not fit says so in every run. The eetune command says it itself."""
    if not by_choice and not SETTINGS.notes:
        Display().warning(f"eetune runs without {name}: {reason}")
    write({"part": name, "text": reason, "by_choice": by_choice})


def why_unused() -> str:
    """The most frequent reason, if tasks have run commands and none of them through eetune."""
    with contextlib.suppress(OSError, ValueError), open(path(), encoding="utf-8") as file:
        lines = [json.loads(line) for line in file]
        reasons = collections.Counter(line["text"] for line in lines if "host" in line)
        if reasons and not any("used" in line for line in lines):
            return str(reasons.most_common(1)[0][0].partition(": ")[2])
    return ""
