"""Arrays and frames become a `Batch`. They are never changed, and pair with y by position."""

import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_fs.cells.batch import MAX_FEATURES, Batch
from stream_fs.cells.builder import NUMERIC, Builder, objects
from stream_fs.cells.names import clean_text
from stream_fs.cells.rules import outcome_rule, table_rules
from stream_fs.cells.values import Rule
from stream_fs.model.errors import InputError
from stream_fs.model.settings import Reading

Outcome = tuple[str, Any]

_RUN = 1 << 15


def from_frame(X: Any, reading: Reading, *, outcome: Outcome | None = None) -> Batch:
    """Read a numpy array, a scipy sparse matrix, or a pandas or polars frame.

    Columns without names are x0, x1 and so on. `outcome` is a name and its values, added last.
    """
    if outcome is not None:
        outcome = (outcome[0], _labels(outcome[1]))
    if _is_a(X, "polars", "DataFrame"):
        from stream_fs.sources.frames import polars_frames

        X = polars_frames.unnested(X)
        builder = _builder(X.columns, len(X), reading, outcome)
        cells = polars_frames.read_frame(builder, X)
    elif _is_a(X, "pandas", "DataFrame"):
        from stream_fs.sources.frames import pandas_frames

        named = any(isinstance(name, str) for name in X.columns.tolist())
        X = pandas_frames.unnested(X if named else X.set_axis(_names(X.shape[1]), axis=1))
        builder = _builder(X.columns.tolist(), len(X), reading, outcome)
        cells = pandas_frames.read_frame(builder, X)
    else:
        X = _table(X)
        if (batch := _as_it_stands(X, reading, outcome)) is not None:
            return batch
        builder = _builder(_names(X.shape[1]), len(X), reading, outcome)
        cells = read_array(builder, X)
    if outcome is None:
        return builder.finish(_plain(cells))
    name, y = outcome
    return builder.finish(
        _beside(cells, _read_block(builder, y, outcome_rule(name, reading))), (name,)
    )


def in_runs(X: Any, y: Any) -> list[tuple[Any, Any]]:
    """A long array in runs of rows. Reading copies X to put y beside it, so a run costs less."""
    if isinstance(X, np.ndarray) and X.ndim == 2 and len(X) > _RUN and y is not None:
        labels = _labels(y)
        if len(labels) == len(X):
            return [(X[at : at + _RUN], labels[at : at + _RUN]) for at in range(0, len(X), _RUN)]
    return [(X, y)]


def _is_a(value: Any, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


@lru_cache(maxsize=8)
def _names(width: int) -> tuple[str, ...]:
    return tuple(f"x{index}" for index in range(width))


def _array(values: Any) -> NDArray[Any]:
    """The values as they are: numpy would turn a list of numbers and words into text."""
    if isinstance(values, np.ma.MaskedArray):
        return np.array(values.tolist(), object)
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported.")
    if array.dtype.kind == "S":
        return np.strings.decode(array, errors="replace")
    if _is_a(values, "pandas", "Series") and array.dtype == object:
        return values.to_numpy(object, na_value=None)
    return np.array(values, object) if array.dtype.kind == "U" else array


def _table(X: Any) -> NDArray[Any]:
    try:
        array = _array(X.toarray() if hasattr(X, "toarray") else X)
    except InputError:
        raise
    except ValueError:
        raise InputError("The rows of X differ in length.") from None
    if array.ndim != 2:
        raise InputError(f"X must be records by features, but has {array.ndim} dimensions.")
    return array


def _labels(y: Any) -> NDArray[Any]:
    if _is_a(y, "polars", "Series") and not y.dtype.is_numeric():
        y = y.to_list()
    if isinstance(y, list | tuple) and not {int, float, bool}.issuperset(map(type, y)):
        return objects(y, len(y))
    labels = _array(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError("y must hold one value, or one list of candidate labels, for each record.")
    return labels


def _builder(columns: Sequence[Any], records: int, reading: Reading, y: Outcome | None) -> Builder:
    names = [clean_text(str(name)) for name in columns]
    if y is not None:
        if len(y[1]) != records:
            raise InputError(f"X has {records:,} records and y has {len(y[1]):,}.")
        if y[0] in names:
            raise InputError(f"X already has a column named {y[0]!r}.")
    return Builder(names, table_rules(names, reading), records)


def _as_it_stands(X: NDArray[Any], reading: Reading, outcome: Outcome | None) -> Batch | None:
    """A numeric array needs no reading, unless a setting says otherwise."""
    settings = (reading.include, reading.exclude, reading.columns, reading.positive)
    if any(settings) or reading.key or reading.time_column:
        return None
    if X.dtype.kind not in NUMERIC or X.shape[1] >= MAX_FEATURES:
        return None
    names = _names(X.shape[1])
    if outcome is None:
        return Batch(names, _plain(X))
    name, y = outcome
    if y.dtype.kind not in NUMERIC or len(y) != len(X) or (name[:1] == "x" and name in names):
        return None
    return Batch((*names, name), _beside(X, y))


def _plain(numbers: NDArray[Any]) -> NDArray[Any]:
    """The same numbers in a type that the kernels know."""
    if numbers.dtype.kind == "b":
        return numbers.view(np.uint8)
    known = numbers.dtype.isnative and numbers.dtype.char not in "eg"
    return numbers if known else numbers.astype(np.float64)


def _beside(cells: NDArray[Any], outcome: NDArray[Any]) -> NDArray[Any]:
    """One copy of the cells with the outcome last, in their own type if it holds the outcome."""
    cells = _plain(cells)
    with np.errstate(invalid="ignore", over="ignore"):
        fits = cells.dtype == np.float64 or (outcome.astype(cells.dtype) == outcome).all()
    shape, dtype = (len(cells), cells.shape[1] + 1), cells.dtype if fits else np.float64
    joined = np.empty(shape, dtype, order="F" if cells.strides[0] < cells.strides[1] else "C")
    joined[:, :-1], joined[:, -1] = cells, outcome
    return joined


def _read_block(builder: Builder, block: NDArray[Any], rule: Rule) -> NDArray[Any]:
    if block.dtype.kind in NUMERIC:
        return builder.read_numbers(block, rule)
    if block.dtype.kind in "mM":
        block = block.astype(f"{block.dtype.char}8[us]")
    return builder.read(block.ravel().tolist(), rule).reshape(block.shape)


def read_array(builder: Builder, X: NDArray[Any]) -> NDArray[Any]:
    builder.read_identity(lambda column: X[:, column].tolist())
    kept, groups = builder.kept, builder.groups(lambda column: None)
    if X.dtype.kind in NUMERIC and all(rule.keeps_numbers for rule, _ in groups):
        return X if len(kept) == X.shape[1] else X[:, kept]
    cells = builder.empty()
    for rule, columns in groups:
        cells[:, builder.places[columns]] = _read_block(builder, X[:, columns], rule)
    return cells
