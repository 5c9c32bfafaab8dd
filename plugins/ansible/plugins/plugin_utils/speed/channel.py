"""Lets workers tell the main process what they have worked out, so that later workers inherit it. Nothing touches a disk."""

from __future__ import annotations

import contextlib
import marshal
import os
import socket
from collections.abc import Iterator
from typing import Any

LARGEST = 1 << 20


class Channel:
    def __init__(self) -> None:
        self.main = os.getpid()
        self.reading, self.writing = socket.socketpair(type=socket.SOCK_DGRAM)
        for end, option in ((self.reading, socket.SO_RCVBUF), (self.writing, socket.SO_SNDBUF)):
            end.setblocking(False)
            end.setsockopt(socket.SOL_SOCKET, option, LARGEST)
        self.buffer = bytearray(LARGEST)

    def tell(self, value: Any) -> None:
        """If there is no room, a later worker does the work again."""
        if os.getpid() != self.main:
            with contextlib.suppress(OSError):
                self.writing.send(marshal.dumps(value))

    def news(self) -> Iterator[Any]:
        with contextlib.suppress(BlockingIOError):
            while True:
                yield marshal.loads(memoryview(self.buffer)[: self.reading.recv_into(self.buffer)])
