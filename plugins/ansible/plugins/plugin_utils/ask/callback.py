"""The stdout callback through which eetune asks the user's own Ansible.

question.json names a module beside this one, whose start(playbook, request, folder) is called before any task. If that
returns an answer, Ansible ends there. If it returns None, the task runs, and the answer is each host's time or error.
The answer is JSON on descriptor 3, as it may hold passwords.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
import time
from typing import Any

from ansible.plugins.callback import CallbackBase

from ..core import objects

FOLDER = os.environ.pop("_EETUNE_QUESTION")
os.set_inheritable(3, False)


def answer(value: dict[str, Any]) -> None:
    with open(3, "w", encoding="utf-8", closefd=False) as pipe:
        json.dump(value, pipe)


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "eetune_ask"

    def v2_playbook_on_start(self, playbook: Any) -> None:
        self.hosts: dict[str, dict[str, Any]] = {}
        try:
            with open(os.path.join(FOLDER, "question.json"), encoding="utf-8") as file:
                question = json.load(file)
            found = importlib.import_module("." + question["module"], __package__).start(playbook, question["request"], FOLDER)
            if found is None:
                return
            answer(found)
        except Exception as error:  # Ansible would only warn, and go on to run the task
            answer({"error": str(error) or repr(error)})
        sys.exit(0)

    def v2_playbook_on_task_start(self, *_: Any, **__: Any) -> None:
        self.began = time.monotonic()

    def v2_runner_on_ok(self, result: Any) -> None:
        self.hosts[objects.unpack(result)[0].name] = {"task_ms": 1000 * (time.monotonic() - self.began)}

    def v2_runner_on_failed(self, result: Any, **_: Any) -> None:
        host, _task, details = objects.unpack(result)
        self.hosts[host.name] = {"error": "%s %s" % (details.get("msg", ""), details.get("module_stderr", ""))}

    v2_runner_on_unreachable = v2_runner_on_failed

    def v2_playbook_on_stats(self, _: Any) -> None:
        answer({"hosts": self.hosts})
