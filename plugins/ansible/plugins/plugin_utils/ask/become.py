"""Describes how a host's tasks change user."""

from __future__ import annotations

import functools
from typing import Any

from ansible.errors import AnsibleError
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.loader import become_loader

from ..core import plugins
from ..options import HONOURED
from ..route import changes_user, escalation, text
from .variables import Options, Variables


@functools.lru_cache(maxsize=None)
def load_name(method: str) -> str | None:
    """The name under which a method's options are registered, if its plugin is installed."""
    try:
        plugin = become_loader.get(method)
    except AnsibleError:
        return None
    return plugins.load_name(plugin) if plugin else None


class Become:
    """The method's settings are needed even without become, to reach root."""

    def __init__(self, variables: Variables, login: str | None) -> None:
        self.variables = variables
        wanted = variables.var("ansible_become")
        self.wanted = boolean(variables.keywords.get("become", False) if wanted is None else wanted)
        self.full_name = str(variables.var("ansible_become_method") or variables.keywords.get("become_method", "sudo"))
        self.method = self.full_name.rpartition(".")[2]
        plugin = load_name(self.full_name)
        self.options = Options(variables, "become", plugin) if plugin else None
        self.user = text(self.setting("become_user")) or "root"
        self.runs = self.wanted and changes_user(self.user, login)

    def setting(self, name: str) -> Any:
        if self.options:
            return self.options.get(name)
        # Without the plugin, go by the names that all of them give their variables.
        short = name.replace("become_", "")
        names = [f"ansible_{self.method}_{short}", f"ansible_become_{short}"] + ["ansible_become_password"] * (short == "pass")
        return self.variables.var(*names) or self.variables.keywords.get(name)

    def describe(self, secrets: bool) -> dict[str, Any]:
        return {
            "become": self.wanted,
            "become_method": self.full_name if self.wanted else None,
            "become_user": self.user if self.wanted else None,
            "escalation": {
                "runs": self.runs,
                **escalation(self.method, self.setting),
                "password": text(self.setting("become_pass")) if secrets else None,
                "unknown_option": self.options.unknown(self.method) if self.options and self.method in HONOURED else None,
            },
        }
