"""What a batch costs, and what a whole `fit` does, beside a bnlearn search on the same records."""

from dataclasses import replace
from resource import RUSAGE_SELF, getrusage
from time import perf_counter
from typing import NamedTuple

import numpy as np

from benchmarks.peers import bnlearn
from benchmarks.prediction import load
from benchmarks.scenarios.public import DATA, network, split
from benchmarks.tables import geomean, table
from stream_fs import CausalSelector
from stream_fs.engine import Engine
from stream_fs.model.settings import Reading
from stream_fs.sources.files.reader import FileReader
from stream_fs.sources.frames.arrays import from_frame

HISTORY, BATCH, BATCHES = 1_000_000, 1_000, 200
DIABETES = "diabetes130/diabetic_data.csv.gz"


def timed(function, *args):
    began = perf_counter()
    function(*args)
    return perf_counter() - began


def warm_up():
    for X in (np.eye(300, dtype=np.uint8)[:, :9], np.eye(300)[:, :9]):
        CausalSelector().fit(X, X[:, 0]).partial_fit(X, X[:, 0])


class Seconds(NamedTuple):
    fit: float
    batch: float
    outside_system: float
    """A batch's time, less what the operating system spent."""


def fit_and_batch(records, outcome, history):
    """`fit` on the history, and the mean `partial_fit` after it."""
    (X, y), selector = split(records, outcome), CausalSelector(categorical=True)
    fit = timed(selector.fit, X[:history], y[:history])
    parts = zip(*(np.split(part[history:], BATCHES) for part in (X, y)), strict=True)
    system = getrusage(RUSAGE_SELF).ru_stime
    batch = np.mean([timed(selector.partial_fit, *part) for part in parts])
    return Seconds(fit, batch, batch - (getrusage(RUSAGE_SELF).ru_stime - system) / BATCHES)


def typical(runs):
    return Seconds(*map(geomean, zip(*runs, strict=True)))


def on_network(name):
    """Geometric means over ten outcomes: `fit`, a batch, and bnlearn."""
    net = network(name)
    records, outcomes = net.sample(HISTORY + BATCHES * BATCH, 1), net.outcomes(10)
    ours = typical(fit_and_batch(records, outcome, HISTORY) for outcome in outcomes)
    theirs = bnlearn.blankets(records[:HISTORY], [(outcome, HISTORY) for outcome in outcomes])
    return ours.fit, ours.batch, geomean(found.seconds for found in theirs)


def at_ten_million(name, peer):
    """A table row that compares a batch after 10M rows with one after 1M."""
    net = network(name)
    records = net.sample(10 * HISTORY + BATCHES * BATCH, 1)
    runs = [
        (
            fit_and_batch(records, outcome, 10 * HISTORY),
            fit_and_batch(records[9 * HISTORY :], outcome, HISTORY),
        )
        for outcome in net.outcomes(10)
    ]
    long, short = map(typical, zip(*runs, strict=True))
    return [
        f"`{name}`",
        *(f"{1000 * run.batch:.2f} ms" for run in (short, long)),
        f"**{long.batch / short.batch:.2f}**",
        f"{long.outside_system / short.outside_system:.2f}",
        f"{peer / long.batch:,.0f}",
    ]


def on_diabetes():
    """Seconds for a search from nothing, and for the mean of the last 30 batches."""
    reading = Reading(("readmitted",))
    engine, batches = Engine(reading), FileReader(DATA / DIABETES, reading).batches(BATCH, 1)
    seconds = [timed(engine.process, batch) for batch in batches]
    return timed(load([DIABETES], reading).select), np.mean(seconds[-31:-1])


def wide():
    """Seconds for `fit` and for bnlearn on 500 rows of 20,000 features, of which 3 are causes."""
    random = np.random.default_rng(1)
    X = random.integers(3, size=(500, 20_000), dtype=np.uint8)
    y = (X[:, :3].sum(axis=1) + random.normal(size=500) > 3).astype(np.uint8)
    selector = CausalSelector(categorical=True)
    ours = timed(selector.fit, X, y)
    assert selector.get_support(indices=True).tolist() == [0, 1, 2]
    return ours, bnlearn.blankets(np.column_stack([X, y]), [(20_000, 500)])[0].seconds


