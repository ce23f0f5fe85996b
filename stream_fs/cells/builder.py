"""Assembles one `Batch`, reading each distinct value once."""

import struct
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_fs.cells.batch import BOX, FIRST_WORD, LISTED, Batch, Items, box, payloads
from stream_fs.cells.limits import Unreadable
from stream_fs.cells.rules import read_key, read_time
from stream_fs.cells.values import ABSENT_CELL, MISSING, Meaning, Rule, read_value, simplified
from stream_fs.model.errors import InputError

Cells = NDArray[np.float64]

NUMERIC = "biuf"
"""The kinds of numpy type that hold numbers."""

_FIRST_LIST = 1 << 40
"""Until the batch is finished, a list's cell boxes its index, counted from here."""
_NUMBERS = {float, int, bool, type(None)}
_as_float = struct.Struct("<d").unpack


def _boxed(payload: int) -> float:
    return float(_as_float((BOX | payload).to_bytes(8, "little"))[0])


class _Memo(dict[Hashable, float]):
    def __init__(self, read: Callable[[Any], float]) -> None:
        self._read = read

    def __missing__(self, value: Hashable) -> float:
        cell = self[value] = self._read(value)
        return cell


class Builder:
    """Columns are numbered as in `names`, whether they are kept or left out."""

    def __init__(
        self,
        names: Sequence[str],
        rules: Sequence[Rule | str],
        records: int,
        day_first: Callable[[str], bool | None] = lambda name: None,
    ) -> None:
        """`day_first` says of the time column whether its `01/02/2027` is in February."""
        self._day_first = day_first
        self.names, self.rules, self.records = names, rules, records
        self.kept = [index for index, rule in enumerate(rules) if isinstance(rule, Rule)]
        self.places = np.full(len(names), -1)
        """Where each column is in the batch."""
        self.places[self.kept] = np.arange(len(self.kept))
        self._words: list[str] = []
        self._word_cells: dict[str, float] = {}
        self._memos: dict[Rule, _Memo] = {}
        self._lists: list[list[float]] = []
        self._keys: list[str | None] | None = None
        self._times: Cells | None = None

    def groups(self, kind: Callable[[int], Hashable]) -> list[tuple[Rule, list[int]]]:
        """The kept columns that share a rule and a kind, and so can be read in one go."""
        groups: dict[Hashable, tuple[Any, list[int]]] = {}
        for column in self.kept:
            rule = self.rules[column]
            groups.setdefault((id(rule), kind(column)), (rule, []))[1].append(column)
        return list(groups.values())

    def empty(self) -> Cells:
        """Room for the cells, with each column in one piece."""
        return np.empty((self.records, len(self.kept)), order="F")

    def read(self, values: Sequence[Any], rule: Rule) -> Cells:
        """The cells of any Python values."""
        numeric = rule.keeps_numbers and values and type(values[0]) is float
        if numeric and _NUMBERS.issuperset(map(type, values)):
            try:
                cells = np.array(values, np.float64)
            except OverflowError:
                pass
            else:
                cells[np.isnan(cells)] = MISSING  # A sender's NaN must not pass for a box.
                return cells
        memo = self._memos.get(rule)
        if memo is None:
            memo = self._memos[rule] = _Memo(lambda value: self._cell(read_value(value, rule)))
        try:
            return np.fromiter(map(memo.__getitem__, values), np.float64, len(values))
        except TypeError:
            return np.array([self._cell(read_value(value, rule)) for value in values], np.float64)

    def read_numbers(self, numbers: NDArray[Any], rule: Rule) -> NDArray[Any]:
        """The cells of a numeric array."""
        if rule.keeps_numbers:
            return numbers
        distinct, indexes = np.unique(numbers, return_inverse=True)
        exact = numbers.dtype.kind != "f" or numbers.itemsize == 8
        values = distinct.tolist() if exact else list(map(simplified, distinct))
        return self.read(values, rule)[indexes].reshape(numbers.shape)

    def read_identity(self, values_of: Callable[[int], Iterable[Any]]) -> None:
        """Read a table's key and time columns, if it has them."""
        if len(self.kept) == len(self.names):
            return
        try:
            for column, rule in enumerate(self.rules):
                if rule == "key":
                    self._keys = list(map(read_key, values_of(column)))
                elif rule == "time":
                    self._times = self._read_times(values_of(column), self.names[column])
        except Unreadable as error:
            raise InputError(f"Column {self.names[column]!r} cannot be read: {error}.") from None

    def _read_times(self, values: Iterable[Any], name: str) -> Cells:
        day_first = self._day_first(name)
        memo = _Memo(lambda value: read_time(value, name, day_first))
        return np.fromiter(map(memo.__getitem__, values), np.float64, self.records)

    def read_rows(self, values: list[Any]) -> Cells:
        """The cells of a table of Python values, given row after row. The list is used up."""
        width, cells = len(self.names), self.empty()
        if not cells.size:
            return cells
        groups = self.groups(lambda column: type(values[column]) is float)
        groups.sort(key=lambda group: len(group[1]))
        # Picking columns out costs a third of reading them, so most are read where they lie.
        most = groups.pop() if 2 * len(groups[-1][1]) > width else None
        for rule, columns in groups:
            picked: list[Any] = []
            for column in columns:
                picked += values[column::width]
            cells.T[self.places[columns]] = self.read(picked, rule).reshape(len(columns), -1)
        if most is not None:
            rule, columns = most
            nothing = [None] * self.records
            for column in set(range(width)).difference(columns):
                values[column::width] = nothing
            cells[:, self.places[columns]] = self.read(values, rule).reshape(-1, width)[:, columns]
        return cells

    def read_sparse(
        self, rows: NDArray[np.int64], columns: NDArray[np.int64], values: NDArray[np.object_]
    ) -> Cells:
        """The cells of records that each carry only some of the fields."""
        cells = np.full((self.records, len(self.kept)), ABSENT_CELL)
        example = np.zeros(len(self.names), np.int64)
        example[columns] = np.arange(len(columns))
        for rule, group in self.groups(lambda column: type(values[example[column]]) is float):
            wanted = np.zeros(len(self.names), np.bool_)
            wanted[group] = True
            at = np.flatnonzero(wanted[columns])
            cells[rows[at], self.places[columns[at]]] = self.read(values[at].tolist(), rule)
        return cells

    def _cell(self, meaning: Meaning) -> float:
        if isinstance(meaning, float):
            return meaning
        if isinstance(meaning, tuple):
            self._lists.append([self._cell(item) for item in meaning])
            return _boxed(_FIRST_LIST + len(self._lists) - 1)
        cell = self._word_cells.get(meaning)
        if cell is None:
            cell = self._word_cells[meaning] = _boxed(FIRST_WORD + len(self._words))
            self._words.append(meaning)
        return cell

    def finish(self, cells: NDArray[Any], added: tuple[str, ...] = ()) -> Batch:
        """The batch of these cells: the kept columns, then any that were `added` beside them."""
        self._memos.clear()  # They refer back to the builder, which would keep them alive.
        pairs = zip(self.names, self.rules, strict=True)
        return Batch(
            names=(*(self.names[column] for column in self.kept), *added),
            cells=cells,
            words=self._words,
            items=self._items(cells) if self._lists else None,
            keys=self._keys,
            times=self._times,
            left_out={name: rule for name, rule in pairs if isinstance(rule, str)},
        )

    def _items(self, cells: Cells) -> Items:
        """Gather the lists' items, and mark their cells as listed."""
        boxed = payloads(cells)
        rows, columns = np.nonzero(boxed >= _FIRST_LIST)
        lists = [self._lists[index] for index in (boxed[rows, columns] - _FIRST_LIST).tolist()]
        cells[rows, columns] = box(LISTED)
        lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        items = np.array([item for items in lists for item in items], np.float64)
        return Items(rows.repeat(lengths), columns.repeat(lengths), items)


def objects(values: Iterable[Any], count: int) -> NDArray[np.object_]:
    """The values in an array, with any list among them left as one value."""
    return np.fromiter(values, object, count)
