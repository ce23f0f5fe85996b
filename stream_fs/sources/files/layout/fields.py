"""A first look at the fields of a table's row, before their columns have rules."""

from collections.abc import Sequence
from typing import Any

from stream_fs.cells.names import clean_text
from stream_fs.cells.numerals import read_number
from stream_fs.cells.values import is_missing

Row = Sequence[Any]


def joined(row: Row) -> str:
    return "\n".join(map(str, row))


def is_blank(cell: Any) -> bool:
    return bool(cell == "")


def is_marker(cell: Any) -> bool:
    return isinstance(cell, str) and is_missing(clean_text(cell))


def number_in(cell: Any) -> float | None:
    if isinstance(cell, str):
        return read_number(clean_text(cell))
    return cell if isinstance(cell, int | float) else None


def is_number(cell: Any) -> bool:
    return number_in(cell) is not None
