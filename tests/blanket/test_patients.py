"""Returning patients."""

import numpy as np
import pandas as pd
import pytest

from stream_fs import CausalSelector, InputError, SettingsError, Stream
from tests.blanket.wards import found, looked_at
from tests.engines import Disk, chance


@pytest.fixture(scope="module")
def stays():
    """Each patient has a risk of their own, and idle traits."""
    random = np.random.default_rng(0)
    patient = random.integers(400, size=6000)
    traits = {f"trait_{k}": random.integers(3, size=400)[patient] for k in range(12)}
    urgent = random.integers(2, size=6000)
    y = chance(random, 1.5 * random.normal(size=400)[patient] + urgent - 1)
    return pd.DataFrame(
        {"who": [f"P{p:05d}X" for p in patient], **traits, "urgent": urgent, "y": y}
    )


def test_taken_as_independent_the_stays_make_idle_traits_look_like_causes(stays):
    assert len(found(stays.drop(columns="who"))) > 3


@pytest.mark.parametrize(
    "name", ["patient_id", "PatientNbr", "subject_id", "MRN", "person.id", "patient", "id"]
)
def test_a_patient_column_is_recognised_by_its_name(stays, name):
    engine = looked_at(stays.rename(columns={"who": name}).assign(encounter_id=range(6000)))
    assert engine.events["y"].names == ("urgent",)
    assert [column.name for column in engine.columns() if column.is_patient] == [name]


def test_it_can_be_named_and_then_goes_before_any_other(stays):
    assert found(stays.assign(patient_id=range(6000)), patient="who") == {"urgent"}
    with pytest.raises(InputError, match="Did you mean who"):
        found(stays, patient="whom")
    with pytest.raises(SettingsError):
        Stream("y", patient="y")


@pytest.mark.parametrize("reading", [{"exclude": ("patient_id",)}, {"include": ("[!p]*",)}])
def test_the_tests_go_by_a_patient_column_that_is_left_out_of_the_features(stays, reading):
    table = stays.rename(columns={"who": "patient_id"})
    assert looked_at(table, **reading).events["y"].names == ("urgent",)


def test_groups_name_the_patients_of_an_estimator(stays):
    X, y, groups = stays.drop(columns=["who", "y"]), stays["y"], stays["who"]
    assert CausalSelector().fit(X, y, groups=groups).selected_ == ("urgent",)
    selector = CausalSelector()
    for part in np.array_split(np.arange(6000), 6):
        selector.partial_fit(X.iloc[part], y.iloc[part], groups=groups.iloc[part])
    assert selector.selected_ == ("urgent",)
    with pytest.raises(InputError, match="groups has 10"):
        CausalSelector().fit(X, y, groups=groups[:10])


def test_a_patient_column_without_repeats_leaves_the_table_test_to_decide(stays):
    once = stays[["urgent", "y"]].assign(patient_id=range(6000))
    assert (
        looked_at(once).events["y"].features
        == looked_at(once[["urgent", "y"]]).events["y"].features
    )


def test_the_patient_stays_with_a_record_that_is_updated_and_is_stored_as_a_hash(stays, tmp_path):
    rows = stays.assign(stay=range(6000)).to_dict("records")
    with Stream("y", key="stay", patient="who", state=tmp_path) as stream:
        stream.add([{k: v for k, v in row.items() if k != "y"} for row in rows])
    with Stream("y", key="stay", patient="who", state=tmp_path) as stream:
        stream.add([{"stay": row["stay"], "y": row["y"]} for row in rows])
        assert stream.features() == ("urgent",)
    disk = Disk()
    disk.save(looked_at(stays, patient="who"))
    assert not any(name.encode() in disk.content for name in stays["who"][:50])


@pytest.mark.parametrize("ids", ["few", "placeholder"])
def test_patients_with_very_many_records_do_not_hide_an_effect_within_them(ids):
    random, rows = np.random.default_rng(0), 10_000
    lab = random.normal(size=rows)
    patients = {
        "few": random.integers(8, size=rows),
        "placeholder": random.integers(rows, size=rows) * (random.random(rows) > 0.3),
    }[ids]
    table = {"lab": lab, "patient_id": patients, "y": chance(random, lab - 1)}
    assert looked_at(table).events["y"].names == ("lab",)
