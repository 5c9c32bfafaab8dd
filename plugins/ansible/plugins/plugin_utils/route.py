"""Describes a host's route for eetune: how Ansible logs in, and how it changes user.

Each function reads through `get`, which gives a plugin's option: a live connection's, or what a host's variables lead to.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

from ansible import constants as C

from .core import plugins
from .options import SSH_ARGUMENTS, SSH_SECRETS, SSH_TEXTS

Get = Callable[[str], Any]


def text(value: Any) -> str | None:
    return None if value is None or value == "" else str(value)


def as_list(value: Any) -> list[str]:
    items = value.split(",") if isinstance(value, str) else value or []
    return [str(item).strip() for item in items]


def options_of(plugin: Any) -> Get:
    """None stands for an option that the plugin lacks, too."""
    return lambda name: plugin.get_option(name) if name in plugin.option_definitions else None


def place(get: Get, address: Any, user: Any = None) -> dict[str, Any]:
    """address and user hold where the plugin has no option for them."""
    port = get("port")
    return {
        "address": text(get("host") or get("remote_addr") or address),
        "port": int(port) if port else None,
        "user": text(get("remote_user") or user),
    }


def ssh(get: Get, plugin: Any, socket_for: tuple[Any, Any, Any], agent: Any, secrets: bool) -> dict[str, Any]:
    """socket_for has the address, port and user from which the plugin names its control socket."""
    return {
        **{name: text(get(name)) for name in (*SSH_TEXTS, *(SSH_SECRETS if secrets else ()))},
        "host_key_checking": get("host_key_checking") is not False,
        "timeout": int(get("timeout") or 0),
        "agent": None if agent == "none" else text(agent),
        "control_path": control_path(get, plugin, socket_for),
    }


def control_path(get: Get, plugin: Any, socket_for: tuple[Any, Any, Any]) -> str | None:
    """The path that Ansible adds to arguments that have ControlPersist and no ControlPath."""
    arguments = " ".join(get(name) or "" for name in SSH_ARGUMENTS).lower()
    if "controlpath" in arguments or "controlpersist" not in arguments:
        return None
    path = get("control_path") or plugins.default_control_path(plugin, *socket_for)
    folder = os.path.realpath(os.path.expanduser(os.path.expandvars(get("control_path_dir"))))
    return str(path % {"directory": folder})


def changes_user(user: Any, login: Any) -> bool:
    return user != login or bool(C.BECOME_ALLOW_SAME_USER)


def escalation(method: str, get: Get) -> dict[str, Any]:
    """Describes a become method, but for its user and password."""
    flags, prompts = get("become_flags"), as_list(get("prompt_l10n"))
    return {
        "method": method,
        "exe": text(get("become_exe")),
        "flags": " " if flags == "" else text(flags),  # an empty string would bring back the default
        # su takes prompt_l10n as words before a colon, and doas as regular expressions.
        "prompt": "|".join(f"(?i){re.escape(prompt)} ?[:：]" if method == "su" else prompt for prompt in prompts),
        "dir": text(get("sudo_chdir")),
    }
