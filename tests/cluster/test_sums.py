"""The coordinator's sums against one process's counts, with the shards in this process."""

from dataclasses import replace
from datetime import timedelta
from itertools import combinations

import numpy as np
import pytest

from stream_fs.cluster.records import ShardedRecords, sharded_engine
from stream_fs.cluster.shard import InProcess, Shard
from stream_fs.engine import Engine
from stream_fs.model.settings import Reading, Search
from stream_fs.sources.messages.decoder import from_records
from stream_fs.tally.local import LocalRecords
from tests.cluster.comparing import assert_same_tables, stays

PLAIN = Reading(("y",))


class Sharded:
    """Each record goes to one of the shards, and to a single engine with the same secret."""

    def __init__(self, reading, count):
        self.records = ShardedRecords(reading)
        self.summed, secret = Engine(reading, records=self.records), self.records.words.secret
        self.single, *engines = (
            Engine(reading, records=LocalRecords(reading, secret)) for _ in range(count + 1)
        )
        self.shards = self.records.shards = InProcess(map(Shard, engines))

    def add(self, *parts, deletes=()):
        for shard, records in zip(self.shards, parts, strict=True):
            batch = from_records(records, self.single.reading)
            if deletes:
                batch = replace(batch, deletes=np.array([r["id"] in deletes for r in records]))
            shard.records.add(batch)
            self.single.add(batch)
        self.records.take([shard.report() for shard in self.shards])


def untimed(events):
    return [replace(event, time="") for event in events]


