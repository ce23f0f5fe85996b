"""A pandas frame becomes cells. pandas is not imported: whoever has a frame has done that."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_fs.cells.builder import NUMERIC, Builder, Cells, objects
from stream_fs.cells.values import Rule
from stream_fs.sources.nesting import spread


def unnested(frame: Any) -> Any:
    """The frame with dotted columns in place of those that hold objects, or lists of them."""
    for place, dtype in reversed(list(enumerate(frame.dtypes.tolist()))):
        if dtype != np.object_:
            continue
        values = frame.iloc[:, place].tolist()
        if {dict, list, np.ndarray}.isdisjoint(map(type, values)):
            continue
        values = [value.tolist() if type(value) is np.ndarray else value for value in values]
        fields = spread(str(frame.columns[place]), values)
        frame = frame.iloc[:, np.delete(np.arange(frame.shape[1]), place)]
        for name, leaves in reversed(fields.items()):
            frame.insert(place, name, objects(leaves, len(leaves)), allow_duplicates=True)
    return frame


def read_frame(builder: Builder, frame: Any) -> NDArray[Any]:
    builder.read_identity(lambda column: frame.iloc[:, column].to_numpy(object, na_value=None))
    dtypes = frame.dtypes.tolist()

    def numeric(column: int) -> str | None:
        dtype = dtypes[column]
        return dtype.char if isinstance(dtype, np.dtype) and dtype.kind in NUMERIC else None

    kept, groups = builder.kept, builder.groups(numeric)
    if all(rule.keeps_numbers and numeric(columns[0]) is not None for rule, columns in groups):
        dtype = np.result_type(np.bool_, *(dtypes[columns[0]] for _, columns in groups))
        return (frame if len(kept) == len(dtypes) else frame.iloc[:, kept]).to_numpy(dtype)
    cells, series = builder.empty(), [column for _, column in frame.items()]
    for rule, columns in groups:
        if numeric(columns[0]) is not None:
            block = frame.iloc[:, columns].to_numpy()
            cells[:, builder.places[columns]] = builder.read_numbers(block, rule)
        else:
            for column in columns:
                cells[:, builder.places[column]] = _read_series(builder, series[column], rule)
    return cells


def _read_series(builder: Builder, series: Any, rule: Rule) -> Cells:
    values = series.array
    if values.dtype.name == "category":
        codes, distinct = values.codes, values.categories
        if distinct.dtype.kind in "iu" and not (rule.outcome or rule.unit or values.ordered):
            rule = replace(rule, role="code")
    elif series.dtype.kind in NUMERIC and rule.keeps_numbers:
        return series.to_numpy(np.float64, na_value=np.nan)
    else:
        try:
            codes, distinct = values.factorize()
        except (TypeError, NotImplementedError):  # Lists have no hash.
            return builder.read(series.to_numpy(object, na_value=None).tolist(), rule)
    return builder.read([*distinct.tolist(), None], rule)[codes]
