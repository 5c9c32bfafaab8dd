"""Knows where Ansible builds a module's payload, and where it keeps that for the rest of a run."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable
from typing import Any

from ansible import constants as C
from ansible.plugins import action

from .hooks import Misfit, wrap

RUN_CACHE = os.path.join(C.DEFAULT_LOCAL_TMP, "ansiballz_cache")


def around_building(run: Callable[[str, Callable[[], bytes]], None]) -> None:
    """Has run called with each module's file, and with a function to call once, which builds the script for the host."""
    signature = inspect.signature(action.modify_module)
    if "module_path" not in signature.parameters:
        raise Misfit("this Ansible's modify_module takes other arguments")

    def building(modify_module: Any, /, *args: Any, **kwargs: Any) -> Any:
        built = []

        def build() -> bytes:
            built.append(modify_module(*args, **kwargs))
            return built[0][0] if isinstance(built[0], tuple) else getattr(built[0], "b_module_data", b"")

        run(str(signature.bind(*args, **kwargs).arguments["module_path"]), build)
        return built[0]

    wrap(action, "modify_module", building)
