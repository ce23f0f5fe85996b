"""How near the selected set comes to the truth on tables shaped like a hospital's."""

from time import process_time
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy import scores
from benchmarks.peers import regressions
from benchmarks.scenarios import held_out, wards
from benchmarks.tables import geomean, table
from stream_fs import CausalSelector, Stream

SEEDS = (101, 102, 103)
"""The selector's constants were chosen on seeds below 100."""
SIZES = (5_000, 50_000, 500_000)
STREAM, BATCH = 200_000, 1_000


class Score(NamedTuple):
    f1: float
    false: float
    seconds: float


def ours(frame):
    began = process_time()
    selector = CausalSelector().fit(frame.drop(columns="outcome"), frame["outcome"])
    return set(selector.selected_), process_time() - began


METHODS = {
    "stream-fs": ours,
    "abess": regressions.abess,
    "glmnet": regressions.glmnet,
    "bnlearn": regressions.inter_iamb,
}


def score(method, frame, truth):
    found, seconds = method(frame)
    return Score(scores(found, truth)[0], len(found - truth), seconds)


def scenarios_at(rows):
    """The real tables are too short for the largest size."""
    return {n: s for n, s in wards.SCENARIOS.items() if rows < SIZES[-1] or "real" not in n}


def one_look(rows, seeds, methods=METHODS):
    """For each method, its mean score over the scenarios."""
    found = {name: [] for name in methods}
    for scenario in scenarios_at(rows).values():
        for frame, truth in (scenario(rows, seed) for seed in seeds):
            for name, method in methods.items():
                found[name].append(score(method, frame, truth))
    return {
        name: Score(*np.mean(each, axis=0)[:2], geomean(s.seconds for s in each))
        for name, each in found.items()
    }


def streamed(frame, truth):
    """The final F1 and the wrong moves: adding a false feature, or removing a true one."""
    with Stream("outcome") as stream:
        for first in range(0, len(frame), BATCH):
            stream.add(frame[first : first + BATCH])
        wrong = sum(len({*e.added} - truth) + len({*e.removed} & truth) for e in stream.history)
        return scores(set(stream.features()), truth)[0], wrong


def run():
    ours(wards.proxies(SIZES[0], 0)[0])
    results = [one_look(rows, SEEDS[: len(SEEDS) - k]) for k, rows in enumerate(SIZES)]
    rows = [
        [name, *("{:.3f} ({:.2f}), {:.2f} s".format(*at_size[name]) for at_size in results)]
        for name in METHODS
    ]
    apart = [
        [
            np.mean([score(ours, *scenario(size, seed))[:2] for seed in SEEDS], axis=0)
            for size in SIZES
        ]
        for scenario in held_out.SCENARIOS.values()
    ]
    labelled = zip([*held_out.SCENARIOS, "Mean"], [*apart, np.mean(apart, axis=0)], strict=True)
    others = [[name, *(f"{f1:.3f} ({false:.2f})" for f1, false in row)] for name, row in labelled]
    streams = [streamed(*s(STREAM, seed)) for s in wards.SCENARIOS.values() for seed in SEEDS[:2]]
    final, wrong = np.mean(streams, axis=0)
    sizes = [f"{size:,} rows" for size in SIZES]
    return f"""## Tables shaped like a hospital's

`benchmarks/scenarios/wards.py` has {len(wards.SCENARIOS)} tables with known causes: proxies, many
causes, rare extremes, pairs, a ratio, returning patients, hospitals, drift, and three real tables
with a drawn outcome. Each cell is the mean F1 of `CausalSelector().fit`, the false features a
table, and the geometric mean of the CPU time. The sizes have three seeds, two and one, and the
largest leaves out the real tables. The selector was tuned on these scenarios, with other seeds.

abess (logistic, EBIC) and glmnet (lasso, `lambda.1se` of five folds) get winsorised numbers,
medians with a missing flag, and dummies. bnlearn (`inter.iamb`, alpha 0.01) gets quartiles.

{table(["", *sizes], rows)}

As streams of up to {STREAM:,} rows in batches of {BATCH:,}, with two seeds, the final F1 is
**{final:.3f}**, and a stream makes **{wrong:.2f}** wrong moves: adding a false feature, or removing
a true one.

The scenarios of `held_out.py` were written before the adjusted test, and played no part in tuning
it. They have a probit link, effects of the outcome, a rare outcome, four classes and a number.

{table(["Scenario", *sizes], others)}"""