def corrections():
    """Seconds for a batch of keyed inserts, and for one in which a tenth are corrections."""
    random, reading = np.random.default_rng(1), Reading(("y",), message_key=True, categorical=True)
    X, y = split(network("alarm").sample(HISTORY + 2 * BATCHES * BATCH, 1), 4)

    def batch(first, rows, corrected=0):
        keys = np.arange(first, first + rows)
        keys[:corrected] = random.integers(HISTORY, size=corrected)
        cells = from_frame(X[first : first + rows], reading, outcome=("y", y[first : first + rows]))
        return replace(cells, keys=keys.astype(str).tolist())

    engine = Engine(reading)
    engine.process(batch(0, HISTORY))
    seconds = [
        timed(engine.process, batch(HISTORY + i * BATCH, BATCH, i % 2 * BATCH // 10))
        for i in range(2 * BATCHES)
    ]
    return np.mean(seconds[::2]), np.mean(seconds[1::2])


def storage():
    """Seconds to turn a batch of `alarm` into stored bytes, short of the write itself."""
    engine = Engine(Reading(("y",), categorical=True))
    X, y = split(network("alarm").sample(HISTORY + BATCHES * BATCH, 1), 4)
    edges, seconds = [0, *range(HISTORY, len(y) + 1, BATCH)], []
    for part in map(slice, edges, edges[1:]):
        engine.process(from_frame(X[part], engine.reading, outcome=("y", y[part])))
        seconds.append(timed(lambda: list(engine.unsaved().chunks)))
    return np.mean(seconds[1:])


def run():
    def row(work, ours, beside, theirs, least, goal):
        times = (f"{1000 * s:.2f} ms" if s < 0.1 else f"{s:.2f} s" for s in (ours, theirs))
        ratio = f"**{theirs / ours:,.{int(theirs < 100 * ours)}f}**"
        return [work, next(times), beside, next(times), ratio, least, goal]

    warm_up()
    found = {name: on_network(name) for name in ("alarm", "andes")}
    rows = [
        row(f"A batch on `{name}`", batch, "bnlearn", peer, 300, "1,000")
        for name, (_, batch, peer) in found.items()
    ]
    search, batch = on_diabetes()
    rows.append(row("A batch on the diabetes data", batch, "our own `select`", search, 10, 30))
    rows += [
        row(f"`fit` on `{n}`", fit, "bnlearn", peer, 5, 10) for n, (fit, _, peer) in found.items()
    ]
    ours, theirs = wide()
    rows.append(row("`fit` on 500 rows of 20,000 features", ours, "bnlearn", theirs, 5, 10))
    plain, corrected = corrections()
    longer = [at_ten_million(name, peer) for name, (*_, peer) in found.items()]
    head = ["Network", "After 1M", "After 10M", "Ratio", "Without system time"]
    return f"""## Batches and fits

`fit` takes 1M rows of a network. A batch is `partial_fit` of 1,000 more, with reselection: the mean
of {BATCHES}, branch openings included. bnlearn runs `learn.mb` (`inter.iamb`, `mi`) on the same
1M rows, already in memory. Each figure is the geometric mean over ten outcomes. Both use one core.

{table(["Work", "Time", "Beside", "Time", "Times faster", "At least", "Goal"], rows)}

- After 1M keyed rows of `alarm`, a batch in which a tenth are corrections costs
  **{corrected / plain:.2f}** times a batch of inserts ({1000 * plain:.2f} ms). The target is 2.
- Storage is apart from all these. Packing a batch of `alarm` takes {1000 * storage():.2f} ms, and
  the Kafka benchmark times the whole commit.

After 10M rows a batch should cost at most 1.5 times what it does after 1M. A batch writes its
rows to new memory, and some virtual machines are slow to hand out any that was not in use just
before. There the short history reuses what the run before it freed, while the long one waits for
the operating system. A service on such a machine waits at any length, so expect the 10M figure.

{table([*head, "After 10M, times faster than bnlearn on 1M"], longer)}"""
