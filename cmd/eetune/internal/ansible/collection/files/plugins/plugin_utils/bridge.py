"""Starts eetune and lends it the task's connection. All decisions are eetune's."""

from __future__ import annotations

import contextlib
import contextvars
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from typing import IO, Any

from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import become_loader
from ansible.release import __version__

from .describe import collection_version, describe, plugin_variables

# Later releases deprecate `skipped` in an action's result. There the task is ok, and only `status` tells.
MAY_RETURN_SKIPPED = [int(part) for part in __version__.split(".")[:2]] < [2, 22]


class BridgeAction(ActionBase):
    TRANSFERS_FILES = False
    ACTION = ""
    OPTIONS: dict[str, dict[str, Any]] = {}

    def run(self, tmp: Any = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self._variables = task_vars
        self._uploads = 0
        _, options = self.validate_argument_spec({**self.OPTIONS, "executable": {"type": "path", "default": "eetune"}})
        program = shutil.which(options.pop("executable"))
        if not program:
            raise AnsibleActionFail("eetune is not on the controller's PATH; install it, or give its path as `executable`")

        beside = os.path.join(os.path.dirname(os.path.abspath(sys.argv[0])), "ansible")
        request = {
            "action": self.ACTION,
            "version": collection_version(),
            "check_mode": bool(self._task.check_mode),
            "program": beside if os.access(beside, os.X_OK) else "",
            "inventory": describe(self, task_vars),
            "options": options,
        }
        try:
            return self.finish(self._converse(program, request))
        finally:
            with contextlib.suppress(Exception):  # the result matters more than a folder in ~/.ansible/tmp
                self._bounded(60, lambda: self._remove_tmp_path(self._connection._shell.tmpdir))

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
            "reset": self._reset,
            "exec": lambda: self._execute(call["as"], call["program"]),
            "describe": lambda: json.dumps(describe(self, {**self._variables, **call["vars"]})["hosts"][0]),
        }
        try:
            return {"output": self._bounded(call["timeout"], work[call["op"]]) or ""}
        except TimeoutError:
            with contextlib.suppress(Exception):
                self._bounded(10, self._reset)
            return {"error": f"no answer within {call['timeout']:.0f} s", "kind": "timeout"}
        except Exception as error:
            kind = "unreachable" if isinstance(error, AnsibleConnectionFailure) else ""
            return {"error": self._without_secrets(str(error)), "kind": kind}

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

    def _reset(self) -> None:
        if self._connection.transport != "local":
            self._connection.reset()

    def _execute(self, identity: str, program: str) -> str:
        with self._running_as(identity):
            # Without pipelining, input on stdin can hang a become password prompt for ever.
            if self._is_pipelining_enabled("new"):
                return self._command('eval "$(cat)"', program.encode())
        path = self._upload(program)
        with self._running_as(identity):
            # Awaiting a prompt that never comes, the local connection drops output that closely follows become's
            # success. A module is spared by the time that Python takes to start.
            become = self._connection.become
            pause = "sleep 0.5; " if self._connection.transport == "local" and become and become.expect_prompt() else ""
            return self._command(f"{pause}/bin/sh {shlex.quote(path)}", None)

    def _upload(self, program: str) -> str:
        shell = self._connection._shell
        if not shell.tmpdir:
            self._make_tmp_path()
        self._uploads += 1
        path = self._transfer_data(shell.join_path(shell.tmpdir, f"eetune{self._uploads}.sh"), program)
        if self._is_become_unprivileged():
            self._fixup_perms2((shell.tmpdir, path), execute=False)
        return path

    def _command(self, command: str, stdin: bytes | None) -> str:
        result = self._low_level_execute_command(command, in_data=stdin, executable="/bin/sh")
        # eetune's own output is in hexadecimal lines; any other may be a prompt that echoed a password.
        lines = (result["stderr"] + "\n" + result["stdout"]).splitlines()
        return "\n".join(line if is_hex(line) else self._without_secrets(line) for line in lines)

    @contextlib.contextmanager
    def _running_as(self, identity: str) -> Iterator[None]:
        usual = self._connection.become
        if identity != "task":
            self._connection.set_become_plugin(self._root_plugin() if identity == "root" else None)
        try:
            yield
        finally:
            self._connection.set_become_plugin(usual)

    def _root_plugin(self) -> Any:
        """The host's become method, aimed at root, whether or not the task uses it."""
        method = self._templar.template(self._variables.get("ansible_become_method") or self._task.become_method)
        plugin = become_loader.get(method)
        keywords = {"become_exe": self._task.become_exe, "become_flags": self._task.become_flags}
        keywords["become_pass"] = self._play_context.become_pass
        plugin.set_options(
            task_keys={name: value for name, value in keywords.items() if value},
            var_options=plugin_variables(self, self._variables, "become", plugin._load_name),
        )
        plugin.set_option("become_user", "root")
        self._root_password = plugin.get_option("become_pass")
        return plugin

    def _without_secrets(self, text: str) -> str:
        become = self._connection.become
        for secret in (getattr(self, "_root_password", None), become and become.get_option("become_pass")):
            if secret and not text.startswith("EETUNE-"):
                text = text.replace(str(secret), "********")
        return text


def is_hex(line: str) -> bool:
    return line.startswith(" ") and not line.strip(" \t0123456789abcdef")


def send(pipe: IO[bytes], message: dict[str, Any]) -> None:
    pipe.write(json.dumps(message).encode() + b"\n")
    pipe.flush()
