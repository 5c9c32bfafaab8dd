"""A task's process, as the resident sees it. It gets a terminal or pipes, and ends, as it would under sshd."""

import fcntl
import os
import signal
import termios
import time

from eetune_forker import Forked, Forker, status_of

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Optional


class Child(object):
    def __init__(self, request, body, forker):
        # type: (Dict[str, Any], bytes, Optional[Forker]) -> None
        """Forks, or has the forker do so. The new process raises Forked."""
        self.id, self.stops_with_ansible = request["id"], request.get("interrupt", False)
        self.is_module = "payload" in request
        self.status, self.forker = None, forker  # type: (Optional[int], Optional[Forker])
        ends = open_terminal() if request.get("terminal") else []
        self.has_terminal = bool(ends)
        try:
            while len(ends) < 4 and not self.has_terminal:
                ends += os.pipe()
            self.began = time.time()
            self.pid = forker.fork(request, body, ends[1::2]) if forker else os.fork()
        except OSError:
            close(ends)
            raise
        if self.pid == 0:
            close(ends[::2])
            raise Forked(request, body, ends[1::2])
        close(ends[1::2])
        # streams has the name of each stream that is still open, by its file.
        self.streams = dict(zip(ends[::2], ("stdout", "stderr")))

    def poll(self, readable):
        # type: (List[Any]) -> None
        if self.status is not None:
            return
        if not self.forker:
            ended, status = os.waitpid(self.pid or 0, os.WNOHANG)
            self.status = status_of(status) if ended else None
        elif self.forker.socket in readable:
            self.status = self.forker.status()

    def close_stream(self, file):
        # type: (int) -> None
        del self.streams[file]
        os.close(file)

    def abandon(self):
        # type: () -> None
        """When Ansible goes, a task's terminal hangs up, a local task is interrupted, and any other runs on."""
        if self.pid and self.status is None and (self.has_terminal or self.stops_with_ansible):
            try:
                os.killpg(self.pid, signal.SIGHUP if self.has_terminal else signal.SIGINT)
            except OSError:
                pass  # it has just ended
        for file in list(self.streams) if self.has_terminal else []:
            self.close_stream(file)


def take_streams(request, ends):
    # type: (Dict[str, Any], List[int]) -> None
    """In the new process, makes one terminal or two pipes its standard streams."""
    os.setsid()
    if len(ends) == 1:
        os.dup2(ends[0], 0)
        if not request.get("spares_children"):  # the kernel hangs up on them when the owner of a terminal ends
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    os.dup2(ends[0], 1)
    os.dup2(ends[-1], 2)
    close(ends)


def open_terminal():
    # type: () -> List[int]
    try:
        return list(os.openpty())
    except OSError:  # sshd, too, then runs the command without one
        return []


def close(files):
    # type: (List[int]) -> None
    for file in files:
        os.close(file)
