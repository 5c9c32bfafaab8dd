"""What a forked child does: it runs one module or one command, or sends one file."""

import atexit
import gc
import os
import stat
import sys

from eetune_library import ROOT
from eetune_wire import native

MYPY = False
if MYPY:
    from typing import Any, Dict

    from eetune_library import Library

# Since core 2.19, the payload has its own code to start a module.
LOADER = "ansible.module_utils._internal._ansiballz._loader"
BASIC = "ansible.module_utils.basic"


def first_import(request):
    # type: (Dict[str, Any]) -> str
    return LOADER if request.get("profile") else BASIC


def run_module(request, arguments, library):
    # type: (Dict[str, Any], bytes, Library) -> None
    import runpy

    environment = getattr(os, "environb", os.environ)  # type: Any
    for name, value in request.get("environment", []):
        environment[name.encode("utf-8")] = value.encode("utf-8")
    if sys.version_info < (3, 7) and "random" in sys.modules:  # later ones do this at each fork
        sys.modules["random"].seed()
    try:
        os.getcwd()
    except OSError:  # become has left us in a folder that this user may not see
        home = os.path.expanduser("~")
        os.chdir(home if os.access(home, os.X_OK) else "/")

    module, modlib = native(request["module"]), write_payload(library) if request.get("respawns") else ROOT
    __import__(first_import(request))
    start = sys.modules[first_import(request)]  # type: Any
    if request.get("profile"):
        start.run_module(json_params=arguments, profile=request["profile"], module_fqn=module, modlib_path=modlib, extensions={})
    else:
        start._ANSIBLE_ARGS = arguments
        runpy.run_module(module, {"_module_fqn": module, "_modlib_path": modlib}, "__main__", True)
        print('{"msg": "New-style module did not handle its own exit", "failed": true}')
        sys.exit(1)


def write_payload(library):
    # type: (Library) -> str
    """A module that starts again under another Python hands that one the payload's zip."""
    import shutil
    import tempfile

    folder, owner = tempfile.mkdtemp(prefix="ansible_payload_"), os.getpid()
    atexit.register(lambda: shutil.rmtree(folder, True) if os.getpid() == owner else None)
    path = os.path.join(folder, os.path.basename(ROOT))
    library.write_zip(path)
    return path


def run_command(request, stdin, shell_environment):
    # type: (Dict[str, Any], bytes, Dict[str, str]) -> None
    import signal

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
    file = os.open(request["path"].encode("utf-8"), os.O_RDONLY | os.O_NONBLOCK)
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


def run_and_exit(work, *arguments):
    # type: (Any, *Any) -> None
    """Ends as the interpreter would, but without taking apart all that the parent has imported, which is slow."""
    status = 0
    if hasattr(gc, "freeze"):
        gc.freeze()
    try:
        try:
            work(*arguments)
        except SystemExit:
            raise
        except BaseException:
            status = 1
            sys.excepthook(*sys.exc_info())  # a module may report its errors through this, as file does
    except SystemExit as end:
        status = end.code if isinstance(end.code, int) else int(end.code is not None)
        if end.code is not None and not isinstance(end.code, int):
            sys.stderr.write(str(end.code) + "\n")
    except BaseException:
        import traceback

        traceback.print_exc()
    try:
        if "threading" in sys.modules:
            sys.modules["threading"]._shutdown()
        atexit._run_exitfuncs()
        getattr(sys, "exc_clear", int)()  # Python 2 keeps the last exception, and with it the module's open files
        gc.collect()
    finally:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except Exception:
                pass  # the module has closed it
        os._exit(status & 255)
