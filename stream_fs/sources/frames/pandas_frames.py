"""A pandas frame's columns. pandas is not imported: whoever has a frame has done that."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_fs.cells.table import NUMERIC, Coded, RawColumn, Timestamps, objects
from stream_fs.sources.nesting import spread


def pandas_columns(frame: Any) -> tuple[list[Any], Any]:
    """The names and the columns of a `RawTable`."""
    dtypes = set(frame.dtypes.tolist())
    if len(dtypes) == 1 and isinstance(dtype := dtypes.pop(), np.dtype) and dtype.kind in NUMERIC:
        return frame.columns.tolist(), frame.to_numpy().T
    leaves = [leaf for name, series in frame.items() for leaf in _leaves(name, series).items()]
    return [name for name, _ in leaves], [column for _, column in leaves]


def _leaves(name: Any, series: Any) -> dict[Any, RawColumn]:
    """One column, or one for each field if the series holds objects."""
    if series.dtype.name == "category":
        distinct = series.cat.categories
        declared = distinct.dtype.kind in "iu" and not series.cat.ordered
        return {name: Coded(objects(distinct), series.array.codes, categorical=declared)}
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in NUMERIC:
        return {name: series.to_numpy()}
    if series.dtype.kind == "M":
        return {name: Timestamps(series.notna().to_numpy(), series)}
    if series.dtype.kind == "m":
        return {name: _seconds(series)}
    if series.dtype.kind == "f":
        return {name: series.to_numpy(series.dtype.type, na_value=np.nan)}
    with suppress(TypeError, NotImplementedError):  # Lists and objects have no hash.
        codes, distinct = series.array.factorize()
        return {name: Coded(objects(distinct.tolist()), codes)}
    values = [
        value.tolist() if type(value) is np.ndarray else value
        for value in series.to_numpy(object, na_value=None)
    ]
    if all(value is None or _is_map(value) for value in values) and any(values):
        values = [dict(pairs or ()) for pairs in values]
    return {**spread(str(name), values)}


def _seconds(series: Any) -> NDArray[np.float64]:
    """A duration that is infinite, or too long for Python, is missing."""
    unit = series.dt.unit
    durations = series.to_numpy(f"m8[{unit}]", na_value=np.timedelta64("NaT", unit))
    seconds = durations / np.timedelta64(1, "s")
    finite = np.abs(durations.view(np.int64)) < np.iinfo(np.int64).max
    return np.where(finite & (np.abs(seconds) < timedelta.max.total_seconds()), seconds, np.nan)


def _is_map(value: Any) -> bool:
    """pandas holds a map from Parquet or Arrow as a list of pairs."""
    return type(value) is list and all(type(item) is tuple and len(item) == 2 for item in value)
