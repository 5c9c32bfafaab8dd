"""Looks into the parsers of Ansible's command lines."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def flags(parser: Any) -> set[str]:
    return {flag for action in parser._actions for flag in action.option_strings}


def watch(parser: Any, note: Callable[[str, list[str], list[str]], None]) -> None:
    """Has note called with each option's name, spellings and values, once clusters such as -vK are taken apart."""
    convert = parser._get_values

    def noting(action: Any, words: list[str]) -> Any:
        if action.option_strings:
            note(action.dest, action.option_strings, words)
        return convert(action, words)

    parser._get_values = noting
