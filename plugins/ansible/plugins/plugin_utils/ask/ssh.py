"""Describes how Ansible's ssh plugin would reach a host."""

from __future__ import annotations

import contextlib
import functools
import os
import shlex
import stat
from typing import Any

from ansible import constants as C
from ansible.playbook.play_context import PlayContext
from ansible.plugins.loader import become_loader, connection_loader, shell_loader

from .. import route
from ..core import plugins
from ..options import SSH_ARGUMENTS, SSH_SECRETS
from .become import Become
from .variables import Options, Variables

# The paramiko plugin's own variables, which win over those that it shares with ssh.
PARAMIKO = {
    "host": ("ansible_paramiko_host",),
    "port": ("ansible_paramiko_port",),
    "remote_user": ("ansible_paramiko_user",),
    "password": ("ansible_paramiko_password", "ansible_paramiko_pass"),
    "private_key_file": ("ansible_paramiko_private_key_file",),
}


@functools.lru_cache(maxsize=None)
def plugin_class() -> Any:
    """Loading a plugin registers its options."""
    shell_loader.get("sh", class_only=True)
    return connection_loader.get("ssh", class_only=True)


def new_connection(options: dict[str, Any]) -> Any:
    connection = connection_loader.get("ssh", PlayContext(), os.devnull)
    connection.set_options(var_options={"inventory_hostname": "host"}, direct=options)
    return connection


@functools.lru_cache(maxsize=256)
def would_pipeline(arguments: Any, method: str | None, become_options: Any) -> bool:
    """Asks Ansible whether it would pipeline a module if the setting were on."""
    connection = new_connection({**dict(arguments), "pipelining": True})
    if method:
        become = become_loader.get(method)
        become.set_options(direct=dict(become_options))
        connection.set_become_plugin(become)
    return plugins.pipelines(connection)


@functools.lru_cache(maxsize=None)
def ignored_config() -> str | None:
    """Ansible reads no ansible.cfg in a working folder that everyone can write to, unless ANSIBLE_CONFIG names it."""
    path = os.path.abspath("ansible.cfg")
    ignored = os.path.isfile(path) and os.stat(".").st_mode & stat.S_IWOTH and not os.environ.get("ANSIBLE_CONFIG")
    return path if ignored and path != C.CONFIG_FILE else None


@functools.lru_cache(maxsize=None)
def ignored_config_pipelines() -> bool:
    with contextlib.suppress(Exception):  # Ansible does not mind what is wrong with that file
        if ignored_config():
            return bool(C.config.get_config_value("pipelining", ignored_config(), plugin_type="connection", plugin_name="ssh"))
    return False


class SSH:
    def __init__(self, variables: Variables, connection: str) -> None:
        plugin_class()
        self.variables, self.paramiko = variables, "paramiko" in connection
        self.options = Options(variables, "connection", "ssh")

    def get(self, name: str) -> Any:
        own = self.variables.var(*PARAMIKO.get(name, ())) if self.paramiko else None
        return self.options.get(name) if own is None else own

    def describe(self, entry: dict[str, Any], become: Become, secrets: bool) -> dict[str, Any]:
        agent = self.variables.option("SSH_AGENT")
        unknown = self.options.unknown("ssh")
        return {
            **route.ssh(self.get, plugin_class(), (entry["address"], entry["port"], entry["user"]), agent, secrets),
            "unknown_option": unknown,
            "built_arguments": self.built_arguments(entry) if unknown else None,
            "ssh_args_set_by": self.options.set_by("ssh_args"),
            "pipelining_set_by": self.options.set_by("pipelining"),
            "pipelining_blocker": self.pipelining_blocker(become),
            "remote_tmp": route.text(Options(self.variables, "shell", "sh").get("remote_tmp")),
        }

    def built_arguments(self, entry: dict[str, Any]) -> str:
        """ssh's arguments as the plugin builds them, for an option that only it knows. eetune adds what concerns secrets."""
        names = (name for name in self.options.definitions if name not in (*SSH_SECRETS, "pkcs11_provider"))
        connection = new_connection({name: self.get(name) for name in names})
        connection.host = entry["address"]
        return shlex.join(plugins.ssh_arguments(connection))

    def pipelining_blocker(self, become: Become) -> str | None:
        """What keeps Ansible from pipelining even with the setting on, as plugins.Route names it."""
        if not self.get("pipelining") and ignored_config_pipelines():
            return "ignored_config"
        arguments = tuple((name, self.get(name)) for name in SSH_ARGUMENTS)
        if not would_pipeline(arguments, None, ()):
            return "keep_remote_files" if C.DEFAULT_KEEP_REMOTE_FILES else "terminal"
        if not become.runs or not become.options:
            return None
        options = tuple((name, become.options.get(name)) for name in become.options.definitions if "pipelining" in name)
        return None if would_pipeline(arguments, become.full_name, options) else "become"
