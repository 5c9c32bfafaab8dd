"""A callback that hands each task's result to eetune through a pipe, so that two runs are compared and nothing is stored."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ansible.playbook.handler import Handler
from ansible.plugins.callback import CallbackBase

from ..core import objects
from ..record import task_details
from . import caches, routes, settings
from .words import Words

WRONG_PASSWORD = ("Incorrect", "incorrect password", "Sorry, try again")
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


def stop(why: str) -> None:
    """Ansible would only warn of an exception in a callback, and go on."""
    send({"status": "stop", "complaint": why})
    sys.exit(1)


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
        self.words: Words | None = None
        try:
            caches.protect_facts(play.get_variable_manager())  # without an inventory source, nothing has done that yet
            if settings.ROUTES:
                routes.replace_tasks(play)
        except Exception as error:  # its words may quote a secret
            where = task_details.place(play)
            stop(f"eetune cannot prepare the play at {where} for this Ansible ({type(error).__name__}); upgrade eetune")

    def v2_runner_on_start(self, _host: Any, task: Any) -> None:
        """Without a terminal, a pause would not wait, and the play would go on past what a person should decide."""
        if str(task.action).rpartition(".")[2] == "pause" and not {"seconds", "minutes"} & set(task.args):
            where = task_details.place(task)
            stop(f"the pause at {where} waits for a key, and a trial has no terminal; give it seconds, or use --skip-tags")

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
        action = str(task.action).rpartition(".")[2]
        where, name = routes.PROBED.get(objects.uuid(task), (task_details.place(task) or task_details.place(self.play), ""))
        self.words = self.words or Words(self.play.get_variable_manager().get_vars(play=self.play, host=host))
        line = {
            "host": host.name,
            "play": task_details.place(self.play),
            "where": where,
            "name": name,
            "status": "changed" if status == "ok" and details.get("changed") else status,
            "changed": bool(details.get("changed")),
            "action": action,
            "handler": isinstance(task, Handler),
            "implicit": task.get_ds() is None,
            "no_log": hidden,
            "registers": sorted({*objects.registers(task), *map(str, task.args if action == "set_fact" else ())} - {"cacheable"}),
            "words": self.words.of(task),
        }
        if status in ("failed", "ignored", "unreachable") and not hidden:
            line["complaint"] = self.complaint(details)
        if name and any(words in line.get("complaint", "") for words in WRONG_PASSWORD):
            stop(f"{host.name} refuses the become password for the task at {where}, and further tries could lock the account")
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
