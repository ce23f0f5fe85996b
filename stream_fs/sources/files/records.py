"""A table's records as plain values, for `produce` to send. They give the table's own cells."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from stream_fs.cells.numerals import read_number
from stream_fs.cells.table import NOT_SENT, Coded, RawTable, values_of
from stream_fs.cells.values import simplified


def table_records(table: RawTable) -> Iterator[dict[str, Any]]:
    records: list[dict[str, Any]] = [{} for _ in range(table.length)]
    for name, column in zip(table.names, table.columns, strict=True):
        values = values_of(column)
        if table.decimal_commas is not None:
            values = [_typed(value, name in table.decimal_commas) for value in values]
        elif not table.from_messages:
            values = list(map(simplified, values))
        for record, value in zip(records, values, strict=True):
            record[name] = value
        for row in np.flatnonzero(column.codes == NOT_SENT) if isinstance(column, Coded) else ():
            del records[row][name]
    return iter(records)


def _typed(cell: Any, decimal_comma: bool) -> Any:
    """Text becomes a number only if that loses nothing."""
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
