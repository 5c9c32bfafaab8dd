"""Has ansible-playbook's own parser read a command line, and returns each option that was typed."""

from __future__ import annotations

import argparse
import contextlib
import io
import os
from typing import Any

from ansible.cli.adhoc import AdHocCLI
from ansible.cli.playbook import PlaybookCLI
from ansible.utils.collection_loader._collection_finder import _get_collection_playbook_path


def parser_of(kind: Any, argv: list[str]) -> Any:
    cli = kind(argv)
    cli.init_parser()
    return cli.parser


def path_of(playbook: str) -> str:
    """A playbook may be named as NAMESPACE.COLLECTION.NAME."""
    found = _get_collection_playbook_path(playbook)
    return os.fsdecode(found[1]) if found else playbook


def start(_adhoc: Any, argv: list[str], _folder: str) -> dict[str, Any]:
    parser = parser_of(PlaybookCLI, argv)
    shared = {flag for action in parser_of(AdHocCLI, ["ansible"])._actions for flag in action.option_strings}
    options, convert = [], parser._get_values

    # argparse calls this for each option, once abbreviations and clusters such as -vK are taken apart.
    def note(action: argparse.Action, words: list[str]) -> Any:
        flags = [flag for flag in action.option_strings if flag.startswith("--")] or action.option_strings
        if flags:
            word = f"{flags[0]}={words[0]}" if words else flags[0]
            options.append({"name": action.dest, "word": word, "adhoc": flags[0] in shared})
        return convert(action, words)

    parser._get_values = note
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            parsed = parser.parse_args(argv[1:])
    except SystemExit as stop:
        if stop.code:
            return {"refused": True}
        return {"options": options}  # --help or --version
    return {"options": options, "typed": parsed.args, "playbooks": [path_of(name) for name in parsed.args], "forks": parsed.forks}
