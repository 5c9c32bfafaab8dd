"""Prints a checksum of all that a new Python has started out with. If that is the resident's, the resident can go on."""

import os
import resource
import sys
import zlib

MYPY = False
if MYPY:
    from typing import Any, List

# These name the session's own terminal, which no two sessions share.
OF_THE_SESSION = ("SSH_TTY", "SUDO_TTY")
OF_THE_PROCESS = ("Cap", "NoNewPrivs", "Seccomp", "Cpus_allowed", "Mems_allowed")


def ask(function, *arguments):
    # type: (Any, *Any) -> Any
    try:
        return function(*arguments)
    except (EnvironmentError, ValueError):
        return None


def lines(path):
    # type: (str) -> List[bytes]
    with open(path, "rb") as file:
        return file.read().splitlines()


def identity(path):
    # type: (str) -> Any
    state = os.stat(path)
    return state.st_dev, state.st_ino


def describe():
    # type: () -> Any
    umask = os.umask(0)
    os.umask(umask)
    limits = [ask(resource.getrlimit, number) for number in range(32)]
    user = os.getuid(), os.geteuid(), os.getgid(), os.getegid(), os.getgroups()
    linux = [ask(lines, "/proc/self/" + name) for name in ("cgroup", "attr/current", "oom_score_adj")]
    linux += [[line for line in ask(lines, "/proc/self/status") or [] if line.decode("latin-1").startswith(OF_THE_PROCESS)]]
    places = [ask(identity, path) for path in ("/", ".", "/proc/self/ns/mnt", "/proc/self/ns/net")]
    python = sys.executable, sys.version, sys.path, tuple(sys.flags), sys.getfilesystemencoding(), sorted(sys.modules)
    environment = sorted(item for item in os.environ.items() if item[0] not in OF_THE_SESSION)
    return umask, limits, user, ask(os.nice, 0), linux, places, ask(os.getcwd), python, environment


def report():
    # type: () -> None
    text = repr(describe()).encode("utf-8", "backslashreplace")
    os.write(1, ("\n%08x%08x eetune-report\n" % (zlib.crc32(text) & 0xFFFFFFFF, zlib.adler32(text) & 0xFFFFFFFF)).encode("ascii"))
