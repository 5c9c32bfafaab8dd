"""Imports ahead of the tasks what each of them would import, as far as importing it reads nothing of the host.

The rest is imported again after any change, so a task sees the host's name and OpenSSL's settings as a new Python would.
"""

import contextlib
import json
import os
import re
import sys

from eetune_library import ROOT, Importer
from eetune_wire import native

MYPY = False
if MYPY:
    from typing import Any, Dict, Iterator, List, Set

    from eetune_library import Payload

# A module that is missing here costs each task a little time, and no more. A test shows that none of these reads the host.
STANDARD = """
    __future__ abc argparse ast atexit base64 codecs collections collections.abc contextlib contextvars copy dataclasses datetime
    decimal encodings.cp437 encodings.idna enum errno faulthandler functools gettext grp inspect itertools keyword locale logging
    math operator pathlib pkgutil platform pwd random runpy selectors shlex shutil socket stat string syslog tempfile termios
    textwrap threading traceback types typing warnings zipfile
""".split()
if sys.version_info >= (3,):  # that of Python 2 reads the limit on open files, which the wrapper may set
    STANDARD.append("subprocess")
# The libraries behind these read their settings once. In older Pythons, some of the modules above import them.
NEVER = ("_hashlib", "_ssl", "_ctypes", "_uuid")
# Through these, a payload's code could read the host. Any module that is not imported by then counts as such, too.
READERS = ("os", "time", "pwd", "grp", "_locale", "socket", "resource", "fcntl", "select", "syslog", "io")
HARMLESS = ("fspath", "register_at_fork")
WRAPPER_IMPORTS = re.compile(b"(?m)^\\s*(from ansible[\\w.]* import \\w+)$")


class Refused(BaseException):
    """It is no ImportError, so that no module settles for less than a new Python would give it."""


class Guard(object):
    def find_spec(self, name, *_):
        # type: (str, *Any) -> None
        if name in NEVER:
            raise Refused(name)

    find_module = find_spec


def import_standard():
    # type: () -> None
    guard = Guard()  # type: Any
    sys.meta_path.insert(0, guard)
    for name in STANDARD:
        try:
            __import__(name)
        except (Exception, Refused):
            pass  # each task that needs it imports it
    sys.meta_path.remove(guard)


class Trial(object):
    """Watches imports in a process that is then thrown away."""

    def __init__(self, payload):
        # type: (Payload) -> None
        self.payload, self.known = payload, set(sys.modules)
        self.running = []  # type: List[str]
        self.finished = []  # type: List[str]
        self.needs = {}  # type: Dict[str, Set[str]]
        self.reading = set()  # type: Set[str]
        # These may hide the path of their zip somewhere, and each task has its own.
        self.placed = set()  # type: Set[str]

    def note_reading(self):
        # type: () -> None
        self.reading.update(self.running[-1:])

    def watched(self, function):
        # type: (Any) -> Any
        def call(*arguments, **keywords):
            # type: (*Any, **Any) -> Any
            self.note_reading()
            return function(*arguments, **keywords)

        return call

    def watch_host(self):
        # type: () -> None
        builtins = sys.modules.get("builtins") or sys.modules["__builtin__"]  # type: Any
        for module in filter(None, map(sys.modules.get, READERS)):
            for name, value in list(vars(module).items()):
                if type(value) is type(len) and name not in HARMLESS:
                    setattr(module, name, self.watched(value))
        builtins.open, environment = self.watched(builtins.open), type("Environment", (dict,), {})
        for name in ("get", "copy", "items", "keys", "__getitem__", "__setitem__", "__contains__", "__iter__"):
            setattr(environment, name, self.watched(getattr(dict, name)))
        os.environ = environment(os.environ)  # noqa: B003
        # This reads only the folders on Python's path, whose change ends a resident.
        vars(__import__("pkgutil"))["extend_path"] = lambda path, name: path

    def watch_imports(self):
        # type: () -> None
        builtins = sys.modules.get("builtins") or sys.modules["__builtin__"]  # type: Any
        real_import, real_exec = builtins.__import__, Importer.exec_module

        def importing(name, *arguments, **keywords):
            # type: (str, *Any, **Any) -> Any
            module = real_import(name, *arguments, **keywords)
            taken = (arguments[2] if len(arguments) > 2 else keywords.get("fromlist")) or ()
            names = [module.__name__] + [module.__name__ + "." + each for each in taken] if taken else [name]
            if self.running:
                self.needs[self.running[-1]].update(each for each in names if sys.modules.get(each))
            return module

        def executing(importer, module):
            # type: (Any, Any) -> None
            name = module.__name__
            for outer in self.running[-1:]:
                self.needs[outer].add(name)
            self.needs[name] = set([name.rpartition(".")[0] or name])
            self.running.append(name)
            if mentions_file(importer.get_code(name)):
                self.note_reading()
            try:
                real_exec(importer, module)
            except BaseException:
                self.placed.add(name)
                raise
            finally:
                self.finished.append(self.running.pop())
            if not can_be_moved(module, importer.get_code(name)):
                self.placed.add(name)

        builtins.__import__, Importer.exec_module = importing, executing  # type: ignore[method-assign,assignment]

    def all_but(self, left_out, may_need_any):
        # type: (Set[str], bool) -> List[str]
        """The payload's modules that neither are left out nor need one that is. may_need_any lets them need any other module."""
        harmless = set(self.finished) - left_out

        def is_met(need):
            # type: (str) -> bool
            while need not in self.needs and need.startswith("ansible."):  # six makes modules that have no file
                need = need.rpartition(".")[0]
            return need in harmless or need in self.known or may_need_any and need not in self.needs

        while True:
            spoilt = set(name for name in harmless if not all(map(is_met, self.needs[name])))
            if not spoilt:
                return [name for name in self.finished if name in harmless]
            harmless -= spoilt


