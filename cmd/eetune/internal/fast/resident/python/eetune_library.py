"""Keeps the files of Ansible's payloads, each once and compiled, and imports from them in place of Python's zip importer."""

import binascii
import marshal
import os
import sys
import zipimport
import zlib

from eetune_wire import native

if sys.version_info >= (3,):  # an import inside the importer would call the importer
    from importlib.util import spec_from_loader

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, Iterator, List, Optional, Set, Tuple

# Code is compiled for this path, as each task's zip has another. Nobody can make a folder there, and so plant a module.
ROOT = "/dev/null/ansible_payload.zip"


class Payload(object):
    """A zip, as its files' hashes and the bytes between the files."""

    def __init__(self, library, entries, rest):
        # type: (Library, List[Any], bytes) -> None
        self.library, self.pieces, done = library, [], 0  # type: (Library, List[bytes], int)
        self.files = {}  # type: Dict[str, str]
        for gap, path, digest in entries:
            self.pieces += [rest[done : done + gap], library.stored[digest][1]]
            self.files[native(path)], done = digest, done + gap
        self.pieces.append(rest[done:])
        self.recipe, self.encoded = (entries, rest), binascii.b2a_base64(b"".join(self.pieces)).rstrip(b"\n")

    def into(self, wrapper, offset):
        # type: (bytes, int) -> bytes
        """Puts the zip back where the relay has taken it out of Ansible's wrapper."""
        return b"".join([wrapper[:offset], self.encoded, wrapper[offset:]])

    def is_at(self, path):
        # type: (str) -> bool
        """The wrapper adds a file to the zip, which changes only the list at its end."""
        start = b"".join(self.pieces[:-1])
        with open(path, "rb") as file:
            return file.read(len(start)) == start

    def source(self, path):
        # type: (str) -> bytes
        deflated, data = self.library.stored[self.files[path]]
        return zlib.decompress(data, -15) if deflated else data

    def code(self, path):
        # type: (str) -> Any
        key = path, self.files[path]
        if self.library.compiled.get(key) is None:
            self.library.compiled[key] = compile(self.source(path), ROOT + "/" + path, "exec", 0, True)
        return self.library.compiled[key]

    def compile_all(self):
        # type: () -> None
        for path, digest in self.files.items():
            if path.endswith(".py") and (path, digest) not in self.library.compiled:
                try:
                    self.code(path)
                except Exception:
                    self.library.compiled[path, digest] = None  # it fails the task only if the task imports it

    def path_hook(self, root):
        # type: (str) -> Callable[[str], Importer]
        def importer(folder):
            # type: (str) -> Importer
            if not (folder + "/").startswith(root + "/"):
                raise ImportError(folder)
            return Importer(self, root, folder)

        return importer


class Library(object):
    def __init__(self):
        # type: () -> None
        self.stored = {}  # type: Dict[str, Tuple[bool, bytes]]
        self.compiled = {}  # type: Dict[Tuple[str, str], Any]
        self.payloads = {}  # type: Dict[str, Payload]

    def contents(self):
        # type: () -> Set[Any]
        return set(self.stored).union(self.compiled, self.payloads)

    def dump(self, known):
        # type: (Set[Any]) -> bytes
        """Returns all that a copy of this library lacks, if that has these contents."""
        recipes = dict((name, payload.recipe) for name, payload in self.payloads.items())
        parts = self.stored, self.compiled, recipes  # type: Tuple[Dict[Any, Any], ...]
        return marshal.dumps([dict(item for item in part.items() if item[0] not in known) for part in parts])

    def load(self, data):
        # type: (bytes) -> None
        stored, compiled, recipes = marshal.loads(data)
        self.stored.update(stored)
        self.compiled.update(compiled)
        self.payloads.update((name, Payload(self, *recipe)) for name, recipe in recipes.items())


class Importer(object):
    """The finder and loader for one folder of a payload. Whatever else is asked of it goes to Python's zip importer."""

    def __init__(self, payload, root, folder):
        # type: (Payload, str, str) -> None
        self.payload, self.archive, self.prefix = payload, root, (folder + "/")[len(root) + 1 :]

    def __getattr__(self, name):
        # type: (str) -> Any
        if self.archive == ROOT or name.startswith("_") or name in ("invalidate_caches", "find_loader"):
            raise AttributeError(name)
        return getattr(zipimport.zipimporter(os.path.join(self.archive, self.prefix)), name)

    def path_of(self, name):
        # type: (str) -> str
        stem = self.prefix + name.rpartition(".")[2]
        return next((path for path in (stem + "/__init__.py", stem + ".py") if path in self.payload.files), "")

    def existing(self, name):
        # type: (str) -> str
        """A traceback asks for the source of __main__, and expects the error that a zip would give."""
        if not self.path_of(name):
            raise zipimport.ZipImportError(name)
        return self.path_of(name)

    def is_package(self, name):
        # type: (str) -> bool
        return self.path_of(name).endswith("/__init__.py")

    def get_filename(self, name):
        # type: (str) -> str
        return self.archive + "/" + self.existing(name)

    def get_code(self, name):
        # type: (str) -> Any
        code = self.payload.code(self.existing(name))
        if sys.version_info >= (3,):  # Python does the same for bytecode that has moved
            sys.modules["_imp"]._fix_co_filename(code, self.get_filename(name))
        return code

    def get_source(self, name):
        # type: (str) -> Any
        source = self.payload.source(self.existing(name))
        return source if isinstance(source, str) else source.decode("utf-8")

    def iter_modules(self, prefix=""):
        # type: (str) -> Iterator[Tuple[str, bool]]
        inside = (path[len(self.prefix) :] for path in self.payload.files if path.startswith(self.prefix))
        for name in sorted(set(os.path.splitext(path.partition("/")[0])[0] for path in inside)):
            if name != "__init__" and self.path_of(name):
                yield prefix + name, self.is_package(name)

    def find_spec(self, name, target=None):
        # type: (str, Any) -> Any
        if self.path_of(name):
            return spec_from_loader(name, self)  # type: ignore[arg-type]
        folder = self.prefix + name.rpartition(".")[2]
        is_folder = any(path.startswith(folder + "/") for path in self.payload.files)
        if is_folder and self.archive != ROOT and sys.version_info >= (3, 10):  # a package without an __init__.py
            return self.__getattr__("find_spec")(name)
        return None

    def create_module(self, spec):
        # type: (Any) -> None
        return None

    def exec_module(self, module):
        # type: (Any) -> None
        exec(self.get_code(module.__name__), module.__dict__)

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
