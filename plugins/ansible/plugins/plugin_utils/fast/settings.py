"""Reads the user's choices for the fast connection."""

from __future__ import annotations

import dataclasses
import json
import os

from ..environment import restore


@dataclasses.dataclass
class Settings:
    binary: str = os.environ.get("EETUNE_BINARY") or "eetune"
    linger: str = os.environ.get("EETUNE_LINGER", "")
    system_ssh: bool = False
    # notes is the file from which the eetune command learns what fell back.
    notes: str = ""
    is_off: bool = os.environ.get("EETUNE_FAST") == "0"
    is_required: bool = os.environ.get("EETUNE_FAST") == "require"


def read_settings() -> Settings:
    """Takes the variables of `eetune run --fast` out of the environment, so that no task sees them."""
    given = json.loads(os.environ.pop("_EETUNE_FAST", "{}"))
    restore(given.pop("restore", {}))
    return Settings(**{name: value for name, value in given.items() if value})


SETTINGS = read_settings()
