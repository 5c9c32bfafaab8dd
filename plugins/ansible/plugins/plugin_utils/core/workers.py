"""Knows how Ansible starts a worker and waits for it, and how to do a worker's work without its process."""

from __future__ import annotations

import copy
import dis
import io
import multiprocessing
import os
import pickle
import threading
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ansible.executor.process import worker as worker_module
from ansible.executor.task_queue_manager import FinalQueue
from ansible.playbook.task import Task
from ansible.plugins import strategy
from ansible.utils.display import Display

from .hooks import Misfit, wrap

# A worker's own code may use these of its module's names. Any other could be one that changes the process.
HARMLESS = ("__builtins__", "TaskExecutor", "_task", "_RawTaskResult", "to_text")
# These are not given, so a task that comes to one is left to a worker.
ERRORS = ("AnsibleError", "AnsibleConnectionFailure", "TemplateNotFound")
ON_FAILURE = (*ERRORS, "traceback", "textwrap", "_error_utils", "Host", "Task")
OF_THE_PROCESS = ("signal", "_debug")


def around_start(start: Callable[[Any, Callable[[], None]], None]) -> None:
    """Has start called with each worker, and with a function that forks it."""
    wrap(worker_module.WorkerProcess, "start", lambda fork, worker: start(worker, lambda: fork(worker)), takes=("self",))


def check_worker_code() -> None:
    """run_here can stand in only for the names that it knows."""
    known = {*HARMLESS, *OF_THE_PROCESS, *ON_FAILURE, "display", "sys", "os", "current_worker"}
    for function in (worker_module.WorkerProcess.run, worker_module.WorkerProcess._run):
        names = {step.argval for step in dis.get_instructions(function) if step.opname == "LOAD_GLOBAL"}
        if others := sorted(names & set(vars(worker_module)) - known):
            raise Misfit(f"this Ansible's workers use {others[0]}")


def task_of(worker: Any) -> Any:
    return worker._task


def before_validating(look: Callable[[Any], None]) -> None:
    """Has look called with a task once its conditions have been met, and before its arguments are templated."""

    def validating(post_validate: Any, task: Any, /, *args: Any, **kwargs: Any) -> Any:
        look(task)
        return post_validate(task, *args, **kwargs)

    wrap(Task, "post_validate", validating, takes=("self",))


class Nothing:
    """Takes any call, in place of something that would change the process."""

    def __getattr__(self, name: str) -> Any:
        return lambda *args, **kwargs: None


class Diverted:
    """Takes the place of the queue to which Display sends its lines in a worker, for the thread that has made it alone."""

    def __init__(self, on_line: Callable[[], None]) -> None:
        self.thread, self.on_line = threading.get_ident(), on_line

    def __bool__(self) -> bool:
        return threading.get_ident() == self.thread

    def __getattr__(self, name: str) -> Any:
        return lambda *args, **kwargs: self.on_line()


@contextmanager
def diverting_display(on_line: Callable[[], None]) -> Iterator[None]:
    """Has on_line called in place of any output of this thread's. Ansible then forgets that it has shown a warning."""
    display = Display()
    shown = {name: copy.copy(getattr(display, name)) for name in ("_warns", "_deprecations", "_errors")}

    def forgetting() -> None:
        vars(display).update({name: copy.copy(before) for name, before in shown.items()})
        on_line()

    display._final_q = Diverted(forgetting)
    try:
        yield
    finally:
        display._final_q = None


def run_here(worker: Any, give_up: Callable[[], None]) -> list[bytes]:
    """Runs a worker's own code in this process, on copies of what it changes. Returns the pickles of what it has sent."""
    sent: list[bytes] = []
    held = type("Held", (FinalQueue,), {"put": lambda _, message, **__: sent.append(pickle.dumps(message))})
    queue: Any = object.__new__(held)
    own = vars(worker_module)
    space = {name: own[name] for name in HARMLESS if name in own}
    space["sys"] = types.SimpleNamespace(stdout=io.StringIO(), stderr=io.StringIO())
    space.update({name: Nothing() for name in (*OF_THE_PROCESS, "display")}, open=Nothing().open)
    space["os"] = types.SimpleNamespace(devnull=os.devnull)
    double = types.SimpleNamespace(**{"_new_stdin": None, **vars(worker)})
    double._final_q, double._host, double._task_vars = queue, copy.copy(worker._host), dict(worker._task_vars)
    # Validating a task validates the blocks around it too.
    double._task, double._play_context = worker._task.copy(exclude_tasks=True), worker._play_context.copy()
    double._detach, double._term, double._hard_exit = Nothing().detach, None, lambda *_: give_up()
    double._run = types.MethodType(types.FunctionType(type(worker)._run.__code__, space), double)
    types.FunctionType(type(worker).run.__code__, space)(double)
    if not sent:
        give_up()
    return sent


def replace_sleep(sleep: Callable[[float], None], wake: Callable[[], None]) -> None:
    """Has the strategies call sleep between two looks for work, and wake called whenever there is some."""
    from ansible.plugins.strategy import free

    if not all(getattr(module, "time", None) for module in (strategy, free)):
        raise Misfit("this Ansible's strategies wait in another way")

    def getting(get: Any, /, *args: Any, **kwargs: Any) -> Any:
        wake()  # the thread that reads results asks for the next once it has put the last in place
        return get(*args, **kwargs)

    def putting(put: Any, call: Any) -> None:
        put(call)
        wake()

    def starting(start: Any, self: Any, /, *args: Any, **kwargs: Any) -> None:
        start(self, *args, **kwargs)
        if calls := getattr(self, "_rpc_queue", None):  # since core 2.21, workers ask the main process to change the inventory
            wrap(calls, "put", putting)

    wrap(FinalQueue, "get", getting)
    wrap(strategy.StrategyBase, "__init__", starting, takes=("self",))
    strategy.time = free.time = types.SimpleNamespace(**{**vars(strategy.time), "sleep": sleep})


def sentinels() -> list[int]:
    """Files that become readable when a worker ends."""
    return [child.sentinel for child in multiprocessing.active_children() if isinstance(child, worker_module.WorkerProcess)]
