"""A task's process, as the resident sees it. It gets a terminal or pipes, and ends, as it would under sshd."""

import fcntl
import os
import signal
import termios
import time

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Optional


class Child(object):
    def __init__(self, request):
        # type: (Dict[str, Any]) -> None
        """Forks. In the new process, pid is 0."""
        self.id, self.stops_with_ansible = request["id"], request.get("interrupt", False)
        self.status = None  # type: Optional[int]
        ends = open_terminal() if request.get("terminal") else []
        self.has_terminal = bool(ends)
        try:
            while len(ends) < 4 and not self.has_terminal:
                ends += os.pipe()
            self.pid, self.began = os.fork(), time.time()
        except OSError:
            close(ends)
            raise
        # streams has the name of each stream that is still open, by its file.
        self.streams = dict(zip(ends[::2], ("stdout", "stderr")))
        if self.pid:
            close(ends[1::2])
            return
        os.setsid()
        if self.has_terminal:
            os.dup2(ends[1], 0)
            if not request.get("spares_children"):  # the kernel hangs up on them when the owner of a terminal ends
                fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        os.dup2(ends[1], 1)
        os.dup2(ends[-1], 2)
        close(ends)

    def poll(self):
        # type: () -> None
        if self.status is None:
            ended, status = os.waitpid(self.pid, os.WNOHANG)
            if ended:
                self.status = 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)

    def close_stream(self, file):
        # type: (int) -> None
        del self.streams[file]
        os.close(file)

    def abandon(self):
        # type: () -> None
        """When Ansible goes, a task's terminal hangs up, a local task is interrupted, and any other runs on."""
        if self.status is None and (self.has_terminal or self.stops_with_ansible):
            try:
                os.killpg(self.pid, signal.SIGHUP if self.has_terminal else signal.SIGINT)
            except OSError:
                pass  # it has just ended
        for file in list(self.streams) if self.has_terminal else []:
            self.close_stream(file)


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
