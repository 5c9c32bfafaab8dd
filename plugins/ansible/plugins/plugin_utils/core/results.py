"""Hands Ansible the results of tasks that needed no worker, no sooner than it would have had a worker's."""

from __future__ import annotations

import pickle
import threading
from typing import Any

from ansible.executor.task_queue_manager import FinalQueue
from ansible.plugins.strategy import StrategyBase
from ansible.vars.manager import VariableManager

from .hooks import wrap


class Pickled(bytes):
    """Comes out of a queue as the message that it is the pickle of."""

    def __reduce__(self) -> Any:
        return pickle.loads, (bytes(self),)


class EndOfMessages:
    """Follows a task's messages through the queue. It never reaches Ansible."""


class Results:
    """Hosts that run side by side do not see each other's results, as when two swap a value through hostvars.

    So a result is held until Ansible wants its worker's place for another host, or has nothing left to do but wait.
    """

    def __init__(self) -> None:
        self.held: list[tuple[Any, list[bytes]]] = []
        self.all_read, self.is_preparing = threading.Event(), False
        wrap(FinalQueue, "get", self.getting)
        wrap(VariableManager, "get_vars", self.gathering)
        wrap(StrategyBase, "_process_pending_results", self.processing, takes=("self", "iterator"))

    def hold(self, worker: Any, messages: list[bytes]) -> None:
        def is_alive() -> bool:
            self.release(next((place + 1 for place, each in enumerate(self.held) if each[1] is messages), 0))
            return False

        worker.is_alive = is_alive
        self.held.append((worker._final_q, messages))

    def release(self, count: int) -> None:
        released, self.held = self.held[:count], self.held[count:]
        for queue, messages in released:
            for message in messages:
                queue.put(Pickled(message))
        if released:
            self.all_read.clear()
            released[-1][0].put(EndOfMessages())
            self.all_read.wait(1)

    def getting(self, get: Any, /, *args: Any, **kwargs: Any) -> Any:
        while isinstance(message := get(*args, **kwargs), EndOfMessages):
            self.all_read.set()
        return message

    def gathering(self, get_vars: Any, /, *args: Any, **kwargs: Any) -> Any:
        self.is_preparing = True
        return get_vars(*args, **kwargs)

    def processing(self, process: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Every strategy looks for results after each host, and then again and again while it waits."""
        if not self.is_preparing:
            self.release(len(self.held))
        try:
            return process(*args, **kwargs)
        finally:
            self.is_preparing = False
