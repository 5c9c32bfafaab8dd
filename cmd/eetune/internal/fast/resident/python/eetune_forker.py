"""A child of the resident that imports the rest of what each task would, and then forks the tasks in the resident's place.

What it has read of the host in doing so goes with it, as the resident ends it whenever the host may have changed.
"""

import array
import gc
import marshal
import os
import struct

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, List, Optional

    from eetune_library import Library

NUMBER = struct.Struct("i")
KILLED = 128 + 9


class Forked(Exception):
    """Takes a new process out of its parent's loop, with a request, that one's body, and the ends of its streams."""


def status_of(wait_status):
    # type: (int) -> int
    """A signal gives its number below zero."""
    return -os.WTERMSIG(wait_status) if os.WIFSIGNALED(wait_status) else os.WEXITSTATUS(wait_status)


class Forker(object):
    def __init__(self, key, library, prepare):
        # type: (Any, Library, Callable[[], None]) -> None
        """key says which tasks it can serve. prepare is called in the new process."""
        import socket

        self.key, self.is_busy = key, False
        self.library, self.known = library, library.contents()
        self.socket, theirs = socket.socketpair()
        self.pid = os.fork()
        if self.pid:
            theirs.close()
            self.is_ready = self.receive() is not None
            return
        self.socket.close()
        self.socket = theirs
        try:
            prepare()
            self.serve()
        except Forked:
            raise
        except BaseException:
            pass  # if it was not ready, each task meets the same failure, and reports it
        os._exit(0)

    def receive(self):
        # type: () -> Optional[int]
        data = self.socket.recv(NUMBER.size)
        return NUMBER.unpack(data)[0] if data else None

    def serve(self):
        # type: () -> None
        getattr(gc, "freeze", int)()
        self.socket.sendall(NUMBER.pack(0))
        while True:
            size, files, _, _ = self.socket.recvmsg(NUMBER.size, 256)
            ends, message = list(array.array("i", files[0][2])), b""
            while len(message) < NUMBER.unpack(size)[0]:
                message += self.socket.recv(1 << 20) or os._exit(0)
            request, body, news = marshal.loads(message)
            if news:
                self.library.load(news)
                getattr(gc, "freeze", int)()
            pid = os.fork()
            if pid == 0:
                self.socket.close()
                raise Forked(request, body, ends)
            for end in ends:
                os.close(end)
            self.socket.sendall(NUMBER.pack(pid))
            self.socket.sendall(NUMBER.pack(status_of(os.waitpid(pid, 0)[1])))

    def fork(self, request, body, ends):
        # type: (Dict[str, Any], bytes, List[int]) -> Optional[int]
        """Returns the task's process, unless the forker has gone, perhaps after starting it. OSError means that it has not."""
        import socket

        news = b""
        if request["payload"] not in self.known:
            news, self.known = self.library.dump(self.known), self.library.contents()
        message = marshal.dumps((request, body, news))
        self.socket.sendmsg([NUMBER.pack(len(message))], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", ends))])
        self.socket.sendall(message)
        self.is_busy = True
        try:
            return self.receive()
        except OSError:
            return None

    def status(self):
        # type: () -> int
        """Its socket must be readable."""
        try:
            status = self.receive()
        except OSError:
            status = None
        self.is_busy, self.is_ready = False, status is not None
        return KILLED if status is None else status

    def end(self):
        # type: () -> None
        self.socket.close()
        os.waitpid(self.pid, 0)
