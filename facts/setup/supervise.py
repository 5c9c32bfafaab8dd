"""Runs on the target, under Python 2.7 or 3: starts the probe, times it and bounds it.

Arguments: a private folder, the stall deadline in seconds, then the command.
Standard input is the command's program. It imports little, so that it adds little.
"""

import os
import signal
import sys
import time

MAX_RESULT = 8 << 20
MAX_STALLS = 10  # a run that keeps moving may last this many deadlines


def start(folder, command):
    # type: (str, list[str]) -> int
    pid = os.fork()
    if pid:
        return pid
    try:
        os.setpgid(0, 0)
        # Files rather than pipes: a process stuck in a dead mount must not hold the connection.
        for fd, name in enumerate(("program", "stdout", "stderr")):
            opened = os.open(os.path.join(folder, name), os.O_RDWR | os.O_CREAT, 0o600)
            os.dup2(opened, fd)
            os.close(opened)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execvp(command[0], command)
    finally:
        os._exit(127)


def finish(folder, summary):
    # type: (str, str) -> None
    """Prints the summary and the probe's files, each behind a NUL byte, and exits."""
    out = os.fdopen(1, "wb")
    out.write(summary.encode())
    for name, most in (("events", MAX_RESULT // 2), ("stdout", MAX_RESULT), ("stderr", 1 << 16)):
        with open(os.path.join(folder, name), "rb") as part:
            out.write(b"\0" + part.read(most).replace(b"\0", b""))
    out.flush()
    os._exit(0)


def main(folder, deadline, command):
    # type: (str, float, list[str]) -> None
    events = os.path.join(folder, "events")
    for name in ("events", "stdout", "stderr"):
        open(os.path.join(folder, name), "w").close()
    with open(os.path.join(folder, "program"), "wb") as program:
        program.writelines(iter(lambda: os.read(0, 1 << 16), b""))

    began = time.time()
    pid = start(folder, command)

    def kill():
        # type: () -> None
        try:
            os.killpg(pid, signal.SIGKILL)
        except OSError:
            pass

    def leave(*_):
        # type: (object) -> None
        kill()
        os._exit(1)

    def watch(*_):
        # type: (object) -> None
        now = time.time()
        if now - os.stat(events).st_mtime > deadline or now - began > MAX_STALLS * deadline:
            kill()
            finish(folder, '{"began": %f, "ended": %f, "stalled": true}' % (began, now))

    signal.signal(signal.SIGTERM, leave)
    signal.signal(signal.SIGHUP, leave)
    signal.signal(signal.SIGALRM, watch)
    signal.setitimer(signal.ITIMER_REAL, 0.5, 0.5)
    while True:
        try:
            _, status, usage = os.wait4(pid, 0)
            break
        except OSError as error:
            if error.errno != 4:  # EINTR, which Python 2 does not retry
                raise
    ended = time.time()
    signal.setitimer(signal.ITIMER_REAL, 0)
    kill()
    cpu = usage.ru_utime + usage.ru_stime
    finish(folder, '{"began": %f, "ended": %f, "cpu": %f, "status": %d}' % (began, ended, cpu, status))


main(sys.argv[1], float(sys.argv[2]), sys.argv[3:])
