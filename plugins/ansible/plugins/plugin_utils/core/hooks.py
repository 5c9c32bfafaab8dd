"""Wraps the functions of Ansible's through which the fast connection comes in."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from ansible import constants as C
from ansible.plugins.action import ActionBase
from ansible.plugins.connection import ConnectionBase
from ansible.plugins.loader import connection_loader


class Misfit(Exception):
    """Says why a part of eetune does not fit the installed Ansible."""


def differs(owner: Any, name: str, takes: tuple[str, ...], exactly: bool = False) -> str:
    """Says how a function of Ansible's differs from one whose first parameters are these."""
    if not callable(function := getattr(owner, name, None)):
        return f"this Ansible has no {name}"
    parameters = tuple(inspect.signature(function).parameters)
    fits = parameters == takes if exactly else parameters[: len(takes)] == takes
    return "" if fits else f"this Ansible's {name} takes other arguments"


def why_connections_do_not_fit() -> str:
    reasons = (
        differs(connection_loader, "get_with_context", ("name",)),
        differs(ActionBase, "_low_level_execute_command", ("self", "cmd")),
        differs(ConnectionBase, "exec_command", ("self", "cmd", "in_data", "sudoable"), exactly=True),
        *(differs(ConnectionBase, name, ("self", "in_path", "out_path"), exactly=True) for name in ("put_file", "fetch_file")),
    )
    return next(filter(None, reasons), "")


def why_never_fast() -> str:
    """Says why no task could use the fast connection, whatever its host."""
    return why_connections_do_not_fit() or ("keep_remote_files is on" if C.DEFAULT_KEEP_REMOTE_FILES else "")


def wrap(owner: Any, name: str, wrapper: Callable[..., Any], takes: tuple[str, ...] = ()) -> None:
    """Has wrapper called in place of a function, with that function ahead of its arguments. takes are its first parameters."""
    if why := differs(owner, name, takes):
        raise Misfit(why)
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, wrapped)


def claim() -> bool:
    """Is true only once, though a project's loader and the collection may each bring a copy of eetune's code."""
    is_first = not is_claimed()
    connection_loader.eetune_started = True
    return is_first


def is_claimed() -> bool:
    return bool(getattr(connection_loader, "eetune_started", False))


def on_new_connection(adapt: Callable[[Any], None]) -> None:
    """Has adapt called with each connection that Ansible makes, by whatever name."""

    def adapting(get: Any, /, *args: Any, **kwargs: Any) -> Any:
        found = get(*args, **kwargs)
        if found[0] is not None and not isinstance(found[0], type):
            adapt(found[0])
        return found

    wrap(connection_loader, "get_with_context", adapting)


def around_commands(run: Callable[[Any, Any, Callable[[Any], Any]], Any]) -> None:
    """Has run called with an action's connection, each of its commands, and a function that runs one as Ansible does."""

    def running(execute: Any, action: Any, /, cmd: Any, *args: Any, **kwargs: Any) -> Any:
        return run(action._connection, cmd, lambda command: execute(action, command, *args, **kwargs))

    wrap(ActionBase, "_low_level_execute_command", running)
