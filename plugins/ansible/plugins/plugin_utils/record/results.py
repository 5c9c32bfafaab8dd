"""A callback that hands each task's result to eetune through a pipe, so that two runs are compared and nothing is stored."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ansible.plugins.callback import CallbackBase

from ..core import objects
from . import task_details

PIPE = 3
os.set_inheritable(PIPE, False)


def send(line: dict[str, Any]) -> None:
    def plain(value: Any) -> Any:
        return dict(value) if isinstance(value, Mapping) else sorted(map(str, value)) if isinstance(value, set) else str(value)

    try:
        with open(PIPE, "w", encoding="utf-8", closefd=False) as pipe:
            pipe.write(json.dumps(line, default=plain, skipkeys=True) + "\n")
    except OSError:
        sys.exit(1)  # eetune has gone, so nobody wants this run


def texts(value: Any) -> Iterator[str]:
    if isinstance(value, (Mapping, list)):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from texts(inner)
    elif value is not None and not isinstance(value, bool) and str(value):
        yield str(value)


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "eetune.bundled.results"
    CALLBACK_NEEDS_ENABLED = True

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self.play, self.extra_vars = play, play.get_variable_manager().extra_vars

    def v2_runner_on_start(self, _host: Any, task: Any) -> None:
        """Without a terminal, a pause would not wait, and the play would go on past what a person should decide."""
        if str(task.action).rpartition(".")[2] == "pause" and not {"seconds", "minutes"} & set(task.args):
            send({"status": "prompt", "where": task_details.place(task)})
            sys.exit(1)

    def complaint(self, details: Any) -> str:
        items = details.get("results") or []
        failed = next((item for item in items if isinstance(item, Mapping) and item.get("failed")), details)
        text = " ".join(str(failed[key]) for key in ("msg", "module_stderr", "stderr") if failed.get(key))
        for value in sorted(texts(self.extra_vars), key=len, reverse=True):
            text = text.replace(value, "***")
        return text

    def ended(self, result: Any, status: str) -> None:
        host, task, details = objects.unpack(result)
        hidden = task_details.is_hidden(task) or bool(details.get("_ansible_no_log"))
        line = {
            "host": host.name,
            "play": task_details.place(self.play),
            "where": task_details.place(task) or task_details.place(self.play),
            "status": "changed" if status == "ok" and details.get("changed") else status,
            "changed": bool(details.get("changed")),
            "action": str(task.action).rpartition(".")[2],
            "implicit": task.get_ds() is None,
            "no_log": hidden,
            "register": sorted(objects.registers(task)),
            "words": sorted(set(re.findall(r"[A-Za-z_]\w*", " ".join(texts([task.get_ds(), list(task.when or [])]))))),
        }
        if status in ("failed", "ignored", "unreachable") and not hidden:
            line["complaint"] = self.complaint(details)
        try:
            send({**line, "result": None if hidden else details})
        except Exception:  # a result that JSON cannot hold is as unknown as a hidden one
            send({**line, "no_log": True})

    def v2_runner_on_ok(self, result: Any) -> None:
        self.ended(result, "ok")

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self.ended(result, "ignored" if ignore_errors else "failed")

    def v2_runner_on_skipped(self, result: Any) -> None:
        self.ended(result, "skipped")

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self.ended(result, "unreachable")

    def v2_playbook_on_stats(self, stats: Any) -> None:
        """A failure that a rescue has dealt with is not counted here."""
        failed = [name for counts in (stats.failures, stats.dark) for name, n in counts.items() if n]
        send({"status": "stats", "failed": sorted(failed)})
