"""Makes a `Batch` from a table of raw values, reading each distinct value once."""

import struct
import weakref
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_fs.cells.batch import BOX, FIRST_WORD, LISTED, Batch, Items, box, payloads
from stream_fs.cells.limits import Unreadable
from stream_fs.cells.reshaping import (
    named_as_in_settings,
    with_omitted_as_blank,
    with_pressures_split,
)
from stream_fs.cells.rules import plan_for, read_key, read_patients, read_time
from stream_fs.cells.table import NUMERIC, Coded, RawColumn, RawTable, Sparse, Timestamps, values_of
from stream_fs.cells.values import ABSENT_CELL, MISSING, Meaning, Rule, read_value
from stream_fs.model.errors import InputError
from stream_fs.model.schema import patient_column
from stream_fs.model.settings import Reading

Cells = NDArray[np.float64]

_FIRST_LIST = 1 << 40
"""Until the batch is finished, a list's cell boxes its index, counted from here."""
_NUMBERS = {float, int, bool, type(None)}


def to_batch(table: RawTable, reading: Reading) -> Batch:
    """Interpret a table's values, each by the rule for its column."""
    table = named_as_in_settings(table, reading)
    if reading.blank_is_no:
        table = with_omitted_as_blank(table, reading.blank_is_no)
    plan = plan_for(table.names, reading, table.from_messages)
    if plan.pressures:
        table = with_pressures_split(table, plan.pressures, reading)
        plan = plan_for(table.names, reading, table.from_messages)
    names, columns, reader = table.names, table.columns, _CellReader(table.length)
    kept, left_out = plan.rules, plan.left_out
    if commas := table.decimal_commas:
        kept = {at: replace(rule, decimal_comma=names[at] in commas) for at, rule in kept.items()}
    if plan.keeps_numbers and isinstance(columns, np.ndarray) and columns.dtype.kind in NUMERIC:
        cells = columns.T
    elif any(isinstance(columns[at], Coded) for at in kept):
        # The cells will be float64, so each column can go straight to its place.
        cells = np.empty((table.length, len(kept)), order="F")
        for place, (at, rule) in enumerate(kept.items()):
            cells[:, place] = reader.column(columns[at], rule)
    else:
        read = [reader.column(columns[at], rule) for at, rule in kept.items()]
        cells = np.array(read).reshape(len(kept), table.length).T
    keys, times = table.keys, table.times
    for name, reason in left_out.items():
        if reason == "key" and keys is None:
            keys = _read_each(table, name, read_key)
        elif reason == "time" and times is None:
            seconds = _Memo(partial(read_time, column=name, day_first=table.day_first(name)))
            times = np.array(_read_each(table, name, seconds.__getitem__), np.float64)
    return Batch(
        names=plan.names,
        cells=_in_kernel_type(cells),
        words=list(reader.words),
        items=reader.items(cells),
        keys=keys,
        deletes=table.deletes,
        sources=table.sources,
        sent=table.sent,
        patients=_patients(table, patient_column(left_out, reading)),
        times=times,
        left_out=left_out,
        rejected=table.rejected,
    )


def _patients(table: RawTable, name: str | None) -> list[str | None] | None:
    if name is None:
        return None
    column = table.columns[table.names.index(name)]
    if isinstance(column, Sparse):
        patients = np.full(table.length, None)
        patients[column.rows] = read_patients(column.values)
        return patients.tolist()
    return read_patients(values_of(column))


def _read_each(table: RawTable, name: str, read: Callable[[Any], Any]) -> list[Any]:
    try:
        return list(map(read, values_of(table.columns[table.names.index(name)])))
    except Unreadable as error:
        raise InputError(f"Column {name!r} cannot be read: {error}.") from None


def _in_kernel_type(numbers: NDArray[Any]) -> NDArray[Any]:
    """The same numbers in a type that numba's kernels take."""
    if numbers.dtype.kind == "b":
        return numbers.view(np.uint8)
    known = numbers.dtype.isnative and numbers.dtype.char not in "eg"
    return numbers if known else numbers.astype(np.float64)


def _boxed(payload: int) -> float:
    """`box` for one value, without the cost of an array."""
    return struct.unpack("d", struct.pack("q", BOX | payload))[0]


