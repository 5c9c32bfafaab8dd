"""Reads and writes frames. The Go package frame describes them."""

import binascii
import json
import os
import signal
import struct
import time

MYPY = False
if MYPY:
    from typing import Any, Dict, Iterator, Tuple

LENGTHS = struct.Struct(">II")
LINE_PREFIX = b"eetune:"
LINE_BYTES = 3000
# Each write is short, so that progress is seen even on a slow line.
PIECE = 64 << 10
ANSWER_AFTER = 1.5


class Wire(object):
    """Takes over the standard input and output. An alarm goes off once nothing has moved on them for `silence` seconds."""

    def __init__(self, silence):
        # type: (int) -> None
        self.silence, self.terminal = silence, os.isatty(0)
        self.input, self.output = os.dup(0), os.dup(1)
        null = os.open(os.devnull, os.O_RDWR)
        os.dup2(null, 0)
        os.dup2(null, 1)
        os.close(null)
        self.received, self.unfinished_line, self.sent_at = bytearray(), b"", 0.0
        self.write(b"\neetune-resident\n")

    def write(self, data):
        # type: (bytes) -> None
        done = 0
        while done < len(data):
            signal.alarm(self.silence)
            done += os.write(self.output, data[done : done + PIECE])

    def send(self, header, body=b""):
        # type: (Dict[str, Any], bytes) -> None
        text = json.dumps(header).encode("ascii")
        data = LENGTHS.pack(len(text), len(body)) + text + body
        if self.terminal:
            pieces = (data[start : start + LINE_BYTES] for start in range(0, len(data), LINE_BYTES))
            data = b"".join(b"\n" + LINE_PREFIX + binascii.b2a_base64(piece) for piece in pieces)
        self.write(data)
        self.sent_at = time.time()

    def keep_alive(self):
        # type: () -> None
        if abs(time.time() - self.sent_at) > ANSWER_AFTER:  # a task may have set the clock
            self.send({"op": "alive"})

    def receive(self):
        # type: () -> Iterator[Tuple[Dict[str, Any], bytes]]
        """Reads once, and yields the frames that are then whole."""
        data = os.read(self.input, 4 * PIECE)
        if not data:
            raise EOFError
        signal.alarm(self.silence)
        self.keep_alive()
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
