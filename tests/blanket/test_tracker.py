"""Many looks at a stream."""

from dataclasses import replace

import numpy as np
import pytest

from stream_fs.engine import Engine
from stream_fs.model.settings import Reading, Search
from tests.engines import array_batch, chance, follow, records

READING = Reading(("y",))


def test_events_come_only_with_a_change_and_chain_up():
    random = np.random.default_rng(0)
    strong, weak, noise = random.integers(2, size=(3, 20_000))
    y, engine = chance(random, 2 * strong + 0.3 * weak - 1), Engine(READING)
    rows = records({"strong": strong, "weak": weak, "noise": noise, "y": y})
    events = follow(engine, rows[:10], 10) + follow(engine, rows[10:], 250)
    assert [(event.revision, event.status, event.added) for event in events] == [
        (1, "too_few_records", ()),
        (2, "ok", ("strong",)),
        (3, "ok", ("weak",)),
    ]
    assert (engine.events["y"].revision, engine.events["y"].records) == (3, 20_000)


def test_a_flag_that_is_constant_at_first_is_selected_later():
    random = np.random.default_rng(0)
    flag = random.integers(2, size=3000) * (np.arange(3000) >= 1000)
    events = follow(
        Engine(READING), records({"flag": flag, "y": chance(random, 2 * flag - 1)}), 500
    )
    assert [event.names for event in events] == [(), ("flag",)]


@pytest.mark.parametrize("gap", ["absent", None, ""])
@pytest.mark.parametrize("size", [20, 1000])
def test_a_feature_that_joins_a_drifting_stream_does_not_stand_in_for_time(gap, size):
    random, n = np.random.default_rng(0), 8000
    cause, noise, lab = *random.integers(2, size=(2, n)), random.normal(size=n).round(1)
    y = chance(random, cause + np.linspace(-2.5, 1.5, n))
    rows = records({"cause": cause, "noise": noise, "lab": lab, "ward": np.arange(n) % 2, "y": y})
    for row in rows[: n // 2]:
        for name in ("cause", "noise", "lab"):
            row.pop(name) if gap == "absent" else row.update({name: gap})
    engine = Engine(READING)
    assert {name for event in follow(engine, rows, size) for name in event.names} == {"cause"}
    assert engine.select()[0].names == ("cause",)


def test_a_window_follows_a_swap_of_causes_within_one_window():
    random, window = np.random.default_rng(0), 2000
    old, new, steady = random.integers(2, size=(3, 5 * window))
    y = chance(random, 1.5 * np.where(np.arange(5 * window) < 3 * window, old, new) + steady - 1)
    rows = records({"old": old, "new": new, "steady": steady, "y": y})
    engine = Engine(replace(READING, window=window))
    assert set(follow(engine, rows[: 3 * window], 200)[-1].names) == {"old", "steady"}
    assert set(follow(engine, rows[3 * window : 4 * window], 200)[-1].names) == {"new", "steady"}
    assert follow(engine, rows[4 * window :], 200) == []


def test_noise_is_seldom_published_where_the_published_rule_flaps():
    def ever(search, seed):
        random, engine = np.random.default_rng(seed), Engine(READING, search)
        parts = (random.integers(3, size=(100, 21)) for _ in range(50))
        batches = (array_batch(engine, part[:, 1:], part[:, 0]) for part in parts)
        return any(event.names for batch in batches for event in engine.process(batch))

    assert sum(ever(Search(), seed) for seed in range(40)) <= 2
    assert sum(ever(Search("g2-classic"), seed) for seed in range(10)) >= 9


def test_a_taken_over_revision_is_carried_on():
    rows = records({"a": [0, 1] * 50, "b": [0, 0, 1, 1] * 25, "y": [0, 1] * 50})
    published = replace(follow(Engine(READING), rows, 100)[0], revision=7)
    engine = Engine(READING)
    engine.continue_from(published)
    assert follow(engine, rows, 100) == []
    engine = Engine(READING)
    engine.continue_from(published)
    (event,) = follow(engine, [row | {"y": row["b"]} for row in rows], 100)
    assert (event.revision, event.added, event.removed) == (8, ("b",), ("a",))
