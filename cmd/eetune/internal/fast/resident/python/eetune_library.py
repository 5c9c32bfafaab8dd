"""Keeps the files of Ansible's payloads in memory, and imports from them as Python would from a payload's zip."""

import os
import sys
import zlib

from eetune_wire import native

if sys.version_info >= (3,):  # an import inside the importer would call the importer
    from importlib.util import spec_from_loader

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, Iterator, Optional, Tuple

# Nobody can make a folder at this path, and so nobody can plant a module in it.
ROOT = "/dev/null/ansible_payload.zip"


class Library(object):
    def __init__(self):
        # type: () -> None
        self.stored = {}  # type: Dict[str, Tuple[bool, bytes]]
        self.compiled = {}  # type: Dict[Tuple[str, str], Any]
        self.payloads = {}  # type: Dict[str, Dict[str, str]]
        # Both have the files' hashes by their paths: those of the payload in use, and those that have been imported.
        self.files = {}  # type: Dict[str, str]
        self.imported = {}  # type: Dict[str, str]
        self.preloaded = False
        sys.path.insert(0, ROOT)
        sys.path_hooks.insert(0, self.importer)

    def add_payload(self, name, files):
        # type: (str, Dict[str, str]) -> None
        self.payloads[name] = dict((native(path), digest) for path, digest in files.items())

    def use(self, name, progress):
        # type: (str, Callable[[], None]) -> bool
        """Makes a payload the one to import from. Returns False if it has another version of a file that is imported."""
        files = self.payloads[name]
        if any(files.get(path) != digest for path, digest in self.imported.items()):
            return False
        self.files = files
        for path, digest in files.items():
            if (path, digest) not in self.compiled:
                progress()
                try:
                    self.code(path)
                except Exception:
                    self.compiled[path, digest] = None  # it fails the task only if the task imports it
        return True

    def preload(self, name):
        # type: (str) -> None
        """Imports what every module imports, so that no task has to."""
        if self.preloaded:
            return
        self.preloaded, before = True, set(sys.modules)
        try:
            __import__(name)
        except (Exception, SystemExit):  # each task will meet the same failure, and report it
            self.imported.clear()
            for module in set(sys.modules) - before:
                if module.partition(".")[0] == "ansible":
                    del sys.modules[module]
        sys.stdout.flush()

    def source(self, path):
        # type: (str) -> bytes
        deflated, data = self.stored[self.files[path]]
        return zlib.decompress(data, -15) if deflated else data

    def code(self, path):
        # type: (str) -> Any
        key = path, self.files[path]
        if self.compiled.get(key) is None:
            self.compiled[key] = compile(self.source(path), ROOT + "/" + path, "exec", 0, True)
        return self.compiled[key]

    def write_zip(self, name):
        # type: (str) -> None
        import zipfile

        with zipfile.ZipFile(name, "w") as archive:
            for path in self.files:
                archive.writestr(zipfile.ZipInfo(path), self.source(path))

    def importer(self, folder):
        # type: (str) -> Any
        if not (folder + "/").startswith(ROOT + "/"):
            raise ImportError(folder)
        return Importer(self, (folder + "/")[len(ROOT) + 1 :])


class Importer(object):
    """The finder and loader for one folder of the payload."""

    def __init__(self, library, prefix):
        # type: (Library, str) -> None
        self.library, self.prefix = library, prefix

    def path_of(self, name):
        # type: (str) -> str
        stem = self.prefix + name.rpartition(".")[2]
        return next((path for path in (stem + "/__init__.py", stem + ".py") if path in self.library.files), "")

    def existing(self, name):
        # type: (str) -> str
        """A traceback asks for the source of __main__, and expects the error that a zip would give."""
        if not self.path_of(name):
            raise ImportError(name)
        return self.path_of(name)

    def is_package(self, name):
        # type: (str) -> bool
        return self.path_of(name).endswith("/__init__.py")

    def get_filename(self, name):
        # type: (str) -> str
        return ROOT + "/" + self.existing(name)

    def get_code(self, name):
        # type: (str) -> Any
        return self.library.code(self.existing(name))

    def get_source(self, name):
        # type: (str) -> Any
        source = self.library.source(self.existing(name))
        return source if isinstance(source, str) else source.decode("utf-8")

    def iter_modules(self, prefix=""):
        # type: (str) -> Iterator[Tuple[str, bool]]
        inside = (path[len(self.prefix) :] for path in self.library.files if path.startswith(self.prefix))
        for name in sorted(set(os.path.splitext(path.partition("/")[0])[0] for path in inside)):
            if name != "__init__" and self.path_of(name):
                yield prefix + name, self.is_package(name)

    def find_spec(self, name, target=None):
        # type: (str, Any) -> Any
        return spec_from_loader(name, self) if self.path_of(name) else None  # type: ignore[arg-type]

    def create_module(self, spec):
        # type: (Any) -> None
        return None

    def exec_module(self, module):
        # type: (Any) -> None
        path = self.path_of(module.__name__)
        self.library.imported[path] = self.library.files[path]
        exec(self.library.code(path), module.__dict__)

    # Python 2 calls the next two in place of the three above.

    def find_module(self, name, path=None):
        # type: (str, Any) -> Optional[Importer]
        return self if self.path_of(name) else None

    def load_module(self, name):
        # type: (str) -> Any
        module = sys.modules.setdefault(name, type(sys)(name))
        module.__dict__.update(__file__=self.get_filename(name), __loader__=self)
        if self.is_package(name):
            module.__path__ = [os.path.dirname(self.get_filename(name))]
        try:
            self.exec_module(module)
        except BaseException:
            sys.modules.pop(name, None)
            raise
        return sys.modules[name]
