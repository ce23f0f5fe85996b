import numpy as np
import pytest

from stream_fs.engine import Engine
from stream_fs.ledger.dictionary import FIRST, MOST_NUMBERS
from stream_fs.model.settings import Column, Reading
from tests.engines import Disk, array_batch, engine_of, follow, records

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.integers(2, size=3000)


def read(values, **reading):
    columns = engine_of({"v": values, "y": NOISE[: len(values)]}, **reading).columns()
    return next(column for column in columns if column.name == "v")


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (np.arange(400) % 100, ("≤ 24", "25 to 49", "50 to 74", "≥ 75")),
        (np.arange(400) % 100 / 8, ("< 3.1", "3.1 to < 6.2", "6.2 to < 9.3", "≥ 9.3")),
        ([0] * 900 + [0.5 + i / 8 for i in range(90)], ("0", "> 0 to < 4.2", "4.2 to < 8", "≥ 8")),
        ([1, 2, 5] * 20 + [7, None], ("1", "2", "5", "(a rare value)", "(missing)")),
        (["<0.01", 0.04, ">50", "NEG"] * 20, ("<0.01", "0.04", ">50", "NEG")),
    ],
)
def test_levels_of_numbers(values, levels):
    assert read(values).levels == levels


def test_cuts_can_be_set():
    column = read(np.arange(300) / 10, columns={"v": Column(cuts=(0.7, 10))})
    assert column.levels == ("< 0.7", "0.7 to < 10", "≥ 10")


def test_rare_words_are_pooled_and_never_named():
    levels = read(["flu", "Cold", "cold"] * 100 + [f"rare{i // 2}" for i in range(60)]).levels
    assert sorted(levels) == ["(other values)", "Cold", "flu"]


def test_words_are_listed_in_one_order_whatever_their_hashes():
    assert read([f"bed {i % 11}" for i in range(330)]).levels == tuple(
        f"bed {i}" for i in range(11)
    )


def test_each_column_keeps_its_own_spelling():
    engine = engine_of({"v": ["No", "Ch"] * 20, "y": ["NO", "CH"] * 20})
    for held in (engine, Disk().reopen(engine)):
        assert [set(column.levels) for column in held.columns()] == [{"No", "Ch"}, {"NO", "CH"}]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (RANDOM.permutation(500), "identifier"),
        (RANDOM.integers(10**7, 10**8, 500), "identifier"),
        ([f"w{i}q" for i in range(500)], "identifier"),
        ([f"seen on day {i} by the team" for i in range(500)], "text"),
        (RANDOM.normal(size=3000), "number"),
        (RANDOM.integers(10**6, 10**7, 3000), "identifier"),
        (RANDOM.normal(4_700_000, 500_000, 3000).astype(int), "number"),
        (RANDOM.choice(np.arange(150_000, 450_000), 300, replace=False), "number"),
        (RANDOM.integers(18, 95, 3000), "number"),
        ([4] * 50, "constant"),
        ([None] * 50, "empty"),
    ],
)
def test_kinds_are_told_from_the_evidence(values, kind):
    assert read(values).kind == kind


def test_early_evidence_drops_no_column_for_good():
    engine, wards = Engine(Reading(("y",))), np.arange(3000) % 30
    rows = records(
        {"v": [f"ward {w}" for w in wards], "y": (wards < 10) ^ (RANDOM.random(3000) < 0.2)}
    )
    follow(engine, rows[:30], 30)
    assert engine.columns()[0].kind == "identifier"
    assert follow(engine, rows[30:], 100)[-1].names == ("v",)


def test_identifiers_and_free_text_never_reach_the_disk():
    engine, disk, serials = Engine(Reading(("y",))), Disk(), 77_000_000 + np.arange(3000)
    people = ["Marker"] * 20 + [f"Person{i}" for i in range(2980)]
    rows = records({"serial": serials, "who": people, "y": NOISE})
    for first in range(0, 3000, 20):
        follow(engine, rows[first : first + 20], 20)
        disk.save(engine)
    for marker in (b"Marker", b"Person", np.float64(serials[0]).tobytes()):
        assert marker not in disk.content


def test_very_many_numbers_are_held_coarsely_and_binned_alike_in_any_order():
    X, labels = RANDOM.lognormal(size=(100_000, 1)), []
    for rows in (X, np.sort(X, axis=0)):
        engine = Engine(Reading(("y",)))
        engine.add(array_batch(engine, rows, rows[:, 0] > 1))
        engine.select()
        labels.append(engine.columns()[0].levels)
        assert engine.tally.dictionary.size[0] <= FIRST + MOST_NUMBERS
        np.testing.assert_allclose(engine.sample("y").numbers, rows, rtol=0.01)
        np.testing.assert_allclose(engine.counts("y").crosstabs()[0].sum(axis=1), 25_000, rtol=0.02)
    assert labels[0] == labels[1]


@pytest.mark.parametrize(("values", "classes"), [(20, 20), (21, 4)])
def test_a_whole_number_outcome_of_few_values_is_classes(values, classes):
    engine = engine_of({"v": NOISE, "y": np.arange(3000) % values})
    assert len(engine.sample("y").classes) == classes


def test_a_word_that_becomes_common_gets_a_level_long_before_the_records_double():
    engine = Engine(Reading(("y",)))
    words = ["flu", "cold"] * 1480 + [f"rare{i}" for i in range(40)]
    follow(engine, records({"v": words, "y": NOISE}), 3000)
    follow(engine, records({"v": ["flu", "novel"] * 200, "y": NOISE[:400]}), 50)
    assert "novel" in engine.columns()[0].levels


def test_infinity_is_a_number_like_any_other():
    engine, X = Engine(Reading(("y",))), np.array([*range(20)] * 11 + [np.inf] * 300)[:, None]
    engine.add(array_batch(engine, X, NOISE[: len(X)]))
    assert engine.columns()[0].levels == ("< 12", "12 to < inf", "≥ inf")