class _Memo(dict[Hashable, float]):
    def __init__(self, read: Callable[[Any], float]) -> None:
        self.read = read

    def __missing__(self, value: Hashable) -> float:
        cell = self[value] = self.read(value)
        return cell


class _CellReader:
    """Reads the columns of one batch, and collects their words and lists."""

    def __init__(self, records: int) -> None:
        self._records = records
        self.words: dict[str, float] = {}
        self._lists: list[list[float]] = []
        self._memos: dict[Rule, _Memo] = {}
        self._lookups: dict[tuple[int, Rule], tuple[Cells, NDArray[np.bool_]]] = {}

    def column(self, column: RawColumn, rule: Rule) -> NDArray[Any]:
        if type(column) is list:
            return self._values(column, rule)
        if isinstance(column, Coded):
            return self._coded(column, rule)
        if isinstance(column, Sparse):
            cells = np.full(self._records, ABSENT_CELL)
            cells[column.rows] = self._values(column.values, rule)
            return cells
        if isinstance(column, Timestamps):
            dated, blank = self._values([date.min, None], rule)
            return np.where(column.present, dated, blank)
        if not isinstance(column, np.ndarray) or column.dtype.kind not in NUMERIC:
            return self._values(values_of(column), rule)
        if rule.keeps_numbers:
            return column
        distinct, codes = np.unique(column, return_inverse=True)
        return self._values(values_of(distinct), rule)[codes]

    def _coded(self, column: Coded, rule: Rule) -> Cells:
        """Look the codes up, first reading those values that no earlier column has used."""
        if column.categorical and not (rule.outcome or rule.unit):
            rule = replace(rule, role="code")
        if column.numbers is None and len(column.values) <= len(column.codes):
            # These values are the column's own, and reading them all is quicker than choosing.
            return self._values([*column.values.tolist(), None], rule).take(column.codes)
        if (key := (id(column.values), rule)) not in self._lookups:
            lookup = np.full(len(column.values) + 1, MISSING)
            if rule.blank_is_no:
                lookup[-1] = self._cell(read_value(None, rule))
            if column.numbers is not None and rule.reads_plain_numerals:
                lookup[:-1] = column.numbers
            self._lookups[key] = lookup, np.append(np.isnan(lookup[:-1]), False)
        lookup, unread = self._lookups[key]
        codes = column.codes.astype(np.intp)
        if len(new := np.flatnonzero(np.bincount(codes[unread.take(codes)]))):
            lookup[new], unread[new] = self._values(column.values[new].tolist(), rule), False
        return lookup.take(codes)

    def _values(self, values: Sequence[Any], rule: Rule) -> Cells:
        floats = len(values) and type(values[0]) is float and rule.keeps_numbers
        if floats and _NUMBERS.issuperset(map(type, values)):
            with suppress(OverflowError):
                cells = np.array(values, np.float64)
                cells[np.isnan(cells)] = MISSING  # A sender's NaN may have the bits of a word.
                return cells
        if (memo := self._memos.get(rule)) is None:
            me = weakref.proxy(self)  # A cycle would keep the memos until the next collection.
            memo = self._memos[rule] = _Memo(lambda value: me._cell(read_value(value, rule)))
        try:
            return np.fromiter(map(memo.__getitem__, values), np.float64, len(values))
        except TypeError:  # Lists have no hash.
            return np.fromiter(map(memo.read, values), np.float64, len(values))

    def _cell(self, meaning: Meaning) -> float:
        if isinstance(meaning, float):
            return meaning
        if isinstance(meaning, tuple):
            self._lists.append([self._cell(item) for item in meaning])
            return _boxed(_FIRST_LIST + len(self._lists) - 1)
        return self.words.setdefault(meaning, _boxed(FIRST_WORD + len(self.words)))

    def items(self, cells: Cells) -> Items | None:
        """Gather the lists' items, and mark their cells as listed."""
        if not self._lists:
            return None
        boxed = payloads(cells)
        rows, columns = np.nonzero(boxed >= _FIRST_LIST)
        lists = [self._lists[index] for index in (boxed[rows, columns] - _FIRST_LIST).tolist()]
        cells[rows, columns] = box(LISTED)
        lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        items = np.array([item for items in lists for item in items], np.float64)
        return Items(rows.repeat(lengths), columns.repeat(lengths), items)
