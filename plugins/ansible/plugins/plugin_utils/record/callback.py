"""Records where a playbook's time goes. It only observes; eetune explains the recording."""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any

from ansible import context, release
from ansible.module_utils.common.yaml import HAS_LIBYAML
from ansible.plugins.callback import CallbackBase

from ..core import hooks, objects
from ..environment import restore
from . import recorder, structure, task_details


def never_fails(method: Any) -> Any:
    """Ansible would print a warning for each failure, which is a change to the playbook's output."""

    def guarded(self: CallbackModule, *args: Any, **kwargs: Any) -> None:
        with contextlib.suppress(Exception):
            if self.recorder:
                method(self, *args, **kwargs)

    return guarded


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "eetune.host.profile"
    CALLBACK_NEEDS_ENABLED = True

    recorder: Any = None

    def set_options(self, *args: Any, **kwargs: Any) -> None:
        super().set_options(*args, **kwargs)
        self.plays: dict[str, int] = {}
        self.tasks: dict[Any, int] = {}
        self.running: dict[tuple[str, str], int] = {}
        self.runs, self.play, self.conditions = 0, 0, structure.Conditions()
        # `eetune profile` loads this file as part of another collection, and has started the recorder by now.
        if "eetune.host" not in __name__:
            self.recorder = recorder.EARLY
            restore(json.loads(os.environ.pop("_EETUNE_RESTORE", "{}")))
            return
        try:
            self.recorder = recorder.Recorder(self.get_option("path"), append=False)
        except OSError as error:
            self._display.warning(f"eetune.host.profile records nothing: {error}; name another file with EETUNE_RECORDING")

    @never_fails
    def v2_playbook_on_start(self, _playbook: Any) -> None:
        cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        about = {"ansible": release.__version__, "forks": context.CLIARGS.get("forks"), "cpus": cpus, "libyaml": HAS_LIBYAML}
        about["inventory_plugins"] = self.recorder.watch.inventory_plugins
        about["fast"] = hooks.is_claimed() and os.environ.get("EETUNE_FAST") != "0"
        self.recorder.write({"event": "playbook", "check_mode": bool(context.CLIARGS.get("check")), **about})

    @never_fails
    def v2_playbook_on_play_start(self, play: Any) -> None:
        """With serial, this is called for each batch."""
        self.play = self.plays.setdefault(objects.uuid(play), len(self.plays))
        name = task_details.written(play, "name") or task_details.written(play, "hosts")
        about = {"name": name, "where": task_details.place(play), "free": str(play.strategy).endswith(("free", "host_pinned"))}
        self.recorder.is_free = about["free"]
        self.recorder.write({"event": "play", "play": self.play, **about})

    @never_fails
    def v2_playbook_on_task_start(self, *_: Any, **__: Any) -> None:
        self.recorder.write({"event": "step"})

    v2_playbook_on_handler_task_start = v2_playbook_on_task_start

    @never_fails
    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        """Ansible forks the task's worker right after this."""
        self.runs += 1
        self.recorder.run, self.recorder.hidden = self.runs, task_details.is_hidden(task)
        key = (self.play, objects.uuid(task) if task.get_ds() is not None else task.action)
        if key not in self.tasks:
            details = task_details.describe_task(task, self.recorder.hidden, self.conditions)
            self.tasks[key] = len(self.tasks)
            self.recorder.write({"event": "task", "task": self.tasks[key], "about": recorder.filled(details)})
        self.running[host.name, objects.uuid(task)] = self.runs
        run = {"run": self.runs, "task": self.tasks[key], "host": host.name}
        self.recorder.write({"event": "start", **run, **self.recorder.main_process()})

    @never_fails
    def ended(self, result: Any, status: str) -> None:
        host, task = objects.host_and_task(result)
        event = {"event": "result", "run": self.running.pop((host.name, objects.uuid(task))), "status": status}
        if status != "skipped":
            details = objects.unpack(result)[2]
            if status == "ok" and details.get("changed"):
                event["status"] = "changed"
            with contextlib.suppress(Exception):
                event.update(recorder.filled(task_details.describe_result(task, details)))
        self.recorder.write(event)

    def v2_runner_on_ok(self, result: Any) -> None:
        self.ended(result, "ok")

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self.ended(result, "ignored" if ignore_errors else "failed")

    def v2_runner_on_skipped(self, result: Any) -> None:
        self.ended(result, "skipped")

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self.ended(result, "unreachable")

    @never_fails
    def v2_playbook_on_stats(self, stats: Any) -> None:
        status = 4 if any(stats.dark.values()) else 2 if any(stats.failures.values()) else 0
        cpu = round(1000 * sum(os.times()[:2]))
        self.recorder.write({"event": "stats", "exit_status": status, **self.recorder.main_process(), "cpu_ms": cpu})