def paths_in(module):
    # type: (Any) -> List[str]
    """The names of a module's own variables that hold a path within its zip."""
    kinds = (str, getattr(sys.modules.get("pathlib"), "PurePath", str))
    values = getattr(module, "__dict__", {}).items()
    return [name for name, value in values if isinstance(value, kinds) and str(value).startswith(ROOT) and name[:2] != "__"]


def can_be_moved(module, code):
    # type: (Any, Any) -> bool
    """Whether each use that its import makes of __file__ has ended in a variable, which can be given a task's own path."""
    if "__file__" not in code.co_names:
        return True
    steps = getattr(__import__("dis"), "get_instructions", None)
    return bool(steps and sum(step.argval == "__file__" for step in steps(code)) == len(paths_in(module)))


def mentions_file(code):
    # type: (Any) -> bool
    return "__file__" in code.co_names or any(mentions_file(inner) for inner in code.co_consts if isinstance(inner, type(code)))


def sort_modules(payload, wrapper):
    # type: (Payload, bytes) -> List[List[str]]
    """Returns the modules that read nothing of the host, and those that can at least be imported ahead of their zip."""
    reading, writing = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            write, trial = os.write, Trial(payload)
            trial.watch_host()
            trial.watch_imports()
            for statement in WRAPPER_IMPORTS.findall(wrapper):
                exec(statement, {})
            lists = trial.all_but(trial.reading | trial.placed, False), trial.all_but(trial.placed, True)
            write(writing, json.dumps(lists).encode("ascii"))
        finally:
            sys.modules["posix"]._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(pid, 0)
    return [list(map(native, names)) for names in json.loads(answer.decode("ascii") or "[[], []]")]


class Preloaded(object):
    """Modules of a payload, which stay out of sys.modules until a task imports from a zip that has the same files."""

    def __init__(self, payload, wrapper):
        # type: (Payload, bytes) -> None
        import_standard()
        self.modules = {}  # type: Dict[str, Any]
        self.files = {}  # type: Dict[str, str]
        with self.importing_from(payload):
            harmless, self.rest = sort_modules(payload, wrapper)
            for name in harmless:
                __import__(name)

    def import_the_rest(self, payload):
        # type: (Payload) -> None
        with self.importing_from(payload):
            for name in self.rest:
                __import__(name)

    @contextlib.contextmanager
    def importing_from(self, payload):
        # type: (Payload) -> Iterator[None]
        before, hook = set(sys.modules), payload.path_hook(ROOT)  # type: (Set[str], Any)
        sys.modules.update(self.modules)
        sys.path.insert(0, ROOT)
        sys.path_hooks.insert(0, hook)
        try:
            yield
        finally:
            sys.path.remove(ROOT)
            sys.path_hooks.remove(hook)
            for folder in [folder for folder in sys.path_importer_cache if folder.startswith(ROOT)]:
                del sys.path_importer_cache[folder]
            names = [name for name in sys.modules if name not in before and name.partition(".")[0] == "ansible"]
            self.modules = dict((name, sys.modules.pop(name)) for name in names)
        files = (getattr(module, "__dict__", {}).get("__file__", "")[len(ROOT) + 1 :] for module in self.modules.values())
        self.files = dict((path, payload.files[path]) for path in files if path in payload.files)
        self.paths = [(vars(module), name) for module in self.modules.values() for name in paths_in(module)]

    def suits(self, payload):
        # type: (Payload) -> bool
        return "ansible" in self.modules and all(payload.files.get(path) == digest for path, digest in self.files.items())

    def move_to(self, payload, root):
        # type: (Payload, str) -> None
        """Makes the modules look as if they had just been imported from the zip at root."""
        for space, name in self.paths:
            space[name] = type(space[name])(root + str(space[name])[len(ROOT) :])
        for name, module in self.modules.items():
            space = getattr(module, "__dict__", {})
            if isinstance(space.get("__loader__"), Importer):
                loader = space["__loader__"] = Importer(payload, root, (root + "/" + space["__loader__"].prefix).rstrip("/"))
                space["__file__"] = root + space["__file__"][len(ROOT) :]
                for paths in (space.get("__path__"), getattr(space.get("__spec__"), "submodule_search_locations", None)):
                    if paths:
                        paths[:] = [path.replace(ROOT, root) for path in paths]
                if space.get("__spec__"):
                    loader.get_code(space["__name__"])  # which gives its functions the new path
                    space["__spec__"].loader, space["__spec__"].origin = loader, space["__file__"]
            sys.modules[name] = module
