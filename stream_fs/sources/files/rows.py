"""A table's rows of Python values, as a `Batch` or as records."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from stream_fs.cells.batch import Batch
from stream_fs.cells.builder import Builder
from stream_fs.cells.numerals import read_number
from stream_fs.cells.values import Rule
from stream_fs.sources.files.fields import Row
from stream_fs.sources.files.layout import Layout


def read_rows(rows: Sequence[Row], layout: Layout, rules: Sequence[Rule | str]) -> Batch:
    if len(layout.columns) < layout.width:
        rows = [[row[column] for column in layout.columns] for row in rows]
    builder = Builder(layout.names, rules, len(rows), layout.day_first)
    builder.read_identity(lambda column: [row[column] for row in rows])
    return builder.finish(builder.read_rows(list(chain.from_iterable(rows))))


def row_record(row: Row, layout: Layout) -> dict[str, Any]:
    """A table's row as a record. Text becomes a number only if that loses nothing."""
    columns = zip(layout.names, layout.columns, layout.commas, strict=True)
    return {name: _typed(row[column], comma) for name, column, comma in columns}


def _typed(cell: Any, decimal_comma: bool) -> Any:
    if not isinstance(cell, str):
        return cell
    text = cell.strip()
    number = read_number(text, decimal_comma=decimal_comma) if text[-1:].isdecimal() else None
    if number is None:
        return text or None
    if decimal_comma:  # A message is read with decimal points.
        text = text.replace(",", ".")
        if read_number(text) != number:
            return number
    if text == f"{number:.0f}" and abs(number) < 1 << 53:
        return int(number)
    return number if text == repr(number) else text
