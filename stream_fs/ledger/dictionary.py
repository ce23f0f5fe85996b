"""Each column's distinct values, so that the ledger can hold a cell as a 16-bit symbol.

A value is the bits of a float64: a number, or a word's boxed hash. All columns' entries lie in
flat arrays; column c's symbol s is entry `start[c] + s`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_fs.cells import batch
from stream_fs.cells.batch import BOX, FIRST_WORD, PAYLOAD, USUAL_CODES
from stream_fs.kernels.arrays import (
    Bools,
    Floats,
    Ints,
    Levels,
    Symbols,
    index,
    scatter,
    spans,
    starts,
)
from stream_fs.kernels.jit import inlined, kernel, noalloc_kernel
from stream_fs.ledger.dump import Dump, Stored, is_head

# Symbols with a fixed meaning. They are stored, so their numbers cannot change.
MISSING = 0
LIST_SYMBOL = 2
TIME_SYMBOL = 3
OVERFLOW = 4
"""A value that came when the column had no symbol left. This and all later symbols are values."""
ZERO = 5
"""The whole numbers from 0 have the symbols from here to `FIRST`, and need no look-up."""
FIRST = 21
UNCHANGED = 0xFFFF
"""Stands in a keyed record's new row until the old row's symbol is copied over it."""
_NO_ROOM = -1

MOST_SYMBOLS = 0xFFFF
HALF = 1 << 15
"""Half of a column's symbols."""
MOST_NUMBERS = 4096
"""A column with more distinct numbers drops their last bits until it has no more."""

_RESERVED = np.concatenate([BOX + np.arange(ZERO), np.arange(FIRST - ZERO, dtype=float).view("i8")])
_CODES = np.array([np.float32(c) if abs(c) < 65536 else c for c in sorted(USUAL_CODES)], float)
_TILE = 128
_GAP = 8
"""Entries between columns, so that they do not begin powers of two apart and share cache lines."""


class Entries(NamedTuple):
    """How many records hold each value. Those of different records add up, value by value."""

    start: Ints
    size: Ints
    values: Ints
    counts: Ints


