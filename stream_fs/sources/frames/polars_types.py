"""polars' rarer types, and values that Python has no form for, as ordinary ones."""

import json
import logging
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

log = logging.getLogger(__name__)

_MOST_DIGITS = 38
_PER_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6}
"""Counted in nanoseconds, a time cannot leave Python's range."""
_FIRST_DAY, _LAST_DAY = ((day - date(1970, 1, 1)).days for day in (date.min, date.max))
_PARQUET_INTERVAL = ["months", "days", "nanoseconds"]
"""polars describes an INTERVAL column as a struct of these, but cannot load it."""


def unreadable_columns(schema: Mapping[str, Any]) -> list[str]:
    """The columns to leave out, each with a warning."""
    names = [name for name, dtype in schema.items() if _is_unreadable(dtype)]
    for name in names:
        log.warning("Column %r is left out, since its type is not read: %s.", name, schema[name])
    return names


def _is_unreadable(dtype: Any) -> bool:
    if isinstance(dtype, pl.BaseExtension):
        return dtype.ext_name() == "pandas.period"  # Its numbers would pass for a measurement.
    if isinstance(dtype, pl.Struct) and [field.name for field in dtype.fields] == _PARQUET_INTERVAL:
        return True
    if isinstance(dtype, pl.Decimal):
        return (dtype.precision or 0) > _MOST_DIGITS
    return any(map(_is_unreadable, inner_types(dtype)))


def inner_types(dtype: Any) -> list[Any]:
    if isinstance(dtype, pl.Struct):
        return [field.dtype for field in dtype.fields]
    if isinstance(dtype, pl.Map):
        return [dtype.value]
    return [dtype.inner] if isinstance(dtype, pl.List | pl.Array) else []


def readable(frame: pl.DataFrame) -> pl.DataFrame:
    columns = (
        (name, _plain(pl.nth(at), dtype)) for at, (name, dtype) in enumerate(frame.schema.items())
    )
    changed = [column.alias(name) for name, column in columns if column is not None]
    return frame.with_columns(changed) if changed else frame


def _plain(column: pl.Expr, dtype: Any) -> pl.Expr | None:
    """None if the column can stay as it is."""
    if dtype.is_temporal():
        return _finite(column, dtype)
    if isinstance(dtype, pl.BaseExtension):
        return _stored(column.ext.storage(), dtype)
    if isinstance(dtype, pl.List):
        item = _plain(pl.element(), dtype.inner)
        return None if item is None else column.list.eval(item)
    if not isinstance(dtype, pl.Struct):
        return None
    fields = ((field.name, _plain(pl.field(field.name), field.dtype)) for field in dtype.fields)
    changed = [field.alias(name) for name, field in fields if field is not None]
    return column.struct.with_fields(changed) if changed else None


def _stored(storage: pl.Expr, dtype: Any) -> pl.Expr:
    """An extension type's values, as a pandas frame or a Parquet file without it would give."""
    if dtype.ext_name() == "arrow.json":
        return storage.cast(pl.Binary)
    if dtype.ext_name() == "pandas.interval":
        closed = json.loads(dtype.ext_metadata())["closed"]
        form = {"left": "[{}, {})", "right": "({}, {}]", "both": "[{}, {}]"}.get(closed, "({}, {})")
        return pl.format(form, storage.struct.field("left"), storage.struct.field("right"))
    return storage


def _finite(column: pl.Expr, dtype: Any) -> pl.Expr | None:
    """An infinite date, time or duration, or any other that Python cannot hold, is missing."""
    if dtype == pl.Time:
        return None
    if zone := getattr(dtype, "time_zone", None):
        try:
            ZoneInfo(zone)
        except (KeyError, ValueError):  # An offset such as +05:30, which polars cannot write.
            column = column.dt.convert_time_zone("UTC")
    per_day = 1 if dtype == pl.Date else _PER_DAY.get(dtype.time_unit)
    if per_day is None:
        least, most = -(2**63) + 2, 2**63 - 2
    elif dtype == pl.Duration:
        most = min(timedelta.max.days * per_day, 2**63 - 2)
        least = -most
    else:
        least, most = _FIRST_DAY * per_day, (_LAST_DAY + 1) * per_day - 1
    return pl.when(column.to_physical().is_between(least, most)).then(column)
