"""Has ansible-playbook's own parser read a command line, and returns each option that was typed."""

from __future__ import annotations

import contextlib
import io
from typing import Any

from ansible.cli.adhoc import AdHocCLI
from ansible.cli.playbook import PlaybookCLI

from ..core import arguments, plugins


def parser_of(kind: Any, argv: list[str]) -> Any:
    cli = kind(argv)
    cli.init_parser()
    return cli.parser


def start(_adhoc: Any, argv: list[str], _folder: str) -> dict[str, Any]:
    parser = parser_of(PlaybookCLI, argv)
    shared, options = arguments.flags(parser_of(AdHocCLI, ["ansible"])), []

    def note(name: str, spellings: list[str], words: list[str]) -> None:
        flag = next((flag for flag in spellings if flag.startswith("--")), spellings[0])
        options.append({"name": name, "word": f"{flag}={words[0]}" if words else flag, "adhoc": flag in shared})

    arguments.watch(parser, note)
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            parsed = parser.parse_args(argv[1:])
    except SystemExit as stop:
        if stop.code:
            return {"refused": True}
        return {"options": options}  # --help or --version
    playbooks = [plugins.playbook_path(name) for name in parsed.args]
    return {"options": options, "typed": parsed.args, "playbooks": playbooks, "forks": parsed.forks}