class Dictionary:
    def __init__(self) -> None:
        none = np.zeros(0, np.int64)
        self.start, self.size, self.values, self.counts = starts(none), none, none, none
        self.dropped_bits = none
        """How many low bits each column drops from its numbers."""
        self.records = 0
        """How many records are in the counts."""
        self.compacted_size = none
        """Each column's size after its last compaction."""
        self.levels, self.levelled = np.zeros(0, np.uint8), none
        """For the codebook: each entry's level, and how many of each column's have one so far."""
        self._loading: list[tuple[Ints, Ints]] = []
        self._slots: Symbols = np.zeros(0, np.uint16)

    @property
    def entries(self) -> Entries:
        return Entries(self.start, self.size, self.values, self.counts)

    def column(self, column: int) -> slice:
        return slice(self.start[column], self.start[column] + self.size[column])

    def in_use(self, first: Ints | int = 0) -> Ints:
        """The entries in use, column after column, from each column's symbol `first`."""
        return spans(self.start[:-1] + first, self.size - first)

    def known(self, column: int) -> int:
        """How many records have a single value in this column."""
        first = self.start[column]
        return self.records - sum(self.counts[first : first + OVERFLOW].tolist())

    def holds_fractions(self) -> Bools:
        """The columns whose newest value is a fraction, and those that are coarsened already."""
        newest = self.values[self.start[:-1] + self.size - 1].view(np.float64)
        return (newest > np.floor(newest)) | (self.dropped_bits > 0)

    def running_out(self) -> bool:
        """Whether a column is short of symbols, and was not so after its last compaction."""
        return bool(((self.size >= HALF) & (self.compacted_size < HALF // 2)).any())

    def widen(self, columns: int) -> None:
        """The records so far are missing in the new columns."""
        self.compacted_size = np.pad(self.compacted_size, (0, columns))
        used = self.in_use()
        self.dropped_bits = np.pad(self.dropped_bits, (0, columns))
        self._lay_out(
            np.pad(self.size, (0, columns), constant_values=FIRST),
            np.concatenate([self.values[used], np.tile(_RESERVED, columns)]),
            np.pad(self.counts[used], (0, FIRST * columns)),
        )
        self.counts[self.start[-1 - columns : -1] + MISSING] = self.records

    def _lay_out(self, size: Ints, values: Ints, counts: Ints, spare: Ints | int = 0) -> None:
        """Hold just these entries, column after column, with room for `spare` more."""
        room = np.minimum(size + spare, MOST_SYMBOLS) + 1
        self.start, self.size = starts((1 << np.ceil(np.log2(room)).astype(int)) + _GAP), size
        self.values, self.counts = np.zeros((2, self.start[-1]), np.int64)
        used = self.in_use()
        self.values[used], self.counts[used] = values, counts
        self.levels, self.levelled = np.zeros(self.start[-1], np.uint8), np.zeros_like(size)
        self._slots = np.zeros(2 * self.start[-1], np.uint16)
        _index(self.start, self.size, self.values, self._slots)

    def encode(
        self, cells: NDArray[Any], columns: Ints, words: Ints, out: Symbols, keyed: bool = False
    ) -> None:
        """Write the symbols of `cells` into these `columns` of `out`; -1 passes a column over."""
        if cells.dtype.kind != "f" and _in_a_run(columns) and _all_small(cells):
            np.add(cells, ZERO, out=out[:, columns[0] : columns[-1] + 1], casting="unsafe")
            return
        steps = [stride // cells.itemsize for stride in cells.strides]
        extent = (len(cells) - 1) * steps[0] + (len(columns) - 1) * steps[1] + 1
        flat = np.lib.stride_tricks.as_strided(cells, (extent,), (cells.itemsize,), writeable=False)
        done = np.zeros(len(columns), np.int64)
        met = np.zeros((len(columns), min(len(words), len(cells) // 8)), np.uint16)
        while True:
            tables = (self.start, self.size, self.values, self._slots, self.dropped_bits)
            if _encode(flat, steps[0], steps[1], columns, words, keyed, *tables, out, done, met):
                return
            spare, short = self._room - 1 - self.size, (done < len(cells)) & (columns >= 0)
            spare[columns[short]] = np.minimum(6 * self.size[columns[short]], len(cells)) + 1
            self._make_room(spare)

    def _make_room(self, spare: Ints) -> None:
        used = self.in_use()
        self._lay_out(self.size, self.values[used], self.counts[used], spare)

    @property
    def _room(self) -> Ints:
        return np.diff(self.start) - _GAP

    def count(
        self, symbols: Symbols, rows: Ints, weights: Ints, counts: Ints, first_column: int = 0
    ) -> None:
        _count(symbols, rows, weights, self.start[:-1], first_column, counts)

    def compact(self, held: Ints, exact: Bools, erased: Bools) -> Symbols | None:
        """Forget values that no row holds, and coarsen numbers that are too many.

        `held` counts rows by entry. Returns each old entry's new symbol, if anything changed.
        """
        entries = self.in_use(FIRST)
        crowded = (self.size > FIRST + MOST_NUMBERS) & ~exact & ~erased
        for column in np.flatnonzero(crowded).tolist():
            place = self.column(column)
            values = self.values[place][held[place] > 0]
            self.dropped_bits[column] = _bits_to_drop(values, self.dropped_bits[column])
        owners = np.repeat(np.arange(len(self.size)), self.size - FIRST)
        kept = (held[entries] > 0) & ~erased[owners]
        erasable = np.add.reduceat(held, self.start[:-1]) > held[self.start[:-1] + MISSING]
        if kept.all() and not crowded.any() and not erasable[erased].any():
            return None
        old, symbols = self.entries, np.zeros(len(self.values), np.uint16)
        symbols[old.start[:-1, None] + np.arange(FIRST)] = np.outer(~erased, np.arange(FIRST))
        entries, owners = entries[kept], owners[kept]
        width = len(old.size)
        self._lay_out(np.full(width, FIRST), np.tile(_RESERVED, width), np.zeros(1, int))
        symbols[entries] = self.intern(old.values[entries], owners)
        used = spans(old.start[:-1], old.size)
        targets = np.repeat(self.start[:-1], old.size) + symbols[used]
        np.add.at(self.counts, targets, old.counts[used])
        return symbols

    def intern(self, values: Ints, columns: Ints) -> Symbols:
        """The symbol of each value in its column."""
        wanted = np.bincount(columns, minlength=len(self.size))
        if (np.minimum(self.size + wanted, MOST_SYMBOLS) >= self._room).any():
            self._make_room(wanted)
        tables = (self.start, self.size, self.values, self._slots, self.dropped_bits)
        return _intern(values, columns, *tables)

    def dump(self, out: Dump) -> None:
        before = out.since("entries", self.size.copy(), self.size[:0])
        before = np.append(before, np.full(len(self.size) - len(before), FIRST))
        if (added := self.size - before).any():
            out.chunk["entries"] = [added.astype(np.uint16), self.values[self.in_use(before)]]
        self.dump_precision(out)

    def dump_precision(self, out: Dump) -> None:
        bits = self.dropped_bits.astype(np.uint8)
        if out.since("dropped", bits.tobytes(), b"") != bits.tobytes():
            out.chunk["dropped"] = bits

    def load(self, stored: Stored) -> None:
        """The chunks' values are gathered, and added all at once when the head comes."""
        if "entries" in stored:
            added, values = stored["entries"]
            self._loading.append((values, np.repeat(np.arange(len(added)), added)))
        if "dropped" in stored:
            self.dropped_bits = stored["dropped"].astype(np.int64)
        if is_head(stored) and self._loading:
            self.intern(*map(np.concatenate, zip(*self._loading, strict=True)))
            self._loading = []


@inlined
def is_word(value: int) -> bool:
    return value & ~PAYLOAD == BOX


@inlined
def as_number(value: int) -> float:
    return np.int64(value).view(np.float64)


@inlined
def as_value(number: float) -> int:
    """Fractions keep float32's precision, so that a value is the same in every file format."""
    if abs(number) < 65536:
        number = np.float64(np.float32(number))
    return np.float64(number + 0.0).view(np.int64)  # type: ignore[return-value]


@noalloc_kernel
def is_usual_code(number: float) -> bool:
    found = False
    for code in _CODES:
        found |= number == code
    return found


def _in_a_run(columns: Ints) -> bool:
    return columns[0] >= 0 and bool((columns[1:] - columns[:-1] == 1).all())


def _all_small(integers: NDArray[Any]) -> bool:
    return integers.view(f"u{integers.itemsize}").max() < FIRST - ZERO


def _bits_to_drop(values: Ints, least: int) -> int:
    numbers = np.sort(values[values & ~PAYLOAD != BOX])
    differences = numbers[1:] ^ numbers[:-1]
    return next(b for b in range(least, 53) if np.count_nonzero(differences >> b) < MOST_NUMBERS)


@inlined
def _slot(value: int, start: int, room: int, values: Ints, slots: Symbols) -> int:
    mask = 2 * room - 1
    slot = scatter(value) & mask
    while True:
        symbol = slots[index(2 * start + slot)]
        if symbol == 0 or values[index(start + symbol)] == value:
            break
        slot = (slot + 1) & mask
    return index(2 * start + slot)


@inlined
def _symbol(
    value: int, column: int, start: Ints, size: Ints, values: Ints, slots: Symbols, dropped: Ints
) -> int:
    """Find or add a value. `_NO_ROOM` says that the column needs more room first."""
    if dropped[column] and not is_word(value):
        number = as_number(value)  # A code such as 9999 keeps its bits, to be recognised later.
        if number != np.floor(number) or not is_usual_code(number):
            value = value >> dropped[column] << dropped[column]
    room = start[column + 1] - start[column] - _GAP
    slot = _slot(value, start[column], room, values, slots)
    symbol = int(slots[slot])
    if symbol == 0:
        if size[column] == MOST_SYMBOLS:
            symbol = OVERFLOW
        elif size[column] == room:
            symbol = _NO_ROOM
        else:
            symbol = slots[slot] = size[column]
            values[start[column] + symbol] = value
            size[column] += 1
    return symbol


@noalloc_kernel
def _index(start: Ints, size: Ints, values: Ints, slots: Symbols) -> None:
    for column in range(len(size)):
        first, room = start[column], start[column + 1] - start[column] - _GAP
        for symbol in range(ZERO, size[column]):
            slots[_slot(values[first + symbol], first, room, values, slots)] = symbol


@kernel
def _intern(
    new: Ints, columns: Ints, start: Ints, size: Ints, values: Ints, slots: Symbols, dropped: Ints
) -> Symbols:
    symbols = np.empty(len(new), np.uint16)
    for i in range(len(new)):
        value = new[i] if is_word(new[i]) else as_value(as_number(new[i]))
        symbols[i] = _symbol(value, columns[i], start, size, values, slots, dropped)
    return symbols


@noalloc_kernel
def _encode(
    cells: Floats,
    row_step: int,
    column_step: int,
    columns: Ints,
    words: Ints,
    keyed: bool,
    start: Ints,
    size: Ints,
    values: Ints,
    slots: Symbols,
    dropped: Ints,
    out: Symbols,
    done: Ints,
    met: Symbols,
) -> bool:
    """Returns whether every column had room. `done` has the row that each has reached.

    `met` keeps each column's symbols for the first of the `words`, which saves looking them up.
    """
    fitted = True
    for tile in range(0, len(out), _TILE):
        for j in range(len(columns)):
            column = columns[j]
            if column < 0 or done[j] != tile:
                continue
            done[j] = tile + _TILE
            for row in range(tile, min(tile + _TILE, len(out))):
                cell = cells[index(row * row_step + j * column_step)]
                bits: Any = np.float64(cell).view(np.int64)
                word = index(bits - (BOX + FIRST_WORD))
                if word < index(met.shape[1]) and met[index(j), word]:
                    symbol = int(met[index(j), word])
                elif 0 <= cell < FIRST - ZERO and cell == int(cell):
                    symbol = ZERO + int(cell)
                else:
                    payload = bits & PAYLOAD if is_word(bits) else 0
                    if cell == cell or payload >= FIRST_WORD:
                        value = words[payload - FIRST_WORD] if payload else as_value(cell)
                        symbol = _symbol(value, column, start, size, values, slots, dropped)
                        if symbol == _NO_ROOM:
                            done[j], fitted = tile, False
                            break
                        if word < index(met.shape[1]):
                            met[index(j), word] = symbol
                    elif payload == batch.LISTED:
                        symbol = LIST_SYMBOL
                    elif payload == batch.TIMESTAMP:
                        symbol = TIME_SYMBOL
                    elif payload == batch.ABSENT and keyed:
                        symbol = UNCHANGED
                    else:
                        symbol = MISSING
                out[index(row), index(column)] = symbol
    return fitted


@noalloc_kernel
def _count(
    symbols: Symbols, rows: Ints, weights: Ints, start: Ints, first_column: int, counts: Ints
) -> None:
    for i in range(len(rows)):
        row, weight = index(rows[i]), weights[i]
        for column in range(index(first_column), index(len(start))):
            counts[index(start[column] + symbols[row, column])] += weight


@noalloc_kernel
def translate(
    symbols: Symbols, columns: Ints, start: Ints, table: Levels | Symbols, out: Any
) -> None:
    """Fill these `columns` of `out`: column c with `table[start[c] + symbol]`."""
    for row in range(index(len(symbols))):
        for k in range(index(len(columns))):
            column = index(columns[k])
            out[row, column] = table[index(start[column] + symbols[row, column])]
