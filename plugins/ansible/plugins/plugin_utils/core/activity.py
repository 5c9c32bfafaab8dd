"""Tells from a thread's stack what Ansible is doing.

Time in a function that it does not know counts as the controller's, so a newer Ansible gives a coarser profile,
and never a failure.
"""

from __future__ import annotations

import contextlib
import functools
import linecache
import os
import sys
import threading
from types import CodeType, FrameType
from typing import Any, NamedTuple


class Activity(NamedTuple):
    kind: str
    name: str = ""
    # frame is the call that the time belongs to, by which calls are counted.
    frame: FrameType | None = None


# Each mark is given to the frames of a file whose path has the first text, and of the function named, if one is.
MARKS = (
    ("/ansible/plugins/action/__init__.py", "_execute_module", "execute"),
    ("/ansible/plugins/action/__init__.py", "_low_level_execute_command", "command"),
    ("/ansible/plugins/action/__init__.py", "_remove_tmp_path", "cleanup"),
    ("/ansible/executor/interpreter_discovery.py", "", "discovery"),
    ("/ansible/plugins/connection/ssh.py", "_bare_run", "ssh"),
    ("/plugin_utils/fast/connection.py", "", "connection"),
    ("/plugins/connection/", "", "connection"),
    ("/connection_plugins/", "", "connection"),
    ("/plugins/lookup/", "run", "lookup"),
    ("/lookup_plugins/", "run", "lookup"),
    ("/ansible/plugins/action/pause.py", "", "pause"),
    ("/ansible/executor/task_executor.py", "_poll_async_result", "poll"),
    ("/ansible/executor/task_queue_manager.py", "send_callback", "send_callback"),
    ("/ansible/utils/display.py", "do_var_prompt", "prompt"),
    ("/ansible/inventory/manager.py", "parse_source", "source"),
    ("/ansible/plugins/inventory/script.py", "get_host_variables", "script"),
    ("/ansible/parsing/vault/", "decrypt_and_get_vault_id", "vault"),
    ("/site-packages/yaml/", "", "yaml"),
    ("/dist-packages/yaml/", "", "yaml"),
    ("/ansible/vars/", "", "variables"),
    ("/ansible/utils/vars.py", "", "variables"),
    ("/jinja2/", "", "template"),
    ("/ansible/template/", "", "template"),
    ("/ansible/_internal/_templating/", "", "template"),
)


@functools.lru_cache(maxsize=None)
def mark_of(path: str, function: str) -> str:
    return next((mark for part, name, mark in MARKS if part in path and name in ("", function)), "")


def other_threads() -> dict[int, FrameType]:
    """The caller's own frame is left out. It would refer to itself, and that cycle would keep every frame alive."""
    threads = sys._current_frames()
    del threads[threading.get_ident()]
    return threads


def stack(frame: FrameType | None) -> list[FrameType]:
    """Lists the frames at once, innermost first, as their thread goes on and a frame that has ended forgets its caller."""
    frames = []
    while frame:
        frames.append(frame)
        frame = frame.f_back
    return frames


def plugin_name(code: CodeType) -> str:
    return os.path.splitext(os.path.basename(code.co_filename))[0]


def is_sleeping(frame: FrameType) -> bool:
    """time.sleep has no frame of its own."""
    return "time.sleep(" in linecache.getline(frame.f_code.co_filename, frame.f_lineno or 0)


def activity(frames: list[FrameType]) -> Activity:
    # The outermost frame of each mark is kept, and the frame that it called.
    marked: dict[str, FrameType] = {}
    called: dict[str, FrameType] = {}
    top = inner = frames[0]
    for frame in frames:
        if mark := mark_of(frame.f_code.co_filename, frame.f_code.co_name):
            marked[mark], called[mark] = frame, inner
        inner = frame

    if "vault" in marked:
        return Activity("vault", "", marked["vault"])
    if "lookup" in marked and plugin_name(marked["lookup"].f_code) not in ("template", "items", "list"):
        return Activity("lookup", plugin_name(marked["lookup"].f_code), marked["lookup"])
    if "prompt" in marked or "pause" in marked:
        return Activity("pause")
    if "send_callback" in marked and "callback" in called["send_callback"].f_code.co_filename:
        return Activity("callback", plugin_name(called["send_callback"].f_code), called["send_callback"])
    if "source" in marked:
        source = str(marked["source"].f_locals.get("source"))
        name = os.path.relpath(source) if os.path.exists(source) else ""
        return Activity("inventory-host", name, marked["script"]) if "script" in marked else Activity("inventory", name)
    if "connection" in marked and "template" not in marked:
        return on_connection(marked, called)
    if is_sleeping(top):
        return sleep_of(top, marked)
    return Activity(next((kind for kind in ("yaml", "template", "variables") if kind in marked), "controller"))


def on_connection(marked: dict[str, FrameType], called: dict[str, FrameType]) -> Activity:
    command = marked.get("command")
    if "cleanup" in marked:
        return Activity("cleanup", "", command)
    if "discovery" in marked:
        return Activity("transfer", "", command)
    # A module is run by _execute_module itself, and raw or a script by its action. Any other command prepares for one.
    caller = next((frame for frame in stack(command)[1:] if "/plugin_utils/" not in frame.f_code.co_filename), None)
    runs = caller and (caller is marked.get("execute") or plugin_name(caller.f_code) in ("raw", "script"))
    if not runs:
        return Activity("upload" if "execute" in marked else "transfer", "", command or marked["connection"])
    with contextlib.suppress(KeyError, IndexError):
        ssh = marked["ssh"].f_locals
        state = ssh["states"][ssh["state"]]
        if state in ("awaiting_prompt", "awaiting_escalation") or (state == "ready_to_send" and ssh["in_data"]):
            return Activity("login", "", command)
    return Activity("module", "", command)


def sleep_of(top: FrameType, marked: dict[str, FrameType]) -> Activity:
    path, function = top.f_code.co_filename, top.f_code.co_name
    if "poll" in marked:
        return Activity("poll")
    if path.endswith("/task_executor.py"):
        return Activity("pause" if function == "_run_loop" else "retry")
    return Activity("wait" if "/action/" in path or "/action_plugins/" in path else "idle")


def shares_connection(frames: list[FrameType]) -> bool | None:
    """Whether the ssh that is running was told to keep its connection."""
    for frame in frames:
        if mark_of(frame.f_code.co_filename, frame.f_code.co_name) == "ssh":
            words = b" ".join(word for word in frame.f_locals.get("cmd") or [] if isinstance(word, bytes)).lower()
            return b"controlpersist" in words and not any(off in words for off in (b"controlmaster=no", b"controlpath=none"))
    return None


def template_being_rendered(frames: list[FrameType], templates: dict[str, Any]) -> Any:
    """Returns the entry of the innermost of the given templates that is on the stack."""
    for frame in frames:
        if mark_of(frame.f_code.co_filename, frame.f_code.co_name) == "template":
            for value in list(frame.f_locals.values()):
                if isinstance(value, str) and value in templates:
                    return templates[value]
    return None
