"""A share of the records, in an ordinary tally, answering in terms of the coordinator's codebook.

A shard numbers its columns and values in its own way. It tells the coordinator what they are, and
gets back a `Translation`.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from stream_fs.cluster.deltas import Delta, delta_of
from stream_fs.cluster.tree import Question
from stream_fs.codebook import rules
from stream_fs.kernels.arrays import Ints, Levels, Symbols, grown, index
from stream_fs.kernels.jit import noalloc_kernel
from stream_fs.ledger.dictionary import LISTED, OVERFLOW
from stream_fs.ledger.ledger import COUNTED, Cursor
from stream_fs.model.results import Totals
from stream_fs.stats.counts import Shape
from stream_fs.tally.tally import Tally

Code = tuple[str, int]
"""A presence column: the name of its list, and the code's value."""


class Report(NamedTuple):
    """What a shard holds, without its rows."""

    columns: list[str | Code]
    size: Ints
    values: Ints
    """With `counts`, the dictionary's entries, column after column."""
    counts: Ints
    dropped: Ints
    lists: list[str]
    left_out: dict[str, str]
    totals: Totals
    counted: int
    cursor: Cursor
    tidyings: int
    newest: float
    """Where its time window ends."""
    extent: object
    keyed: bool
    nbytes: int


class Translation(NamedTuple):
    """For each of the coordinator's columns: `meanings[start + symbol]`."""

    columns: Ints
    """The shard's own column, or -1 if it has none, which reads as symbol 0."""
    starts: Ints
    meanings: NDArray[Any]


class Shards(Protocol):
    """Calls a method of every shard, wherever it is, and returns their answers in order."""

    def each(self, method: str, arguments: Iterable[tuple[Any, ...]]) -> list[Any]: ...


class Here(list["Shard"]):
    """Shards in this process."""

    def each(self, method: str, arguments: Iterable[tuple[Any, ...]]) -> list[Any]:
        return [getattr(s, method)(*given) for s, given in zip(self, arguments, strict=False)]


def columns_of(tally: Tally) -> list[str | Code]:
    """Shards may spell a code differently, so presence columns do not go by name."""
    names, presence = tally.columns.names, tally.intake.lists.presence
    codes = {column: (names[owner], value) for column, (owner, value) in presence.items()}
    return [codes.get(column, name) for column, name in enumerate(names)]


class Shard:
    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self._shape = tally.codebook.shape
        self._levels: Levels = np.zeros((0, 0), np.uint8)
        self._cursors = [Cursor()]
        """The ledger's, at each round."""

    def report(self) -> Report:
        tally, intake = self.tally, self.tally.intake
        tally.settle()
        dictionary, entries = intake.dictionary, intake.dictionary.entries()
        return Report(
            columns_of(tally),
            dictionary.size.copy(),
            dictionary.values[entries],
            dictionary.counts[entries],
            dictionary.dropped.copy(),
            [tally.columns.names[column] for column in intake.lists.columns],
            dict(tally.columns.left_out),
            tally.totals(),
            intake.counted,
            tally.ledger.cursor,
            intake.tidyings,
            -np.inf if intake.window is None else intake.window.newest,
            self.extent,
            "keys" in tally.ledger.arrays,
            tally.ledger.nbytes + self._levels[: tally.ledger.rows].nbytes,
        )

    @property
    def extent(self) -> object:
        """Changes whenever what it holds does."""
        tally, columns = self.tally, self.tally.columns
        return tally.ledger.cursor, tally.intake.tidyings, len(columns.names), len(columns.left_out)

    def expire(self, newest: float) -> Report:
        """Move the window to where the most advanced shard has it."""
        intake = self.tally.intake
        assert intake.window is not None
        intake.window.newest = newest
        intake.ledger.kill(expired := intake.window.expired())
        intake.fates["expired"] += len(expired)
        intake.count()
        return self.report()

    def follow(self, codes: Mapping[Code, str], left_out: Mapping[str, str]) -> Report:
        """Take on the coordinator's presence columns, and forget the columns that it leaves out."""
        tally, intake, columns = self.tally, self.tally.intake, self.tally.columns
        had = set(columns_of(tally))
        new = [
            (columns.index[name], value, text)
            for (name, value), text in codes.items()
            if name in had and (name, value) not in had
        ]
        intake.lists.columns += sorted({column for column, *_ in new} - {*intake.lists.columns})
        intake.add_presence(new)
        kept = [
            columns.index[name]
            for name in left_out.keys() & had
            if not columns.flags[columns.index[name]] & rules.IS_OUT
        ]
        for column in kept:
            columns.leave_out(column, left_out[columns.names[column]])
        if kept:
            tally.revise()
        return self.report()

    def texts(self, words: Sequence[tuple[str, int]]) -> list[str | None]:
        known, text = self.tally.columns.index, self.tally.intake.words.text
        return [text(known[name], value) if name in known else None for name, value in words]

    def adopt(self, round: int, shape: Shape, to_levels: Translation) -> None:
        """Begin a round. After the first, the rows of earlier rounds keep their levels."""
        if round == 1:
            self._levels = np.zeros((0, len(shape.arity)), np.uint8)
        first, cursor = self._cursors[round - 1].rows, self.tally.ledger.cursor
        self._shape, self._levels = Shape(*map(np.array, shape)), grown(self._levels, cursor.rows)
        self._translate(np.arange(first, cursor.rows), to_levels, self._levels[first:])
        self._cursors[round:] = [cursor]

    def deltas(self, questions: Sequence[Question]) -> list[Delta]:
        changes = self.tally.ledger.changes
        return [
            delta_of(address, self._shape, self._levels, changes(self._cursors[since]))
            for address, since in questions
        ]

    def sample(
        self, outcome: int, share: float, to_symbols: Translation
    ) -> tuple[Symbols, Ints, Ints]:
        """A seeded share of the rows that have an outcome, and their candidate labels."""
        ledger, lists = self.tally.ledger, self.tally.intake.lists
        own = int(to_symbols.columns[outcome])
        rows = holders = values = np.zeros(0, np.int64)
        if own >= 0:
            rows = ledger.where(COUNTED)
            outcomes = ledger.symbols[rows, own]
            rows = rows[(outcomes >= OVERFLOW) | (outcomes == LISTED)]
            rows = rows[np.random.default_rng(0).random(len(rows)) < share]
        if own in lists.columns:
            dictionary, (holders, items) = self.tally.intake.dictionary, lists.items(own, rows)
            values = dictionary.values[dictionary.start[own] + items]
        symbols = np.empty((len(rows), len(to_symbols.columns)), np.uint16)
        self._translate(rows, to_symbols, symbols)
        return symbols, holders, values

    def _translate(self, rows: Ints, translation: Translation, out: NDArray[Any]) -> None:
        columns, starts, meanings = map(np.array, translation)  # Ray's arrays are read-only.
        _translate(self.tally.ledger.symbols, rows, columns, starts, meanings, out)


@noalloc_kernel
def _translate(
    symbols: Symbols, rows: Ints, columns: Ints, starts: Ints, meanings: Levels, out: Levels
) -> None:
    for i in range(len(rows)):
        for k in range(len(columns)):
            symbol = symbols[index(rows[i]), index(columns[k])] if columns[k] >= 0 else 0
            out[i, k] = meanings[index(starts[k] + symbol)]
