"""Remembers what Ansible works out from a host's facts and variables, which it does again for each task."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ansible.plugins.loader import connection_loader

from ..core import plugins, variables
from ..fast import notes

# Each entry holds a copy of one host's facts, so a large fleet would double the controller's memory.
MOST_FACTS = 200
MOST_TAGGED = 50_000


class Memory(dict[Any, Any]):
    """Once it is full it keeps what it has, as hosts come in turn and would each push out the next one's entry."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self.limit, self.misses = limit, 0

    def recall(self, key: Any, sources: Any, work: Callable[[], Any]) -> Any:
        """The key may hold the ids of sources, which are kept so that no other object gets those."""
        if key in self:
            return self[key][1]
        result = work()
        if len(self) >= self.limit:
            self.misses += 1
            if self.misses < 20 * self.limit:  # by then, much of it is out of date
                return result
            self.clear()
            self.misses = 0
        self[key] = sources, result
        return result


def install() -> None:
    copies, decoded, tagged = Memory(2 * MOST_FACTS), Memory(MOST_FACTS), Memory(MOST_TAGGED)

    def copy_once(copy_facts: Any, facts: Mapping[str, Any]) -> Any:
        """Ansible replaces a fact, and never changes one in place. Which facts it drops depends on its connection plugins."""
        values = list(facts.values())
        key = copy_facts, tuple(facts), tuple(map(id, values)), tuple(plugins.search_path(connection_loader, True))
        if key in copies:
            notes.count("variables")
        return dict(copies.recall(key, values, lambda: copy_facts(facts)))

    def tag_once(tag: Any, value: Any) -> Any:
        if known := tagged.get(key := (tag, id(value))):  # this runs for every variable of every task
            return known[1]
        return tagged.recall(key, value, lambda: tag(value)) if isinstance(value, (str, int)) else tag(value)

    variables.around_facts(copy_once)
    variables.around_decoding(lambda text, decode: dict(decoded.recall(text, None, decode)))
    variables.around_tagging(tag_once)
    variables.share_variables_between_copies()