@pytest.mark.parametrize("seed", range(2))
def test_sums_follow_inserts_corrections_and_deletes(seed):
    random, sharded = np.random.default_rng(seed), Sharded(Reading(("y", "z"), key="id"), 3)
    if seed == 1:
        sharded.summed.tree.budget = 100_000
    for round, size in enumerate((3, 40, 3000, 30, 300, 30, 2500, 100, 100)):
        ids = random.choice(4000, size, replace=False).tolist()
        records = [
            {name: value for name, value in record.items() if random.random() < 0.9} | {"id": id}
            for id, record in zip(ids, stays(size, 100 * seed + round, late=round > 3), strict=True)
        ]
        parts = ([r for r in records if r["id"] % 3 == shard] for shard in range(3))
        sharded.add(*parts, deletes=set(ids[: size // 5]))
        assert_same_tables(sharded.summed, sharded.single)


def test_a_round_after_the_first_sends_only_its_own_changes():
    sharded, sent = Sharded(PLAIN, 2), []
    sharded.add(stays(5000, 0), stays(5000, 1))
    counts = sharded.summed.counts("y")
    given = [counts.index[name] for name in ("lab", "drug", "visits", "ward")]
    counts.tests(counts.outcome, given)
    real = sharded.shards[0].deltas
    sharded.shards[0].deltas = lambda questions: sent.extend(real(questions)) or real(questions)
    sharded.add(stays(10, 2), stays(10, 3))
    assert sharded.summed.counts("y").tests(counts.outcome, given).records == 10_020
    assert [(len(delta.rows), len(delta.counts)) for delta in sent] == [(10, 0)]


def test_files_in_sequence_give_what_one_process_does():
    first, second, third = stays(3000, 0), stays(3000, 1, late=True), stays(900, 2)
    for record in third:
        del record["drug"]
        record["codes"] = "E11"
    for number, record in enumerate(first + second + third):
        record |= {"serial": 7_000_000 + number, "note": f"seen on day {number} again"}
    sharded = Sharded(PLAIN, 4)
    sharded.add(first, [dict(reversed(record.items())) for record in second], [], third)
    summed, single = sharded.summed, sharded.single

    assert untimed(summed.select()) == untimed(single.select())
    assert {"lab", "codes=I21"} <= set(summed.events["y"].names)
    by_name = {"key": lambda found: found.name}
    assert sorted(summed.columns(), **by_name) == sorted(single.columns(), **by_name)
    assert sorted(summed.explain("y"), **by_name) == sorted(single.explain("y"), **by_name)
    assert summed.totals == single.totals
    assert sharded.shards[3].tally.columns.left_out == {"serial": "identifier"}

    ours, theirs = summed.sample("y"), single.sample("y")
    order = [ours.names.index(name) for name in theirs.names]
    assert (ours.classes, ours.labels.tolist()) == (theirs.classes, theirs.labels.tolist())
    assert (ours.levels[:, order] == theirs.levels).all()
    assert np.array_equal(ours.numbers[:, 0], theirs.numbers[:, 0], equal_nan=True)
    assert 490 <= len(summed.sample("y", 500).levels) <= 500
    assert_same_tables(summed, single)


def test_candidate_labels_reach_the_sample():
    parts = [stays(200, seed) for seed in range(2)]
    for part in parts:
        part[5]["y"] = ["home", "back"]
    sharded = Sharded(PLAIN, 2)
    sharded.add(*parts)
    assert np.flatnonzero(sharded.summed.sample("y").labels.all(axis=1)).tolist() == [5, 205]
    assert sharded.summed.totals.ambiguous == 2


def test_a_code_or_a_word_that_is_common_only_in_sum_is_named():
    parts = [stays(100, seed) for seed in range(4)]
    for part in parts:
        for record in part[:3]:
            record |= {"codes": ["Z99"], "drug": "Rarely"}
        part[3]["drug"] = "Secret" if part is parts[0] else "none"
    sharded = Sharded(PLAIN, 4)
    sharded.add(*parts)
    levels = {column.name: column.levels for column in sharded.summed.columns()}
    assert "codes=Z99" in levels
    assert "Rarely" in levels["drug"]
    assert "Secret" not in levels["drug"]
    assert "Secret" not in sharded.summed.tally.words.texts.values()


def test_a_column_that_starts_late_in_every_shard_does_not_stand_in_for_time():
    random, parts = np.random.default_rng(0), []
    for _ in range(6):
        early = [{"at": at, "y": int(random.random() < 0.1)} for at in range(300)]
        late = [{"at": at, "y": int(random.random() < 0.5)} for at in range(300, 600)]
        records = early + [record | {"frailty": int(random.integers(2))} for record in late]
        parts.append([record | {"at": 1.7e9 + record["at"]} for record in records])
    sharded = Sharded(Reading(("y",), time_column="at"), len(parts))
    sharded.add(*parts)
    assert sharded.summed.select()[0].status == "nothing_found"


def test_a_window_of_time_moves_on_in_a_shard_that_gets_nothing():
    sharded = Sharded(Reading(("y",), window=timedelta(days=10), time_column="at"), 2)

    def on(day, seed):
        return [record | {"at": f"2020-01-{day:02}T12:00:00Z"} for record in stays(200, seed)]

    sharded.add(on(1, 0), on(5, 1))
    for day, held in ((8, 600), (12, 600), (20, 400)):
        sharded.add([], on(day, day))
        assert sharded.summed.totals.counted == held
        assert_same_tables(sharded.summed, sharded.single)


def test_drawn_rows_have_the_same_values_and_arrays_as_in_one_process():
    reading = Reading(("y",), window=timedelta(days=10), time_column="at")
    sharded = Sharded(reading, 2)
    first, second = (
        [record | {"at": 1.7e9 + 1000 * seed + at} for at, record in enumerate(stays(200, seed))]
        for seed in range(2)
    )
    sharded.add(first, [dict(reversed(record.items())) for record in second])
    for engine in (sharded.summed, sharded.single):
        rows, dictionary = (
            engine.records.sample(engine.counts("y").outcome, None, False),
            engine.tally.dictionary,
        )
        column = engine.tally.columns.index["visits"]
        visits = dictionary.values[dictionary.column(column)][rows["symbols"][:, column]]
        assert visits.view(float).tolist() == [record["visits"] for record in first + second]
        assert rows["times"].tolist() == [record["at"] for record in first + second]
        assert set(rows) == {"symbols", "levels", "labels", "times", "patients"}


def test_numbers_too_many_for_one_dictionary_are_still_binned():
    random, reading = np.random.default_rng(0), PLAIN
    parts = [
        [{"lab": lab, "y": int(lab > 0)} for lab in random.normal(size=4000).tolist()]
        for _ in range(18)
    ]
    sharded = Sharded(reading, len(parts))
    sharded.add(*parts)
    assert untimed(sharded.summed.select()) == untimed(sharded.single.select())
    assert sharded.summed.columns() == sharded.single.columns()


def test_the_codebook_and_the_sets_are_stored():
    sharded = Sharded(PLAIN, 2)
    sharded.add(stays(1000, 0), stays(1000, 1))
    summed = sharded.summed
    summed.select()
    sharded.add(stays(300, 2), stays(300, 3))
    _, chunks, head = summed.unsaved()
    again = sharded_engine(PLAIN, Search(), "records")
    again.load(head, list(chunks))
    again.records.shards = sharded.shards
    before = summed.events, summed.columns()
    again.records.take([shard.report() for shard in sharded.shards])
    assert (again.events, again.columns()) == before
    assert again.tally.words.secret == summed.tally.words.secret
    assert list(summed.unsaved().chunks) == []
    for pair in combinations(("lab", "drug", "y"), 2):
        features = [again.counts("y").index[name] for name in pair]
        assert again.counts("y").table(features)[1].sum() == 2600


def test_bands_and_missing_codes_are_read_as_in_one_process():
    bands, sharded = ("under 5", "5-9", "10-19", "20+"), Sharded(PLAIN, 2)
    rows = [
        {"age": bands[i % 4], "bmi": 20 + i % 21 if i % 6 else 999, "y": (0, 1, -9)[i % 7 % 3]}
        for i in range(700)
    ]
    sharded.add(rows[:300], rows[300:])
    assert sharded.summed.columns() == sharded.single.columns()
    assert sharded.summed.columns()[0].levels == bands
    assert len(sharded.summed.sample("y").labels) == sharded.summed.counts("y").records == 500
    assert_same_tables(sharded.summed, sharded.single)
