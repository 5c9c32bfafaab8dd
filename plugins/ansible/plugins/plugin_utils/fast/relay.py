"""Starts eetune's relay, and talks to it. The Go packages relay and frame describe what is said."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import multiprocessing
import os
import shutil
import socket
import stat
import struct
import subprocess
from typing import Any

from ansible import constants as C
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.utils.display import Display

from .notes import NO_EETUNE, FallBack
from .settings import SETTINGS

PROTOCOL = 2
LENGTHS = struct.Struct(">II")
RELAY_ENDED = "eetune's relay has ended, perhaps during the task; run the playbook again"
# Python would warn of a process that is dropped while it runs.
started: list[subprocess.Popen[bytes]] = []


def main_process() -> int:
    parent = multiprocessing.parent_process()
    return parent.pid if parent and parent.pid else os.getpid()


def environment_hash() -> str:
    return hashlib.sha256(repr(sorted(os.environ.items())).encode(errors="replace")).hexdigest()


def record_path(lingers: bool) -> str:
    """The file by which all workers of a run find the same relay."""
    return os.path.join(C.DEFAULT_LOCAL_TMP, "eetune-lingering-relay" if lingers else "eetune-relay")


def find(lingers: bool) -> dict[str, str]:
    with open(record_path(lingers), "a+", encoding="utf-8") as record:
        fcntl.flock(record, fcntl.LOCK_EX)
        record.seek(0)
        if known := record.read():
            return json.loads(known)
        found = {"answer": start(lingers), "environment": environment_hash()}
        json.dump(found, record)
        return found


def start(lingers: bool) -> str:
    """Returns the address of the relay's socket, or else why there is none."""
    program = shutil.which(SETTINGS.binary)
    if not program:
        return NO_EETUNE
    settings = {"protocol": PROTOCOL, "run": main_process(), "linger": SETTINGS.linger if lingers else ""}
    settings["system_ssh"] = SETTINGS.system_ssh
    streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    try:
        # In a session of its own, Ctrl-C does not reach it before Ansible has stopped its workers.
        process = subprocess.Popen([program, "relay", json.dumps(settings)], start_new_session=True, **streams)
    except OSError as error:
        return f"eetune does not start: {error}"
    started.append(process)
    assert process.stdout
    with process.stdout:
        return os.fsdecode(process.stdout.readline()).strip() or f"the eetune at {program} is too old for this connection"


class Relay:
    """One socket to the relay. Closing it interrupts the task that is under way."""

    def __init__(self, lingers: bool) -> None:
        try:
            found = find(lingers)
            address, self.environment = found["answer"], found["environment"]
            if not os.path.isabs(address):
                raise FallBack(address)
            # Passwords go through this socket, and anyone may take the name of a folder in /tmp that has gone.
            folder = os.lstat(os.path.dirname(address))
            if folder.st_uid != os.geteuid() or folder.st_mode != stat.S_IFDIR | 0o700:
                raise FallBack("the relay's folder is not this user's own")
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.settimeout(None)  # a plugin may have set a default
            self.socket.connect(address)
        except OSError as error:
            raise FallBack(f"eetune's relay cannot be reached: {error}") from error
        self.answers = self.socket.makefile("rb")

    def ask(self, request: dict[str, Any], body: bytes = b"") -> dict[str, Any]:
        """Returns the reply, with the command's output as stdout and stderr."""
        output: dict[str, list[bytes]] = {"stdout": [], "stderr": []}
        try:
            self.send(request, body)
            reply, data = self.read()
            while "stream" in reply:
                output[reply["stream"]].append(data)
                reply, data = self.read()
        except BaseException as error:
            self.abandon(error)
            if isinstance(error, (OSError, struct.error, ValueError)):
                raise AnsibleConnectionFailure(RELAY_ENDED) from error
            raise
        for warning in reply.get("warnings", []):
            Display().warning(warning)
        for key, failure in (("plain", FallBack), ("unreachable", AnsibleConnectionFailure), ("failed", AnsibleError)):
            if key in reply:
                raise failure(reply[key])
        return {**reply, **{name: b"".join(pieces) for name, pieces in output.items()}}

    def abandon(self, error: BaseException) -> None:
        """Ctrl-C ends Ansible's ssh, and so the task. A task's timeout leaves both running."""
        if not isinstance(error, (KeyboardInterrupt, SystemExit, OSError)):
            with contextlib.suppress(OSError):
                self.send({"op": "detach"}, b"")
        self.close()

    def send(self, request: dict[str, Any], body: bytes) -> None:
        header = json.dumps({**request, "run": main_process()}).encode()
        self.socket.sendall(LENGTHS.pack(len(header), len(body)) + header + body)

    def read(self) -> tuple[dict[str, Any], bytes]:
        header_size, body_size = LENGTHS.unpack(self.answers.read(LENGTHS.size))
        return json.loads(self.answers.read(header_size)), self.answers.read(body_size)

    @property
    def closed(self) -> bool:
        return self.answers.closed

    def close(self) -> None:
        self.answers.close()
        self.socket.close()


def finish() -> None:
    """Waits until the hosts' temporary folders are gone, as they are when plain Ansible ends."""
    for lingers in (False, True):
        if os.path.exists(record_path(lingers)):
            try:
                relay = Relay(lingers)
                relay.ask({"op": "finish"})
                relay.close()
            except (FallBack, AnsibleError):
                pass  # a relay also ends a run by itself, once Ansible has gone
