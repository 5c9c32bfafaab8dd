"""Tells the relay how a connection plugin would log in, and how it would change user."""

from __future__ import annotations

import functools
import os
import re
from typing import Any

from ansible import constants as C

from . import options
from .fast_settings import Plain
from .options import text

# A become plugin of the same name from anywhere else may do anything.
GENUINE_BECOME = re.compile(r"/ansible/plugins/become/(sudo|su)\.py$|/community/general/plugins/become/doas\.py$")
# The options of the plugins that enter a jail or a container. Any other that is set leaves the host to its plugin.
INNER_OPTIONS = {"remote_addr", "remote_user", "executable", "chroot_exe", "disable_root_check", "container_timeout"}
INNER_OPTIONS |= {"pipelining", "docker_extra_args", "podman_extra_args", "podman_executable"}


def option(plugin: Any, name: str) -> Any:
    """None stands for an option that this release lacks, too."""
    return plugin.get_option(name) if name in plugin.option_definitions else None


def refuse_unknown(plugin: Any, kind: str, known: Any) -> None:
    for name, definition in plugin.option_definitions.items():
        if not known(name) and plugin.get_option(name) not in (None, definition.get("default")):
            raise Plain(f"eetune does not know the option {name} of {kind}")


def login(connection: Any, kind: str) -> dict[str, Any]:
    if connection._shell.SHELL_FAMILY != "sh":
        raise Plain(f"its shell is {connection._shell.SHELL_FAMILY}")
    if connection._play_context.executable != "/bin/sh":
        raise Plain("its shell is not /bin/sh")
    if C.DEFAULT_KEEP_REMOTE_FILES:
        raise Plain("keep_remote_files is on")
    pythons = [str(python) for python in C.INTERPRETER_PYTHON_FALLBACK]
    spec = {"connection": kind, "fallback": pythons, "ssh": {"timeout": int(connection._play_context.timeout)}}
    if kind == "local":
        return {**spec, "directory": os.path.abspath(os.fsdecode(connection.cwd or "."))}
    return {**spec, **(over_ssh(connection) if kind == "ssh" else inside(connection, kind))}


def over_ssh(connection: Any) -> dict[str, Any]:
    get, context = functools.partial(option, connection), connection._play_context
    refuse_unknown(connection, "ssh", functools.partial(options.classified, "ssh"))
    address, port, user = str(get("host") or context.remote_addr), get("port"), text(get("remote_user"))
    agent = getattr(C, "SSH_AGENT", "none")
    ssh = {
        **{name: text(get(name)) for name in (*options.SSH_TEXTS, *options.SSH_SECRETS)},
        "password": text(get("password") or context.password),
        "host_key_checking": get("host_key_checking") is not False,
        "timeout": int(get("timeout") or 0),
        "agent": None if agent == "none" else text(agent),
        "control_path": options.control_path(get, connection, address, connection.port, connection.user),
    }
    retries = int(get("reconnection_retries") or 0)
    return {"address": address, "port": port and int(port), "user": user, "ssh": ssh, "retries": retries}


def inside(connection: Any, kind: str) -> dict[str, Any]:
    get, context = functools.partial(option, connection), connection._play_context
    refuse_unknown(connection, kind, INNER_OPTIONS.__contains__)
    if kind in ("jail", "iocage"):  # the plugin has looked up the jail's real name
        return {"connection": "jail", "address": str(connection.jail), "user": text(context.remote_user)}
    if kind == "chroot":
        return {"address": str(get("remote_addr") or context.remote_addr), "inner": {"exe": text(get("chroot_exe"))}}
    if kind == "podman":
        inner = {"exe": text(get("podman_executable")), "extra_args": text(get("podman_extra_args"))}
        return {"address": str(context.remote_addr), "user": text(context.remote_user), "inner": inner}
    inner = {"extra_args": text(get("docker_extra_args") or getattr(context, "docker_extra_args", None))}
    return {"address": str(get("remote_addr")), "user": text(get("remote_user") or context.remote_user), "inner": inner}


def become(connection: Any) -> dict[str, Any]:
    plugin = connection.become
    if not GENUINE_BECOME.search(plugin._original_path):
        raise Plain(f"its become plugin is {plugin.ansible_name}")
    method, get = plugin.name.rpartition(".")[2], functools.partial(option, plugin)
    refuse_unknown(plugin, method, functools.partial(options.classified, method))
    password = plugin.get_option("become_pass", playcontext=connection._play_context)
    return {**options.escalation(method, get), "user": text(get("become_user")), "password": text(password)}


def will_become(connection: Any) -> bool:
    """Ansible decides this only when it builds the command. A wrong guess here costs one needless become."""
    if not connection.become:
        return False
    has_option = "remote_user" in connection.option_definitions
    user = connection.get_option("remote_user") if has_option else connection.default_user or connection._play_context.remote_user
    return bool(C.BECOME_ALLOW_SAME_USER or not user or user != connection.become.get_option("become_user"))
