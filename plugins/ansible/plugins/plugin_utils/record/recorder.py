"""Writes a run's events to a file, and samples what Ansible's main process and each of its workers is doing.

Each event is one line of JSON, written in one call, so that any process can append and a killed run loses nothing.
"""

from __future__ import annotations

import contextlib
import json
import multiprocessing
import multiprocessing.util
import os
import threading
import time
from typing import Any

from .. import options
from ..core import activity, hooks, objects
from ..core.origin import origin

VERSION = 1
INTERVAL = 0.005
# A worker that has not ended says this often what it is doing, in case it never does.
REPORT_EVERY = 2.0
CLOCK_OFFSET = time.time() - time.monotonic()


def now() -> float:
    """Milliseconds of the calendar, by a clock that is never set back."""
    return round(1000 * (time.monotonic() + CLOCK_OFFSET), 1)


class Sampler:
    """Adds up the time between samples, by what the main thread was doing."""

    def __init__(self, variables: Any = None) -> None:
        self.thread_id, self.variables = threading.get_ident(), variables
        self.templates: dict[str, tuple[str, str]] | None = None
        self.parts: dict[tuple[str, str, str, str], list[float]] = {}
        self.last, self.last_frame = time.monotonic(), None
        self.doing, self.doing_since = "controller", self.last
        self.shared: bool | None = None
        self.places: list[Any] = []
        self.part = ("", "", "", "")

    def sample(self) -> None:
        threads, at = activity.other_threads(), time.monotonic()
        # Most samples find every thread still blocked in the same call, and need no look at the stacks.
        places = [(top, top.f_lasti) for top in threads.values()]
        if places == self.places and self.part in self.parts:
            self.parts[self.part][0] += at - self.last
            self.last = at
            return
        frames = activity.stack(threads[self.thread_id])
        found = activity.activity(frames)
        if found.kind == "idle":  # callbacks for loop items run in another thread
            others = (activity.activity(activity.stack(top)) for top in threads.values())
            found = next((other for other in others if other.kind == "callback"), found)
        if found.kind in ("login", "module") and self.shared is None:
            self.shared = activity.shares_connection(frames)
        new_call = found.frame is not self.last_frame if found.frame else found.kind != self.doing
        if found.kind != self.doing:
            self.doing, self.doing_since = found.kind, at
        variable = where = ""
        if found.kind == "lookup" or (found.kind == "template" and at - self.doing_since > 2 * INTERVAL):
            variable, where = activity.template_being_rendered(frames, self.variable_templates()) or ("", "")
        self.places, self.part = places, (found.kind, found.name, variable, where)
        part = self.parts.setdefault(self.part, [0, 0])
        part[0] += at - self.last
        part[1] += new_call
        self.last, self.last_frame = at, found.frame  # type: ignore[assignment]

    def variable_templates(self) -> dict[str, tuple[str, str]]:
        """Returns the name and place of each variable, by the templates in its value."""
        if self.templates is None:
            self.templates = {}
            for name, value in list((self.variables or {}).items()):
                if name not in ("hostvars", "vars", "groups", "ansible_facts"):
                    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
                    texts = (text for text in inner if isinstance(text, str) and "{" in text)
                    self.templates.update({text: (str(name), origin(text)) for text in texts})
        return self.templates

    def totals(self, reset: bool = False) -> list[dict[str, Any]]:
        parts = self.parts
        if reset:
            self.parts = {}
        return [
            {name: value for name, value in zip(("kind", "name", "variable", "where"), key) if value}
            | {"ms": round(1000 * seconds, 1), "count": count}
            for key, (seconds, count) in list(parts.items())
        ]


class Recorder:
    def __init__(self, path: str, append: bool) -> None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW | (0 if append else os.O_TRUNC)
        self.file: int | None = os.open(path, flags, 0o644)
        self.sampler, self.never_fast = Sampler(), bool(hooks.why_never_fast())
        # The run that the main process is about to fork a worker for, and whether its task is under no_log.
        self.run, self.hidden = 0, False
        self.write({"event": "recording", "version": VERSION, "process_ms": process_start()})
        self.start(lambda: None)
        multiprocessing.util.register_after_fork(self, Recorder.in_worker)

    def write(self, event: dict[str, Any]) -> None:
        if self.file is not None:
            try:
                os.write(self.file, json.dumps({**event, "ms": now()}, separators=(",", ":")).encode() + b"\n")
            except OSError:
                self.file = None  # the recording ends here, and the playbook goes on

    def start(self, report: Any) -> None:
        def loop(sampler: Sampler) -> None:
            due = time.monotonic() + REPORT_EVERY
            while self.file is not None:
                time.sleep(INTERVAL)
                with contextlib.suppress(Exception):  # a lost sample adds to the next one
                    sampler.sample()
                    if sampler.last > due:
                        due = sampler.last + REPORT_EVERY
                        report()

        threading.Thread(target=loop, args=(self.sampler,), daemon=True).start()

    def in_worker(self) -> None:
        if not self.run:
            return
        self.sampler = Sampler(objects.worker().variables)
        self.start(lambda: self.report("working"))
        multiprocessing.util.Finalize(None, self.report, args=("worked",), exitpriority=100)

    def report(self, event: str) -> None:
        with contextlib.suppress(Exception):
            parts = self.sampler.totals()
            if self.hidden:
                parts = [{name: part[name] for name in ("kind", "ms", "count")} for part in parts]
            details = {"doing": self.sampler.doing, "shared": self.sampler.shared, "cpu_ms": round(1000 * sum(os.times()[:4]))}
            details["cannot_be_fast"] = self.never_fast or has_other_connection()
            fast = getattr(multiprocessing.current_process(), "eetune_fast", {})
            if fast:  # after its second colon, a reason may quote a path, a user or what a host has said
                kept = 1 if self.hidden else 2
                fast = {**fast, "fell_back": [": ".join(why.split(": ")[:kept]) for why in fast["fell_back"]]}
            self.write({"event": event, "run": self.run, "parts": parts, **details, **fast})


def has_other_connection() -> bool:
    """A connection that is named by a template, or by a host that the task is delegated to, may be any."""
    _, task, variables = objects.worker()
    name = str(variables.get("ansible_connection") or task.connection)
    return not task.delegate_to and "{" not in name and name.rpartition(".")[2] not in options.FAST


def process_start() -> float | None:
    """When this process began, where the system tells."""
    with contextlib.suppress(OSError, ValueError, AttributeError), open("/proc/self/stat", encoding="utf-8") as stat:
        began = int(stat.read().rpartition(")")[2].split()[19]) / os.sysconf("SC_CLK_TCK")
        return round(now() - 1000 * (time.clock_gettime(time.CLOCK_BOOTTIME) - began), 1)
    return None


def started_by_eetune() -> Recorder | None:
    """The variable is taken away, so that an Ansible which a task starts does not write to the same file."""
    path = os.environ.pop("_EETUNE_RECORDING", None)
    with contextlib.suppress(OSError):
        return Recorder(path, append=True) if path else None
    return None


# `eetune profile` has an inventory plugin import this module, as no callback is loaded before the inventory is read.
EARLY = started_by_eetune()
