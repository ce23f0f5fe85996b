"""How often a stream's published set moves the wrong way."""

import numpy as np
import pandas as pd

from benchmarks.accuracy import columns, scores
from benchmarks.peers import bnlearn
from benchmarks.scenarios.public import SEEDS, network, split
from benchmarks.tables import table
from stream_fs import CausalSelector, Stream
from stream_fs.engine import Engine
from stream_fs.model.settings import Reading
from stream_fs.sources.frames.arrays import from_frame

NETWORKS = ("child", "alarm", "insurance", "hepar2")
BATCHES, BATCH = 80, 250
NOISE_STREAMS, NOISE_BATCHES, NOISE_FEATURES = 200, 200, 100
HARD_STREAMS, HARD_FEATURES = 60, 30
WINDOW, WINDOWED_STREAMS = 5_000, 50


def ours(records, outcomes):
    for outcome in outcomes:
        selector, parts = CausalSelector(categorical=True), split(records, outcome)
        batches = zip(*(np.split(part, BATCHES) for part in parts), strict=True)
        yield [columns(selector.partial_fit(X, y), outcome) for X, y in batches]


def theirs(records, outcomes):
    jobs = [(outcome, BATCH * (i + 1)) for outcome in outcomes for i in range(BATCHES)]
    sets = [blanket.features for blanket in bnlearn.blankets(records, jobs, alpha=0.01)]
    return [sets[first : first + BATCHES] for first in range(0, len(sets), BATCHES)]


def moves(method, seeds=SEEDS):
    """Changes, wrong moves and final F1, for the mean stream."""
    results = []
    for net, seed in ((network(name), seed) for name in NETWORKS for seed in seeds):
        outcomes = net.outcomes(10)
        streams = method(net.sample(BATCHES * BATCH, seed), outcomes)
        for sets, true in zip(streams, map(net.blanket, outcomes), strict=True):
            steps = list(zip([set(), *sets], sets, strict=False))
            wrong = sum(len(new - old - true) + len((old - new) & true) for old, new in steps)
            changes = sum(old != new for old, new in steps)
            results.append((changes, wrong, scores(sets[-1], true)[0]))
    return np.mean(results, axis=0)


def false_entries(seed, window=None):
    """Half of the features are numbers, and half are categories of 2 to 5 levels."""
    random, reading = np.random.default_rng(seed), Reading(targets=("y",), window=window)
    engine, entries, half = Engine(reading), 0, NOISE_FEATURES // 2
    for _ in range(NOISE_BATCHES):
        categories = random.integers(2 + np.arange(half) % 4, size=(BATCH, half))
        X = np.column_stack([categories, random.normal(size=(BATCH, half)).round(2)])
        batch = from_frame(X, reading, outcome=("y", random.random(BATCH) < 0.3))
        entries += sum(len(event.added) for event in engine.process(batch))
    return entries


def ever_published(seed, *, returning, drifting):
    """Returning patients have a risk of their own and keep their values. With drift, the outcome's
    rate climbs and jumps, and so do some columns, while others join late or change units."""
    random, rows = np.random.default_rng(seed), NOISE_BATCHES * BATCH
    time, half = np.arange(rows)[:, None] / rows, HARD_FEATURES // 2
    patients = np.arange(rows)
    if returning:  # Most come back soon, and a few very often.
        patients = (patients // 4 - random.geometric(0.02, rows)) % (rows // 4)
        patients = np.where(random.random(rows) < 0.1, patients % 50, patients)
    X = random.normal(size=(rows, HARD_FEATURES))[patients]
    X[:, ::2] += random.normal(size=(rows, half))
    log_odds = returning * 1.2 * random.normal(size=rows)[patients] - 1.5
    if drifting:
        late = time > random.uniform(0.2, 0.8)
        log_odds += (time + 0.7 * late)[:, 0]
        X[:, 0::5] += 2 * time
        X[:, 1::5] *= np.where(late, 3, 1)
        X[:, 2::10] = np.where(late, X[:, 2::10], np.nan)
    X[:, half:] = np.digitize(X[:, half:], [-0.5, 0.8])
    frame = pd.DataFrame(X.round(2)).add_prefix("x")
    frame = frame.assign(patient_id=patients, y=random.logistic(size=rows) < log_odds)
    with Stream("y") as stream:
        for first in range(0, rows, BATCH):
            stream.add(frame[first : first + BATCH])
        return any(event.added for event in stream.history)


def run():
    rows = [
        [
            name,
            *(
                f"{figure:.{digits}f}"
                for figure, digits in zip(moves(method), (1, 2, 3), strict=True)
            ),
        ]
        for name, method in (("`partial_fit`", ours), ("bnlearn, rerun on each batch", theirs))
    ]
    rows.append(["Target", "", "at most 0.5", "at least 0.91"])
    noisy = sum(false_entries(seed) > 0 for seed in range(NOISE_STREAMS))
    entries = sum(false_entries(seed, WINDOW) for seed in range(WINDOWED_STREAMS))
    windows = WINDOWED_STREAMS * NOISE_BATCHES * BATCH // WINDOW
    seeds = range(2000, 2000 + HARD_STREAMS)
    returning, drifting, both = (
        np.mean([ever_published(seed, returning=r, drifting=d) for seed in seeds])
        for r, d in ((True, False), (False, True), (True, True))
    )
    return f"""## Stability

Streams of {BATCHES} batches of {BATCH} rows from {", ".join(NETWORKS)}: ten outcomes each,
and {len(SEEDS)} samples. A wrong move adds a false feature or removes a true one. bnlearn runs
`inter.iamb` at alpha 0.01.

{table(["", "Changes a stream", "Wrong moves a stream", "Final F1"], rows)}

Of {NOISE_STREAMS} streams of pure noise ({NOISE_FEATURES} features, {NOISE_BATCHES} batches),
**{noisy / NOISE_STREAMS:.1%}** ever published a feature; the target is at most 5%. With a window of
{WINDOW:,} records there were **{entries / windows:.3f}** false entries a window, over {windows}.
Of {HARD_STREAMS} such streams with {HARD_FEATURES} features, **{returning:.1%}** published with
returning patients, **{drifting:.1%}** with drift, and **{both:.1%}** with both.
"""
