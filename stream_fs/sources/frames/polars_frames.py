"""A polars frame becomes cells, many columns at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stream_fs.cells.builder import Builder, Cells
from stream_fs.cells.values import MISSING, TIMESTAMP_CELL, Rule
from stream_fs.sources.nesting import spread

_OURS = "stream-fs"
_SAMPLE = 101


def own_categories() -> pl.Categorical:
    """A type whose categories are only those of the frame that is read or cast with it."""
    return pl.Categorical(pl.Categories.random(_OURS))


def unnested(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with dotted columns in place of its structs, as `flattened` names them."""
    if not any(dtype.is_nested() for dtype in frame.dtypes):
        return frame
    return pl.DataFrame([leaf for column in frame for leaf in _leaves(column)])


def _leaves(column: pl.Series) -> list[pl.Series]:
    if isinstance(column.dtype, pl.Struct):
        fields = (field.alias(f"{column.name}.{field.name}") for field in column.struct.unnest())
        return [leaf for field in fields for leaf in _leaves(field)]
    if not column.dtype.is_nested():
        return [column]
    leaves = spread(column.name, column.to_list(), _leaf_names(column.name, column.dtype))
    return [pl.Series(name, values, pl.Object) for name, values in leaves.items()]


def _leaf_names(name: str, dtype: Any) -> list[str]:
    if isinstance(dtype, pl.Struct):
        return [leaf for f in dtype.fields for leaf in _leaf_names(f"{name}.{f.name}", f.dtype)]
    return _leaf_names(name, dtype.inner) if isinstance(dtype, pl.List | pl.Array) else [name]


def read_frame(builder: Builder, frame: pl.DataFrame, dtypes: Sequence[Any] = ()) -> NDArray[Any]:
    """The cells of an unnested frame. Its `dtypes`, if known, need not be asked for one by one."""
    builder.read_identity(lambda column: frame.to_series(column).to_list())
    dtypes = dtypes or frame.dtypes
    kinds: dict[Any, int] = {}
    distinct = {id(dtype): dtype for dtype in dtypes}
    kind = {key: kinds.setdefault(_kind(dtype), len(kinds)) for key, dtype in distinct.items()}
    groups = builder.groups(lambda column: kind[id(dtypes[column])])
    if not groups or not frame.height:
        return builder.empty()
    if all(rule.keeps_numbers and _is_number(dtypes[columns[0]]) for rule, columns in groups):
        return (frame if len(builder.kept) == frame.width else frame[:, builder.kept]).to_numpy()
    cells, series = builder.empty(), frame.get_columns()
    for rule, columns in groups:
        stacked = pl.concat([series[column] for column in columns], rechunk=False)
        block = _read_series(builder, rule, stacked).reshape(len(columns), -1)
        cells.T[builder.places[columns]] = block
    return cells


def _kind(dtype: Any) -> Any:
    """Equal for columns that can be stacked, and quick to hash."""
    return tuple(dtype.categories.to_list()) if isinstance(dtype, pl.Enum) else dtype


def _is_number(dtype: Any) -> bool:
    return (dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128)) or dtype.is_float()


def _is_ours(dtype: Any) -> bool:
    return isinstance(dtype, pl.Categorical) and dtype.categories.namespace() == _OURS


def _read_series(builder: Builder, rule: Rule, series: pl.Series) -> NDArray[Any]:
    dtype = series.dtype
    if _is_number(dtype) and rule.keeps_numbers:
        return series.to_numpy()
    if isinstance(dtype, pl.Enum) or _is_ours(dtype):
        return _read_categories(builder, rule, series)
    if isinstance(dtype, pl.Date | pl.Datetime | pl.Time):
        return np.where(series.is_null().to_numpy(), MISSING, TIMESTAMP_CELL)
    if isinstance(dtype, pl.Object | pl.Binary | pl.Duration | pl.Decimal):
        return builder.read(series.to_list(), rule)
    texts = series.cast(pl.String)
    if not rule.reads_plain_numerals or not _may_hold_numerals(texts):
        return _read_categories(builder, rule, texts.cast(own_categories()))
    # Most measurements are distinct, so polars reads those that are plain numbers.
    numbers = texts.cast(pl.Float64, strict=False)
    cells = numbers.to_numpy(writable=True)
    unread = np.flatnonzero(np.isnan(cells))
    cells[unread] = _read_categories(builder, rule, texts.gather(unread).cast(own_categories()))
    return cells


def _may_hold_numerals(texts: pl.Series) -> bool:
    some = texts.gather_every(len(texts) // _SAMPLE + 1)
    return some.cast(pl.Float64, strict=False).null_count() < len(some)


def _read_categories(builder: Builder, rule: Rule, series: pl.Series) -> Cells:
    dtype: Any = series.dtype
    words = dtype.categories if isinstance(dtype, pl.Enum) else dtype.categories.to_series()
    table = np.append(builder.read(words.to_list(), rule), MISSING)
    codes = series.to_physical()
    if codes.has_nulls():
        codes = codes.cast(pl.UInt32).fill_null(len(words))
    return table.take(codes.to_numpy(), mode="clip")
