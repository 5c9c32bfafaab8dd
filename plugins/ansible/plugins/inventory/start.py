"""An inventory plugin that reads nothing. Ansible loads it before any callback, so the recorder sees the start-up.

That is also before Ansible opens any cache.
"""

from __future__ import annotations

import contextlib

from ansible.plugins.inventory import BaseInventoryPlugin

from ..plugin_utils.trial import caches, settings

if settings.IS_TRIAL:
    caches.protect_all()

with contextlib.suppress(Exception):  # the playbook must run even if the recorder cannot
    from ..plugin_utils.record import recorder  # noqa: F401


class InventoryModule(BaseInventoryPlugin):
    NAME = "eetune.bundled.start"

    def verify_file(self, path: str) -> bool:
        return False
