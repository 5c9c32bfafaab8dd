"""The stdout callback through which eetune asks the user's own Ansible.

The request is JSON in the environment; the answer is JSON on descriptor 3, as it may hold passwords.
"""

from __future__ import annotations

import json
import os
import sys
import time
from typing import Any

from ansible.plugins.callback import CallbackBase

REQUEST = json.loads(os.environ.pop("_EETUNE_REQUEST"))
HERE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
os.set_inheritable(3, False)


def answer(value: dict[str, Any]) -> None:
    with open(3, "w", encoding="utf-8", closefd=False) as pipe:
        json.dump(value, pipe)


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "eetune_helper"

    def v2_playbook_on_start(self, playbook: Any) -> None:
        sys.path.insert(0, HERE)
        try:
            if REQUEST["time_task"]:
                return
            import eetune_resolve

            answer(eetune_resolve.resolve(playbook, REQUEST, HERE))
        except Exception as error:  # Ansible would only warn, and go on to run the task
            answer({"error": str(error) or repr(error)})
        sys.exit(0)

    def v2_playbook_on_task_start(self, *_: Any, **__: Any) -> None:
        self.began = time.monotonic()

    def v2_runner_on_ok(self, _: Any) -> None:
        answer({"task_ms": 1000 * (time.monotonic() - self.began)})

    def v2_runner_on_failed(self, result: Any, **_: Any) -> None:
        details = result.result if hasattr(result, "result") else result._result
        answer({"error": "%s %s" % (details.get("msg", ""), details.get("module_stderr", ""))})

    v2_runner_on_unreachable = v2_runner_on_failed
