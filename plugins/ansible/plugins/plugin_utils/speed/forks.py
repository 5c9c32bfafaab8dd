"""Forks no worker for a task that is skipped, or that only sets or shows variables.

Ansible's own executor runs such a task in the main process, on copies. At the first thing that is not known to be pure, it is
stopped before that acts, all that it has done is dropped, and a worker runs the task from its start.
"""

from __future__ import annotations

import contextlib
import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from ansible import context
from jinja2 import runtime

from ..core import loading, objects, variables, workers
from ..core.hooks import wrap
from ..core.results import Results
from ..fast import notes
from . import pure

# A worker takes about this much more than its fork, to start and to end.
WORKER_SECONDS = 0.01
# A task that has needed a worker on this many hosts in a row gets one on the rest.
MOST_FAILURES = 2


class NeedsWorker(BaseException):
    """It is no Exception, as Ansible would make a failed task of one."""


class Trial:
    """One attempt at a task in the main process."""

    current: Trial | None = None

    def __init__(self) -> None:
        self.thread, self.has_stopped = threading.get_ident(), False

    def stop(self) -> NoReturn:
        self.has_stopped = True  # in case something catches the exception
        raise NeedsWorker

    def run(self, worker: Any) -> list[bytes]:
        """Returns the task's messages for Ansible, or none if it needs a worker."""
        Trial.current = self
        try:
            with loading.importing_early(), workers.diverting_display(self.stop), stopping_at_warnings():
                messages = workers.run_here(worker, self.stop)
            return [] if self.has_stopped else messages
        except (NeedsWorker, Exception):
            return []
        finally:
            Trial.current = None


def allow(is_pure: Callable[[], bool]) -> None:
    trial = Trial.current
    if trial and trial.thread == threading.get_ident() and not is_pure():
        trial.stop()


def is_pure_plugin(loader: Any, name: str) -> bool:
    kind, short = loading.kind_of(loader), loading.short_name(name)
    if kind in ("vars", "cache", "doc_fragments"):  # for the hosts that it knows, the main process runs these in any case
        return True
    return short in pure.PLUGINS.get(kind, ()) and loading.is_own(loader, name)


def is_pure_filter_or_test(loader: Any, name: str) -> bool:
    names = pure.FILTERS if loading.kind_of(loader) == "filter" else pure.TESTS
    return loading.short_name(name) in names and loading.has_only_own(loader)


def stays_on_controller(task: Any) -> bool:
    return loading.short_name(str(task.action)) in pure.ACTIONS | pure.INCLUDES


def may_retry(task: Any) -> bool:
    """Before core 2.16, retries has a default, and counts only beside until."""
    return bool(task.until) or "retries" in (task.get_ds() or {})


def is_worth_trying(task: Any) -> bool:
    """Nothing may wait in the main process, and only a worker can be timed out."""
    waits = task.timeout or task.loop_control and task.loop_control.pause
    return not waits and bool(task.when or stays_on_controller(task))


class Starter:
    """The main process is one thread, so on many cores a slow task is better off in workers, even if it is pure."""

    def __init__(self) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.side_by_side = min(cores, context.CLIARGS.get("forks") or 1)
        self.fork_seconds = 0.005
        self.task, self.failures = "", 0
        self.results = Results()

    def start(self, worker: Any, fork: Callable[[], None]) -> None:
        task = workers.task_of(worker)
        if objects.uuid(task) != self.task:
            self.task, self.failures = objects.uuid(task), 0
        began = time.thread_time()
        if self.failures < MOST_FAILURES and is_worth_trying(task):
            messages, took = Trial().run(worker), time.thread_time() - began
            in_workers = max(self.fork_seconds, (self.fork_seconds + WORKER_SECONDS + took) / self.side_by_side)
            self.failures = 0 if messages and took <= in_workers else self.failures + 1
            if messages:
                notes.count("forks")
                self.results.hold(worker, messages)
                return
        began = time.thread_time()
        fork()
        self.fork_seconds += (time.thread_time() - began - self.fork_seconds) / 8


class KnownHosts:
    """The main process keeps the files and facts that it has read for a host, where a worker would take them with it."""

    def __init__(self) -> None:
        self.play, self.names = "", set[str]()

    def look(self, play: Any, host: Any) -> None:
        allow(lambda: not host or host.name in self.names)
        if play and host and not Trial.current:
            if objects.uuid(play) != self.play:
                self.play, self.names = objects.uuid(play), set()
            self.names.add(host.name)


@contextlib.contextmanager
def stopping_at_warnings() -> Iterator[None]:
    """Python shows a warning once in each process, and so in each worker."""

    def forget() -> bool:
        with warnings.catch_warnings():  # which has Python forget that it has shown this one
            return False

    def showing(*args: Any, **kwargs: Any) -> None:
        allow(forget)
        show(*args, **kwargs)

    show, warnings.showwarning = warnings.showwarning, showing
    try:
        yield
    finally:
        warnings.showwarning = show


def install() -> None:
    def calling(call: Any, jinja_context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        allow(lambda: pure.is_pure_call(jinja_context, function))
        return call(jinja_context, function, *args, **kwargs)

    workers.check_worker_code()
    wrap(runtime.Context, "call", calling)
    variables.before_gathering(KnownHosts().look)
    variables.before_adding_localhost(lambda: allow(lambda: False))  # the first name that is asked for stays its name
    loading.let_new_plugins_win()
    loading.before_loading(lambda loader, name: allow(lambda: is_pure_plugin(loader, name)))
    loading.before_filter_or_test(lambda loader, name: allow(lambda: is_pure_filter_or_test(loader, name)))
    workers.before_validating(lambda task: allow(lambda: stays_on_controller(task) and not may_retry(task)))
    workers.around_start(Starter().start)
