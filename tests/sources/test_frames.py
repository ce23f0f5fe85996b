from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from stream_fs.model.errors import InputError
from stream_fs.model.settings import Column, Reading
from stream_fs.sources.frames.arrays import from_frame
from stream_fs.sources.messages.decoder import from_records
from tests.batches import records_of

READING = Reading(targets=("y",))


def read(X, y=None, reading=READING):
    return records_of(from_frame(X, reading, outcome=None if y is None else ("y", y)))


def test_a_numeric_array_is_a_batch_as_it_stands():
    X = np.arange(6, dtype=np.uint8).reshape(3, 2)
    assert from_frame(X, READING).cells.__array_interface__ == X.__array_interface__
    batch = from_frame(X, READING, outcome=("y", np.array([0, 1, 0])))
    assert (batch.names, batch.cells.dtype) == (("x0", "x1", "y"), np.uint8)


@pytest.mark.parametrize("y", [[-1, 300], [0.5, np.nan], ["a", None], [True, False]])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float16, bool, ">i4"])
def test_an_outcome_that_the_array_type_cannot_hold_is_not_bent_to_it(dtype, y):
    expected = [label if label == label else None for label in y]
    assert read(np.ones((2, 1), dtype), y) == [{"x0": 1, "y": label} for label in expected]


def test_sparse_masked_and_listed_tables():
    expected = [{"x0": 1, "x1": 0}, {"x0": 0, "x1": 1}]
    assert read(sparse.csr_array(np.eye(2))) == read([[1, 0], [0, 1]]) == expected
    assert read(pd.DataFrame(np.eye(2))) == expected
    assert read(np.ma.masked_equal([[1, 9]], 9)) == [{"x0": 1, "x1": None}]
    assert read([[0.1, "a"], [None, "2"]]) == [{"x0": 0.1, "x1": "a"}, {"x0": None, "x1": 2}]


def test_settings_apply_to_an_array():
    columns = {"x1": Column(missing=("-1",))}
    reading = Reading(targets=("y",), positive=("2",), exclude=("x0",), key="x2", columns=columns)
    batch = from_frame(np.array([[5, -1, 7], [5, 3, 8]]), reading, outcome=("y", [2, 3]))
    assert records_of(batch) == [{"x1": None, "y": "yes"}, {"x1": 3, "y": "no"}]
    assert batch.keys == ["7", "8"]


def test_pandas_objects_pair_by_position():
    X = pd.DataFrame({"a": [1, 2, 3]}, index=[10, 20, 30])
    y = pd.Series(["p", "q", pd.NA], index=[30, 10, 20], dtype="string")
    assert read(X, y) == [{"a": 1, "y": "p"}, {"a": 2, "y": "q"}, {"a": 3, "y": None}]


def test_every_kind_of_nothing_is_missing_and_the_frame_is_untouched():
    X = pd.DataFrame(
        {
            "mixed": pd.Series([None, np.nan, pd.NA, pd.NaT], dtype=object),
            "whole": pd.array([None] * 4, "Int64"),
            "flag": pd.array([None] * 4, "boolean"),
            "word": pd.Categorical([None] * 4, ["a"]),
            "when": pd.to_datetime([None] * 4),
        }
    )
    before = X.copy(deep=True)
    assert read(X) == [dict.fromkeys(X)] * 4
    assert {value for row in read(X.to_numpy()) for value in row.values()} == {None}
    pd.testing.assert_frame_equal(X, before)


def test_a_pandas_category_of_numbers_is_not_a_quantity():
    assert read(pd.DataFrame({"a": pd.Categorical([3, 40])})) == [{"a": "3"}, {"a": "40"}]


@pytest.mark.parametrize("labels", [list, pd.Series, pl.Series])
def test_candidate_labels(labels):
    records = read(np.zeros((3, 1)), labels([["a", "b"], ["a"], []]))
    assert [record["y"] for record in records] == [{"a", "b"}, "a", None]
    assert [r["y"] for r in read(np.zeros((2, 1)), [{1, 2}, {3, 4}])] == [{1, 2}, {3, 4}]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_gives_the_cells_of_its_records(frame):
    columns = {
        "patient_id": [1, 2, 3],
        "ward_id": [4, None, 4],
        "lab": ["0.5", "<1", "NA"],
        "dose": [1.5, None, 2.0],
        "flag": [True, False, None],
        "cost": [Decimal("1.35"), None, Decimal("2.00")],
        "born": [date(2000, 1, 1), None, date(2001, 1, 1)],
        "wait": [timedelta(hours=1), None, timedelta(0)],
        "codes": [["I10", "E11"], [], None],
        "none": [None] * 3,
    }
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    assert read(frame(columns)) == records_of(from_records(records, READING))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_objects_in_a_frame_have_dotted_names(frame):
    X = frame({"bp": [{"high": 120}, None], "dx": [[{"code": "I10"}], []]})
    assert read(X) == [{"bp.high": 120, "dx.code": {"I10"}}, {"bp.high": None, "dx.code": set()}]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("key", [date(2024, 3, 1), datetime(2024, 3, 1, tzinfo=UTC), 2**60 + 1])
def test_a_frames_keys_and_times_are_those_of_its_records(frame, key):
    reading = Reading(key="k", time_column="t")
    columns = {"k": [key, None], "t": [datetime(1970, 1, 2, tzinfo=UTC), None], "a": [1, 2]}
    X = frame(columns)
    if frame is pd.DataFrame and type(key) is int:
        X["k"] = pd.array(columns["k"], "Int64")
    batch = from_frame(X, reading)
    assert batch.keys == [str(key), None]
    np.testing.assert_array_equal(batch.times, [86_400, np.nan])


def test_polars_types():
    X = pl.DataFrame(
        [
            pl.Series("kind", ["b", None], pl.Enum(["a", "b"])),
            pl.Series("group", ["c", "d"], pl.Categorical),
            pl.Series("diag_1", [250.83, None], pl.Float32),
            pl.Series("small", [-1, None], pl.Int8),
        ]
    )
    assert read(X) == [
        {"kind": "b", "group": "c", "diag_1": "250.83", "small": -1},
        {"kind": None, "group": "d", "diag_1": None, "small": None},
    ]
    assert read(X.head(0)) == []


@pytest.mark.parametrize(
    ("X", "y", "complaint"),
    [
        (np.zeros(3), None, "records by features"),
        ([[1, 2], [3]], None, "differ in length"),
        (np.zeros((3, 1)), [1, 2], "3 records and y has 2"),
        (np.zeros((2, 1)), np.zeros((2, 2)), "one value"),
        (np.zeros((1, 1), complex), None, "Complex"),
        (np.zeros((1, 100_001)), None, "limit is 100,000"),
        (pd.DataFrame([[1, 2]], columns=["a", "a "]), None, "Two columns are named 'a'"),
        (pd.DataFrame({"y": [1]}), [1], "already has a column"),
    ],
)
def test_refusals(X, y, complaint):
    with pytest.raises(InputError, match=complaint):
        read(X, y)
