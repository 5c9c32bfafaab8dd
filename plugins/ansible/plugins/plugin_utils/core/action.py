"""An action that runs eetune's programs over its task's connection."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Iterator
from typing import Any

from ansible import constants as C
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import become_loader


class LendingAction(ActionBase):
    variables: Any
    uploads = 0

    @property
    def task(self) -> Any:
        return self._task

    @property
    def connection(self) -> Any:
        return self._connection

    @property
    def loader(self) -> Any:
        return self._loader

    def template(self, value: Any) -> Any:
        return self._templar.template(value)

    def login_user(self) -> Any:
        return self._get_remote_user()

    def clean_up(self) -> None:
        self._remove_tmp_path(self._connection._shell.tmpdir)

    def reset(self) -> None:
        if self._connection.transport != "local":
            self._connection.reset()

    def execute(self, identity: str, program: str) -> str:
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
        self.uploads += 1
        path = self._transfer_data(shell.join_path(shell.tmpdir, f"eetune{self.uploads}.sh"), program)
        if self._is_become_unprivileged():
            self._fixup_perms2((shell.tmpdir, path), execute=False)
        return path

    def _command(self, command: str, stdin: bytes | None) -> str:
        result = self._low_level_execute_command(command, in_data=stdin, executable="/bin/sh")
        # eetune's own output is in hexadecimal lines; any other may be a prompt that echoed a password.
        lines = (result["stderr"] + "\n" + result["stdout"]).splitlines()
        return "\n".join(line if is_hex(line) else self.without_secrets(line) for line in lines)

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
        method = self._templar.template(self.variables.get("ansible_become_method") or self._task.become_method)
        plugin = become_loader.get(method)
        keywords = {"become_exe": self._task.become_exe, "become_flags": self._task.become_flags}
        keywords["become_pass"] = self._play_context.become_pass
        names = C.config.get_plugin_vars("become", plugin._load_name)
        plugin.set_options(
            task_keys={name: value for name, value in keywords.items() if value},
            var_options={name: self.template(self.variables[name]) for name in names if name in self.variables},
        )
        plugin.set_option("become_user", "root")
        self._root_password = plugin.get_option("become_pass")
        return plugin

    def without_secrets(self, text: str) -> str:
        become = self._connection.become
        for secret in (getattr(self, "_root_password", None), become and become.get_option("become_pass")):
            if secret and not text.startswith("EETUNE-"):
                text = text.replace(str(secret), "********")
        return text


def is_hex(line: str) -> bool:
    return line.startswith(" ") and not line.strip(" \t0123456789abcdef")
