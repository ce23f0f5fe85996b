"""A share of the records, in an ordinary tally, answering in terms of the coordinator's codebook.

A shard numbers its columns and values in its own way. It tells the coordinator what they are, and
gets back a `Translation`.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from stream_fs.cluster.deltas import Delta, Question, delta_of
from stream_fs.engine import Engine
from stream_fs.kernels.arrays import Floats, Ints, Levels, grown
from stream_fs.ledger.columns import Columns
from stream_fs.ledger.dictionary import MISSING, translate
from stream_fs.ledger.ledger import Cursor
from stream_fs.model.results import Totals
from stream_fs.stats.counts import Shape
from stream_fs.tally.local import LocalRecords
from stream_fs.tally.records import Rows

_AT_ONCE = 1 << 12

Code = tuple[str, int]
"""A presence column: the name of its list, and the code's value."""


class Report(NamedTuple):
    """What a shard holds, without its rows."""

    columns: list[str | Code]
    size: Ints
    values: Ints
    """With `counts`, the dictionary's entries, column after column."""
    counts: Ints
    dropped_bits: Ints
    lists: list[str]
    left_out: dict[str, str]
    totals: Totals
    counted: int
    cursor: Cursor
    newest: float
    """Where its time window ends."""
    keyed: bool
    has_patients: bool
    nbytes: int

    @property
    def version(self) -> tuple[Cursor, int, int]:
        return self.cursor, len(self.columns), len(self.left_out)


class Translation(NamedTuple):
    """What a shard's symbols are to the coordinator: in column c, `table[start[c] + symbol]`."""

    columns: Ints
    """The shard's own column, or -1 if it has none, which reads as `MISSING`."""
    start: Ints
    table: NDArray[Any]

    def apply(self, symbols: NDArray[np.uint16], out: NDArray[Any]) -> None:
        sources, start, table = map(np.array, self)  # Ray's arrays are read-only.
        for first in range(0, len(symbols), _AT_ONCE):
            block = symbols[first : first + _AT_ONCE].take(sources, axis=1)
            block[:, sources < 0] = MISSING
            translate(block, np.arange(len(sources)), start, table, out[first:])


class Shards(Protocol):
    """Calls a method of every shard, wherever it is, and returns their answers in order."""

    def each(self, method: str, arguments: Iterable[tuple[Any, ...]]) -> list[Any]: ...


class InProcess(list[Any]):
    """Shards in this process."""

    def each(self, method: str, arguments: Iterable[tuple[Any, ...]]) -> list[Any]:
        return [getattr(s, method)(*given) for s, given in zip(self, arguments, strict=False)]


def columns_of(columns: Columns) -> list[str | Code]:
    """Shards may spell a code differently, so presence columns do not go by name."""
    codes = {c: (columns.names[owner], value) for c, (owner, value) in columns.presence.items()}
    return [codes.get(column, name) for column, name in enumerate(columns.names)]


class Shard:
    def __init__(self, engine: Engine) -> None:
        assert isinstance(engine.records, LocalRecords)
        self.tally, self.records = engine.tally, engine.records
        self._shape = self.tally.codebook.shape
        self._levels: Levels = np.zeros((0, 0), np.uint8)
        """Of its rows, by the coordinator's codebook."""
        self._cursors = [Cursor()]
        """The ledger's, at each round."""

    def report(self) -> Report:
        self.tally.update()
        records, dictionary, columns = self.records, self.records.dictionary, self.records.columns
        entries = dictionary.in_use()
        return Report(
            columns_of(columns),
            dictionary.size.copy(),
            dictionary.values[entries],
            dictionary.counts[entries],
            dictionary.dropped_bits.copy(),
            [columns.names[column] for column in columns.lists],
            columns.left_out,
            records.totals(),
            dictionary.records,
            records.cursor,
            -np.inf if records.window is None else records.window.newest,
            "keys" in records.ledger.arrays,
            records.has_patients,
            records.nbytes + self._levels[: records.ledger.rows].nbytes,
        )

    def expire(self, newest: float) -> bool:
        """Move the window to where the most advanced shard has it. Says whether rows left it."""
        before = self.records.cursor
        self.records.expire(newest)
        return self.records.cursor != before

    def follow(self, codes: Mapping[Code, str], left_out: Mapping[str, str]) -> None:
        """Take on the coordinator's presence columns, and forget the columns that it leaves out."""
        columns = self.records.columns
        had = set(columns_of(columns))
        new = [
            (columns.index[name], value, text)
            for (name, value), text in codes.items()
            if name in had and (name, value) not in had
        ]
        columns.lists += sorted({column for column, *_ in new} - {*columns.lists})
        self.records.add_presence(new)
        if kept := had & left_out.keys() - columns.left_out.keys():
            columns.leave_out({name: why for name, why in left_out.items() if name in kept})
            self.tally.revise()

    def texts(self, words: Sequence[tuple[str, int]]) -> list[str | None]:
        known, text = self.records.columns.index, self.records.words.text
        return [text(known[name], value) if name in known else None for name, value in words]

    def adopt(self, round: int, shape: Shape, to_levels: Translation) -> None:
        """Begin a round. After the first, the rows of earlier rounds keep their levels."""
        if round == 1:
            self._levels = np.zeros((0, len(shape.arity)), np.uint8)
        first, ledger = self._cursors[round - 1].rows, self.records.ledger
        self._shape, self._levels = Shape(*map(np.array, shape)), grown(self._levels, ledger.rows)
        to_levels.apply(ledger.symbols[first : ledger.rows], self._levels[first:])
        self._cursors[round:], self._to_levels = [ledger.cursor], to_levels

    def deltas(self, questions: Sequence[Question]) -> list[Delta]:
        changes = self.records.ledger.changes
        return [
            delta_of(address, self._shape, self._levels, changes(self._cursors[since]))
            for address, since in questions
        ]

    def sample(self, outcome: int, shares: Floats, to_symbols: Translation) -> Rows:
        """A seeded share of each class's rows, in the coordinator's terms."""
        if (own := int(to_symbols.columns[outcome])) < 0:
            return {}
        _, start, levels = self._to_levels
        rows = self.records.labelled(own, levels[start[outcome] : start[outcome + 1]])
        draws = np.random.default_rng(0).random(len(rows))
        rows = rows[draws < shares[self._levels[rows, outcome]]]
        taken = self.records.take(rows, own, levels[start[outcome] : start[outcome + 1]])
        symbols = np.empty((len(rows), len(to_symbols.columns)), np.uint16)
        to_symbols.apply(taken["symbols"], symbols)
        return taken | {"symbols": symbols, "levels": self._levels[rows]}
