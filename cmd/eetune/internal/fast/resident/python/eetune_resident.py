"""The resident Python: it takes requests from the relay, and forks a child for each task."""

import errno
import fcntl
import gc
import os
import select
import signal
import sys
import time
import zlib

import eetune_task
from eetune_child import Child, close, take_streams
from eetune_files import Steps
from eetune_forker import Forked, Forker
from eetune_library import Library, Payload
from eetune_preload import Preloaded
from eetune_watch import Watch
from eetune_wire import PIECE, Wire

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Optional, Set, Tuple

# A resident that has no work leaves once it has not heard from the relay for this long.
FORGOTTEN_SECONDS = 300
# No terminal holds more than this many reads' worth.
LAST_READS = 64


class Resident(object):
    def __init__(self):
        # type: () -> None
        # Python, or a script in front of it, may have changed these, and commands must not see that.
        self.shell_environment = dict((name, os.environ.pop("EETUNE_" + name, "")) for name in ("PATH", "LC_CTYPE"))
        self.watch, self.library = Watch(), Library()
        self.preloaded = None  # type: Optional[Preloaded]
        self.forker = None  # type: Optional[Forker]
        self.last_forked = {}  # type: Dict[str, Any]
        self.has_left_loop = False
        self.children = []  # type: List[Child]
        self.detached = set()  # type: Set[int]
        self.steps = {}  # type: Dict[int, Steps]
        self.waiting = {}  # type: Dict[int, Tuple[Dict[str, Any], bytes]]
        self.wire = Wire()
        self.signals, self.signal_writer = os.pipe()
        fcntl.fcntl(self.signal_writer, fcntl.F_SETFL, os.O_NONBLOCK)
        signal.set_wakeup_fd(self.signal_writer)
        self.handlers = dict((number, signal.signal(number, self.wire.hang_up)) for number in (signal.SIGHUP, signal.SIGTERM))
        self.handlers[signal.SIGCHLD] = signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in self.handlers:
            signal.siginterrupt(number, False)
        self.watch.add_loaded_files()

    def serve(self):
        # type: () -> None
        self.wire.send({"op": "hello"})
        while self.wire.is_open:
            timeout = 0.001 if self.waiting else None if self.children or self.steps else FORGOTTEN_SECONDS
            if not self.take_turn([self.wire.input], timeout) and timeout == FORGOTTEN_SECONDS:
                self.wire.send({"op": "left"})
                break
        self.wire.hang_up()
        for child in self.children:
            if child.id not in self.detached:
                child.abandon()
        # A task that runs on must not meet a closed pipe.
        while any(child.streams and child.id in self.detached for child in self.children):
            self.take_turn([], None)

    def take_turn(self, inputs, timeout):
        # type: (List[Any], Any) -> bool
        streams = dict((file, child) for child in self.children for file in child.streams)
        forker = [self.forker.socket] if self.forker and self.forker.is_busy else []
        files = readable([self.signals] + list(streams) + inputs + forker, timeout)
        for file in files:
            if file in streams:
                self.pass_on(streams[file], file)
            elif file == self.signals:
                os.read(self.signals, PIECE)
        self.finish_children(files)
        if set(inputs) & set(files):
            for request, body in self.wire.receive():
                getattr(self, "on_" + request["op"])(request, body)
        for request, _ in list(self.waiting.values()):
            if os.path.lexists(request["after"].encode("utf-8")):
                self.on_go(request, b"")
        return bool(files)

    def on_alive(self, request, body):
        # type: (Dict[str, Any], bytes) -> None
        """Receiving it was all that mattered."""

    def on_leave(self, request, body):
        # type: (Dict[str, Any], bytes) -> None
        self.wire.hang_up()

    def on_file(self, request, body):
        # type: (Dict[str, Any], bytes) -> None
        self.library.stored[request["hash"]] = request.get("deflated", False), body

    def on_payload(self, request, body):
        # type: (Dict[str, Any], bytes) -> None
        self.library.payloads[request["payload"]] = Payload(self.library, request["entries"], zlib.decompress(body))

    def on_step(self, request, body):
        # type: (Dict[str, Any], bytes) -> None
        steps = self.steps.setdefault(request["id"], Steps())
        if "payload" in request:
            body = self.library.payloads[request["payload"]].into(body, request["offset"])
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
        refusal = self.prepare_module(self.library.payloads[request["payload"]], body) if "payload" in request else None
        if refusal:
            self.wire.send(dict(refusal, op="done", id=request["id"]))
        elif "after" in request:
            self.waiting[request["id"]] = request, body
        else:
            self.start(request, body)

    def prepare_module(self, payload, wrapper):
        # type: (Payload, bytes) -> Optional[Dict[str, Any]]
        """Returns why this Python cannot run a module, if it cannot."""
        if sys.platform == "darwin":
            return {"refused": "on macOS, a fork is safe only to start another program"}
        if not hasattr(time, "tzset"):  # cross-compiling leaves it out
            return {"refused": "this Python has no time.tzset, so a fork would not see a new time zone"}
        stale = self.watch.changed()
        if stale:
            return {"stale": stale}
        payload.compile_all()
        if not self.preloaded:
            try:
                self.preloaded = Preloaded(payload, wrapper)
            except Exception as error:
                return {"refused": repr(error)}
            self.watch.add_loaded_files()
        return None

    def on_expect(self, request, body):
        # type: (Dict[str, Any], bytes) -> None
        """Gets a forker ready while Ansible prepares a task, which is likely to have the last one's environment."""
        try:
            self.forker_for(dict(self.last_forked, checked=request["checked"]))
        except OSError:
            pass  # the task tries again

    def on_go(self, request, body):
        # type: (Dict[str, Any], bytes) -> None
        if request["id"] in self.waiting:
            self.start(*self.waiting.pop(request["id"]))

    def on_cancel(self, request, body):
        # type: (Dict[str, Any], bytes) -> None
        self.waiting.pop(request["id"], None)
        for child in self.children:
            if child.id == request["id"]:
                child.abandon()

    def on_detach(self, request, body):
        # type: (Dict[str, Any], bytes) -> None
        self.waiting.pop(request["id"], None)
        self.detached.add(request["id"])

    def start(self, request, body):
        # type: (Dict[str, Any], bytes) -> None
        if hasattr(gc, "freeze"):  # a child's collector would otherwise copy all of the resident's memory
            gc.freeze()
        try:
            self.children.append(Child(request, body, self.forker_for(request)))
        except OSError as error:
            self.wire.send({"op": "done", "id": request["id"], "refused": error.strerror})

    def forker_for(self, request):
        # type: (Dict[str, Any]) -> Optional[Forker]
        """A forker serves one task at a time, and only Python 3 can hand it one's streams."""
        preloaded, payload = self.preloaded, self.library.payloads.get(request.get("payload", ""))
        is_busy = self.forker and self.forker.is_busy
        if not (payload and preloaded and preloaded.suits(payload)) or is_busy or sys.version_info[0] == 2:
            return None
        key = request.get("checked"), request.get("environment", [])
        self.last_forked = {"payload": request["payload"], "environment": request.get("environment", [])}
        if self.forker and (self.forker.key != key or readable([self.forker.socket], 0)):  # a task may have killed it
            self.forker.end()
            self.forker = None

        def prepare():
            # type: () -> None
            self.leave_loop()
            eetune_task.enter_environment(request)
            preloaded.import_the_rest(payload)

        self.forker = self.forker or Forker(key, self.library, prepare)
        return self.forker if self.forker.is_ready else None

    def leave_loop(self):
        # type: () -> None
        """Gives up, in a new process, what only the resident may hold."""
        if self.has_left_loop:
            return
        self.has_left_loop = True
        if self.forker:
            self.forker.socket.close()
        signal.set_wakeup_fd(-1)
        for number, handler in self.handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)
        close([self.wire.input, self.wire.output, self.signals, self.signal_writer])
        close([file for child in self.children for file in child.streams])
        close([steps.file for steps in self.steps.values() if steps.file is not None])

    def run_in_child(self, request, body, ends):
        # type: (Dict[str, Any], bytes, List[int]) -> None
        self.leave_loop()
        take_streams(request, ends)
        if "payload" in request and self.preloaded:
            eetune_task.run_wrapper(request, body, self.library.payloads[request["payload"]], self.preloaded)
        elif "command" in request:
            eetune_task.run_command(request, body, self.shell_environment)
        else:
            eetune_task.send_file(request)

    def pass_on(self, child, file):
        # type: (Child, int) -> None
        try:
            data = os.read(file, PIECE)
        except OSError:  # a terminal ends in this way
            data = b""
        if not data:
            child.close_stream(file)
        elif child.id not in self.detached:
            self.wire.send({"op": child.streams[file], "id": child.id}, data)

    def finish_children(self, files):
        # type: (List[Any]) -> None
        """As under sshd, a task ends with its process if it has a terminal, and otherwise once nothing holds its output."""
        for child in list(self.children):
            child.poll(files)
            if child.status is None or child.streams and not child.has_terminal:
                continue
            for _ in range(LAST_READS):
                for file in readable(list(child.streams), 0) if child.streams else []:
                    self.pass_on(child, file)
            child.abandon()
            self.children.remove(child)
            self.report_end(child, child.status)

    def report_end(self, child, status):
        # type: (Child, int) -> None
        """Ansible runs a module below a shell, which says what has killed it. So here the host's shell is made to say that."""
        if status < 0 and child.is_module:
            command = "ulimit -c 0; /bin/sh -c 'kill -%d $$'; exit %d" % (-status, 128 - status)
            try:
                self.children.append(Child({"id": child.id, "command": command, "terminal": child.has_terminal}, b"", None))
                self.children[-1].began = child.began
                return
            except OSError:
                pass  # the status says as much
        took = max(time.time() - child.began, 1e-6)  # a task may have set the clock
        self.wire.send({"op": "done", "id": child.id, "status": 128 - status if status < 0 else status, "seconds": took})


def readable(files, timeout):
    # type: (List[Any], Any) -> List[Any]
    try:
        return select.select(files, [], [], timeout)[0]
    except select.error as error:
        if error.args[0] != errno.EINTR:
            raise
        return readable(files, timeout)


def main():
    # type: () -> None
    if not ((2, 7) <= sys.version_info < (3,) or sys.version_info >= (3, 6)):
        sys.exit("this Python is neither 2.7, nor 3.6 or later")
    resident = Resident()
    try:
        resident.serve()
        os._exit(0)
    except Forked as forked:
        work = forked.args
    getattr(sys, "exc_clear", int)()  # Python 2 would show the task this exception
    resident.run_in_child(*work)
