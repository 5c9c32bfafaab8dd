"""Times calls of functions, and keeps the times in a tree of which call was made within which."""

from __future__ import annotations

import functools
from collections.abc import Callable
from threading import get_ident
from time import monotonic
from typing import Any

# A label has a call's kind of work, and what it works on, such as a plugin or a template.
Label = tuple[str, Any]


class Span:
    """All calls with one label that were made within the same calls. Its seconds leave out those of the inner spans."""

    __slots__ = ("count", "inner", "label", "outer", "seconds")

    def __init__(self, label: Label, outer: Span | None) -> None:
        self.label, self.outer, self.seconds, self.count = label, outer, 0.0, 0
        self.inner: dict[Label, Span] = {}

    def enter(self, label: Label) -> Span:
        return self.inner.get(label) or self.inner.setdefault(label, Span(label, self))

    def total(self) -> float:
        return self.seconds + sum(span.total() for span in self.inner.values())


class Clock:
    """Follows one thread. Each moment counts for the innermost call that is open."""

    def __init__(self) -> None:
        self.last, self.thread = monotonic(), get_ident()
        self.root = self.open = Span(("controller", ""), None)

    def forked(self) -> None:
        """A new process keeps only the call that has forked it."""
        self.root, self.thread = self.open, get_ident()

    def give_to(self, span: Span) -> None:
        """Gives a span the time since a call last began or ended."""
        now = monotonic()
        span.seconds += now - self.last
        self.last = now

    def clear(self) -> None:
        """Drops all times, and all spans but the open ones."""
        span = self.open
        span.seconds, span.count, span.inner = 0.0, 0, {}
        while outer := span.outer:
            outer.seconds, outer.count, outer.inner = 0.0, 0, {span.label: span}
            span = outer

    def timed(self, function: Callable[..., Any], label: Label | Callable[..., Label | None]) -> Callable[..., Any]:
        """label may be a function of a call's arguments, which returns None for a call that is not to be timed."""
        fixed = None if callable(label) else label

        # This runs hundreds of times for each task, so it calls as little as it can.
        @functools.wraps(function)
        def timing(*args: Any, **kwargs: Any) -> Any:
            try:
                found = get_ident() == self.thread and (fixed or label(*args, **kwargs))  # type: ignore[operator]
            except Exception:  # this Ansible passes other arguments
                found = None
            if not found:
                return function(*args, **kwargs)
            outer = self.open
            span = outer.inner.get(found) or outer.enter(found)
            now = monotonic()
            outer.seconds += now - self.last
            self.open, self.last = span, now
            try:
                result = function(*args, **kwargs)
                span.count += 1
                return result
            finally:
                now = monotonic()
                span.seconds += now - self.last
                self.open, self.last = outer, now

        timing.eetune_clock = self  # type: ignore[attr-defined]
        return timing
