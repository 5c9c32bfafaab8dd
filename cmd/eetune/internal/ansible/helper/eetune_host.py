"""Reads one host's connection settings as a task would, without connecting."""

from __future__ import annotations

import functools
import getpass
import itertools
import os
import shlex
from typing import Any

from ansible import constants as C
from ansible import context
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.connection.ssh import Connection as SSH
from ansible.plugins.loader import become_loader, connection_loader
from ansible.template import Templar

SSH_LIKE = ("ssh", "smart", "paramiko", "paramiko_ssh", "sshjail", "jailexec")
# The paramiko plugin's own variables, which win over those that it shares with ssh.
PARAMIKO = {
    "host": ("ansible_paramiko_host",),
    "port": ("ansible_paramiko_port",),
    "remote_user": ("ansible_paramiko_user",),
    "password": ("ansible_paramiko_password", "ansible_paramiko_pass"),
    "private_key_file": ("ansible_paramiko_private_key_file",),
}
KEYWORDS = ("connection", "remote_user", "port", "become", "become_method", "become_user", "become_exe", "become_flags")


@functools.lru_cache(maxsize=None)
def definitions(kind: str | None, plugin: str | None) -> dict[str, Any]:
    """Loading a plugin registers its options."""
    if kind:
        {"connection": connection_loader, "become": become_loader}[kind].get(plugin, class_only=True)
    return C.config.get_configuration_definitions(kind, plugin)


@functools.lru_cache(maxsize=4096)
def configured(kind: str | None, plugin: str | None, name: str, variables: Any, keywords: Any) -> Any:
    """Most hosts set few variables, so most answers repeat."""
    return C.config.get_config_value(
        name, plugin_type=kind, plugin_name=plugin, variables=dict(variables), keys=dict(keywords)
    )


def text(value: Any) -> str | None:
    return None if value is None or value == "" else str(value)


def as_list(value: Any) -> list[str]:
    items = value.split(",") if isinstance(value, str) else value or []
    return [str(item).strip() for item in items]


