"""Reads and writes frames. The Go package frame describes them."""

import binascii
import json
import os
import struct

MYPY = False
if MYPY:
    from typing import Any, Dict, Iterator, Tuple

LENGTHS = struct.Struct(">II")
LINE_PREFIX = b"eetune:"
LINE_BYTES = 3000
PIECE = 64 << 10


class Wire(object):
    """Takes over the standard input and output."""

    def __init__(self):
        # type: () -> None
        self.is_open, self.terminal = True, os.isatty(0)
        self.input, self.output = os.dup(0), os.dup(1)
        null = os.open(os.devnull, os.O_RDWR)
        os.dup2(null, 0)
        os.dup2(null, 1)
        os.close(null)
        self.received, self.unfinished_line = bytearray(), b""
        self.write(b"\neetune-resident\n")

    def write(self, data):
        # type: (bytes) -> None
        try:
            while data and self.is_open:
                data = data[os.write(self.output, data) :]
        except OSError:
            self.hang_up()

    def hang_up(self, *_):
        # type: (*Any) -> None
        self.is_open = False

    def send(self, header, body=b""):
        # type: (Dict[str, Any], bytes) -> None
        text = json.dumps(header).encode("ascii")
        data = LENGTHS.pack(len(text), len(body)) + text + body
        if self.terminal:
            pieces = (data[start : start + LINE_BYTES] for start in range(0, len(data), LINE_BYTES))
            data = b"".join(b"\n" + LINE_PREFIX + binascii.b2a_base64(piece) for piece in pieces)
        self.write(data)

    def receive(self):
        # type: () -> Iterator[Tuple[Dict[str, Any], bytes]]
        """Reads once, and yields the frames that are then whole."""
        try:
            data = os.read(self.input, 4 * PIECE)
        except OSError:  # a terminal ends in this way
            data = b""
        if not data:
            self.hang_up()
        if self.terminal:
            lines = (self.unfinished_line + data).split(b"\n")
            self.unfinished_line = lines.pop()
            data = b"".join(binascii.a2b_base64(line[len(LINE_PREFIX) :]) for line in lines)
        self.received += data
        while len(self.received) >= LENGTHS.size:
            header_size, body_size = LENGTHS.unpack(bytes(self.received[: LENGTHS.size]))
            start = LENGTHS.size + header_size
            if len(self.received) < start + body_size:
                return
            header = json.loads(self.received[LENGTHS.size : start].decode("utf-8"))
            body = memoryview(self.received)[start : start + body_size].tobytes()
            del self.received[: start + body_size]
            yield header, body


def native(text):
    # type: (Any) -> str
    """Python 2 wants bytes where JSON has given it unicode."""
    return text if isinstance(text, str) else text.encode("utf-8")
