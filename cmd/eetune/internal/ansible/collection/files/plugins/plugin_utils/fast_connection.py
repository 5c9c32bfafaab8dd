"""The fast connection: Ansible's own plugin, with its commands and files sent to eetune's relay where that can take them."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any

from ansible.plugins.connection import ConnectionBase
from ansible.utils.display import Display

from . import fast_login, fast_relay
from .fast_settings import SETTINGS, Plain, host_name, note, obstacle, this_task


def utf8(value: Any) -> str:
    try:
        return (value if isinstance(value, bytes) else str(value).encode()).decode()
    except UnicodeError as error:
        raise Plain("a command or a path is not UTF-8") from error


class Fast(ConnectionBase):
    """Goes ahead of a connection plugin in a class's bases. `kind` is that plugin's short name."""

    kind = ""
    _relay: fast_relay.Relay | None = None
    _copies_plainly = False

    def exec_command(self, cmd: Any, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        if self._copies_plainly:
            return super().exec_command(cmd, in_data=in_data, sudoable=sudoable)
        self._connect()
        marker = self.become.success if sudoable and self.become and self.become.success else ""
        try:
            command = utf8(cmd)
            marker = marker if marker in command else ""
            has_terminal = self.kind == "ssh" and sudoable and not in_data and self.get_option("use_tty")
            request = {"command": command, "marker": marker, "sudoable": bool(sudoable), "hang_up": bool(has_terminal)}
            reply = self._ask("exec", request, becomes=bool(marker), body=in_data or b"")
        except Plain as why:
            self._fall_back(why, sudoable)
            return super().exec_command(cmd, in_data=in_data, sudoable=sudoable)
        Display().vvv(f"eetune: EXEC {command}", host=host_name())
        this_task()["module_ms"] += reply.get("module_ms", 0)
        if "slower" in reply:
            note("a new Python", reply["slower"])
        result = reply["status"], reply["stdout"], reply["stderr"]
        if self.kind == "ssh" and result[0] == 255:  # Ansible cannot tell this status from ssh's own
            from ansible.plugins.connection.ssh import _handle_error

            _handle_error(0, b"ssh", result, self._play_context.no_log, self.host)
        return result

    def put_file(self, in_path: Any, out_path: Any) -> Any:
        return self._copy("put", in_path, out_path) or self._copy_plainly(super().put_file, in_path, out_path)

    def fetch_file(self, in_path: Any, out_path: Any) -> Any:
        return self._copy("fetch", in_path, out_path) or self._copy_plainly(super().fetch_file, in_path, out_path)

    def _copy_plainly(self, copy: Any, source: Any, destination: Any) -> Any:
        """Ansible's own plugin may copy by a command, which is then its own too."""
        self._copies_plainly = True
        try:
            return copy(source, destination)
        finally:
            self._copies_plainly = False

    def _copy(self, op: str, source: Any, destination: Any) -> tuple[int, bytes, bytes] | None:
        self._connect()
        # Nothing is quicker than Ansible's own local copy, but the relay has to see the modules.
        if self.kind == "local" and not os.path.basename(os.fsdecode(destination)).startswith("AnsiballZ_"):
            self._prepare_for_plain(sudoable=False)
            return None
        paths = {"from": source, "to": destination}
        local = "from" if op == "put" else "to"
        paths[local] = os.path.abspath(paths[local])  # a relay that lingers has a working folder of its own
        try:
            keep_mode = self.kind == "ssh" and self.get_option("ssh_transfer_method") != "piped"
            self._ask(op, {**{key: utf8(path) for key, path in paths.items()}, "keep_mode": keep_mode})
        except Plain as why:
            self._fall_back(why, sudoable=False)
            return None
        Display().vvv(f"eetune: {op.upper()} {utf8(source)} TO {utf8(destination)}", host=host_name())
        return 0, b"", b""

    def reset(self) -> None:
        with contextlib.suppress(Plain):
            self._ask("reset")
        super().reset()

    def _ask(self, op: str, request: Any = None, becomes: bool = False, body: bytes = b"") -> dict[str, Any]:
        if why := obstacle():
            raise Plain(why)
        route = {"name": host_name(), "login": fast_login.login(self, self.kind)}
        if becomes:
            route["become"] = fast_login.become(self)
        if not self._relay or self._relay.closed:
            self._relay = fast_relay.Relay(lingers=bool(SETTINGS.linger) and self.kind == "ssh")
        if self.kind != "ssh" and op != "plain" and self._relay.environment != fast_relay.environment_hash():
            raise Plain("Ansible's environment has changed since the relay started")
        return self._relay.ask({"op": op, **route, **(request or {})}, body)

    def _fall_back(self, why: Plain, sudoable: bool) -> None:
        note(f"plain {self.kind}", str(why))
        self._prepare_for_plain(sudoable)

    def _prepare_for_plain(self, sudoable: bool) -> None:
        with contextlib.suppress(Plain):
            self._ask("plain", {"sudoable": bool(sudoable)})

    def _can_pipeline(self, wrap_async: bool) -> bool:
        """The relay needs no pipelining, but with it Ansible writes no file for each module."""
        if wrap_async or not self.has_pipelining or not getattr(self.become, "pipelining", True):
            return False
        if self.become and self.become.name == "su" or self.kind == "local":
            return False
        try:
            self._ask("ready", becomes=fast_login.will_become(self))
        except Plain:
            return False
        return True

    if hasattr(ConnectionBase, "is_pipelining_enabled"):  # since core 2.19

        def is_pipelining_enabled(self, wrap_async: bool = False) -> bool:
            return bool(super().is_pipelining_enabled(wrap_async)) or self._can_pipeline(wrap_async)

    else:

        @property
        def always_pipeline_modules(self) -> bool:
            """Older releases would pipeline an async task too, which cannot work, so this looks at who asks."""
            wrap_async = sys._getframe(1).f_locals.get("wrap_async", True)
            return self.__dict__.get("_always_pipeline", False) or self._can_pipeline(wrap_async)

        @always_pipeline_modules.setter
        def always_pipeline_modules(self, value: bool) -> None:
            self._always_pipeline = value


def subclass(base: Any, kind: str) -> Any:
    """Ansible tells a plugin's type by its class's name."""
    return type(base)("Connection", (Fast, base), {"kind": kind, "__doc__": base.__doc__})
