"""Ends a task's Python. Freeing every object takes as long as a small module, so that is left out where it would do nothing."""

import atexit
import gc
import os
import sys

MYPY = False
if MYPY:
    from typing import Any, Set


def end(status, inherited_modules):
    # type: (Any, Set[str]) -> None
    """status is what the module has given to sys.exit."""
    if hasattr(gc, "freeze") and type(status) in (int, type(None)) and 0 <= (status or 0) < 256:
        # These are the first steps of Python's own exit, which does not repeat them.
        getattr(sys.modules.get("threading"), "_shutdown", int)()
        atexit._run_exitfuncs()  # noqa: SLF001 (this one is Python's)
        if has_flushed() and not needs_freeing(inherited_modules):
            exit_function()(status or 0)
    sys.exit(status)


def has_flushed():
    # type: () -> bool
    try:
        for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
            stream.flush()  # type: ignore[union-attr]
    except Exception:  # Python's exit reports that in its own way
        return False
    return True


def needs_freeing(inherited_modules):
    # type: (Set[str]) -> bool
    """Whether the task has left anything that may act when it is freed: an object such as an open file, or a module in C."""
    kinds = set(map(type, gc.get_objects()))  # the resident's own objects are frozen, and so are not listed
    files = (getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in set(sys.modules) - inherited_modules)
    return any(hasattr(kind, "__del__") for kind in kinds) or any(file and not str(file).endswith(".py") for file in files)


def exit_function():
    # type: () -> Any
    """A module that has called C through ctypes relies on C's own exit, which flushes C's files."""
    ctypes = sys.modules.get("ctypes")
    return getattr(ctypes.pythonapi, "exit", sys.exit) if ctypes else os._exit
