"""Records in columns: the one form in which every input reaches the engine.

A cell is a float64. A number is itself and a missing value is a plain NaN. Everything else is
*boxed* in the spare bits of a NaN: one of the markers below, or the index of a word. One array
thus holds any mix of numbers and words, and a numeric array is a batch as it stands.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_FEATURES = 100_000
MAX_SOURCES = 7

BOX = 0x7FFC << 48
PAYLOAD = (1 << 48) - 1
FIRST_WORD = 8


def box(payload: ArrayLike) -> NDArray[np.float64]:
    return (np.asarray(payload, np.int64) | BOX).view(np.float64)


def payloads(cells: NDArray[np.float64]) -> NDArray[np.int64]:
    """What each cell has boxed, or 0 for a number or a missing value."""
    bits = cells.view(np.int64)
    return np.where(bits & ~PAYLOAD == BOX, bits & PAYLOAD, 0)


ABSENT = 1
"""The record does not carry this field, so an update leaves it as it was."""
TIMESTAMP = 2
"""A date or a time, whose value is not kept."""
LISTED = 3
"""A list, possibly empty, whose items are in `Batch.items`."""


_LARGE_CODES = (77, 88, 97, 98, 99, 99.9, 777, 888, 997, 998, 999, 999.9, 7777, 8888, 9998, 9999)
_POSITIVE_CODES = (8, 9, *_LARGE_CODES, 99_999, 999_999)
USUAL_CODES = frozenset((-1, -7, *_POSITIVE_CODES, *(-code for code in _POSITIVE_CODES)))
"""The numbers that people write for "not known". Whether one means that depends on its column."""

BOUNDS = {"<": -1, ">": 1, "<=": -2, ">=": 2}
"""`<5` is held as a number so many float32 steps from 5, which is all that the ledger keeps."""


def bounded(operator: str, number: float) -> float:
    steps, held = BOUNDS[operator], np.float32(number)
    for _ in range(abs(steps)):
        held = np.nextafter(held, np.float32(steps * np.inf))
    return float(held)


def just_below(number: float) -> float:
    return bounded("<", number)


@dataclass(frozen=True)
class Items:
    """The items of a batch's lists, ordered by row. No list holds the same item twice."""

    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    cells: NDArray[np.float64]
    """Words for a feature's codes; words or numbers for an outcome's candidate labels."""


@dataclass(frozen=True)
class Batch:
    names: tuple[str, ...]
    cells: NDArray[Any]
    """Records by names, in either memory order. If all are numbers, any numeric type will do."""
    words: Sequence[str] = ()
    """Trimmed, as spelled. Words that differ only in case are one value."""
    items: Items | None = None
    keys: Sequence[str | None] | None = None
    """Each record's identity, spelled one way. None for a record that can never change."""
    deletes: NDArray[np.bool_] | None = None
    sources: NDArray[np.uint8] | None = None
    """Which topic each record came from, below `MAX_SOURCES`. None if there is only one."""
    sent: NDArray[np.float64] | None = None
    """When each record's message was sent, in seconds since 1970. NaN where that is not known."""
    patients: Sequence[str | None] | None = None
    """Each record's patient, spelled one way."""
    times: NDArray[np.float64] | None = None
    """The time column in seconds since 1970, NaN where a record does not say."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Columns that were seen but not read, each with its `ColumnReading.kind`."""
    rejected: int = 0
    """How many messages or lines were turned away while this batch was read."""

    def __len__(self) -> int:
        return len(self.cells)
