"""Keys, sources, windows and what is stored."""

import time
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from stream_fs.engine import Engine
from stream_fs.model.results import Totals
from stream_fs.model.settings import Reading
from stream_fs.sources.messages.decoder import from_records
from tests.engines import Disk, chance, engine_of, follow, records

KEYED = Reading(("y",), key="id")
DAY = 86_400


def send(engine, source, *rows, delete=False):
    batch = from_records(rows, engine.reading)
    marks = {"sources": np.full(len(rows), source, np.uint8), "deletes": np.full(len(rows), delete)}
    engine.process(replace(batch, **marks))
    return engine.totals


def test_a_record_waits_for_both_sides_and_a_delete_clears_only_its_own():
    engine = Engine(KEYED)
    assert send(engine, 1, {"id": 1, "y": 1}) == Totals(waiting=1)
    assert send(engine, 0, {"id": 1, "a": 5}, {"id": 2, "a": 6}) == Totals(1, 1, replaced=1)
    assert send(engine, 1, {"id": 1}, delete=True) == Totals(0, 2, replaced=2)
    assert send(engine, 1, {"id": 1, "y": 0}) == Totals(1, 1, replaced=3)
    assert engine.sample("y").numbers.tolist() == [[5]]
    assert send(engine, 0, {"id": 1}, {"id": 2}, delete=True) == Totals(0, 1, replaced=4, deleted=1)


@pytest.mark.parametrize("first", [{"y": 1}, {"y": 1, "ward": 2}])
@pytest.mark.parametrize("gap", [{"lab": None}, {}])
def test_gaps_in_a_topic_that_is_read_second_are_missing(first, gap):
    engine = Engine(KEYED)
    send(engine, 0, *({"id": i, **first} for i in range(400)))
    send(engine, 1, *({"id": i, "age": 1} | (gap if i % 2 else {"lab": 5}) for i in range(400)))
    assert next(c for c in engine.columns() if c.name == "lab").levels == ("5", "(missing)")


def test_a_deleted_value_is_gone_from_storage_after_compaction():
    engine, disk, value = Engine(KEYED), Disk(), np.float64(987_654.5).tobytes()
    send(engine, 0, *({"id": i, "a": 987_654.5 if i == 7 else i % 3, "y": 1} for i in range(50)))
    send(engine, 0, {"id": 7}, delete=True)
    disk.save(engine)
    assert value in disk.content
    engine.compact()
    disk.save(engine)
    assert value not in disk.content


@pytest.mark.parametrize(("years", "held"), [(200, 31), (0, 1)])
def test_a_mistyped_year_does_not_empty_the_window_but_a_real_gap_does(years, held):
    engine = Engine(Reading(("y",), window=timedelta(days=7), time_column="at"))
    then, late = time.time() - 30 * DAY, time.time() + years * 365 * DAY
    follow(engine, [{"at": at, "a": 1, "y": 1} for at in [*(then + np.arange(30)), late]], 1)
    assert engine.totals.counted == held


def test_a_window_moves_through_dates_that_were_shifted_into_the_future():
    engine, first = Engine(Reading(("y",), window=timedelta(days=10), time_column="at")), 6e9
    follow(engine, [{"at": first + day * DAY, "a": 1, "y": 1} for day in range(100)], 7)
    assert (engine.totals.counted, engine.totals.expired) == (10, 90)


def test_memory_and_storage_stay_flat_over_twenty_windows():
    random, engine, disk, sizes = (
        np.random.default_rng(0),
        Engine(replace(KEYED, window=1000)),
        Disk(),
        [],
    )
    for first in range(0, 20_000, 100):
        lab = random.normal(size=100)
        ids = range(first, first + 100)
        follow(engine, records({"id": ids, "lab": lab, "y": chance(random, 2 * lab)}), 100)
        disk.save(engine)
        arrays = [*engine.records.ledger.arrays.values(), engine.tally.dictionary.values]
        sizes.append((sum(a.nbytes for a in arrays) + engine.tree.nbytes, len(disk.content)))
    assert (np.max(sizes[-50:], axis=0) <= 1.1 * np.max(sizes[20:70], axis=0)).all()


def test_stored_branches_spare_a_restart_its_scans():
    X = np.random.default_rng(0).integers(2, size=(4, 30_000))
    engine = engine_of({"a": X[0], "b": X[1], "c": X[2], "y": X[0] & X[1] | X[3]})
    follow(engine, [{"a": 0, "b": 0, "c": 0, "y": 0}], 1)
    reopened = Disk().reopen(engine)
    assert reopened.tree.branch_count > 2
    assert reopened.events == engine.events


@pytest.mark.parametrize("change", ["rows move", "a rule changes"])
def test_stored_branches_that_are_out_of_date_are_passed_over(change):
    X = np.random.default_rng(0).integers(2, size=(3, 30_000))
    engine, disk = (
        engine_of({"id": range(30_000), "a": X[0], "b": X[1], "y": X[0] | X[2]}, key="id"),
        Disk(),
    )
    engine.select()
    assert disk.reopen(engine).tree.branch_count > 0
    if change == "rows move":
        follow(engine, [{"id": 0, "a": 1, "y": 0}], 1)
        engine.compact()
    else:
        follow(engine, [{"id": -1, "a": 2, "b": 0, "y": 0}], 1)
    reopened = disk.reopen(engine, branches=False)
    assert reopened.tree.branch_count == 0
    assert reopened.select()[0].features == engine.select()[0].features


def test_a_column_that_is_excluded_later_leaves_the_set_and_the_disk():
    engine, disk = engine_of({"a": ["telltale", "other"] * 50, "y": [0, 1] * 50}), Disk()
    assert engine.select()[0].names == ("a",)
    disk.save(engine)
    engine.reading = replace(engine.reading, exclude=("a",))
    engine = disk.reopen(engine)
    assert follow(engine, [{"a": "other", "y": 1}], 1)[0].removed == ("a",)
    disk.save(engine)
    assert b"telltale" not in disk.content
