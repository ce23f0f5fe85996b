"""Whatever has happened to the records, the tree's tables equal a plain recount."""

import random
from collections import Counter
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_fs.codebook.rules import NO_LEVEL
from stream_fs.engine import Engine
from stream_fs.model.settings import Reading
from stream_fs.sources.messages.decoder import from_records
from stream_fs.tally.sample import counts_of
from tests.engines import Disk

FIELDS = {
    "flag": lambda r, step: r.randrange(2),
    "grade": lambda r, step: r.randrange(2 + step),
    "word": lambda r, step: r.choice(["ant", "bee", "cat", f"new{step}"]),
    "lab": lambda r, step: r.choice([r.randrange(400) / 4, r.randrange(400) / 4, "neg"]),
    "codes": lambda r, step: r.sample(["a1", "b2", "c3", f"d{step}"], r.randrange(3)),
    "wide": lambda r, step: r.randrange(16, 22),
}
STEPS = st.lists(
    st.tuples(
        st.integers(1, 400),
        st.sets(st.sampled_from(sorted(FIELDS))),
        st.sampled_from(["go on", "go on", "reopen", "reopen with old branches", "evict"]),
    ),
    min_size=1,
    max_size=8,
)


class Plain:
    """The surviving records, kept in a dict."""

    def __init__(self, window):
        self.window, self.records, self.stamps, self.arrivals = window, {}, {}, 0

    def apply(self, rows, deletes):
        for row, delete in zip(rows, deletes, strict=True):
            key = row.get("key", object())
            if delete:
                self.records.pop(key, None)
            elif "key" in row or row.get("y") is not None:
                if key not in self.records:
                    self.arrivals += 1
                    self.stamps[key] = self.arrivals
                self.records.setdefault(key, {}).update(row)
                self.stamps[key] = row.get("at", self.stamps[key])
        if self.window:
            timed = isinstance(self.window, timedelta)
            newest = max(self.stamps.values(), default=0) if timed else self.arrivals
            oldest = newest - (self.window.total_seconds() if timed else self.window)
            self.records = {k: r for k, r in self.records.items() if self.stamps[k] > oldest}

    def labelled(self):
        return [record for record in self.records.values() if record.get("y") is not None]


def plain_level(engine, name, record):
    """What the column's rule makes of a value. Missing is None."""
    field, _, code = name.partition("=")
    value, rule = record.get(field), engine.tally.codebook.rules[engine.tally.columns.index[name]]
    if value is None:
        return None
    value = int(code in value) if code else value
    if rule["bins"] and not isinstance(value, str):
        return int((value >= rule["marks"][1 : rule["bins"]].view(float)).sum())
    words = engine.tally.words
    bits = words.values([value])[0] if isinstance(value, str) else np.float64(value).view(int)
    named = rule["marks"][rule["bins"] : rule["bins"] + rule["named"]].tolist()
    return int(rule["bins"] + named.index(bits) if bits in named else rule["rare"])


def figures(tests):
    return np.array(np.broadcast_arrays(*tests))


def check(engine, plain, r):
    labelled = plain.labelled()
    assert engine.totals.counted == len(labelled)
    if not labelled:
        return
    counts, rules = engine.counts("y"), engine.tally.codebook.rules
    assert counts.records == len(labelled)
    usable = counts.candidates.tolist()
    for features in (usable[:1], usable[:3], usable, r.sample(usable, len(usable) // 2)):
        columns, found = [*features, counts.outcome], Counter()
        gaps = [rules["missing"][c] for c in columns]
        for row, count in zip(*(part.tolist() for part in counts.table(columns)), strict=True):
            assert NO_LEVEL not in row
            found[tuple(None if x == gap else x for x, gap in zip(row, gaps, strict=True))] += count
        names = [counts.names[column] for column in columns]
        assert found == Counter(
            tuple(plain_level(engine, name, record) for name in names) for record in labelled
        )
    sample = engine.sample("y")
    afresh = counts_of(
        np.column_stack([sample.levels, sample.labels.argmax(axis=1).astype(np.uint8)]),
        [*sample.names, "y"],
        sample.shape,
    )
    for size in range(min(len(usable), 4)):
        wanted = figures(afresh.tests(afresh.outcome, range(size)))[:, :-1]
        kept = figures(counts.tests(counts.outcome, usable[:size]))[:, usable]
        np.testing.assert_allclose(kept, wanted, atol=1e-6)
        alone = figures(counts.test(usable[-1], counts.outcome, usable[:size]))
        np.testing.assert_allclose(alone[:, 0], wanted[:, -1], atol=1e-6)


@pytest.mark.parametrize("window", [None, 150, timedelta(seconds=200)], ids=str)
@pytest.mark.parametrize("key", [None, "key"])
@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(steps=STEPS, seed=st.integers(0, 1000))
def test_every_table_equals_a_recount_of_the_survivors(key, window, steps, seed):
    timed = isinstance(window, timedelta)
    reading = Reading(("y",), key=key, window=window, time_column="at" if timed else None)
    r, engine, plain, disk = random.Random(seed), Engine(reading), Plain(window), Disk()
    clock = 1_700_000_000
    for step, (size, fields, then) in enumerate(steps):
        rows = []
        for _ in range(size if step < 2 else size // 8 + 1):
            row = {"flag": None} | {
                f: FIELDS[f](r, step) for f in sorted(fields) if r.random() < 0.9
            }
            row |= r.choice([{"y": r.randrange(2 + step // 3)}] * 8 + [{}, {"y": None}])
            clock += 1
            rows.append(row | ({"key": r.randrange(600)} if key else {}))
            if timed:
                rows[-1] |= {"at": clock, "y": r.randrange(2)}
        deletes = np.array([bool(key) and not timed and r.random() < 0.15 for _ in rows])
        engine.process(replace(from_records(rows, reading), deletes=deletes if key else None))
        plain.apply(rows, deletes)
        disk.save(engine, branches=False)
        if then.startswith("reopen"):
            before = engine.events, engine.totals
            engine = disk.reopen(engine, branches=then == "reopen")
            assert (engine.events, engine.totals) == before
        engine.tree.budget = 20_000 if then == "evict" else 1 << 28
        check(engine, plain, r)
        assert engine.tree.nbytes <= engine.tree.budget or not plain.labelled()
