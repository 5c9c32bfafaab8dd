"""The fast connection: Ansible's own plugin, with its commands and files sent to eetune's relay where that can take them."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable
from typing import Any

from ansible.plugins import connection as builtin
from ansible.plugins.connection import ConnectionBase
from ansible.utils.display import Display

from .. import options, route
from ..core import hooks, objects, plugins
from . import login, notes, relay, shape, temp
from .notes import FallBack
from .settings import SETTINGS

# With one of these, only Ansible's own copy does what the user has asked for, as in keeping to a bandwidth limit.
COPY_OPTIONS = {"scp_extra_args": "", "sftp_extra_args": "", "scp_executable": "scp", "sftp_executable": "sftp"}
Result = tuple[int, bytes, bytes]


class Built(Exception):
    """Holds a command line that Ansible has built, and that is not to be run."""


def utf8(value: Any) -> str:
    try:
        return (value if isinstance(value, bytes) else str(value).encode()).decode()
    except UnicodeError as error:
        raise FallBack("a command or a path is not UTF-8") from error


class Fast(ConnectionBase):
    """Goes ahead of a connection plugin in a class's bases. `eetune_kind` is that plugin's short name."""

    eetune_kind = ""
    _relay: relay.Relay | None = None
    _login: dict[str, Any] | None = None
    # _command is what an action is running, and _shape what Ansible puts around it.
    _command: Any = None
    _shape: shape.Shape | None = None
    _is_learning = False
    _is_plain = False

    def set_options(self, *args: Any, **kwargs: Any) -> None:
        self._login = None
        super().set_options(*args, **kwargs)

    def set_option(self, *args: Any, **kwargs: Any) -> None:
        self._login = None
        super().set_option(*args, **kwargs)

    def run_for_action(self, command: Any, execute: Callable[[Any], Any]) -> Any:
        """First has Ansible build a command line around a word, with all the settings of the real one."""
        self._is_learning = True
        try:
            execute(shape.WORD)
        except Built as built:
            self._command, self._shape = command, shape.learn(self._with_steady_marker(built.args[0]))
        finally:
            self._is_learning = False
        try:
            return execute(command)
        finally:
            self._command = self._shape = None

    def _with_steady_marker(self, line: str) -> str:
        """Become puts a new random word into each line, which would make no two lines alike."""
        word = (self.become and self.become.success or "").rpartition("-")[2]
        return line.replace(word, "x" * len(word)) if word else line

    def exec_command(self, cmd: Any, in_data: bytes | None = None, sudoable: bool = True) -> Result:
        if self._is_learning:
            raise Built(cmd)
        if self._is_plain:
            return super().exec_command(cmd, in_data=in_data, sudoable=sudoable)
        self._connect()
        try:
            reply = self._ask("exec", self._describe(utf8(cmd), bool(in_data), bool(sudoable)), in_data or b"")
        except FallBack as why:
            self._fall_back(why, sudoable)
            return self._plainly(super().exec_command, cmd, in_data=in_data, sudoable=sudoable)
        Display().vvv(f"eetune: EXEC {utf8(cmd)}", host=objects.worker().host)
        notes.used(reply.get("module_ms", 0))
        if "slower" in reply:
            notes.fell_back("a new Python", reply["slower"])
            notes.kept_login()
        result = reply["status"], reply["stdout"], reply["stderr"]
        if self.eetune_kind == "ssh" and result[0] == 255:
            plugins.check_ssh_status(self, result)
        return result

    def _describe(self, line: str, has_input: bool, sudoable: bool) -> dict[str, Any]:
        task, marker = objects.worker().task, self.become and self.become.success
        request: dict[str, Any] = {
            "command": line,
            "sudoable": sudoable,
            "terminal": self.eetune_kind == "ssh" and sudoable and not has_input and bool(self.get_option("use_tty")),
            "check_mode": bool(task) and task.check_mode is True,
        }
        if self._command is None:
            raise FallBack("a plugin has built its command line by itself")
        request["line"] = utf8(self._command)
        if not sudoable and not (marker and marker in line):
            return {**request, "step": temp.checked_step(plugins.shell(self), request["line"])}
        if marker and marker in line:
            request["become"] = login.become(self)
        # Ansible leaves out the quotes around a command that is one plain word.
        built = self._shape and self._shape.around(request["line"])
        unquoted = built and built.replace(f"'{request['line']}'", request["line"])
        if self._shape and self._with_steady_marker(line) in (built, unquoted):
            request["shape"] = self._shape._asdict()
        return request

    def put_file(self, in_path: Any, out_path: Any) -> Any:
        return self._copy("put", in_path, out_path) or self._plainly(super().put_file, in_path, out_path)

    def fetch_file(self, in_path: Any, out_path: Any) -> Any:
        return self._copy("fetch", in_path, out_path) or self._plainly(super().fetch_file, in_path, out_path)

    def _plainly(self, method: Any, *args: Any, **kwargs: Any) -> Any:
        """Ansible's own plugin may copy by a command, which is then its own too."""
        was_plain, self._is_plain = self._is_plain, True
        try:
            return method(*args, **kwargs)
        finally:
            self._is_plain = was_plain

    def _copy(self, op: str, source: Any, destination: Any) -> Result | None:
        self._connect()
        get, is_module = route.options_of(self), os.path.basename(os.fsdecode(destination)).startswith("AnsiballZ_")
        # Nothing is quicker than Ansible's own local copy, but the relay has to see the modules.
        if self._is_plain or self.eetune_kind == "local" and not is_module:
            self._prepare_for_plain(sudoable=False)
            return None
        paths = {"from": source, "to": destination}
        local = "from" if op == "put" else "to"
        paths[local] = os.path.abspath(paths[local])  # a relay that lingers has a working folder of its own
        try:
            for name, default in () if is_module else COPY_OPTIONS.items():
                if (get(name) or default) != default:
                    raise FallBack(f"{name} is set, so Ansible copies the files")
            keep_mode = self.eetune_kind == "ssh" and get("ssh_transfer_method") != "piped"
            self._ask(op, {**{key: utf8(path) for key, path in paths.items()}, "keep_mode": keep_mode})
        except FallBack as why:
            self._fall_back(why, sudoable=False)
            return None
        Display().vvv(f"eetune: {op.upper()} {utf8(source)} TO {utf8(destination)}", host=objects.worker().host)
        return 0, b"", b""

    def reset(self) -> None:
        with contextlib.suppress(FallBack):
            self._ask("reset")
        super().reset()

    def _ask(self, op: str, request: Any = None, body: bytes = b"") -> dict[str, Any]:
        if SETTINGS.is_off:
            raise FallBack("EETUNE_FAST is 0")
        if self._login is None or self.eetune_kind == "local":  # an action sets that one's folder at each command
            self._login = login.login(self, self.eetune_kind)
        if not self._relay or self._relay.closed:
            self._relay = relay.Relay(lingers=bool(SETTINGS.linger) and self.eetune_kind == "ssh")
        if self.eetune_kind != "ssh" and op != "plain" and self._relay.environment != relay.environment_hash():
            raise FallBack("Ansible's environment has changed since the relay started")
        host, task, _ = objects.worker()
        request = {"op": op, "name": host, "task": objects.uuid(task) if task else "", "login": self._login, **(request or {})}
        reply = self._relay.ask({**request, "can_log_in": True}, body)
        if reply.get("log_in"):
            # Ansible's ssh makes the login, or fails in its own words, which differ for a command that has input.
            self._plainly(super().exec_command, "true", in_data=b"\n" if body else None, sudoable=False)
            reply = self._relay.ask({**request, "has_logged_in": True}, body)
        return reply

    def _fall_back(self, why: FallBack, sudoable: bool) -> None:
        notes.fell_back(f"plain {self.eetune_kind}", str(why))
        self._prepare_for_plain(sudoable)

    def _prepare_for_plain(self, sudoable: bool) -> None:
        with contextlib.suppress(FallBack):
            self._ask("plain", {"sudoable": bool(sudoable)})


