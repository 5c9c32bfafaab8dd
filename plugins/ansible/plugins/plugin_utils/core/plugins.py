"""Reads the private parts of Ansible's plugins, and of what loads them."""

from __future__ import annotations

import os
from types import SimpleNamespace
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.collection_loader import _collection_finder


def load_name(plugin: Any) -> str:
    """The name under which a plugin's options are registered."""
    return str(plugin._load_name)


def source_file(plugin: Any) -> str:
    return str(plugin._original_path)


def search_path(loader: Any, with_subfolders: bool) -> list[str]:
    return list(loader._get_paths(subdirs=with_subfolders))


def set_search_path(loader: Any, paths: list[str]) -> bool:
    """Replaces the folders that a loader has from the configuration. Returns whether it now searches them."""
    loader.config, loader._paths = paths, None
    searched = set(map(os.path.realpath, search_path(loader, True)))
    return all(os.path.realpath(path) in searched for path in paths if os.path.isdir(path))


def collection_of(path: str) -> str | None:
    return _collection_finder._get_collection_name_from_path(path)


def playbook_path(playbook: str) -> str:
    """A playbook may be named as NAMESPACE.COLLECTION.NAME."""
    found = _collection_finder._get_collection_playbook_path(playbook)
    return os.fsdecode(found[1]) if found else playbook


def play_context(connection: Any) -> Any:
    return connection._play_context


def shell(connection: Any) -> Any:
    return connection._shell


def pipelines(connection: Any) -> bool:
    return bool(ActionBase._is_pipelining_enabled(SimpleNamespace(_connection=connection), "new"))


def default_control_path(ssh: Any, address: Any, port: Any, user: Any) -> str:
    return str(ssh._create_control_path(address, port, user))


def ssh_arguments(ssh: Any) -> list[str]:
    return [os.fsdecode(word) for word in ssh._build_command("ssh", "ssh")[1:]]


def check_ssh_status(ssh: Any, result: tuple[int, bytes, bytes]) -> None:
    """Raises what the ssh plugin raises for a command's result. It cannot tell a command's status 255 from ssh's own."""
    from ansible.plugins.connection.ssh import _handle_error

    _handle_error(0, b"ssh", result, ssh._play_context.no_log, ssh.host)
