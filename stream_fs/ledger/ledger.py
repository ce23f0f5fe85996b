"""Each record once, as a row of symbols.

Rows are only ever appended. A record that changes gets a new row and its old row is killed, so
whoever keeps counts can catch up from a cursor: add the rows since, subtract the kills since.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from stream_fs.kernels.arrays import Ints, Levels, Symbols, grown
from stream_fs.kernels.jit import kernel

COUNTED = 1
BARE = 2
"""A keyed record that has an outcome but no features yet."""
DEAD = 4
"""Added to one of the above."""

_AT_ONCE = 1 << 16


class Cursor(NamedTuple):
    rows: int = 0
    kills: int = 0


class Ledger:
    def __init__(self) -> None:
        self.rows = 0
        self.dead_rows = 0
        self._reserved = 0
        """Where the batch in progress ends. Its rows are written before `rows` includes them."""
        self.kills: Ints = np.zeros(0, np.int64)
        self.arrays: dict[str, NDArray[Any]] = {
            "symbols": np.zeros((0, 0), np.uint16),
            "levels": np.zeros((0, 0), np.uint8),
            "state": np.zeros(0, np.uint8),
        }
        """Everything that is kept for each row. All have spare rows, and may have spare columns."""

    @classmethod
    def of_levels(cls, levels: Levels) -> "Ledger":
        """Rows that are only to be counted."""
        ledger = cls()
        ledger.rows = len(levels)
        ledger.arrays.update(levels=levels, state=np.full(len(levels), COUNTED, np.uint8))
        return ledger

    @property
    def symbols(self) -> Symbols:
        return self.arrays["symbols"]

    @property
    def levels(self) -> Levels:
        """The symbols as the codebook reads them. Derived, and never stored."""
        return self.arrays["levels"]

    @property
    def state(self) -> NDArray[np.uint8]:
        return self.arrays["state"]

    @property
    def held(self) -> int:
        return self.rows - self.dead_rows

    @property
    def cursor(self) -> Cursor:
        return Cursor(self.rows, self.dead_rows)

    @property
    def nbytes(self) -> int:
        return sum(array[: self.rows].nbytes for array in self.arrays.values())

    def array(self, name: str, dtype: DTypeLike, width: int | None = None) -> NDArray[Any]:
        """The array of this name, made or widened with zeros if need be."""
        old = self.arrays.get(name)
        if old is None or (width is not None and old.shape[1] < width):
            shape = () if width is None else (width + (width // 8 if self.rows else 0),)
            self.arrays[name] = np.zeros((len(self.state), *shape), dtype)
            if old is not None:
                used = max(self.rows, self._reserved)
                self.arrays[name][:used, : old.shape[1]] = old[:used]
        return self.arrays[name]

    def reserve(self, rows: int) -> None:
        self._reserved = self.rows + rows
        if self._reserved > len(self.state):
            for name in self.arrays:
                self.arrays[name] = grown(self.arrays[name][: self.rows], self._reserved)

    def kill(self, rows: Ints) -> None:
        self.state[rows] |= DEAD
        self.kills = grown(self.kills, self.dead_rows + len(rows))
        self.kills[self.dead_rows : self.dead_rows + len(rows)] = rows
        self.dead_rows += len(rows)

    def changes(self, since: Cursor) -> Iterator[tuple[Ints, Ints]]:
        """The rows that have left the counts, with weight -1, and that have joined, with 1."""
        kills = self.kills[since.kills : self.dead_rows]
        for first in range(since.rows, max(self.rows, since.rows + 1), _AT_ONCE):
            yield _changes(self.state, first, min(first + _AT_ONCE, self.rows), kills)
            kills = kills[:0]

    def where(self, state: int) -> Ints:
        return np.flatnonzero(self.state[: self.rows] == state)

    def drop_dead(self) -> None:
        """Close up the rows. Every cursor is void afterwards."""
        alive = np.flatnonzero(self.state[: self.rows] < DEAD)
        for array in self.arrays.values():
            for first in range(0, len(alive), _AT_ONCE):
                moved = alive[first : first + _AT_ONCE]
                array[first : first + len(moved)] = array[moved]
            array[len(alive) : self.rows] = 0
        self.rows, self.dead_rows = len(alive), 0


@kernel
def _changes(state: NDArray[np.uint8], first: int, end: int, kills: Ints) -> tuple[Ints, Ints]:
    rows = np.empty(len(kills) + end - first, np.int64)
    weights = np.empty(len(rows), np.int64)
    count = 0
    for row in kills:
        rows[count], weights[count] = row, -1
        count += row < first and state[row] == COUNTED + DEAD
    for row in range(first, end):
        rows[count], weights[count] = row, 1
        count += state[row] == COUNTED
    return rows[:count], weights[:count]
