import doctest
from datetime import timedelta

import msgpack
import numpy as np
import pandas as pd
import polars as pl
import pytest

import stream_fs.stream
from stream_fs.model.errors import InputError, SettingsError, StateError
from stream_fs.model.settings import Column, Reading, Search
from stream_fs.patients import IDENTIFIER, OUTCOME, STRONG_CAUSES, patients
from stream_fs.store.status import Status
from stream_fs.stream import Stream

RECORDS = list(patients(5_000, late_from=0))


def test_the_docstring_runs():
    assert doctest.testmod(stream_fs.stream) == (0, 3)


def test_changes_are_returned_once_and_kept():
    stream = Stream(OUTCOME)
    assert (stream.features(), stream.add([])) == ((), [])
    changes = stream.add(RECORDS[0]) + stream.add(iter(RECORDS[1:]))
    assert [(c.revision, c.status) for c in changes] == [(1, changes[0].status), (2, "ok")]
    assert stream.history == changes
    assert set(stream.features()) >= set(STRONG_CAUSES)
    assert stream.add(RECORDS[0]) == []
    assert stream.events[OUTCOME].records == 5_001
    assert {r.name for r in stream.explain() if r.verdict == "selected"} == set(stream.features())


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_give_what_records_give(frame):
    (from_records,), (from_frame,) = (Stream(OUTCOME).add(r) for r in (RECORDS, frame(RECORDS)))
    assert from_frame.features == from_records.features


def test_corrections_and_deletes():
    stream = Stream("y", key="id")
    stream.add([{"id": 1, "x": "a"}, {"id": 2, "x": "b", "y": 0}, {"id": 3, "x": "b", "y": 0}])
    stream.add({"id": 1, "y": 1})
    stream.delete(2)
    totals = stream.totals
    assert (totals.counted, totals.waiting, totals.deleted) == (2, 0, 1)
    with pytest.raises(SettingsError, match="has a key"):
        Stream("y").delete([1])


def test_a_later_stream_carries_on_from_the_state(tmp_path):
    settings = {"state": tmp_path, "key": IDENTIFIER}
    with Stream(OUTCOME, name="east", **settings) as first:
        first.add(RECORDS)
    with pytest.raises(StateError, match="closed"):
        first.add(RECORDS)
    with Stream(OUTCOME, **settings) as second:
        assert (second.history, second.events) == (first.history, first.events)
        assert second.add(RECORDS[:100]) == []
        assert (second.totals.counted, second.events[OUTCOME].name) == (5_000, "east")


def test_several_outcomes_must_be_named():
    stream = Stream([OUTCOME, "diuretic"])
    assert {change.target for change in stream.add(RECORDS)} == {OUTCOME, "diuretic"}
    assert "heart_failure" in stream.features("diuretic")
    with pytest.raises(SettingsError, match="readmitted, diuretic"):
        stream.features()


def test_a_misspelt_outcome_is_warned_of(caplog):
    Stream("readmited").add(RECORDS[:10])
    assert "Did you mean readmitted" in caplog.text


@pytest.mark.parametrize("window", [1e3, np.int64(1_000), "1000"])
@pytest.mark.parametrize("time_column", [None, "at"])
def test_a_window_of_any_whole_number_is_records_and_reopens(window, time_column, tmp_path):
    settings = {"window": window, "time_column": time_column, "state": tmp_path}
    for _ in range(2):
        with Stream(OUTCOME, **settings, max_features=np.int64(3), alpha=np.float32(0.5)) as stream:
            stream.add({**record, "at": "2027-01-04"} for record in RECORDS[:800])
    assert (stream.totals.counted, stream.totals.expired) == (1_000, 600)


def test_a_window_of_records_that_was_stored_as_a_float_opens():
    status = Status("east", Reading(("y",), window=1_000), Search())
    stored = msgpack.unpackb(status.pack())
    stored["reading"]["window"] = 1e3
    assert Status.unpack(msgpack.packb(stored)) == status


@pytest.mark.parametrize("cuts", [(0,), [0], 0, np.array([0]), (np.float32(0),)])
def test_cuts_of_any_number_type_are_the_same_cuts(cuts):
    records = [{"change": n % 7 - 3, "y": n % 7 >= 3} for n in range(700)]
    (expected,), (found,) = (
        Stream("y", columns={"change": Column(cuts=given)}).add(records) for given in ((0.0,), cuts)
    )
    assert found.names == ("change",) and found.features == expected.features


def test_a_column_s_spellings_may_be_numbers_or_one_word():
    assert Column(missing=(-1,), positive="yes") == Column(missing=("-1",), positive=("yes",))


def test_errors_and_warnings_from_below_use_python_s_names(caplog):
    Stream(OUTCOME, exclude="case_reveiw").add(RECORDS[:10])
    assert caplog.messages[-1].startswith("exclude case_reveiw matches no column")
    with pytest.raises(InputError, match="time_column") as refusal:
        Stream(OUTCOME, window=timedelta(1), time_column="at").add(pd.DataFrame(RECORDS[:10]))
    assert "--" not in str(refusal.value)
    with pytest.raises(TypeError, match="exlude"):
        Stream(OUTCOME, exlude="age")
