"""Classifies and reads the options of the plugins that eetune stands in for.

A test fails on an option that is not here.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

SSH_ARGUMENTS = ("ssh_args", "ssh_common_args", "ssh_extra_args")
SSH_TEXTS = (*SSH_ARGUMENTS, "ssh_executable", "private_key_file", "sshpass_prompt", "password_mechanism", "pkcs11_provider")
SSH_SECRETS = ("password", "private_key", "private_key_passphrase")
BECOME = ("become_user", "become_exe", "become_flags", "become_pass")

# eetune acts on these.
HONOURED = {
    "ssh": (
        "host", "port", "remote_user", "timeout", "host_key_checking",
        "password", "password_mechanism", "sshpass_prompt", "pkcs11_provider",
        "private_key_file", "private_key", "private_key_passphrase",
        "ssh_executable", "ssh_args", "ssh_common_args", "ssh_extra_args",
        "control_path", "control_path_dir", "pipelining",
    ),
    "sudo": (*BECOME, "sudo_chdir"),
    "su": (*BECOME, "prompt_l10n"),
    "doas": (*BECOME, "prompt_l10n", "allow_pipelining"),
}  # fmt: skip

# These change neither who logs in, nor how.
IGNORED = {
    "ssh": (
        # eetune copies files over its own session.
        "scp_executable", "scp_extra_args", "scp_if_ssh", "sftp_executable", "sftp_extra_args", "sftp_batch_mode",
        "ssh_transfer_method",
        # It asks for a terminal only where become needs one.
        "use_tty",
        # It repeats a login only after a hang-up, since a server counts each refusal.
        "reconnection_retries",
        "verbosity",
    ),
}  # fmt: skip


def classified(plugin: str, option: str) -> bool:
    return option in HONOURED[plugin] or option in IGNORED.get(plugin, ())


def text(value: Any) -> str | None:
    return None if value is None or value == "" else str(value)


def as_list(value: Any) -> list[str]:
    items = value.split(",") if isinstance(value, str) else value or []
    return [str(item).strip() for item in items]


def control_path(get: Callable[[str], Any], plugin: Any, address: Any, port: Any, user: Any) -> str | None:
    """The path that Ansible adds to arguments that have ControlPersist and no ControlPath."""
    arguments = " ".join(get(name) or "" for name in SSH_ARGUMENTS).lower()
    if "controlpath" in arguments or "controlpersist" not in arguments:
        return None
    path = get("control_path") or plugin._create_control_path(address, port, user)
    folder = os.path.realpath(os.path.expanduser(os.path.expandvars(get("control_path_dir"))))
    return str(path % {"directory": folder})


def escalation(method: str, get: Callable[[str], Any]) -> dict[str, Any]:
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
