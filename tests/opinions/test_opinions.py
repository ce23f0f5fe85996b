import json
from dataclasses import replace

import numpy as np
import pytest

from stream_fs.engine import Engine
from stream_fs.model.opinion import REEVALUATORS, SAMPLE_ROWS, Opinion
from stream_fs.model.settings import Reading, Search
from stream_fs.opinions import opinions
from stream_fs.opinions.opinions import Comparison
from stream_fs.opinions.sampling import parts_by_patient
from stream_fs.patients import NOISE, OUTCOME, STRONG_CAUSES, patients
from stream_fs.sources.files.reader import read_files
from stream_fs.sources.messages.decoder import from_records
from tests.opinions.samples import engine_of_columns, noise, returning

each = pytest.mark.parametrize("selector", REEVALUATORS)


def second_opinion(selector, sample, g2_set=None, max_features=None):
    return Comparison(sample, Search(max_features=max_features), g2_set).opinion(selector)


def engine_of(records, target):
    engine = Engine(Reading(targets=(target,)))
    engine.add(from_records(list(records), engine.reading))
    return engine


@pytest.mark.parametrize("seed", [0, 1])
def test_all_three_selectors_find_the_strong_causes_in_generated_patients(seed):
    engine = engine_of(patients(3_000, seed=seed, late_from=1_500), OUTCOME)
    (event,) = engine.select()
    assert set(event.names) >= set(STRONG_CAUSES)
    for selector in REEVALUATORS:
        opinion = Comparison(engine.sample(OUTCOME, SAMPLE_ROWS), Search(), event.names).opinion(
            selector
        )
        assert set(opinion.names) >= set(STRONG_CAUSES)
        assert len(set(opinion.names) & set(NOISE)) <= 1
        assert (opinion.status, opinion.records, opinion.ambiguous) == ("ok", 3_000, 0)
        assert opinion.curve[0].score + 0.05 < opinion.score
        assert opinion.score == pytest.approx(opinion.g2_score, abs=0.03)
        assert Opinion.from_dict(json.loads(json.dumps(opinion.to_dict()))) == opinion


@pytest.fixture
def two_causes():
    random = np.random.default_rng(0)
    columns = noise(random, 400, 3) | {"a": random.normal(size=400), "b": random.normal(size=400)}
    columns |= {"ward": random.integers(4, size=400), "y": columns["a"] > columns["b"]}
    return engine_of_columns(columns).sample("y")


@each
def test_agreement_and_the_score_of_the_g2_set(selector, two_causes):
    opinion = second_opinion(selector, two_causes, ["a", "ward", "since excluded"], 2)
    assert sorted(opinion.names) == ["a", "b"]
    assert [point.size for point in opinion.curve] == [1, 2]
    assert opinion.agreement == 1 / 4
    assert opinion.score > 0.9
    assert opinion.g2_score == pytest.approx(opinion.score, abs=1e-3)
    assert second_opinion(selector, two_causes, opinion.names, 2).agreement == 1
    assert 0.7 < second_opinion(selector, two_causes, [], 1).g2_score < 0.9
    assert second_opinion(selector, two_causes, max_features=1).agreement is None


@each
def test_the_order_of_rows_and_levels_changes_no_figure(selector, two_causes):
    moved = two_causes.take(np.random.default_rng(1).permutation(400))
    levels = np.column_stack([moved.levels[:, :-1], 3 - moved.levels[:, -1]])
    moved = replace(moved, levels=levels)
    assert second_opinion(selector, moved, ["ward"]) == second_opinion(
        selector, two_causes, ["ward"]
    )


def test_candidate_labels_count_for_bn_rough_only(two_causes):
    sample = replace(two_causes, labels=two_causes.labels | (np.arange(400) < 100)[:, None])
    both = [second_opinion(selector, sample) for selector in REEVALUATORS]
    assert [(o.records, o.ambiguous) for o in both] == [(300, 0), (400, 100)]
    assert all({"a", "b"} <= set(opinion.names) for opinion in both)


@each
@pytest.mark.parametrize("max_features", [None, 3])
@pytest.mark.parametrize(
    "records",
    [
        [{"y": 1, "a": 1}],
        [{"y": n % 2} for n in range(100)],
        [{"y": n % 2, "a": 1} for n in range(100)],
        [{"y": ["p", "q"], "a": n % 3} for n in range(100)],
    ],
    ids=["one record", "no features", "a constant", "no certain label"],
)
def test_nothing_to_go_on_is_an_empty_opinion(selector, max_features, records):
    sample = engine_of(records, "y").sample("y")
    opinion = second_opinion(selector, sample, (), max_features)
    assert (opinion.features, opinion.score, opinion.agreement) == ((), None, 1)
    assert opinion.status != "ok"


