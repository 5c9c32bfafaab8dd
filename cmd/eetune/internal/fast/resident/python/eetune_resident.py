"""The resident Python: it takes requests from the relay, and forks a child for each task."""

import errno
import fcntl
import os
import select
import signal
import sys
import time

import eetune_task
from eetune_files import Steps
from eetune_library import Library
from eetune_watch import Watch
from eetune_wire import PIECE, Wire, native

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Tuple

ENDING = (signal.SIGALRM, signal.SIGHUP, signal.SIGTERM)
# Linux lets a pipe hold this much, and no system lets it hold more.
LARGEST_PIPE = 1 << 20


class Child(object):
    def __init__(self, request, pid):
        # type: (Dict[str, Any], int) -> None
        self.id, self.ends_with_session = request["id"], request.get("hang_up")
        self.pid, self.began = pid, time.time()

    def hang_up(self):
        # type: () -> None
        """Ansible's own ssh ends a task in this way only if it gave the task a terminal."""
        if self.ends_with_session:
            try:
                os.killpg(self.pid, signal.SIGHUP)
            except OSError:
                pass  # it has just ended


class Resident(object):
    def __init__(self, settings):
        # type: (Dict[str, Any]) -> None
        # Python, or a script in front of it, may have changed these, and commands must not see that.
        self.shell_environment = {"PATH": sys.argv[1], "LC_CTYPE": sys.argv[2]}
        del sys.argv[1:]
        self.watch = Watch(settings["login_user"], settings["interpreter"])
        self.library = Library()
        self.children = {}  # type: Dict[int, Child]
        self.pipes = {}  # type: Dict[int, Tuple[Child, str]]
        self.steps = {}  # type: Dict[int, Steps]
        self.waiting = {}  # type: Dict[int, Tuple[Dict[str, Any], bytes]]
        self.wire = Wire(settings["silence"])
        self.signals, self.signal_writer = os.pipe()
        set_nonblocking(self.signal_writer)
        signal.set_wakeup_fd(self.signal_writer)
        self.handlers = dict((number, signal.signal(number, leave)) for number in ENDING)
        self.handlers[signal.SIGCHLD] = signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.siginterrupt(signal.SIGCHLD, False)

    def serve(self):
        # type: () -> None
        self.wire.send({"op": "hello", "root": os.getuid() == 0})
        try:
            while True:
                for file in readable([self.signals, self.wire.input] + list(self.pipes), 0.001 if self.waiting else None):
                    if file == self.signals:
                        self.reap()
                        break  # that has closed pipes, whose numbers a new child may get
                    if file == self.wire.input:
                        for request, body in self.wire.receive():
                            getattr(self, "on_" + request["op"])(request, body)
                    else:
                        self.pass_on(file)
                for request, _ in list(self.waiting.values()):
                    if os.path.lexists(request["after"].encode("utf-8")):
                        self.on_go(request, b"")
        finally:
            for child in self.children.values():
                child.hang_up()

    def on_alive(self, request, body):
        # type: (Dict[str, Any], bytes) -> None
        """Receiving it was all that mattered."""

    def on_leave(self, request, body):
        # type: (Dict[str, Any], bytes) -> None
        leave()

    def on_file(self, request, body):
        # type: (Dict[str, Any], bytes) -> None
        self.library.stored[request["hash"]] = request.get("deflated", False), body

    def on_payload(self, request, body):
        # type: (Dict[str, Any], bytes) -> None
        self.library.add_payload(request["payload"], request["files"])

    def on_step(self, request, body):
        # type: (Dict[str, Any], bytes) -> None
        steps = self.steps.setdefault(request["id"], Steps())
        try:
            if not steps.failed:
                steps.do(request, body)
        except EnvironmentError as error:
            steps.failed = True
            self.wire.send({"op": "done", "id": request["id"], "error": error.strerror or str(error), "step": request["do"]})
            steps.close()
        if request["do"] == "end" and not self.steps.pop(request["id"]).failed:
            self.wire.send({"op": "done", "id": request["id"]})

    def on_task(self, request, body):
        # type: (Dict[str, Any], bytes) -> None
        stale = self.watch.changed()
        if not stale and "module" in request:
            if self.library.use(request["payload"], self.wire.keep_alive):
                self.library.preload(eetune_task.first_import(request))
            else:
                stale = "module_utils"
        if stale:
            self.wire.send({"op": "done", "id": request["id"], "stale": stale})
        elif "after" in request:
            self.waiting[request["id"]] = request, body
        else:
            self.start(request, body)

    def on_go(self, request, body):
        # type: (Dict[str, Any], bytes) -> None
        if request["id"] in self.waiting:
            request, body = self.waiting.pop(request["id"])
            if "module" in request:
                self.library.use(request["payload"], self.wire.keep_alive)  # another task may have come in between
            self.start(request, body)

    def on_cancel(self, request, body):
        # type: (Dict[str, Any], bytes) -> None
        self.waiting.pop(request["id"], None)
        for child in self.children.values():
            if child.id == request["id"]:
                child.hang_up()

    def start(self, request, body):
        # type: (Dict[str, Any], bytes) -> None
        ends = []  # type: List[int]
        try:
            ends += os.pipe()
            ends += os.pipe()
            pid = os.fork()
        except OSError as error:
            close(ends)
            self.wire.send({"op": "done", "id": request["id"], "refused": error.strerror})
            return
        if pid == 0:
            eetune_task.run_and_exit(self.in_child, request, body, ends)
        close(ends[1::2])
        child = self.children[pid] = Child(request, pid)
        self.pipes.update({ends[0]: (child, "stdout"), ends[2]: (child, "stderr")})

    def in_child(self, request, body, ends):
        # type: (Dict[str, Any], bytes, List[int]) -> None
        os.setsid()
        signal.set_wakeup_fd(-1)
        for number, handler in self.handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)
        os.dup2(ends[1], 1)
        os.dup2(ends[3], 2)
        close(ends + list(self.pipes) + [self.wire.input, self.wire.output, self.signals, self.signal_writer])
        close([steps.file for steps in self.steps.values() if steps.file is not None])
        if "module" in request:
            eetune_task.run_module(request, body, self.library)
        elif "command" in request:
            eetune_task.run_command(request, body, self.shell_environment)
        else:
            eetune_task.send_file(request)

    def pass_on(self, pipe):
        # type: (int) -> bool
        """Sends on what a child has written. Returns False at the end of the pipe."""
        child, stream = self.pipes[pipe]
        data = os.read(pipe, PIECE)
        if data:
            self.wire.send({"op": stream, "id": child.id}, data)
        else:
            self.close_pipe(pipe)
        return bool(data)

    def close_pipe(self, pipe):
        # type: (int) -> None
        del self.pipes[pipe]
        os.close(pipe)

    def reap(self):
        # type: () -> None
        os.read(self.signals, PIECE)
        for pid, child in list(self.children.items()):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if not ended:
                continue
            del self.children[pid]
            took = max(time.time() - child.began, 0)
            # A daemon that the task started may keep a pipe open, and even go on writing to it.
            for pipe in [pipe for pipe in self.pipes if self.pipes[pipe][0] is child]:
                for _ in range(LARGEST_PIPE // PIECE):
                    if not readable([pipe], 0) or not self.pass_on(pipe):
                        break
                if pipe in self.pipes:
                    self.close_pipe(pipe)
            status = 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
            self.wire.send({"op": "done", "id": child.id, "status": status, "seconds": took})


def readable(files, timeout):
    # type: (List[int], Any) -> List[int]
    while True:
        try:
            return select.select(files, [], [], timeout)[0]
        except select.error as error:
            if error.args[0] != errno.EINTR:
                raise


def set_nonblocking(file):
    # type: (int) -> None
    fcntl.fcntl(file, fcntl.F_SETFL, fcntl.fcntl(file, fcntl.F_GETFL) | os.O_NONBLOCK)


def close(files):
    # type: (List[int]) -> None
    for file in files:
        os.close(file)


def leave(*_):
    # type: (*Any) -> None
    raise EOFError


def limit_open_files(wanted):
    # type: (int) -> None
    """This comes before any import of subprocess, which in Python 2 reads the limit only once."""
    import resource

    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, wanted), hard))
    except ValueError:
        pass  # Ansible goes on as well


def main(settings):
    # type: (Dict[str, Any]) -> None
    if not ((2, 7) <= sys.version_info < (3,) or sys.version_info >= (3, 6)):
        sys.exit("this Python is neither 2.7, nor 3.6 or later")
    if settings["nofile"]:
        limit_open_files(settings["nofile"])
    settings["login_user"] = native(settings["login_user"])
    try:
        Resident(settings).serve()
    except EOFError:
        os._exit(0)
