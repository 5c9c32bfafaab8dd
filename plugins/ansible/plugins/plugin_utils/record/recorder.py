"""Writes a run's events to a file, with what Ansible's main process and each of its workers has spent its time on.

Each event is one line of JSON, written in one call, so that any process can append and a killed run loses nothing.
"""

from __future__ import annotations

import _thread
import contextlib
import json
import multiprocessing
import multiprocessing.util
import os
import time
from typing import Any

from .. import options
from ..core import activity, hooks, objects
from .clock import Clock, Span
from .parts import Tally
from .variables import Variables

VERSION = 1
# A worker that has not ended says this often what it is doing, in case it never does.
REPORT_EVERY = 2.0
CLOCK_OFFSET = time.time() - time.monotonic()
encode = json.JSONEncoder(separators=(",", ":")).encode


def now() -> float:
    """Milliseconds of the calendar, by a clock that is never set back."""
    return round(1000 * (time.monotonic() + CLOCK_OFFSET), 1)


def filled(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


class Recorder:
    def __init__(self, path: str, append: bool) -> None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW | (0 if append else os.O_TRUNC)
        self.file: int | None = os.open(path, flags, 0o644)
        self.never_fast = bool(hooks.why_never_fast())
        # The run that the main process is about to start, whether its task is under no_log, and whether its strategy is free.
        self.run, self.hidden, self.is_free = 0, False, False
        self.is_worker = self.needs_reporter = False
        self.write({"event": "recording", "version": VERSION, "process_ms": process_start()})
        self.clock, self.variables = Clock(), Variables()
        self.watch = activity.Watch(self.clock, self.start_reporter, self.ran_here)
        with contextlib.suppress(Exception):  # the tasks are then still recorded, without their parts
            self.watch.before_result(self.worked)
            self.watch.install()
        multiprocessing.util.register_after_fork(self, Recorder.in_worker)

    def write(self, event: dict[str, Any]) -> None:
        if self.file is not None:
            try:
                os.write(self.file, encode({**event, "ms": now()}).encode() + b"\n")
            except OSError:
                self.file = None  # the recording ends here, and the playbook goes on

    def main_process(self) -> dict[str, Any]:
        """Returns the fields that say what the main process has done since it was last asked."""
        self.variables.update(self.watch.variables)
        self.clock.give_to(self.clock.open)
        # A free strategy sleeps in its own loop, which is no function that could be timed.
        tally = Tally(self.variables).add(self.clock.root, "idle" if self.is_free else "controller")
        self.clock.clear()
        while self.watch.other_callbacks:
            tally.add_callback(*self.watch.other_callbacks.pop())
        return tally.fields(self.variables.files())

    def in_worker(self) -> None:
        if not self.run or objects.worker().task is None:
            return
        self.clock.forked()
        self.watch.time_sleeps()
        self.watch.shared = self.watch.connection = None
        self.is_worker = self.needs_reporter = True
        if self.action() == "pause":
            self.start_reporter()

    def action(self) -> str:
        return str(self.watch.task.action).rpartition(".")[2] if self.watch.task else ""

    def start_reporter(self) -> None:
        """Most workers never wait for anything, and a thread would be a good part of their cost."""

        def report_often() -> None:
            time.sleep(REPORT_EVERY)
            while self.is_worker:
                self.report("working")
                time.sleep(REPORT_EVERY)

        if self.needs_reporter:
            self.needs_reporter = False
            with contextlib.suppress(RuntimeError):  # there may be a limit on threads
                _thread.start_new_thread(report_often, ())  # threading would wait for it to start

    def describe_run(self, tally: Tally) -> dict[str, Any]:
        fields = tally.fields(self.variables.files(), self.hidden)
        # A plain false is never evaluated before core 2.19.
        false = False if self.watch.false_condition is None else self.watch.false_condition
        if self.watch.task and false in (conditions := self.watch.task.when or ()):
            fields["false_condition"] = conditions.index(false) + 1
        return fields

    def ran_here(self, span: Span) -> None:
        """The speed-up `forks` has run a task in the main process."""
        with contextlib.suppress(Exception):
            tally = Tally(self.variables, self.watch.task, self.action()).add(span, "results")
            self.write({"event": "worked", "run": self.run, "no_worker": True, **self.describe_run(tally)})

    def worked(self) -> None:
        if self.is_worker:
            self.is_worker = False  # it may send its result a second time
            self.report("worked")

    def report(self, event: str) -> None:
        with contextlib.suppress(Exception):
            details: dict[str, Any] = {"cpu_ms": round(1000 * sum(os.times()[:4]))}
            tally = Tally(self.variables, self.watch.task, self.action())
            tally.open, tally.open_seconds = self.clock.open, time.monotonic() - self.clock.last
            tally.add(self.clock.root, "fork")
            if event == "working":
                details["doing"] = "login" if tally.doing == "module" and self.watch.awaits_become() else tally.doing
            if self.watch.shared is not None:
                details["shared"] = self.watch.shared
            if tally.has("upload"):
                details.update(describe_uploads(self.watch.connection))
            if self.never_fast or has_other_connection():
                details["cannot_be_fast"] = True
            fast = getattr(multiprocessing.current_process(), "eetune_fast", {})
            if fast:  # after its second colon, a reason may quote a path, a user or what a host has said
                kept = 1 if self.hidden else 2
                fast = {**fast, "fell_back": [": ".join(why.split(": ")[:kept]) for why in fast["fell_back"]]}
            self.write({"event": event, "run": self.run, **self.describe_run(tally), **details, **fast})


def describe_uploads(connection: Any) -> dict[str, Any]:
    """Says whether the setting for ssh could spare the copying of modules."""
    with contextlib.suppress(Exception):
        return filled({"local": connection.transport == "local", "pipelining_on": bool(connection.get_option("pipelining"))})
    return {}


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
