"""A table of raw values: what every source yields, and what `to_batch` reads."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stream_fs.cells.values import simplified

NUMERIC = "biuf"
"""The kinds of numpy type that hold numbers."""


@dataclass(frozen=True)
class Coded:
    """A column as indexes into an array of Python values, which several columns may share."""

    values: NDArray[np.object_]
    codes: NDArray[Any]
    """-1 for an empty value."""
    numbers: NDArray[np.float64] | None = None
    """For text that a library has parsed: the number that each value plainly spells, or NaN."""
    categorical: bool = False
    """Whether the source declares that the numbers are codes, not quantities."""


@dataclass(frozen=True)
class Sparse:
    """A field that only some records carry. An update leaves it as it was in the others."""

    rows: NDArray[np.int64]
    values: Sequence[Any]


@dataclass(frozen=True)
class Timestamps:
    """Dates or times. Their values are slow to fetch, and needed only for a key or a time."""

    present: NDArray[np.bool_]
    values: Iterable[Any]


RawColumn: TypeAlias = NDArray[Any] | Coded | Sparse | Timestamps | Sequence[Any]


@dataclass(frozen=True)
class RawTable:
    """Records as their source holds them, except that nested fields have dotted names."""

    names: Sequence[str]
    columns: Sequence[RawColumn] | NDArray[Any]
    """One for each name. A 2-D array of numbers, names by records, is used without a copy."""
    length: int
    from_messages: bool = False
    """Messages name only the fields that they carry. Any other table names all its columns."""
    decimal_commas: Collection[str] | None = None
    """The columns that have them. None unless numbers are written as text, as in CSV."""
    day_first: Callable[[str], bool | None] = lambda name: None
    """Whether a column's `01/02/2027` is in February. None if the source cannot tell."""

    # As in `Batch`. Keys and times that the source does not give are read from their columns.
    keys: Sequence[str | None] | None = None
    times: NDArray[np.float64] | None = None
    deletes: NDArray[np.bool_] | None = None
    sources: NDArray[np.uint8] | None = None
    sent: NDArray[np.float64] | None = None
    rejected: int = 0


def values_of(column: RawColumn) -> Sequence[Any]:
    """A column's values as Python's own."""
    if isinstance(column, Sparse | Timestamps):
        return list(column.values)
    if isinstance(column, Coded):
        return np.append(column.values, objects([None]))[column.codes].tolist()
    if not isinstance(column, np.ndarray):
        return column
    # `tolist` would give a float32's 0.1 more digits, and a time in nanoseconds as an integer.
    return list(map(simplified, column)) if column.dtype.char in "efmM" else column.tolist()


def objects(values: Iterable[Any]) -> NDArray[np.object_]:
    """The values in an array, with any list among them left as one value."""
    return np.fromiter(values, object)
