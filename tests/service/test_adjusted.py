"""The adjusted test is the same through every way in. `tests/cluster` has the workers."""

import numpy as np
import pytest

from stream_fs import CausalSelector, Stream
from stream_fs.adjusted.adjustment import Adjustment
from stream_fs.model.settings import Reading, Search
from tests import returning
from tests.blanket.wards import found
from tests.commands import stream_fs
from tests.returning import CAUSES, MARKER, NAMED, NAMED_OPTIONS, ROWS, assert_as_one_look
from tests.service.processes import finish, start
from tests.service.ward import get

both = pytest.mark.parametrize(
    ("frame", "reading", "options"),
    [(returning.table(), {}, ()), (returning.dated_and_shuffled(), NAMED, NAMED_OPTIONS)],
    ids=["recognised", "named"],
)


def parts(frame, count):
    return [frame.iloc[rows] for rows in np.array_split(np.arange(len(frame)), count)]


def test_the_table_misleads_whatever_ignores_its_numbers_patients_or_time():
    frame = returning.table()
    assert "proxy" in found(frame[["lab", "proxy", "y"]], Search(selector="g2-classic"))
    assert any(name.startswith("trait") for name in found(frame.drop(columns="patient_id")))
    assert "spreads" in found(frame.sample(frac=1, random_state=0))


@both
def test_select(frame, reading, options, tmp_path):
    frame.to_csv(file := tmp_path / "stays.csv", index=False)
    (event,) = stream_fs("select", file, "--target", "y", "--json", *options).lines
    assert_as_one_look(event["features"], frame, **reading)


@both
def test_a_stream_that_is_reopened_for_each_batch(frame, reading, options, tmp_path):
    for part in parts(frame, 4):
        with Stream("y", state=tmp_path, **reading) as stream:
            stream.add(part)
    assert_as_one_look(stream.events["y"].features, frame, **reading)


@both
def test_a_service_that_is_restarted(frame, reading, options, ward):
    for part in parts(frame, 2):
        ward.send(part.to_dict("records"))
        status = ward.run(reading=Reading(("y",), **reading), batch_size=1000)
    assert_as_one_look(status.events[0].features, frame, **reading)
    assert {feature["test"] for feature in ward.values(ward.changes)[-1]["features"]} == {
        "adjusted"
    }


def test_the_estimator():
    frame, streamed = returning.table(), CausalSelector()

    def arguments(part):
        return part.drop(columns=["patient_id", "y"]), part["y"], part["patient_id"]

    assert_as_one_look(CausalSelector().fit(*arguments(frame)).features_, frame)
    for part in parts(frame, 6):
        streamed.partial_fit(*arguments(part))
    assert_as_one_look(streamed.features_, frame)


@both
def test_no_patient_is_named_in_any_output_or_stored_file(frame, reading, options, ward, tmp_path):
    """Some patients have more than the 11 records from which a category's value is named."""
    ward.send(frame.to_dict("records"))
    options = (*options, "--log-level", "debug", "--reevaluate-every", "never")
    service = start(ward.arguments(*options, target="y"), tmp_path / "log")
    try:
        assert set(ward.await_read(ROWS).events[0].names) == CAUSES
        outputs = {"metrics": get(ward.port, "/metrics")[1].encode()}
        outputs |= {f"live {path.name}": path.read_bytes() for path in ward.state.iterdir()}
    finally:
        service.terminate()
    assert finish(service) == 0
    for command in (["status"], ["explain"], ["report", "--output", tmp_path / "report.html"]):
        done = stream_fs(*command, "--state", ward.state)
        assert done.code == 0
        outputs[command[0]] = (done.out + done.err).encode()
    outputs |= {path.name: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    outputs["events"] = repr(ward.messages(ward.changes)).encode()
    assert [name for name, data in outputs.items() if MARKER.encode() in data.upper()] == []


def test_small_batches_scrapes_and_checkpoints_fit_no_model(ward, monkeypatch):
    records, fits, real = returning.table().to_dict("records"), [], Adjustment.__init__
    monkeypatch.setattr("stream_fs.store.state.CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(Adjustment, "__init__", lambda *given: fits.append(real(*given)))
    ward.send(records[:-50])
    with ward.running(reading=Reading(("y",)), batch_size=ROWS, batch_seconds=1):
        ward.await_read(ROWS - 50)
        reviews = len(fits)
        for end in range(ROWS - 25, ROWS + 1, 25):
            ward.send(records[end - 25 : end])
            assert ward.await_read(end).events[0].records == end
            assert ward.metrics()["feature_selected", "lab", "y"] == 1
            assert stream_fs("status", "--state", ward.state).code == 0
        assert 0 < reviews == len(fits)
