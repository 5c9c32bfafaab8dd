"""What a forked child does: it runs Ansible's wrapper for one module, runs one command, or sends one file."""

import linecache
import os
import signal
import stat
import sys
import time

import eetune_exit
from eetune_wire import native

MYPY = False
if MYPY:
    from typing import Any, Dict

    from eetune_library import Payload
    from eetune_preload import Preloaded


class ZipFinder(object):
    """Waits for the wrapper's first import from the zip that it has written, and from then on has the payload serve that zip."""

    def __init__(self, payload, preloaded):
        # type: (Payload, Preloaded) -> None
        self.payload, self.preloaded, self.root = payload, preloaded, ""

    def find_module(self, name, *_):
        # type: (str, *Any) -> Any
        if name != "ansible" or self.root or not os.path.isfile(sys.path[0]) or not self.payload.is_at(sys.path[0]):
            return None
        self.root = sys.path[0]
        sys.path_hooks.insert(0, self.payload.path_hook(self.root))  # type: ignore[arg-type]
        sys.path_importer_cache.pop(self.root, None)
        return self if self.preloaded.suits(self.payload) else None

    def find_spec(self, name, *_):
        # type: (str, *Any) -> Any
        return self.find_module(name) and type(sys.__spec__)(name, self)  # type: ignore[misc,arg-type]

    def create_module(self, spec):
        # type: (Any) -> None
        return None

    def exec_module(self, module):
        # type: (Any) -> None
        """Python takes whichever module it then finds in sys.modules."""
        self.preloaded.move_to(self.payload, self.root)

    def load_module(self, name):
        # type: (str) -> Any
        self.exec_module(None)
        return sys.modules[name]


def enter_environment(request):
    # type: (Dict[str, Any]) -> None
    environment = getattr(os, "environb", os.environ)  # type: Any
    for name, value in request.get("environment", []):
        environment[name.encode("utf-8")] = value.encode("utf-8")
    time.tzset()


def run_wrapper(request, wrapper, payload, preloaded):
    # type: (Dict[str, Any], bytes, Payload, Preloaded) -> None
    """Runs the wrapper as Python runs a script, and ends the process."""
    inherited = set(sys.modules) | set(preloaded.modules)
    eetune_exit.end(status_of_wrapper(request, wrapper, payload, preloaded), inherited)


def status_of_wrapper(request, wrapper, payload, preloaded):
    # type: (Dict[str, Any], bytes, Payload, Preloaded) -> Any
    enter_environment(request)
    if sys.version_info < (3, 7) and "random" in sys.modules:  # later ones do this at each fork
        sys.modules["random"].seed()
    sys.meta_path.insert(0, ZipFinder(payload, preloaded))  # type: ignore[arg-type]

    script, source = native(request.get("script", "")), payload.into(wrapper, request["offset"])
    main = sys.modules["__main__"] = type(sys)("__main__")
    main.__file__, sys.argv = script or "<stdin>", [script]
    if script and sys.version_info >= (3,):  # a traceback quotes a script, which here may not be on the disk
        linecache.cache[script] = (lambda: source.decode("utf-8"),)
    try:
        exec(compile(source, main.__file__, "exec", 0, True), main.__dict__)
    except SystemExit as leaving:
        return leaving.code
    except BaseException:
        kind, error, trace = sys.exc_info()  # type: (Any, Any, Any)
        error.__traceback__ = trace.tb_next
        sys.excepthook(kind, error, trace.tb_next)  # a module may report its errors through this, as file does
        return 128 + signal.SIGINT if kind is KeyboardInterrupt and sys.version_info >= (3, 8) else 1
    return 0


def run_command(request, stdin, shell_environment):
    # type: (Dict[str, Any], bytes, Dict[str, str]) -> None
    for name, value in shell_environment.items():
        if value:
            os.environ[name] = value
        else:
            os.environ.pop(name, None)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a shell would inherit that
        signal.signal(number, signal.SIG_DFL)
    if stdin:
        reading, writing = os.pipe()
        if os.fork() == 0:
            os.close(reading)
            write_all(writing, stdin)
            os._exit(0)
        os.dup2(reading, 0)
        os.close(reading)
        os.close(writing)
    os.execv("/bin/sh", [b"/bin/sh", b"-c", request["command"].encode("utf-8")])


def send_file(request):
    # type: (Dict[str, Any]) -> None
    """Writes the file's mode as three digits, and then the file."""
    try:
        file = os.open(request["path"].encode("utf-8"), os.O_RDONLY | os.O_NONBLOCK)
    except OSError as error:
        sys.exit(error.strerror)
    mode = os.fstat(file).st_mode
    if not stat.S_ISREG(mode):
        sys.exit("it is not a regular file")
    data = ("%03o" % (mode & 0o777)).encode("ascii")
    while data:
        write_all(1, data)
        data = os.read(file, 1 << 20)


def write_all(file, data):
    # type: (int, bytes) -> None
    view = memoryview(data)
    while len(view):
        view = view[os.write(file, view) :]
