"""Arrays and frames become a `Batch`. They are never changed, and pair with y by position."""

import sys
from collections.abc import Collection
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_fs.cells.batch import Batch
from stream_fs.cells.builder import to_batch
from stream_fs.cells.names import clean_text
from stream_fs.cells.table import NUMERIC, RawTable, objects
from stream_fs.model.errors import InputError
from stream_fs.model.names import loosely
from stream_fs.model.settings import Reading
from stream_fs.sources.frames.pandas_frames import pandas_columns

_RUN = 1 << 15


def from_frame(X: Any, reading: Reading, *, outcome: tuple[str, Any] | None = None) -> Batch:
    """Read a numpy array, a scipy sparse matrix, a pandas or polars frame, or an Arrow table.

    Columns without names are x0, x1 and so on. `outcome` is a target's name and its values.
    """
    table = frame_table(X)
    return to_batch(table if outcome is None else _with_outcome(table, *outcome), reading)


def from_updates(X: Any, reading: Reading, fields: Collection[str]) -> Batch:
    """Read a frame that may update keyed records, and then need not repeat their time or patient.

    `fields` are those that have been seen.
    """
    table = frame_table(X)
    present = set(map(loosely, table.names))
    for name in (reading.time_column, reading.patient) if reading.key else ():
        if name is not None and name in fields and loosely(name) not in present:
            blank = [None] * table.length
            table = RawTable([*table.names, name], [*table.columns, blank], table.length)
    return to_batch(table, reading)


def frame_table(X: Any) -> RawTable:
    if _is_a(X, "pyarrow", "Table") or _is_a(X, "pyarrow", "RecordBatch"):
        import polars as pl

        X = pl.from_arrow(X)
    if _is_a(X, "polars", "DataFrame"):
        from stream_fs.sources.frames.polars_frames import polars_table
        from stream_fs.sources.frames.polars_types import readable, unreadable_columns

        return polars_table(readable(X.drop(unreadable_columns(X.schema))))
    if _is_a(X, "pandas", "DataFrame"):
        named = any(isinstance(name, str) for name in X.columns.tolist())
        names, columns = pandas_columns(
            X if named else X.set_axis(list(_names(X.shape[1])), axis=1)
        )
    else:
        X = _array(X.toarray() if hasattr(X, "toarray") else X)
        if X.ndim != 2:
            raise InputError(f"X must be records by features, but has {X.ndim} dimensions.")
        return RawTable(_names(X.shape[1]), X.T, len(X))
    return RawTable([clean_text(str(name)) for name in names], columns, len(X))


def in_runs(X: Any, y: Any) -> list[tuple[Any, Any]]:
    """A long array in runs of rows. Reading copies X to put y beside it, so a run costs less."""
    if isinstance(X, np.ndarray) and X.ndim == 2 and len(X) > _RUN and y is not None:
        labels = _labels(y)
        if len(labels) == len(X):
            return [(X[at : at + _RUN], labels[at : at + _RUN]) for at in range(0, len(X), _RUN)]
    return [(X, y)]


def _is_a(value: Any, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


@lru_cache(maxsize=1)
def _names(width: int) -> tuple[str, ...]:
    return tuple(f"x{index}" for index in range(width))


def _array(values: Any) -> NDArray[Any]:
    """The values as they are: numpy would turn a list of numbers and words into text."""
    if isinstance(values, np.ma.MaskedArray):
        return np.array(values.tolist(), object)
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError("The rows of X differ in length.") from None
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported.")
    if array.dtype.kind == "S":
        return np.strings.decode(array, errors="replace")
    if _is_a(values, "pandas", "Series") and array.dtype == object:
        return values.to_numpy(object, na_value=None)
    return np.array(values, object) if array.dtype.kind == "U" else array


def _labels(y: Any) -> NDArray[Any]:
    if _is_a(y, "polars", "Series") and not y.dtype.is_numeric():
        y = y.to_list()
    if isinstance(y, list | tuple) and not {int, float, bool}.issuperset(map(type, y)):
        return objects(y)
    labels = _array(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError("y must hold one value, or one list of candidate labels, for each record.")
    return labels


def _with_outcome(table: RawTable, name: str, y: Any) -> RawTable:
    """The table with y as its last column. An array stays one, if its type can hold y."""
    y, X, names = _labels(y), table.columns, [*table.names, name]
    if len(y) != table.length:
        raise InputError(f"X has {table.length:,} records and y has {len(y):,}.")
    if name in table.names:
        raise InputError(f"X already has a column named {name!r}.")
    if isinstance(X, np.ndarray) and X.dtype.kind in NUMERIC and y.dtype.kind in NUMERIC:
        with np.errstate(invalid="ignore", over="ignore"):
            narrow = y.astype(X.dtype)
        if (narrow == y).all():
            return RawTable(names, np.column_stack([X.T, narrow]).T, len(y))
    return RawTable(names, [*X, y], len(y))
