"""Runs on the target, under Python 2.7 or 3: executes Ansible's payload and logs what it waits for.

Arguments: a private folder, whether only the facts are wanted, and a soft open-file limit to try (0 for none).
The payload follows this program on standard input. Each event is written at
once, as a line of JSON, so that the log of a run that hangs says where.
"""

import time

STARTED = time.time()

import fcntl
import itertools
import json
import os
import resource
import runpy
import socket
import sys
import tempfile
import threading

MYPY = False
if MYPY:
    from typing import Any, Callable

MAX_MEMORY = 512 << 20
FOLDER, FACTS_ONLY, NOFILE = sys.argv[1], sys.argv[2] == "true", int(sys.argv[3])
STDLIB = os.path.dirname(os.__file__)
LOG = os.open(os.path.join(FOLDER, "events"), os.O_WRONLY | os.O_APPEND)
fcntl.fcntl(LOG, fcntl.F_SETFD, fcntl.FD_CLOEXEC)
ids = itertools.count(1)
this_thread = threading.local()


def log(event, **fields):
    # type: (str, Any) -> None
    fields.setdefault("at", time.time())
    os.write(LOG, (json.dumps(dict(fields, event=event)) + "\n").encode())


def text(value):
    # type: (Any) -> str
    return (value.decode("utf-8", "replace") if isinstance(value, bytes) else "%s" % (value,))[:300]


def begin(kind, name, detail=""):
    # type: (str, Any, Any) -> int
    span = next(ids)
    thread = vars(this_thread).setdefault("first_span", span)  # the system's own thread ids are used again
    log("begin", id=span, thread=thread, kind=kind, name=text(name), detail=text(detail))
    return span


def trace(owner, function, kind, name, detail=None):
    # type: (Any, str, str, Callable[..., Any], Callable[[Any], str] | None) -> None
    """Logs every call of owner.function; name gets its arguments, and detail its result."""
    original = getattr(owner, function)

    def traced(*args, **kwargs):
        # type: (Any, Any) -> Any
        span, found = begin(kind, name(*args)), ""
        try:
            result = original(*args, **kwargs)
            found = detail(result) if detail else ""
            return result
        finally:
            log("end", id=span, detail=found)

    setattr(owner, function, traced)


def trace_commands():
    # type: () -> None
    # Not imported sooner: Python 2 reads the open-file limit then, and the payload may lower it.
    popen = __import__("subprocess").Popen
    spawn = popen.__init__

    def traced_spawn(self, args, *rest, **kwargs):
        # type: (Any, Any, Any, Any) -> None
        words = [text(word) for word in args] if isinstance(args, (list, tuple)) else text(args).split()
        span = begin("command", words[0], " ".join(words))
        try:
            spawn(self, args, *rest, **kwargs)
            self.eetune_span = span
        finally:
            log("spawned", id=span)
            if not hasattr(self, "eetune_span"):
                log("end", id=span)

    def ending(wait):
        # type: (Callable[..., Any]) -> Callable[..., Any]
        def traced(self, *args, **kwargs):
            # type: (Any, Any, Any) -> Any
            status = wait(self, *args, **kwargs)
            if status is not None and hasattr(self, "eetune_span"):
                log("end", id=self.__dict__.pop("eetune_span"))
            return status

        return traced

    popen.__init__, popen.wait, popen.poll = traced_spawn, ending(popen.wait), ending(popen.poll)


def skip_empty_selects():
    # type: () -> None
    """Ansible waits a second on no pipes when a command ends between two polls. That is chance, not the host's time."""
    name = "selectors" if sys.version_info[0] > 2 else "ansible.module_utils.compat.selectors"
    selectors = __import__(name, fromlist=["DefaultSelector"])  # type: Any

    def guarded(select):
        # type: (Callable[..., Any]) -> Callable[..., Any]
        return lambda self, timeout=None: select(self, timeout) if self.get_map() else []

    for kind in ("DefaultSelector", "PollSelector", "SelectSelector"):  # which one depends on the release
        selector = getattr(selectors, kind, None)  # type: Any
        if hasattr(selector, "select"):
            selector.select = guarded(selector.select)


def watch_memory():
    # type: () -> None
    """Ansible keeps all that a command prints, so one that never stops would exhaust the host."""
    unit = 1 if sys.platform == "darwin" else 1024
    while resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit < MAX_MEMORY:
        time.sleep(0.1)
    log("flooded")
    os.killpg(0, 9)


def run_module(*args, **kwargs):
    # type: (Any, Any) -> Any
    """By now the payload has made its files importable, and has set its own limit."""
    trace_commands()
    log("limit", nofile=resource.getrlimit(resource.RLIMIT_NOFILE)[0])

    collectors = __import__("ansible.module_utils.facts.collector", fromlist=["BaseFactCollector"])
    trace(collectors.BaseFactCollector, "collect_with_namespace", "collector", lambda self, *_: self.name)
    skip_empty_selects()
    return original_run_module(*args, **kwargs)


def compile_once():
    # type: () -> None
    """Python compiles each file of the payload's archive twice: to learn its name, and to run it."""
    zipimport = __import__("zipimport")  # type: Any
    if hasattr(zipimport, "_compile_source"):  # before 3.8 it is written in C
        zipimport._compile_source = __import__("functools").lru_cache(1)(zipimport._compile_source)


def uncached_sources():
    # type: () -> list[str]
    """Lists the standard library's files that this run had to compile."""
    sources = []
    for module in list(sys.modules.values()):
        known = getattr(module, "__dict__", {})
        path = known.get("__file__") or ""
        if not path.startswith(STDLIB) or not path.endswith(".py") or "-packages" in path:
            continue
        if getattr(known.get("__spec__"), "origin", None) == "frozen":
            continue
        if not os.path.exists(known.get("__cached__") or path + "c"):
            sources.append(path)
    return sources


def log_compile_time():
    # type: () -> None
    """Compiles those files again, as most were loaded before anything could be traced."""
    began, sources = time.time(), uncached_sources()
    for path in sources:
        with open(path, "rb") as source:
            compile(source.read(), path, "exec")
    if sources:
        log("recompiled", began=began)


log("started", at=STARTED, python=sys.version.split()[0], executable=text(sys.executable), stdlib=text(STDLIB))
if NOFILE:
    resource.setrlimit(resource.RLIMIT_NOFILE, (NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
if FACTS_ONLY:
    compile_once()
trace(os, "statvfs", "mount", lambda path: path)
trace(socket, "gethostbyaddr", "lookup", lambda name: name, lambda found: found[2][0])
for resolver in ("getaddrinfo", "gethostbyname"):
    trace(socket, resolver, "lookup", lambda name="", *_: name)
original_run_module, runpy.run_module = runpy.run_module, run_module
watcher = threading.Thread(target=watch_memory)
watcher.daemon = True
watcher.start()

tempfile.tempdir = FOLDER  # not through TMPDIR, which would show in the facts
sys.argv = [""]  # any argument puts the payload in a debug mode
payload = compile(getattr(sys.stdin, "buffer", sys.stdin).read(), "<stdin>", "exec", 0, True)
try:
    exec(payload, {"__name__": "__main__", "__file__": "<stdin>"})
finally:
    if not FACTS_ONLY:
        log_compile_time()
