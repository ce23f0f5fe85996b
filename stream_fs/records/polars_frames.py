"""A polars frame becomes cells, many columns at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stream_fs.records.builder import Builder, Cells
from stream_fs.records.nesting import spread
from stream_fs.records.values import MISSING, TIMESTAMP_CELL, Rule

_OURS = "stream-fs"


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


def read_frame(builder: Builder, frame: pl.DataFrame) -> NDArray[Any]:
    """The cells of an unnested frame."""
    builder.read_identity(lambda column: frame.to_series(column).to_list())
    dtypes, series = frame.dtypes, frame.get_columns()
    groups = builder.groups(lambda column: _kind(dtypes[column]))
    if groups and all(rule.keeps_numbers and _is_number(dtypes[c[0]]) for rule, c in groups):
        return (frame if len(builder.kept) == frame.width else frame[:, builder.kept]).to_numpy()
    cells = builder.empty()
    for rule, columns in groups if frame.height else ():
        places, dtype = builder.places[columns], dtypes[columns[0]]
        if _is_number(dtype) and rule.keeps_numbers:
            cells[:, places] = frame[:, columns].to_numpy()
        elif isinstance(dtype, pl.Enum) or _is_ours(dtype):
            _put_categories(builder, rule, [series[column] for column in columns], cells, places)
        else:
            stacked = pl.concat([series[column] for column in columns], rechunk=False)
            cells.T[places] = _read_series(builder, rule, stacked).reshape(len(columns), -1)
    return cells


def _kind(dtype: Any) -> Any:
    """Equal for columns that can be stacked. Hashing an Enum would read all its categories."""
    return tuple(dtype.categories) if isinstance(dtype, pl.Enum) else dtype


def _is_number(dtype: Any) -> bool:
    return (dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128)) or dtype.is_float()


def _is_ours(dtype: Any) -> bool:
    return isinstance(dtype, pl.Categorical) and dtype.categories.namespace() == _OURS


def _put_categories(
    builder: Builder, rule: Rule, columns: Sequence[pl.Series], cells: Cells, places: Any
) -> None:
    dtype: Any = columns[0].dtype
    words = dtype.categories if isinstance(dtype, pl.Enum) else dtype.categories.to_series()
    table = np.append(builder.read(words.to_list(), rule), MISSING)
    for column, place in zip(columns, places.tolist(), strict=True):
        codes = column.to_physical()
        if codes.has_nulls():
            codes = codes.cast(pl.UInt32).fill_null(len(words))
        table.take(codes.to_numpy(), out=cells[:, place], mode="clip")


def _read_series(builder: Builder, rule: Rule, series: pl.Series) -> Cells:
    dtype = series.dtype
    if isinstance(dtype, pl.Date | pl.Datetime | pl.Time):
        return np.where(series.is_null().to_numpy(), MISSING, TIMESTAMP_CELL)
    if isinstance(dtype, pl.Object | pl.Binary | pl.Duration | pl.Decimal):
        return builder.read(series.to_list(), rule)
    texts = series.cast(pl.String)
    cells = np.empty((len(texts), 1))
    unread: Any = slice(None)
    if rule.keeps_numbers and not rule.decimal_comma and not rule.label_separator:
        # Most measurements are distinct, so polars reads those that are plain numbers.
        numbers = texts.cast(pl.Float64, strict=False)
        cells[:, 0] = numbers.to_numpy()
        unread = (numbers.fill_nan(None).is_null() & texts.is_not_null()).arg_true().to_numpy()
        texts = texts.gather(unread)
    words = np.empty((len(texts), 1))
    _put_categories(builder, rule, [texts.cast(own_categories())], words, np.zeros(1, np.int64))
    cells[unread] = words
    return cells[:, 0]
