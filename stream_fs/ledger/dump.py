"""How the parts of a tally are stored: as chunks that are only ever added, and one small head."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

Stored = Mapping[str, Any]
"""A chunk, or the head. Each part takes the entries that it wrote."""


def is_head(stored: Stored) -> bool:
    return "tidy_rows" in stored


class Dump:
    """What one save writes."""

    def __init__(self, saved: dict[str, Any]) -> None:
        self.saved = saved
        """The parts' notes of what earlier saves hold. Empty if this one replaces them all."""
        self.head: dict[str, Any] = {}
        self.chunk: dict[str, Any] = {}
        self.rows: Iterable[dict[str, Any]] = ()
        """Further chunks, which are made one at a time since they are large."""

    def since(self, name: str, now: Any, at_first: Any = 0) -> Any:
        """What was noted under this name at the last save. `now` is noted for the next."""
        before, self.saved[name] = self.saved.get(name, at_first), now
        return before


class Part(Protocol):
    def dump(self, out: Dump) -> None:
        """Write what has changed since the last save."""

    def load(self, stored: Stored) -> None:
        """Called on a new part with each chunk in order, and then with the head."""
