"""A fact cache for one run: memory, starting with the facts that eetune has just gathered."""

from __future__ import annotations

import json
import os
from typing import Any

from ansible.plugins.cache.memory import CacheModule as Memory

DOCUMENTATION = """
name: eetune_prefetched
short_description: Facts that eetune gathered for this run
description: Facts that eetune gathered for this run.
"""


class CacheModule(Memory):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        path = os.path.join(os.path.dirname(os.path.abspath(__file__)), "facts.json")
        if os.path.exists(path):
            with open(path, encoding="utf-8") as file:
                self._cache.update(json.load(file))
            # Gone at once: it may hold secrets, and an Ansible that a task starts must not use it.
            os.unlink(path)
