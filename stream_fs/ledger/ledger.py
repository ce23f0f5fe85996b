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
from stream_fs.ledger.dump import Dump, Stored

COUNTED = 1
BARE = 2
"""A keyed record that has an outcome but no features yet."""
DEAD = 4
"""Added to one of the above."""

_AT_ONCE = 1 << 16
_CELLS_IN_CHUNK = 1 << 23


class Cursor(NamedTuple):
    """A version of the records. Whatever is derived from them notes the one that it reflects."""

    rows: int = 0
    kills: int = 0
    generation: int = 0
    """Rises when compaction moves rows or symbols. Nothing catches up across generations."""

    @property
    def held(self) -> int:
        return self.rows - self.kills


class Ledger:
    def __init__(self) -> None:
        self.rows = self.dead_rows = self.generation = self.width = 0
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
    def cursor(self) -> Cursor:
        return Cursor(self.rows, self.dead_rows, self.generation)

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

    def widen(self, width: int) -> None:
        self.width = width
        self.array("symbols", np.uint16, width)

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

    def compact(self) -> None:
        """Begin a new generation, without the dead rows."""
        self.generation += 1
        if not self.dead_rows:
            return
        alive = np.flatnonzero(self.state[: self.rows] < DEAD)
        for array in self.arrays.values():
            for first in range(0, len(alive), _AT_ONCE):
                moved = alive[first : first + _AT_ONCE]
                array[first : first + len(moved)] = array[moved]
            array[len(alive) : self.rows] = 0
        self.rows, self.dead_rows = len(alive), 0

    def dump(self, out: Dump) -> None:
        out.head |= {"rows": self.rows, "generation": self.generation}
        since = out.since("cursor", self.cursor, Cursor())
        if since.kills < self.dead_rows:
            out.chunk["kills"] = self.kills[since.kills : self.dead_rows]
        out.rows = self._chunks(since)

    def _chunks(self, since: Cursor) -> Iterator[dict[str, Any]]:
        """A symbol's high byte is stored only in columns that need it."""
        step = max(_CELLS_IN_CHUNK // max(self.width, 1), 1)
        for first in range(since.rows, self.rows, step):
            end = min(first + step, self.rows)
            rows = {name: a[first:end] for name, a in self.arrays.items() if name != "levels"}
            symbols = rows.pop("symbols")[:, : self.width]
            wide = np.flatnonzero(symbols.max(axis=0) > 255)
            high = (symbols[:, wide] >> 8).astype(np.uint8)
            yield {"low": symbols.astype(np.uint8), "wide": wide, "high": high, "rows": rows}

    def load(self, stored: Stored) -> None:
        """All rows must have been reserved, since a kill may be stored ahead of its row."""
        self.generation = stored.get("generation", 0)
        if "low" in stored:
            count, width = stored["low"].shape
            rows, high = slice(self.rows, self.rows + count), 2 * stored["wide"] + np.little_endian
            self.widen(width)
            self.symbols[rows, :width] = stored["low"]
            self.symbols.view(np.uint8)[rows, high] = stored["high"]
            for name, part in stored["rows"].items():
                array = self.array(name, part.dtype, *part.shape[1:])
                array[(rows, *map(slice, part.shape[1:]))] = part
            self.rows += count
        if "kills" in stored:
            self.kill(stored["kills"])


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
