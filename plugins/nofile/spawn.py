"""Runs on the target, under Python 2.7 or 3: prints the seconds that one spawn takes at each soft limit given."""

import resource
import subprocess
import sys
import time


def spawn():
    # type: () -> float
    began = time.time()
    child = subprocess.Popen(["/bin/sh", "-c", ":"], close_fds=True)
    took = time.time() - began
    child.wait()
    return took


hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
for soft in sys.argv[1:]:
    resource.setrlimit(resource.RLIMIT_NOFILE, (int(soft), hard))
    print("%f" % min(spawn() for _ in range(3)))
