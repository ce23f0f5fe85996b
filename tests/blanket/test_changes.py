"""Whatever has happened to the records, the adjusted test is that of a fit on the survivors."""

import numpy as np
import pandas as pd
import pytest

from stream_fs import Stream
from stream_fs.store.status import read_status
from tests.blanket.wards import event_of, idle, near
from tests.engines import chance

TOLERANCE = 0.02
"""Of each statistic, as `docs/methods.md` states."""


def stays(first, rows, seed):
    random = np.random.default_rng(seed)
    age, ward = random.normal(size=rows), random.integers(3, size=rows)
    patient = random.integers(2000, size=rows)
    own = np.random.default_rng(0).normal(size=2000)[patient]
    return pd.DataFrame({
        "stay": np.arange(first, first + rows),
        "patient_id": patient,
        "age": (60 + 12 * age).round(),
        "bone": near(age, 0.8, random).round(2),
        "ward": np.array(["east", "west", "north"])[ward],
        **idle(rows, 3, random),
        "y": chance(random, 0.7 * age + 0.5 * ward + own - 1.5),
    })  # fmt: skip


def assert_alike(streamed, fresh):
    assert (streamed.records, set(streamed.names)) == (fresh.records, set(fresh.names))
    wanted = {feature.name: (feature.g2, feature.df, feature.test) for feature in fresh.features}
    for feature in streamed.features:
        statistic, *rest = wanted[feature.name]
        assert [feature.g2, feature.df, feature.test] == [
            pytest.approx(statistic, TOLERANCE),
            *rest,
        ]


@pytest.mark.parametrize("window", [None, 5000])
@pytest.mark.parametrize("seed", range(3))
def test_after_corrections_deletes_expiries_and_restarts(tmp_path, window, seed):
    random, held, settings = np.random.default_rng(seed), None, {"key": "stay", "window": window}
    for step in range(8):
        new = stays(1000 * step, 1000, [seed, step]).set_index("stay")
        held = pd.concat([held, new])
        held = held[held.index >= 1000 * (step + 1) - (window or 10**9)]
        changed, gone = np.split(random.choice(held.index, 200, replace=False), 2)
        corrections = stays(0, 100, [seed, step, 1]).assign(stay=changed).set_index("stay")
        held.loc[changed], held = corrections, held
        held = held.drop(gone)
        with Stream("y", state=tmp_path, **settings) as stream:
            stream.add(new.reset_index())
            stream.add(corrections.reset_index())
            stream.delete(gone.tolist())
            live = stream.events["y"]
        if step >= 3:
            fresh = event_of(held.reset_index(drop=True))
            assert_alike(live, fresh)
            assert_alike(read_status(tmp_path).events[0], fresh)


def test_a_few_corrections_that_undo_a_feature_remove_it_at_once():
    table, stream = stays(0, 20_000, 0), Stream("y", key="stay")
    table["cold"] = np.arange(20_000) % 100 == 0
    wrong = table.assign(y=table.y | table.cold)
    stream.add(wrong)
    assert "cold" in stream.features()
    assert stream.add(table[table.cold])[0].removed == ("cold",)


def test_a_restart_reviews_the_set_only_under_new_settings(tmp_path):
    random = np.random.default_rng(0)
    age, lab = random.normal(size=(2, 6020)).round(1)
    table = pd.DataFrame({"age": age, "lab": lab, "y": chance(random, age + 0.25 * lab)})

    def restarted(rows, **settings):
        with Stream("y", state=tmp_path, **settings) as stream:
            stream.add(table[rows])
            return stream.features(), stream._engine._trackers["y"].reviewed_at

    assert restarted(slice(6000)) == (("age", "lab"), [6000, 6000])
    assert restarted(slice(6000, 6010)) == (("age", "lab"), [6000, 6000])
    assert restarted(slice(6010, None), max_features=1) == (("age",), [6020, 6020])
