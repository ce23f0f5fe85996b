"""A polars frame's columns."""

from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from stream_fs.cells.limits import Unreadable
from stream_fs.cells.names import clean_text
from stream_fs.cells.table import Coded, RawColumn, RawTable, Timestamps
from stream_fs.sources.frames.polars_types import inner_types
from stream_fs.sources.messages.parsing import parse_json
from stream_fs.sources.nesting import spread


def polars_table(frame: pl.DataFrame) -> RawTable:
    """The table of a frame that `readable` has returned."""
    own, columns = new_categories(), frame.get_columns()
    texts = pl.DataFrame([series for series in columns if series.dtype == pl.String])
    coded = dict(zip(texts.columns, coded_columns(texts.cast(own), own), strict=True))
    leaves = [
        leaf
        for series in columns
        for leaf in (
            [(series.name, coded[series.name])] if series.name in coded else _leaves(series)
        )
    ]
    names = [clean_text(name) for name, _ in leaves]
    return RawTable(names, [column for _, column in leaves], frame.height)


def new_categories() -> pl.Categorical:
    """A type whose categories are only those of the frame that is read or cast with it."""
    return pl.Categorical(pl.Categories.random())


def coded_columns(frame: pl.DataFrame, dtype: pl.Categorical) -> list[Coded]:
    """The columns of a frame that has this one type, from `new_categories`."""
    texts = dtype.categories.to_series()
    values, numbers = texts.to_numpy(), texts.cast(pl.Float64, strict=False).to_numpy()
    codes = frame.select(pl.all().to_physical())
    filled = (each.cast(pl.Int64).fill_null(-1) if each.has_nulls() else each for each in codes)
    return [Coded(values, series.to_numpy(), numbers) for series in filled]


def _leaves(series: pl.Series) -> list[tuple[str, RawColumn]]:
    """One column, or one for each field inside it, with the name that `flattened` would give."""
    name, dtype = series.name, series.dtype
    if isinstance(dtype, pl.Struct):
        fields = (field.alias(f"{name}.{field.name}") for field in series.struct.unnest())
        return [leaf for field in fields for leaf in _leaves(field)]
    if dtype.is_nested():
        names = [] if _has_map(dtype) else _leaf_names(name, dtype)
        return list(spread(name, series.to_list(), names).items())
    if dtype == pl.Binary:
        return list(spread(name, map(_parsed_if_json, series.to_list())).items())
    if isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        own = new_categories()
        return [(name, coded_columns(series.cast(pl.String).cast(own).to_frame("_"), own)[0])]
    if isinstance(dtype, pl.Date | pl.Datetime | pl.Time):
        return [(name, Timestamps(series.is_not_null().to_numpy(), series))]
    return [(name, series.to_numpy() if _fits_numpy(series) else series.to_list())]


def _has_map(dtype: Any) -> bool:
    """A map's fields are named by its values, not by its type."""
    return isinstance(dtype, pl.Map) or any(map(_has_map, inner_types(dtype)))


def _parsed_if_json(value: bytes | None) -> Any:
    """polars gives Parquet's JSON type as bytes."""
    if value and value[0] in b'{["':
        with suppress(Unreadable):
            return parse_json(value)
    return value


def _fits_numpy(series: pl.Series) -> bool:
    """Integers with nulls among them become floats, which would change a long key."""
    if series.dtype.is_integer() and series.dtype not in (pl.Int128, pl.UInt128):
        return not series.has_nulls() or not (np.abs(series.to_numpy()) >= 1 << 53).any()
    return series.dtype.is_float() or (series.dtype == pl.Boolean and not series.has_nulls())


def _leaf_names(name: str, dtype: Any) -> list[str]:
    if isinstance(dtype, pl.Struct):
        return [leaf for f in dtype.fields for leaf in _leaf_names(f"{name}.{f.name}", f.dtype)]
    return _leaf_names(name, dtype.inner) if isinstance(dtype, pl.List | pl.Array) else [name]
