"""Has the main process sleep until a worker has something for it. Ansible looks up to ten thousand times a second."""

from __future__ import annotations

import contextlib
import multiprocessing.connection
import os

from ..core import workers

# Ansible also looks for things that wake nobody, such as the end of the run.
LONGEST_SLEEP = 0.02


def install() -> None:
    reading, writing = os.pipe()
    for end in (reading, writing):
        os.set_blocking(end, False)

    def wake() -> None:
        with contextlib.suppress(BlockingIOError):  # it is awake enough
            os.write(writing, b".")

    def sleep(seconds: float) -> None:
        running = workers.sentinels()
        # If none is running, a worker may have become free since Ansible looked.
        if reading in multiprocessing.connection.wait([reading, *running], max(seconds, LONGEST_SLEEP if running else 0)):
            os.read(reading, 1 << 16)

    workers.replace_sleep(sleep, wake)
