"""Reads one host's variables and plugin options as a task would."""

from __future__ import annotations

import functools
import itertools
from typing import Any

from ansible import constants as C
from ansible import context
from ansible.template import Templar

from ..options import classified

KEYWORDS = ("connection", "remote_user", "port", "become", "become_method", "become_user", "become_exe", "become_flags")


@functools.lru_cache(maxsize=4096)
def configured(kind: str | None, plugin: str | None, name: str, variables: Any, keywords: Any) -> tuple[Any, str]:
    """Most hosts set few variables, so most answers repeat."""
    return C.config.get_config_value_and_origin(
        name, plugin_type=kind, plugin_name=plugin, variables=dict(variables), keys=dict(keywords)
    )


class Variables:
    def __init__(self, host: Any, play: Any, manager: Any, loader: Any, in_playbook: bool) -> None:
        self.host, self.play, self.loader = host, play, loader
        names = [host.name]  # left out, Ansible lists the play's hosts anew for each host
        self.vars = manager.get_vars(play=play if in_playbook else None, host=host, _hosts=names, _hosts_all=names)
        keywords = {name: self.render(getattr(play, name)) for name in KEYWORDS}
        # Ansible gives the connection this as a keyword, which is how ansible_timeout reaches it.
        timeout = self.var(*C.MAGIC_VARIABLE_MAPPING["timeout"])
        keywords["timeout"] = timeout or context.CLIARGS.get("timeout") or C.DEFAULT_TIMEOUT
        self.keywords = {name: value for name, value in keywords.items() if value is not None}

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

    def option(self, name: str) -> Any:
        """One of Ansible's own settings."""
        return Options(self, None, None).get(name)


class Options:
    """The options of one plugin, which must have been loaded."""

    def __init__(self, variables: Variables, kind: str | None, plugin: str | None) -> None:
        self.variables, self.kind, self.plugin = variables, kind, plugin
        self.definitions = C.config.get_configuration_definitions(kind, plugin)

    def with_origin(self, name: str) -> tuple[Any, str]:
        if name not in self.definitions:  # in this release
            return None, "default"
        # The last name with a value wins, so the earlier ones need not even be valid.
        entries = reversed(self.definitions[name].get("vars", []))
        values = ((entry["name"], self.variables.var(entry["name"])) for entry in entries)
        winner = tuple(itertools.islice((pair for pair in values if pair[1] is not None), 1))
        return configured(self.kind, self.plugin, name, winner, tuple(self.variables.keywords.items()))

    def get(self, name: str) -> Any:
        return self.with_origin(name)[0]

    def set_by(self, name: str) -> str | None:
        """The variable or environment variable that keeps ansible.cfg from deciding this option."""
        source, _, variable = str(self.with_origin(name)[1]).partition(": ")
        return variable if source in ("var", "env") else None

    def unknown(self, short_name: str) -> str | None:
        """An option that is set, and that eetune has not classified."""
        others = (name for name in self.definitions if not classified(short_name, name))
        return next((name for name in others if self.with_origin(name)[1] != "default" and self.get(name) is not None), None)
