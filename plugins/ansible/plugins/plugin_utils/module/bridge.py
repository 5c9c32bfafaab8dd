"""Starts eetune and lends it the task's connection. All decisions are eetune's."""

from __future__ import annotations

import contextlib
import contextvars
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from typing import IO, Any

from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure
from ansible.release import __version__

from ..core.action import LendingAction
from .describe import collection_version, describe

# Later releases deprecate `skipped` in an action's result. There the task is ok, and only `status` tells.
MAY_RETURN_SKIPPED = [int(part) for part in __version__.split(".")[:2]] < [2, 22]


class BridgeAction(LendingAction):
    TRANSFERS_FILES = False
    ACTION = ""
    OPTIONS: dict[str, dict[str, Any]] = {}

    def run(self, tmp: Any = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self.variables = task_vars
        _, options = self.validate_argument_spec({**self.OPTIONS, "executable": {"type": "path", "default": "eetune"}})
        program = shutil.which(options.pop("executable"))
        if not program:
            raise AnsibleActionFail("eetune is not on the controller's PATH; install it, or give its path as `executable`")

        beside = os.path.join(os.path.dirname(os.path.abspath(sys.argv[0])), "ansible")
        request = {
            "action": self.ACTION,
            "version": collection_version(),
            "check_mode": bool(self.task.check_mode),
            "program": beside if os.access(beside, os.X_OK) else "",
            "inventory": describe(self, task_vars),
            "options": options,
        }
        try:
            return self.finish(self._converse(program, request))
        finally:
            with contextlib.suppress(Exception):  # the result matters more than a folder in ~/.ansible/tmp
                self._bounded(60, self.clean_up)

    def finish(self, result: dict[str, Any]) -> dict[str, Any]:
        """Turns eetune's result into the module's."""
        if result["status"] == "unreachable":
            return {"unreachable": True, "msg": result["msg"]}
        if result["status"] == "skipped" and MAY_RETURN_SKIPPED:
            result.update(skipped=True, skip_reason=result["msg"])
        return result

    def _converse(self, program: str, request: dict[str, Any]) -> dict[str, Any]:
        with tempfile.TemporaryFile() as errors:
            pipe = subprocess.PIPE
            with subprocess.Popen([program, "bridge"], stdin=pipe, stdout=pipe, stderr=errors) as child:
                assert child.stdin and child.stdout
                with contextlib.suppress(BrokenPipeError, ValueError):  # it ended, or is not eetune
                    send(child.stdin, request)
                    for line in child.stdout:
                        call = json.loads(line)
                        if call["op"] == "result":
                            return call["result"]
                        send(child.stdin, self._serve(call))
                with contextlib.suppress(BrokenPipeError):
                    child.stdin.close()
            errors.seek(0)
            said = errors.read(4000).decode(errors="replace").strip()
            raise AnsibleActionFail(said or f"{program} gave no answer; check that it is eetune {request['version']}")

    def _serve(self, call: dict[str, Any]) -> dict[str, str]:
        work: dict[str, Callable[[], Any]] = {
            "reset": self.reset,
            "exec": lambda: self.execute(call["as"], call["program"]),
            "describe": lambda: json.dumps(describe(self, {**self.variables, **call["vars"]})["hosts"][0]),
        }
        try:
            return {"output": self._bounded(call["timeout"], work[call["op"]]) or ""}
        except TimeoutError:
            with contextlib.suppress(Exception):
                self._bounded(10, self.reset)
            return {"error": f"no answer within {call['timeout']:.0f} s", "kind": "timeout"}
        except Exception as error:
            kind = "unreachable" if isinstance(error, AnsibleConnectionFailure) else ""
            return {"error": self.without_secrets(str(error)), "kind": kind}

    def _bounded(self, seconds: float, work: Callable[[], Any]) -> Any:
        """Connection plugins have no deadline of their own, and a thread that is stuck can be left behind."""
        outcome: dict[str, Any] = {}

        def attempt() -> None:
            try:
                outcome["value"] = work()
            except Exception as error:
                outcome["error"] = error

        thread = threading.Thread(target=contextvars.copy_context().run, args=(attempt,), daemon=True)
        thread.start()
        thread.join(seconds)
        if "value" not in outcome:
            raise outcome.get("error", TimeoutError())
        return outcome["value"]


def send(pipe: IO[bytes], message: dict[str, Any]) -> None:
    pipe.write(json.dumps(message).encode() + b"\n")
    pipe.flush()
