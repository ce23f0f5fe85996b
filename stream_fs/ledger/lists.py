"""Cells that hold lists: codes, which become presence features, and candidate labels.

Items are symbols of the list's own column and lie in one pool. A row's entry in the ledger's
`lists` array packs where its items begin and how many they are.
"""

import numpy as np

from stream_fs.kernels.arrays import Ints, Symbols, grown, spans, starts
from stream_fs.ledger.columns import Columns
from stream_fs.ledger.dictionary import LIST_SYMBOL, MISSING, ZERO, Dictionary
from stream_fs.ledger.dump import Dump, Stored
from stream_fs.ledger.ledger import Ledger

_LENGTH_BITS = 24


class Lists:
    def __init__(self, ledger: Ledger, dictionary: Dictionary, columns: Columns) -> None:
        self._ledger, self._dictionary = ledger, dictionary
        self.columns, self.presence = columns.lists, columns.presence
        self.pool: Symbols = np.zeros(0, np.uint16)
        self.size = 0

    @property
    def places(self) -> Ints:
        return self._ledger.array("lists", np.int64, len(self.columns))

    def add(self, rows: Ints, columns: Ints, values: Ints) -> None:
        """Keep these items, which are ordered by row."""
        for column in np.unique(columns).tolist():
            if column not in self.columns:
                self.columns.append(column)
            mine = columns == column
            holders, lengths = np.unique(rows[mine], return_counts=True)
            self._put(
                column, holders, lengths, self._dictionary.intern(values[mine], columns[mine])
            )

    def items(self, column: int, rows: Ints) -> tuple[Ints, Symbols]:
        """The items in these rows: for each, its row's index in `rows`, and its symbol."""
        listed = self._ledger.symbols[rows, column] == LIST_SYMBOL
        places = self.places[rows, self.columns.index(column)] * listed
        lengths = places & (1 << _LENGTH_BITS) - 1
        holders = np.repeat(np.arange(len(rows)), lengths)
        return holders, self.pool[spans(places >> _LENGTH_BITS, lengths)]

    def count(self, rows: Ints, weights: Ints, counts: Ints) -> None:
        for column in self.columns:
            holders, symbols = self.items(column, rows)
            np.add.at(counts, self._dictionary.start[column] + symbols, weights[holders])

    def mark(self, rows: Ints, first_column: int = 0) -> None:
        """Fill in these rows' presence columns. A lone code is a list of one."""
        symbols, dictionary = self._ledger.symbols, self._dictionary
        for source in self.columns:
            codes = {
                value: column
                for column, (owner, value) in self.presence.items()
                if owner == source and column >= first_column
            }
            if not codes:
                continue
            values = dictionary.values[dictionary.column(source)]
            column_of = np.full(len(values), -1)
            shown = np.flatnonzero(np.isin(values, list(codes)))
            column_of[shown] = [codes[value] for value in values[shown].tolist()]
            own = symbols[rows, source]
            symbols[rows[:, None], list(codes.values())] = np.where(own > MISSING, ZERO, own)[
                :, None
            ]
            holders, items = self.items(source, rows)
            holders = np.concatenate([rows[holders], rows])
            columns = column_of[np.concatenate([items, own])]
            symbols[holders[columns >= 0], columns[columns >= 0]] = ZERO + 1

    def repack(self, old_start: Ints, new_symbols: Symbols | None) -> None:
        """Keep only the items of the ledger's rows, under the dictionary's new symbols."""
        rows = np.arange(self._ledger.rows)
        found = [self.items(column, rows) for column in self.columns]
        self.pool, self.size = np.zeros(0, np.uint16), 0
        for column, (holders, symbols) in zip(self.columns, found, strict=True):
            if new_symbols is not None:
                symbols = new_symbols[old_start[column] + symbols]
            self._put(column, rows, np.bincount(holders, minlength=len(rows)), symbols)

    def _put(self, column: int, rows: Ints, lengths: Ints, symbols: Symbols) -> None:
        firsts = self.size + starts(lengths)[:-1]
        self.places[rows, self.columns.index(column)] = firsts << _LENGTH_BITS | lengths
        self._append(symbols)

    def _append(self, symbols: Symbols) -> None:
        self.pool = grown(self.pool, self.size + len(symbols))
        self.pool[self.size : self.size + len(symbols)] = symbols
        self.size += len(symbols)

    def dump(self, out: Dump) -> None:
        now = self.size, len(self.columns)
        if (before := out.since("lists", now, (0, 0))) != now:
            out.chunk["lists"] = [self.columns, self.pool[before[0] : self.size]]

    def load(self, stored: Stored) -> None:
        if "lists" in stored:
            self.columns[:], items = stored["lists"]
            self._append(items)
