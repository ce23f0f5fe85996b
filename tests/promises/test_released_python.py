"""The Python names, keywords and attributes that release 0.1.0 documents."""

import inspect
import json
from importlib.resources import files

import jsonschema
import pandas as pd
import polars as pl
import pytest

import stream_fs
from stream_fs import BnRoughSelector, Event, Stream, SuMsuSelector
from stream_fs.patients import patients
from tests.promises import released
from tests.promises.released import lacking
from tests.store.fixture import stays

STAYS = pd.DataFrame(stays(0, 600))
X, Y = STAYS[["ward", "heart_failure", "age"]], STAYS["readmitted"]


def test_the_package_has_each_name():
    assert [name for name in released.PACKAGE.split() if not hasattr(stream_fs, name)] == []


@pytest.mark.parametrize("name", released.KEYWORDS)
def test_each_keyword_is_taken(name):
    parameters = inspect.signature(getattr(stream_fs, name)).parameters
    assert not lacking(parameters, released.KEYWORDS[name])


@pytest.mark.parametrize("name", released.FITTED)
def test_a_fitted_selector_has_each_attribute(name):
    selector = getattr(stream_fs, name)().fit(X, Y)
    assert [each for each in released.FITTED[name].split() if not hasattr(selector, each)] == []
    assert (selector.status_, selector.selected_) == ("ok", ("heart_failure",))
    assert list(selector.get_feature_names_out()) == ["heart_failure"]
    assert selector.transform(X).shape == (600, 1)


def test_the_reevaluators_give_a_curve_and_confidences():
    point = SuMsuSelector().fit(X, Y).curve_[0]
    assert (point.size, point.score > 0.7) == (1, True)
    confidence = BnRoughSelector().fit(X, [["no", "yes"], *Y[1:]]).label_confidence_[0]
    assert (confidence.sum(), confidence.min() > 0) == (pytest.approx(1), True)


def test_a_stream_takes_dicts_and_frames_and_carries_on_from_its_state(tmp_path):
    records = list(patients(5_000))
    with Stream("readmitted", key="encounter_id", exclude="case_review", state=tmp_path) as stream:
        events = stream.add(iter(records[:3_000]))
        events += stream.add(pd.DataFrame(records[3_000:4_000]))
        events += stream.add(pl.DataFrame(records[4_000:]))
        events += stream.add({"encounter_id": "E0-0000007", "readmitted": "yes"})
        events += stream.delete("E0-0000008")
    with Stream("readmitted", key="encounter_id", exclude="case_review", state=tmp_path) as stream:
        assert stream.history == events
        assert {"age", "discharged_to", "heart_failure"} <= set(stream.features())
        reasons = {reason.name: reason.verdict for reason in stream.explain()}
        totals = stream.totals
    assert (reasons["heart_failure"], reasons["case_review"]) == ("selected", "left_out")
    assert (totals.counted, totals.replaced, totals.deleted) == (4_999, 1, 1)
    assert not lacking(dir(totals), released.TOTALS)

    first = events[0]
    assert isinstance(first, Event)
    assert (first.revision, first.status, first.records, first.removed) == (1, "ok", 3_000, ())
    assert set(first.added) == set(first.names)
    assert lacking(dir(first), released.EVENT) <= {"schema"}
    assert not lacking(dir(first.features[0]), released.FEATURE)


def test_the_installed_schema_accepts_the_documented_event():
    event = json.loads("""
        {"schema": 1, "name": "admissions", "target": "readmitted", "selector": "g2", "revision": 7,
         "time": "2027-01-02T10:00:00Z", "records": 52000, "status": "ok", "added": ["insulin"],
         "removed": [], "without_leaks": null,
         "features": [{"name": "insulin", "g2": 88.1, "df": 31.7, "log10_p": -6.4,
                       "information": 0.0008, "suspected_leak": false}]}""")
    schema = json.loads(files("stream_fs").joinpath("event.schema.json").read_bytes())
    jsonschema.validate(event, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(event | {"revision": "seven"}, schema)
