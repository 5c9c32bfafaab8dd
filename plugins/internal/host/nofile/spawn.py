"""Runs on the target, under Python 2.7 or 3: prints the seconds that one spawn takes at the soft limit given."""

import resource
import sys
import time

resource.setrlimit(resource.RLIMIT_NOFILE, (int(sys.argv[1]), resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

import subprocess  # noqa: E402 - Python 2 reads the limit once, here


def spawn():
    # type: () -> float
    began = time.time()
    child = subprocess.Popen(["/bin/sh", "-c", ":"], close_fds=True)
    took = time.time() - began
    child.wait()
    return took


print("%f" % min(spawn() for _ in range(3)))
