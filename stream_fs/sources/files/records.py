"""A table's records as plain values, for `produce` to send. They give the table's own cells."""

from typing import Any

from stream_fs.cells.numerals import read_number
from stream_fs.cells.table import RawTable, Sparse, values_of
from stream_fs.cells.values import simplified


def table_records(table: RawTable) -> list[dict[str, Any]]:
    records: list[dict[str, Any]] = [{} for _ in range(table.length)]
    for name, column in zip(table.names, table.columns, strict=True):
        values = values_of(column)
        if table.decimal_commas is not None:
            values = [_typed(value, name in table.decimal_commas) for value in values]
        elif not table.from_messages:
            values = list(map(simplified, values))
        rows = column.rows if isinstance(column, Sparse) else range(table.length)
        for row, value in zip(rows, values, strict=True):
            records[row][name] = value
    return records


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
