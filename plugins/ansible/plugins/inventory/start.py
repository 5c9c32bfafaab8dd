"""An inventory plugin that reads nothing. Ansible loads it before any callback, so the recorder sees the start-up."""

from __future__ import annotations

import contextlib

from ansible.plugins.inventory import BaseInventoryPlugin

with contextlib.suppress(Exception):  # the playbook must run even if the recorder cannot
    from ..plugin_utils.record import recorder  # noqa: F401


class InventoryModule(BaseInventoryPlugin):
    NAME = "eetune.bundled.start"

    def verify_file(self, path: str) -> bool:
        return False
