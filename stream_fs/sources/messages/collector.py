"""Gathers records, each with fields of its own, into columns."""

from array import array
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from stream_fs.cells.batch import MAX_FEATURES
from stream_fs.cells.limits import MAX_CELLS, Unreadable
from stream_fs.cells.table import RawColumn, Sparse, objects
from stream_fs.sources.nesting import field_name

Shape = tuple[Any, ...]


class KnownFields:
    """Every field that a stream has had, and which of them lie inside which objects."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names: set[str] = set()
        self._inside: dict[str, list[str]] = {}
        self.add(set(names))

    def add(self, names: set[str]) -> None:
        for name in sorted(names - self.names):
            outer = "" if "=" in name else name  # The engine makes `dx.code=I10`, not a sender.
            while outer := outer.rpartition(".")[0]:
                self._inside.setdefault(outer, []).append(name)
        self.names |= names

    def with_inner_fields(self, record: dict[Any, Any]) -> dict[Any, Any]:
        """A null object clears the fields inside it, and an empty list of objects empties them."""
        for outer in sorted(record.keys() & self._inside.keys()) if self._inside else ():
            value = record[outer]
            if value is None or (type(value) is tuple and not value):
                record = dict.fromkeys(self._inside[outer], value) | record
        return record


class Collector:
    def __init__(self, known: KnownFields, expected: int) -> None:
        """`known` holds the fields of earlier batches, and gains those of this one."""
        self._known, self._expected = known, expected
        self._places: dict[str, int] = {}
        self._place_of_key: dict[Any, int] = {}
        self._shapes: dict[Shape, array[int]] = {}
        self._columns: list[array[int]] = []
        self._values: list[Any] = []

    def __len__(self) -> int:
        return len(self._columns)

    def add(self, record: dict[Any, Any]) -> int:
        """Add a record that has no object inside it, and return its row."""
        shape = tuple(record)
        self._columns.append(self._shapes.get(shape) or self._new_shape(shape))
        self._values.extend(record.values())
        return len(self._columns) - 1

    def add_columns(self, keys: Iterable[Any], records: int) -> None:
        """Make a column for each new field. If that would pass a limit, make none and raise."""
        fresh = {key: field_name(key) for key in keys if key not in self._place_of_key}
        names = set(fresh.values())
        if len(self._known.names) + len(names - self._known.names) > MAX_FEATURES:
            raise Unreadable(f"it would bring the fields past the limit of {MAX_FEATURES:,}")
        width = len(self._places) + len(names.difference(self._places))
        if width * max(self._expected, len(self) + records) > MAX_CELLS:
            raise Unreadable(
                f"a batch would have more than {MAX_CELLS:,} cells; lower --batch-size, and "
                "send codes as a list rather than as a field each"
            )
        self._known.add(names)
        for key, name in fresh.items():
            self._place_of_key[key] = self._places.setdefault(name, len(self._places))

    def _new_shape(self, shape: Shape) -> "array[int]":
        if not all(map(self._place_of_key.__contains__, shape)):
            self.add_columns(shape, 1)
        columns = self._shapes[shape] = array("i", list(map(self._place_of_key.__getitem__, shape)))
        return columns

    def columns(self) -> tuple[list[str], list[RawColumn]]:
        names, width = list(self._places), len(self._places)
        if list(self._shapes.values()) == [array("i", range(width))]:
            return names, [self._values[column::width] for column in range(width)]
        places = np.frombuffer(b"".join(self._columns), np.intc).astype(np.min_scalar_type(width))
        order = np.argsort(places, kind="stable")
        rows = np.arange(len(self)).repeat(list(map(len, self._columns)))[order]
        values = objects(self._values)[order].tolist()
        bounds = np.searchsorted(places[order], np.arange(width + 1)).tolist()
        return names, [Sparse(rows[a:b], values[a:b]) for a, b in pairwise(bounds)]
