"""Keeps eetune's own variables from the tasks."""

from __future__ import annotations

import os


def restore(values: dict[str, str | None]) -> None:
    """Sets back the variables by which eetune had its plugins loaded. None stands for one that was not set."""
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
