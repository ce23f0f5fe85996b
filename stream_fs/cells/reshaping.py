"""Changes to a table's columns that come before its values are read."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stream_fs.cells.batch import ABSENT, Batch, payloads
from stream_fs.cells.names import clean_text
from stream_fs.cells.table import NUMERIC, RawColumn, RawTable, Sparse, values_of
from stream_fs.cells.values import ABSENT_CELL, MISSING
from stream_fs.model.names import PRESSURE_PARTS, loosely, matched
from stream_fs.model.settings import Reading

_PRESSURE = re.compile(
    r"(\d{2,3}(?:\.\d)?) ?/ ?(\d{1,3}(?:\.\d)?)( ?mm ?hg)?"
    r"( ?\((map:? ?)?\d{1,3}(\.\d)?\)( ?mm ?hg)?)?",
    re.IGNORECASE,
)


def named_as_in_settings(table: RawTable, reading: Reading) -> RawTable:
    """`--target died` names the column `DIED`, if no other is as near. So do a key and a time."""
    wanted = reading.named_columns
    if table.from_messages:
        exact = {loosely(name): name for name in wanted}
        for other in table.names:
            if (name := exact.get(loosely(other))) and other not in wanted:
                taken = name in table.names
                table = _merged(table, other, name) if taken else renamed(table, {other: name})
    elif not all(name in table.names for name in wanted):
        table = renamed(table, dict(zip(table.names, matched(table.names, wanted), strict=True)))
    return table


def renamed(table: RawTable, new: Mapping[str, str]) -> RawTable:
    commas, old = table.decimal_commas, {name: was for was, name in new.items()}
    return replace(
        table,
        names=[new.get(name, name) for name in table.names],
        decimal_commas=commas and {new.get(name, name) for name in commas},
        day_first=lambda name: table.day_first(old.get(name, name)),
    )


def _merged(table: RawTable, other: str, name: str) -> RawTable:
    """Senders may spell a field differently. A record that has both spellings has two fields."""
    columns = dict(zip(table.names, table.columns, strict=True))
    exact, loose = _by_row(columns[name]), _by_row(columns.pop(other))
    columns[name] = _sparse(loose | exact)
    if both := {row: value for row, value in loose.items() if row in exact}:
        columns[other] = _sparse(both)
    return _with_columns(table, columns)


def with_omitted_as_blank(table: RawTable, names: Sequence[str]) -> RawTable:
    """A message with no key is complete, so a field that it omits is blank and cannot follow."""
    keys = table.keys or [None] * table.length
    blanks = {row: None for row, key in enumerate(keys) if key is None}
    if not (table.from_messages and blanks):
        return table
    columns = dict(zip(table.names, table.columns, strict=True))
    for name in names:
        columns[name] = _sparse(blanks | _by_row(columns.get(name, [])))
    return _with_columns(table, columns)


def with_pressures_split(table: RawTable, names: Sequence[str], reading: Reading) -> RawTable:
    """`120/80` under `bp` becomes `bp.systolic` and `bp.diastolic`. Other values stay in `bp`."""
    columns = dict(zip(table.names, table.columns, strict=True))
    keyed = reading.key is not None or table.keys is not None
    for name in names:
        column, parts = columns[name], [name + part for part in PRESSURE_PARTS]
        numbers = isinstance(column, np.ndarray) and column.dtype.kind in NUMERIC
        if numbers or any(part in columns for part in parts):
            continue
        values = values_of(column)
        pairs = [_pressure(v) if isinstance(v, str) and "/" in v else None for v in values]
        if not any(pairs):
            continue
        rest = [None if pair else value for value, pair in zip(values, pairs, strict=True)]
        columns[name] = _like(column, rest)
        if not keyed and name not in reading.columns and all(v is None or v == "" for v in rest):
            del columns[name]
        for place, part in enumerate(parts):
            columns[part] = _like(column, [pair and pair[place] for pair in pairs])
    return table if list(columns) == list(table.names) else _with_columns(table, columns)


def with_pressures_cleared(batch: Batch, known: Container[str]) -> Batch:
    """An update of `bp` to a blank or a remark also clears the two numbers that it had."""
    if batch.keys is None:
        return batch
    places = {
        name + part: place
        for place, name in enumerate(batch.names)
        for part in PRESSURE_PARTS
        if name + part in known and name + part not in batch.names
    }
    if not places:
        return batch
    cells = batch.cells.astype(np.float64)
    blanks = np.where(payloads(cells[:, list(places.values())]) == ABSENT, ABSENT_CELL, MISSING)
    return replace(batch, names=(*batch.names, *places), cells=np.hstack([cells, blanks]))


def _pressure(text: str) -> tuple[float, float] | None:
    found = _PRESSURE.fullmatch(" ".join(clean_text(text).split()))
    return found and (float(found[1]), float(found[2]))


def _like(column: RawColumn, values: list[Any]) -> RawColumn:
    return Sparse(column.rows, values) if isinstance(column, Sparse) else values


def _by_row(column: RawColumn) -> dict[int, Any]:
    if isinstance(column, Sparse):
        return dict(zip(column.rows.tolist(), column.values, strict=True))
    return dict(enumerate(values_of(column)))


def _sparse(by_row: dict[int, Any]) -> Sparse:
    return Sparse(np.fromiter(by_row, np.int64), list(by_row.values()))


def _with_columns(table: RawTable, columns: dict[str, RawColumn]) -> RawTable:
    return replace(table, names=list(columns), columns=list(columns.values()))