@each
@pytest.mark.parametrize("kind", [float, lambda value: "high" if value > 0 else "low"])
def test_a_late_feature_does_not_stand_in_for_time(selector, kind):
    random = np.random.default_rng(0)
    cause, idle = random.normal(size=(2, 2_000))
    late = np.arange(2_000) >= 1_200
    y = random.random(2_000) < 0.1 + 0.35 * late + 0.4 * (cause > 0)
    records = [
        {"y": int(y[n]), "cause": cause[n]} | ({"idle": kind(idle[n])} if late[n] else {})
        for n in range(2_000)
    ]
    assert second_opinion(selector, engine_of(records, "y").sample("y")).names == ("cause",)


def test_the_main_search_is_scored_with_selection_inside_the_folds_and_once(monkeypatch):
    random, search = np.random.default_rng(0), Search("g2-classic", alpha=0.2, max_features=5)
    columns = {f"flag {n}": random.integers(2, size=400) for n in range(600)}
    engine = engine_of_columns(columns | {"y": random.integers(2, size=400)}, search)
    sample, (event,) = engine.sample("y"), engine.select()
    searches, real = [], opinions.select_once
    monkeypatch.setattr(opinions, "select_once", lambda *a: searches.append(a[1]) or real(*a))
    comparison = Comparison(sample, search, event.names)
    (score,) = {comparison.opinion(selector).g2_score for selector in REEVALUATORS}
    assert searches == [search] * 5 and all(comparison.g2_sets)
    assert score == pytest.approx(0.5, abs=0.06)
    assert opinions.Folds(sample).scores([event.names] * 5).mean() > 0.6


def test_returning_patients_flatter_no_score_and_pass_no_noise():
    columns = returning(np.random.default_rng(0))
    lenient = Search("g2-classic", alpha=0.2, max_features=6)
    sample = engine_of_columns(columns).sample("y")
    assert Comparison(sample, lenient).g2_score == pytest.approx(0.5, abs=0.08)
    assert [second_opinion(selector, sample).names for selector in REEVALUATORS] == [(), ()]
    assert len(second_opinion("su-msu", sample, max_features=3).names) == 3

    del columns["patient_id"]
    unaware = engine_of_columns(columns).sample("y")
    assert Comparison(unaware, lenient).g2_score > 0.62
    assert all(second_opinion(selector, unaware).names for selector in REEVALUATORS)


@each
def test_returning_patients_give_the_same_opinion_in_any_order(selector):
    random = np.random.default_rng(0)
    columns = returning(random, features=4)
    columns["cause"] = (random.normal(columns["y"]) > 0.5).astype(int)
    found = {
        second_opinion(selector, engine_of_columns(moved).sample("y"), ())
        for rows in (random.permutation(len(columns["y"])) for _ in range(2))
        for moved in [{name: column[rows] for name, column in columns.items()}]
    }
    assert [opinion.names for opinion in found] == [("cause",)]


def test_folds_keep_a_patient_together_and_share_out_a_rare_class():
    random = np.random.default_rng(0)
    patients, classes = random.integers(300, size=1_000), (np.arange(1_000) < 25).astype(int)
    folds = parts_by_patient(patients, classes, 5)
    assert len({*zip(patients, folds, strict=True)}) == len({*patients})
    assert np.ptp([len({*patients[(classes == 1) & (folds == k)]}) for k in range(5)]) <= 1


def test_the_thyroid_file_s_candidate_labels_run_as_they_are(data):
    engine = Engine(Reading(targets=("column_30",), label_separator="|"))
    for batch in read_files([data / "thyroid/thyroid0387.data"], engine.reading, header=False):
        engine.add(batch)
    opinion = second_opinion("bn-rough", engine.sample("column_30", SAMPLE_ROWS))
    assert (opinion.records, opinion.ambiguous, engine.totals.ambiguous) == (9_172, 21, 21)
    tsh, t3, fti = "column_18", "column_20", "column_26"
    assert {tsh, t3, fti} <= set(opinion.names)
    assert opinion.score > 0.95
