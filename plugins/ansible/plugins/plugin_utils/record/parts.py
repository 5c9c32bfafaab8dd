"""Adds a tree of timed calls up by kind of work, and by the plugin, variable or file that caused it."""

from __future__ import annotations

import os
from typing import Any

from ..core.activity import STARTING_WORKER
from ..core.origin import short
from .clock import Span
from .task_details import loop_variable, mentions
from .variables import Variables

# The kinds that are given as one number each, unless a part has a name. facts/play has the same list.
WORK = frozenset(
    "fork variables facts fact-cache template compile keywords plugins build include scheduling results callback action".split()  # noqa: SIM905
)
# All that is done within a call of one of these kinds counts as that kind, but for the kinds that are listed with it.
ENCLOSING = {
    "vault": (),
    "callback": ("callback",),
    "lookup": ("vault",),
    "pause": (),
    "inventory": ("inventory-host", "vault"),
    "inventory-host": (),
    "include": ("yaml", "vault", "lookup", "callback"),
    "plugins": ("yaml",),
    "build": ("connection",),
    "yaml": ("vault",),
    "facts": (),
    "fact-cache": ("fact-cache",),
    "module": ("login",),
    "login": (),
    "upload": (),
    "cleanup": (),
    "transfer": (),
    "variables": ("facts", "fact-cache", "template", "yaml", "vault", "lookup"),
}
# These calls only say what the connection is used for within them.
STAGES = ("build", "execute", "prepare", "cleanup")
# A name is kept for a part with this share of a process's work. The rest would treble a recording's size.
LEAST_NAMED = 0.02
NO_VARIABLE = ("", "")

Key = tuple[str, str, tuple[str, str]]


class Tally:
    def __init__(self, variables: Variables, task: Any = None, action: str = "") -> None:
        self.variables, self.action = variables, action
        self.item = loop_variable(task) if task is not None and task.loop is not None else ""
        # The seconds and the count, by kind, name, and the variable with its place.
        self.parts: dict[Key, list[float]] = {}
        # A worker's report comes in the middle of a call, whose seconds the clock has not added yet.
        self.open: Span | None = None
        self.open_seconds, self.doing = 0.0, "controller"
        # Of a variable with several templates, only the first counts how often the variable was worked out.
        self.first_texts: dict[tuple[str, str], str] = {}
        self.uploads = False

    def add(self, root: Span, kind: str) -> Tally:
        self.walk(root, (kind, "", NO_VARIABLE), 0, "", ())
        return self

    def add_callback(self, name: str, seconds: float) -> None:
        self.count(("callback", name, NO_VARIABLE), seconds, 1)

    def has(self, kind: str) -> bool:
        return (kind, "", NO_VARIABLE) in self.parts

    def count(self, key: Key, seconds: float, count: int) -> None:
        if part := self.parts.get(key):
            part[0] += seconds
            part[1] += count
        else:
            self.parts[key] = [seconds, count]

    def walk(self, span: Span, key: Key, count: int, stage: str, texts: tuple[str, ...]) -> None:
        """key is what the span counts as. texts are the templates that are being rendered around it."""
        self.count(key, span.seconds, count)
        if span is self.open:
            self.count(key, self.open_seconds, 0)
            self.doing = key[0]
        allowed = ENCLOSING.get(key[0])
        for inner in list(span.inner.values()):  # the clock's own thread may be adding to it
            kind, name = inner.label
            if allowed is not None and kind not in allowed:
                self.walk(inner, key, 0, stage, texts)
            elif inner.label == STARTING_WORKER:  # the worker tells of all that was tried before the fork
                self.count(("fork", "", NO_VARIABLE), inner.total(), 0)
            elif kind == "template" and name:
                self.walk(inner, *self.template(inner, key[2]), stage, (*texts, name))
            elif kind in STAGES:
                self.uploads = has_call(inner, ("connection", "put_file")) if kind == "execute" else self.uploads
                within = stage if kind == "prepare" and stage != "execute" else kind
                self.walk(inner, ("build" if kind == "build" else "action", "", NO_VARIABLE), 0, within, texts)
            else:
                inner_key = self.key_of(kind, name, key[2], stage, texts)
                self.walk(inner, inner_key, 0 if kind in ("login", "compile", "template") else inner.count, stage, texts)

    def key_of(self, kind: str, name: Any, variable: tuple[str, str], stage: str, texts: tuple[str, ...]) -> Key:
        if kind in ("template", "compile"):
            return kind, "", variable
        if kind == "lookup":  # the innermost variable is the one that holds it
            return kind, name, next(filter(None, map(self.variables.find, reversed(texts))), NO_VARIABLE)
        if kind == "connection":
            return self.on_connection(name, stage), "", NO_VARIABLE
        if kind == "yaml":
            return kind, short(os.fsdecode(name)) if name and os.path.isabs(name) else "", NO_VARIABLE
        if kind in ("action", "polling"):
            return "pause" if self.action == "pause" else "action", "", NO_VARIABLE
        return kind, name, NO_VARIABLE

    def on_connection(self, method: str, stage: str) -> str:
        """A module is run by _execute_module itself, and raw or a script by its action. Any other command prepares for one."""
        if method == "exec_command" and (stage == "execute" or not stage and self.action in ("raw", "script")):
            return "module"
        if stage == "cleanup":
            return "cleanup"
        return "upload" if stage in ("execute", "prepare") and self.uploads else "transfer"

    def template(self, span: Span, variable: tuple[str, str]) -> tuple[Key, int]:
        """A template counts for the outermost variable that is the same for all items, as set_fact would spare all within it."""
        text = span.label[1]
        if variable == NO_VARIABLE and (found := self.variables.find(text, span)) and not (self.item and reads(span, self.item)):
            return ("template", "", found), span.count if self.first_texts.setdefault(found, text) == text else 0
        return ("template", "", variable), 0

    def fields(self, files: list[tuple[str, float]], hidden: bool = False) -> dict[str, Any]:
        """Returns an event's fields. files have the shares of the work on variables that each file is to blame for."""
        if merging := self.parts.get(("variables", "", NO_VARIABLE)):
            whole = merging[0]
            for file, share in files:
                merging[0] -= whole * share
                self.count(("variables", file, NO_VARIABLE), whole * share, 1)
        least = LEAST_NAMED * sum(part[0] for key, part in self.parts.items() if key[0] in WORK)
        work: dict[str, float] = {}
        parts = []
        for (kind, name, (variable, where)), (seconds, count) in self.parts.items():
            is_named = (name or variable) and not hidden
            if kind in WORK and not (is_named and seconds >= least):
                work[kind] = work.get(kind, 0) + seconds
            elif kind == "yaml" and seconds < least:  # a file that Ansible has read before
                work["variables"] = work.get("variables", 0) + seconds
            elif kind != "idle" and seconds >= 0.00005:
                part = {"kind": kind, "ms": round(1000 * seconds, 1), "count": count}
                if is_named:
                    part.update(
                        {field: text for field, text in (("name", name), ("variable", variable), ("where", where)) if text}
                    )
                parts.append(part)
        return {"parts": parts, "work": {kind: ms for kind, seconds in work.items() if (ms := round(1000 * seconds, 1))}}


def has_call(span: Span, label: Any) -> bool:
    return span.label == label or any(has_call(inner, label) for inner in list(span.inner.values()))


def reads(span: Span, name: str) -> bool:
    """Whether a template, or one within it, may read a variable."""
    kind, text = span.label
    return kind == "template" and mentions(text, name) or any(reads(inner, name) for inner in list(span.inner.values()))
