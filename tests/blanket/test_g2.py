"""One look at the records."""

import doctest
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from stream_fs.blanket import g2
from stream_fs.blanket.climber import Climber
from stream_fs.engine import Engine
from stream_fs.model.settings import Reading, Search
from stream_fs.sources.files.reader import read_files
from tests.engines import Disk, chance, engine_of, follow, records, selected

CLASSIC = Search("g2-classic")


@pytest.fixture
def ward():
    random = np.random.default_rng(0)
    a, b, drug, noise, other = random.integers(2, size=(5, 4000))
    y = chance(random, 2 * a + b - 1.5 * drug - 0.5)
    proxy, effect = a ^ (random.random(4000) < 0.2), chance(random, y + 2 * other - 1.5)
    names = ("a", "b", "drug", "noise", "other", "proxy", "effect", "y")
    return dict(zip(names, (a, b, drug, noise, other, proxy, effect, y), strict=True))


def loaded(paths, reading):
    engine = Engine(reading)
    for batch in read_files(paths, reading):
        engine.add(batch)
    return engine


def test_the_docstring_s_example():
    assert doctest.testmod(g2) == (0, 4)


@pytest.mark.parametrize("search", [Search(), replace(CLASSIC, alpha=0.01)])
@pytest.mark.parametrize("swap", [0, 1])
def test_the_blanket_is_causes_effects_and_the_effects_other_causes(ward, search, swap):
    event = selected(ward | {"y": ward["y"] ^ swap}, search)
    assert set(event.names) == {"a", "b", "drug", "effect", "other"}


def test_the_size_and_the_added_information_can_be_bounded(ward):
    assert selected(ward, Search(max_features=2)).names == ("a", "drug")
    everything = selected(ward).features
    enough = {feature.name for feature in everything if feature.information >= 0.01}
    assert set(selected(ward, Search(min_information=0.01)).names) == enough != set()
    assert len(enough) < len(everything)


def test_classic_counts_a_degree_of_freedom_for_every_cell(ward):
    counts = engine_of(ward | {"b": ward["b"] & ward["a"]}).counts("y")
    test = Climber.of(counts, CLASSIC).test(3, [0, 1])
    assert test.df == [4]
    assert test.log_p == pytest.approx(stats.chi2.logsf(test.g2, 4))


@pytest.mark.parametrize(
    ("given", "statistic", "df", "p"),
    [
        ([], 513.810941, 6, 8.89753e-108),
        (["gender"], 523.411111, 18, 1.239179e-99),
        (["age", "race"], 995.891265, 360, 4.847689e-61),
    ],
)
def test_classic_agrees_with_bnlearn_on_the_diabetes_data(data, given, statistic, df, p):
    reading = Reading(("readmitted",), include=("insulin", "gender", "age", "race"))
    counts = loaded([data / "diabetes130" / "diabetic_data.csv.gz"], reading).counts("readmitted")
    test = Climber.of(counts, CLASSIC).test(
        counts.index["insulin"], [counts.index[g] for g in given]
    )
    assert (test.g2[0], test.df[0]) == (pytest.approx(statistic, abs=1e-6), df)
    assert test.log_p[0] == pytest.approx(math.log(p), abs=1e-6)


def test_shuffled_rows_and_columns_give_the_same_features_and_statistics(ward):
    random = np.random.default_rng(1)
    ward |= {"b": np.array(["low", "high"])[ward["b"]], "lab": ward["y"] + random.normal(size=4000)}
    order = random.permutation(4000)
    shuffled = {name: ward[name][order] for name in reversed(ward)}
    assert selected(shuffled).features == selected(ward).features


def test_of_twins_the_same_one_wins_whatever_the_hashes_and_a_restart_says_nothing(ward):
    words = np.array(["no risk", "at risk"])[ward["a"]]
    rows = records({"twin": words, **ward, "a": words})
    for _ in range(10):  # Every engine hashes words under a new secret.
        engine = Engine(Reading(("y",)))
        assert "twin" not in follow(engine, rows[:3900], 3900)[-1].names
        engine = Disk().reopen(engine)
        assert follow(engine, rows[3900:], 50) == []
        assert engine.explain("y")[0].stand_ins == ("twin",)


def test_statuses(ward):
    noise = dict(zip("abcy", np.random.default_rng(0).integers(3, size=(4, 5000)), strict=True))
    assert (
        selected({name: column[:12] for name, column in ward.items()}).status == "too_few_records"
    )
    assert selected(noise).status == "nothing_found"
    assert selected(ward | {"y": [1] * 4000}).status == "constant_outcome"
    assert selected(ward | {"y": [f"w{i}q" for i in range(4000)]}).status == "too_few_records"


def test_a_feature_is_found_from_its_own_side_when_the_outcome_s_strata_are_too_thin():
    random = np.random.default_rng(0)
    y = random.integers(2, size=600)
    signs = {
        f"sign{i}": np.where(random.random(600) < 0.45, y, random.integers(4, size=600))
        for i in range(12)
    }
    counts = engine_of(signs | {"y": y}, categorical=True).counts("y")
    assert len(Climber.of(counts, Search()).climb({})) < 9
    assert len(g2.from_nothing(Climber.of(counts, Search()))) == 12


def test_causes_that_thin_strata_hide_are_found_but_their_proxies_are_not():
    random = np.random.default_rng(0)
    causes = {f"cause{i}": random.integers(5, size=3000) for i in range(9)}
    y = chance(random, 0.35 * (sum(causes.values()) - 18))
    proxy = np.where(random.random(3000) < 0.8, causes["cause0"], random.integers(5, size=3000))
    engine = engine_of(causes | {"proxy": proxy, "y": y})
    climber = Climber.of(engine.counts("y"), Search())
    members = climber.climb({})
    assert len(members) < 9
    assert set(engine.select()[0].names) == set(causes)


@pytest.mark.parametrize("by", ["value", "missingness"])
def test_a_leak_is_marked_and_the_set_without_it_is_given(ward, by):
    leak = ward["y"] if by == "value" else np.where(ward["y"], ward["noise"] + 0.5, None)
    event = selected(ward | {"leak": leak})
    assert [feature.name for feature in event.features if feature.suspected_leak] == ["leak"]
    assert event.without_leaks == ("a", "b", "drug", "effect", "other")


def test_strong_features_with_close_runners_up_are_no_leaks(ward):
    random = np.random.default_rng(0)
    signs = {f"sign{i}": ward["y"] ^ (random.random(4000) < 0.06 + 0.03 * i) for i in range(6)}
    event = selected(signs | {"y": ward["y"]})
    assert event.without_leaks is None
    assert not any(feature.suspected_leak for feature in event.features)


def test_physionet_s_leak_is_marked_and_its_best_honest_feature_is_not(data):
    engine = loaded(sorted(data.glob("physionet2012-*")), Reading(("In-hospital_death",)))
    event = engine.select()[0]
    assert [feature.name for feature in event.features if feature.suspected_leak] == ["Survival"]
    assert "GCS_last" in event.without_leaks
    gcs = next(r for r in engine.explain("In-hospital_death") if r.name == "GCS_last")
    assert not gcs.evidence.suspected_leak


def test_no_outcome_is_a_feature_of_another(ward):
    events = engine_of(ward, targets=("y", "effect")).select()
    assert [event.target for event in events] == ["y", "effect"]
    assert set(events[0].names) == {"a", "b", "drug"}
    assert "y" not in events[1].names
