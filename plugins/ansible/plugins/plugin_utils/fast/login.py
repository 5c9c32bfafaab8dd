"""Tells the relay how a connection plugin would log in, and how it would change user."""

from __future__ import annotations

import functools
import os
import re
from typing import Any

from ansible import constants as C

from .. import options, route
from ..core import plugins
from ..route import text
from .notes import FallBack

# A become plugin of the same name from anywhere else may ask for its password in any way.
GENUINE_BECOME = re.compile(r"/ansible/plugins/become/(sudo|su)\.py$|/community/general/plugins/become/doas\.py$")
# The options of the plugins that enter a jail or a container. Any other that is set leaves the host to its plugin.
INNER_OPTIONS = {"remote_addr", "remote_user", "executable", "chroot_exe", "disable_root_check", "container_timeout"}
INNER_OPTIONS |= {"pipelining", "docker_extra_args", "podman_extra_args", "podman_executable"}


def refuse_unknown(plugin: Any, kind: str, known: Any) -> None:
    for name, definition in plugin.option_definitions.items():
        if not known(name) and plugin.get_option(name) not in (None, definition.get("default")):
            raise FallBack(f"eetune does not know the option {name} of {kind}")


def has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NOCTTY))
    except OSError:
        return False
    return True


def login(connection: Any, kind: str) -> dict[str, Any]:
    context, family = plugins.play_context(connection), plugins.shell(connection).SHELL_FAMILY
    if family != "sh":
        raise FallBack(f"its shell is {family}")
    if context.executable != "/bin/sh":
        raise FallBack("its shell is not /bin/sh")
    if C.DEFAULT_KEEP_REMOTE_FILES:
        raise FallBack("keep_remote_files is on")
    if kind in ("local", "chroot", "jail", "iocage") and has_terminal():
        raise FallBack("under this Ansible such a task may use your terminal, as to ask for a passphrase")
    pythons = [str(python) for python in C.INTERPRETER_PYTHON_FALLBACK]
    spec = {"connection": kind, "fallback": pythons, "ssh": {"timeout": int(context.timeout)}}
    if kind == "local":
        return {**spec, "directory": os.path.abspath(os.fsdecode(connection.cwd or "."))}
    return {**spec, **(over_ssh(connection) if kind == "ssh" else inside(connection, kind))}


def over_ssh(connection: Any) -> dict[str, Any]:
    get, context = route.options_of(connection), plugins.play_context(connection)
    refuse_unknown(connection, "ssh", functools.partial(options.classified, "ssh"))
    place = route.place(get, context.remote_addr)
    ssh = route.ssh(get, connection, (place["address"], get("port"), get("remote_user")), getattr(C, "SSH_AGENT", "none"), True)
    return {**place, "ssh": {**ssh, "password": text(get("password") or context.password)}}


def inside(connection: Any, kind: str) -> dict[str, Any]:
    get, context = route.options_of(connection), plugins.play_context(connection)
    refuse_unknown(connection, kind, INNER_OPTIONS.__contains__)
    if kind in ("jail", "iocage"):  # the plugin has looked up the jail's real name
        return {"connection": "jail", "address": str(connection.jail), "user": text(context.remote_user)}
    if kind == "chroot":
        return {"address": route.place(get, context.remote_addr)["address"], "inner": {"exe": text(get("chroot_exe"))}}
    if kind == "podman":
        inner = {"exe": text(get("podman_executable")), "extra_args": text(get("podman_extra_args"))}
        return {"address": str(context.remote_addr), "user": text(context.remote_user), "inner": inner}
    inner = {"extra_args": text(get("docker_extra_args") or getattr(context, "docker_extra_args", None))}
    return {**route.place(get, context.remote_addr, context.remote_user), "inner": inner}


def become(connection: Any) -> dict[str, Any]:
    """The command line is the plugin's own, so the relay needs only what it takes to answer a prompt."""
    plugin = connection.become
    if not GENUINE_BECOME.search(plugins.source_file(plugin)):
        raise FallBack(f"its become plugin is {plugin.ansible_name}")
    described = route.escalation(plugin.name.rpartition(".")[2], route.options_of(plugin))
    password = plugin.get_option("become_pass", playcontext=plugins.play_context(connection))
    user = text(plugin.get_option("become_user"))
    return {"method": described["method"], "prompt": described["prompt"], "user": user, "password": text(password)}
