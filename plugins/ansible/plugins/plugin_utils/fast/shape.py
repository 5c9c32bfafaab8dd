"""Learns what Ansible puts around a command, from the command line that it builds around a made-up word."""

from __future__ import annotations

import secrets
from typing import NamedTuple

# A word with a space is always quoted, and the quote within it shows how often.
HALVES = f"{secrets.token_hex(8)} ", secrets.token_hex(8)
WORD = "'".join(HALVES)
QUOTE_IN_QUOTES = """'"'"'"""
MOST_LAYERS = 5


class Shape(NamedTuple):
    before: str
    # layers says how many pairs of single quotes stand around the command.
    layers: int
    after: str

    def around(self, command: str) -> str:
        for _ in range(self.layers):
            command = command.replace("'", QUOTE_IN_QUOTES)
        return self.before + command + self.after


def learn(line: str) -> Shape | None:
    """line was built around WORD. The result is None if it does not hold that exactly once, in quotes."""
    before, _, rest = line.partition(HALVES[0])
    after = rest.partition(HALVES[1])[2]
    shapes = (Shape(before, layers, after) for layers in range(1, MOST_LAYERS + 1))
    return next((shape for shape in shapes if shape.around(WORD) == line and HALVES[0] not in after), None)
