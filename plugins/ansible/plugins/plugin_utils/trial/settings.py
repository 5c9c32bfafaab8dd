"""What eetune asks of one trial of a playbook. The variable is taken away, so that tasks do not see it."""

from __future__ import annotations

import json
import os

_asked = json.loads(os.environ.pop("_EETUNE_TRIAL", "null"))

IS_TRIAL = _asked is not None
# Whether probes of the routes take the place of the tasks.
ROUTES: bool = IS_TRIAL and _asked["routes"]
# The places of the tasks that stay beside those probes, as they only set variables.
SETTERS: set[str] = set(IS_TRIAL and _asked["setters"] or ())
# A folder in which inventory plugins keep their answers until the next trial, if any.
INVENTORY_CACHE: str = _asked["inventory_cache"] if IS_TRIAL else ""
