import numpy as np
import pandas as pd
import pytest

from stream_fs import CausalSelector, Stream
from tests.blanket.wards import event_of, idle
from tests.engines import chance


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    columns = idle(4000, 5, random)
    return pd.DataFrame(columns | {"y": chance(random, columns["idle_0"] + columns["idle_1"] - 1)})


def test_questions_that_are_asked_only_of_one_of_three_classes_are_all_marked(table):
    random = np.random.default_rng(1)
    y = np.where(table.y, random.choice(["yes", "borderline"], 4000), "no")
    asked = {
        "age_at_diagnosis": np.where(y == "yes", random.normal(50, 10, 4000).round(), np.nan),
        "takes_pills": np.where(y == "yes", random.choice(["a", "b"], 4000), None),
        "saw_specialist": np.where((y == "yes") & (random.random(4000) < 0.7), 1, np.nan),
    }
    event = event_of(table.assign(y=y, **asked))
    assert set(event.suspected_leaks) == set(asked)
    assert event.without_leaks == ("idle_0", "idle_1")


@pytest.mark.parametrize("copies", [2, 5])
@pytest.mark.parametrize("errors", [0, 0.04])
def test_every_copy_of_a_leak_is_named_and_excluding_them_gives_the_promised_set(
    table, copies, errors
):
    leak = table.y ^ (np.random.default_rng(1).random(4000) < errors)
    leaks = {f"billed_{k}": leak for k in range(copies)}
    event = event_of(table.assign(**leaks))
    assert event.suspected_leaks == tuple(leaks)
    excluded = event_of(table.assign(**leaks), exclude=event.suspected_leaks)
    assert event.without_leaks == tuple(sorted(excluded.names)) == ("idle_0", "idle_1")


def test_a_test_that_is_ordered_for_nearly_all_is_no_leak_of_the_common_class():
    random = np.random.default_rng(0)
    measured = random.random(20_000) < 0.7
    y = chance(random, -5.5 + 2.0 * ~measured)
    event = event_of({"lab": np.where(measured, random.normal(size=20_000), np.nan), "y": y})
    assert (event.names, event.suspected_leaks) == (("lab",), ())


def test_fit_warns_of_a_leak(table):
    with pytest.warns(UserWarning, match="Suspected leak: billed"):
        CausalSelector().fit(table.drop(columns="y").assign(billed=table.y), table.y)


def test_a_change_of_marks_alone_is_an_event():
    random, stream = np.random.default_rng(0), Stream("y", window=2000)
    for errors in (0.0,) * 4 + (0.3,) * 8:
        y = random.integers(2, size=500)
        stream.add(pd.DataFrame({"sign": y ^ (random.random(500) < errors), "y": y}))
    marks = [(e.names, e.features[0].suspected_leak, e.suspected_leaks) for e in stream.history]
    assert marks == [(("sign",), True, ("sign",)), (("sign",), False, ())]


def test_one_of_several_perfect_leaks_is_selected_with_all_that_there_is_to_explain():
    random = np.random.default_rng(0)
    y = random.random(5000) < 0.3
    table = {"died": y, "age_at_death": np.where(y, random.normal(size=5000), np.nan), "y": y}
    (feature,) = event_of(table | {"stay": 50 * y + random.random(5000)}).features
    assert feature.g2 == pytest.approx(-2 * np.log(np.where(y, y.mean(), 1 - y.mean())).sum(), 0.01)


@pytest.mark.parametrize("seed", [0, 2])
def test_no_evidence_exceeds_the_outcome_s_entropy(seed):
    random = np.random.default_rng(seed)
    stay, died = np.ceil(random.lognormal(2.4, 0.9, 9000)), random.random(9000) < 0.25
    followed = stay + ~died * np.ceil(random.lognormal(5.5, 1.5, 9000))
    event = event_of({"stay": stay, "followed": followed, "y": died})
    entropy = -np.log(np.where(died, died.mean(), 1 - died.mean())).mean()
    assert 0.3 < max(feature.information for feature in event.features) <= entropy