@functools.lru_cache(maxsize=None)
def extend(base: Any, kind: str) -> Any:
    """Ansible tells a plugin's type by its class's name."""
    return type(base)("Connection", (Fast, base), {"eetune_kind": kind, "__doc__": base.__doc__})


def kind_of(connection: Any) -> str:
    """The user's own plugin may have the name of one of Ansible's."""
    folder, file = os.path.split(plugins.source_file(connection))
    if file in ("ssh.py", "local.py") and os.path.samefile(folder, builtin.__path__[0]):
        return file.removesuffix(".py")
    return options.FAST_IN_COLLECTIONS.get(type(connection).__module__, "")


def adapt(connection: Any) -> None:
    if not hasattr(connection, "eetune_kind") and (kind := kind_of(connection)):
        connection.__class__ = extend(connection.__class__, kind)


def run_command(connection: Any, command: Any, execute: Callable[[Any], Any]) -> Any:
    if hasattr(connection, "eetune_kind"):
        return connection.run_for_action(command, execute)
    notes.fell_back("not through eetune", f"the connection is {plugins.load_name(connection).rpartition('.')[2]}")
    return execute(command)


def install() -> None:
    if why := hooks.why_connections_do_not_fit():
        raise hooks.Misfit(why)
    hooks.around_commands(run_command)
    hooks.on_new_connection(adapt)
