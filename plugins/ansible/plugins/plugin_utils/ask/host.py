"""Reads one host's connection settings as a task would, without connecting."""

from __future__ import annotations

import getpass
import os
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ..route import as_list, place, text
from .become import Become
from .ssh import SSH
from .variables import Variables

SSH_LIKE = ("ssh", "smart", "paramiko", "paramiko_ssh", "sshjail", "jailexec")


class Resolver(Variables):
    def describe(self, secrets: bool) -> dict[str, Any]:
        connection = str(self.var("ansible_connection") or self.keywords["connection"])
        connection = "ssh" if connection == "smart" else connection
        kind, ssh = connection.rpartition(".")[2], SSH(self, connection)
        local = kind == "local"
        where = {"address": None, "port": None, "user": None} if local else place(ssh.get, self.host.name)
        source = str(self.host.vars.get("inventory_file") or "")
        backends = self.var("eetune_backends")
        entry = {
            "connection": connection,
            **where,
            "interpreter": str(self.option("INTERPRETER_PYTHON")),
            "fallback": as_list(self.option("INTERPRETER_PYTHON_FALLBACK")),
            "module_nofile": int(self.option("PYTHON_MODULE_RLIMIT_NOFILE") or 0),
            "pipelining": boolean(ssh.get("pipelining") or False),
            "inventory_file": os.path.realpath(source) if os.path.exists(source) else "",
            "skip": boolean(self.var("eetune_skip") or False),
            "backends": None if backends is None else as_list(backends),
            "network_os": text(self.var("ansible_network_os")),
            "shell_type": text(self.var("ansible_shell_type")),
            "play_setup": self.setup_arguments(),
            "subset": as_list(self.var("eetune_gather_subset")),
        }
        become = Become(self, getpass.getuser() if local else where["user"])
        entry.update(become.describe(secrets))
        if kind in SSH_LIKE:
            entry["ssh"] = ssh.describe(entry, become, secrets)
        entry["inner"] = {
            "name": text(self.var(f"ansible_{kind}_host" if kind in ("docker", "podman") else "ansible_jail_name")),
            "user": text(self.var(f"ansible_{kind}_user", "ansible_jail_user")),
            "jail_host": text(self.var("ansible_jail_host")),
            "escalation": text(self.var("ansible_jail_privilege_escalation")),
            "exe": text(self.var(f"ansible_{kind}_executable", f"ansible_{kind}_exe")),
            "extra_args": text(self.var(f"ansible_{kind}_extra_args")),
        }
        return entry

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