class Resolver:
    def __init__(self, host: Any, play: Any, manager: Any, loader: Any, in_playbook: bool) -> None:
        self.host, self.play, self.loader = host, play, loader
        names = [host.name]  # left out, Ansible lists the play's hosts anew for each host
        self.vars = manager.get_vars(play=play if in_playbook else None, host=host, _hosts=names, _hosts_all=names)
        keywords = {name: self.render(getattr(play, name)) for name in KEYWORDS}
        keywords["timeout"] = context.CLIARGS.get("timeout")
        self.keywords = {name: value for name, value in keywords.items() if value is not None}
        connection = str(self.var("ansible_connection") or self.keywords["connection"])
        self.connection = "ssh" if connection == "smart" else connection

    @functools.cached_property
    def templar(self) -> Any:
        return Templar(loader=self.loader, variables=self.vars)

    def render(self, value: Any) -> Any:
        """Templates and decrypts only what needs it."""
        if value is None or isinstance(value, (bool, int)):
            return value
        if not isinstance(value, str) or "{" in value:
            try:
                value = self.templar.template(value)
            except Exception as error:
                if type(error).__name__ != "AnsibleValueOmittedError":  # only newer releases have the class
                    raise
                return None
        if isinstance(value, (list, tuple)):
            return tuple(self.render(item) for item in value)
        if isinstance(value, dict):
            return {str(key): self.render(item) for key, item in value.items()}
        if value is None or isinstance(value, (bool, int)):
            return value
        return None if str(value).startswith("__omit_place_holder__") else str(value)

    def var(self, *names: str) -> Any:
        """The first of these variables that is set."""
        return next((self.render(self.vars[name]) for name in names if self.vars.get(name) is not None), None)

    def option(self, name: str, kind: str | None = None, plugin: str | None = None) -> Any:
        definition = definitions(kind, plugin).get(name)
        if definition is None:
            return None
        # The last name with a value wins, so the earlier ones need not even be valid.
        values = ((entry["name"], self.var(entry["name"])) for entry in reversed(definition.get("vars", [])))
        variables = tuple(itertools.islice((pair for pair in values if pair[1] is not None), 1))
        return configured(kind, plugin, name, variables, tuple(self.keywords.items()))

    def ssh(self, name: str) -> Any:
        own = self.var(*PARAMIKO.get(name, ())) if "paramiko" in self.connection else None
        return self.option(name, "connection", "ssh") if own is None else own

    def describe(self, secrets: bool) -> dict[str, Any]:
        kind = self.connection.rpartition(".")[2]
        local = kind == "local"
        port = None if local else self.ssh("port")
        user = None if local else text(self.ssh("remote_user"))
        source = str(self.host.vars.get("inventory_file") or "")
        backends = self.var("eetune_backends")
        entry = {
            "connection": self.connection,
            "address": None if local else text(self.ssh("host")) or self.host.name,
            "port": int(port) if port else None,
            "user": user,
            "interpreter": str(self.option("INTERPRETER_PYTHON")),
            "fallback": as_list(self.option("INTERPRETER_PYTHON_FALLBACK")),
            "module_nofile": int(self.option("PYTHON_MODULE_RLIMIT_NOFILE") or 0),
            "pipelining": boolean(self.ssh("pipelining") or False),
            "inventory_file": os.path.realpath(source) if os.path.exists(source) else "",
            "skip": boolean(self.var("eetune_skip") or False),
            "backends": None if backends is None else as_list(backends),
            "network_os": text(self.var("ansible_network_os")),
            "shell_type": text(self.var("ansible_shell_type")),
            "play_setup": self.setup_arguments(),
            "subset": as_list(self.var("eetune_gather_subset")),
            "watched": {name: text(self.var(name)) for name in as_list(os.environ.get("_EETUNE_WATCH") or [])},
        }
        entry.update(self.become(getpass.getuser() if local else user, secrets))
        if kind in SSH_LIKE:
            entry["ssh"] = self.ssh_options(entry, secrets)
        entry["inner"] = {
            "name": text(self.var(f"ansible_{kind}_host" if kind in ("docker", "podman") else "ansible_jail_name")),
            "user": text(self.var(f"ansible_{kind}_user", "ansible_jail_user")),
            "jail_host": text(self.var("ansible_jail_host")),
            "escalation": text(self.var("ansible_jail_privilege_escalation")),
            "exe": text(self.var(f"ansible_{kind}_executable", f"ansible_{kind}_exe")),
            "extra_args": text(self.var(f"ansible_{kind}_extra_args")),
        }
        return entry

    def become(self, login: str | None, secrets: bool) -> dict[str, Any]:
        """The method's settings are needed even without become, to reach root."""
        wanted = self.var("ansible_become")
        wanted = boolean(self.keywords.get("become", False) if wanted is None else wanted)
        full_name = str(self.var("ansible_become_method") or self.keywords.get("become_method", "sudo"))
        method = full_name.rpartition(".")[2]

        def setting(name: str, *aliases: str) -> str | None:
            if method in ("sudo", "su"):
                return text(self.option(f"become_{name}", "become", method))
            # Other methods' plugins may not be installed here, and all name their variables alike.
            names = (f"ansible_{method}_{name}", f"ansible_become_{name}", *aliases)
            return text(self.var(*names) or self.keywords.get(f"become_{name}"))

        user = setting("user") or "root"
        return {
            "become": wanted,
            "become_method": full_name if wanted else None,
            "become_user": user if wanted else None,
            "escalation": {
                "runs": wanted and (user != login or bool(C.BECOME_ALLOW_SAME_USER)),
                "method": method,
                "exe": setting("exe"),
                "flags": setting("flags"),
                "password": setting("pass", "ansible_become_password") if secrets else None,
            },
        }

    def ssh_options(self, entry: dict[str, Any], secrets: bool) -> dict[str, Any]:
        options = {name: text(self.ssh(name)) for name in ("ssh_args", "ssh_common_args", "ssh_extra_args", "ssh_executable")}
        words = [word for name in list(options)[:3] for word in shlex.split(options[name] or "")]
        if entry["port"]:
            words += ["-o", f"Port={entry['port']}"]
        if entry["user"]:
            words += ["-o", f"User={entry['user']}"]
        if not any("controlpath" in word.lower() for word in words) and any("controlpersist" in word.lower() for word in words):
            path = self.ssh("control_path") or SSH._create_control_path(entry["address"], entry["port"], entry["user"])
            folder = os.path.abspath(os.path.expanduser(os.path.expandvars(self.ssh("control_path_dir"))))
            words += ["-o", 'ControlPath="%s"' % (path % {"directory": folder})]
        return dict(
            options,
            key_file=text(self.ssh("private_key_file")),
            host_key_checking=boolean(self.ssh("host_key_checking")),
            timeout=int(self.ssh("timeout") or 0),
            password=text(self.ssh("password")) if secrets else None,
            key_text=text(self.ssh("private_key")) if secrets else None,
            stop_master=[options["ssh_executable"] or "ssh", *words, "-O", "stop", "--", entry["address"]],
        )

    def setup_arguments(self) -> dict[str, Any]:
        """What the play's fact gathering passes to setup."""
        arguments: dict[str, Any] = {}
        for defaults in self.play.module_defaults or []:
            for module, values in defaults.items():
                if module.rpartition(".")[2] in ("setup", "gather_facts"):
                    arguments.update(self.render(values))
        for name in ("gather_subset", "gather_timeout", "fact_path"):
            value = self.render(getattr(self.play, name))
            if value is not None and not (name in arguments and value == ("all",)):
                arguments[name] = value
        return {
            "gather_subset": as_list(arguments.get("gather_subset")),
            "gather_timeout": int(arguments.get("gather_timeout") or 0),
            "fact_path": text(arguments.get("fact_path")),
            "filter": as_list(arguments.get("filter")),
        }
