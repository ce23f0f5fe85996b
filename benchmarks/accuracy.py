"""How near `fit` comes to the true Markov blankets of public networks."""

import numpy as np

from benchmarks.peers import bnlearn
from benchmarks.scenarios.public import SEEDS, network, split
from benchmarks.tables import table
from stream_fs import CausalSelector

NETWORKS = ("child", "alarm", "insurance", "hepar2", "hailfinder", "win95pts")
TARGETS = {500: (0.66, 0.70), 5_000: (0.87, 0.91), 50_000: (0.93, 0.95)}


def scores(found, true):
    """F1 and precision. Finding nothing is precise."""
    hits = len(found & true)
    return 2 * hits / (len(found) + len(true)), hits / len(found) if found else 1.0


def columns(selector, outcome):
    return {column + (column >= outcome) for column in selector.get_support(indices=True).tolist()}


def ours(records, outcomes):
    selector = CausalSelector(categorical=True)
    return [columns(selector.fit(*split(records, outcome)), outcome) for outcome in outcomes]


def theirs(records, outcomes):
    jobs = [(outcome, len(records)) for outcome in outcomes]
    return [blanket.features for blanket in bnlearn.blankets(records, jobs, alpha=0.01)]


def mean_scores(method, rows, names=NETWORKS, seeds=SEEDS):
    means = []
    for net, seed in ((network(name), seed) for name in names for seed in seeds):
        outcomes = net.outcomes(40)
        found = zip(method(net.sample(rows, seed), outcomes), outcomes, strict=True)
        means.append(np.mean([scores(mine, net.blanket(node)) for mine, node in found], axis=0))
    return np.mean(means, axis=0)


def run():
    rows = [
        [f"{size:,}", *(f"{x:.3f}" for m in (ours, theirs) for x in mean_scores(m, size)), *targets]
        for size, targets in TARGETS.items()
    ]
    header = ["Rows", "F1", "Precision", "bnlearn F1", "bnlearn precision", "F1 at least", "Goal"]
    return f"""## Accuracy

`CausalSelector(categorical=True).fit` against the true blanket, beside bnlearn's `inter.iamb`
(`mi`, alpha 0.01) on the same samples. Every node is the outcome in turn, or 40 evenly spaced
ones. The mean over {len(SEEDS)} samples each of {", ".join(NETWORKS)}.

{table(header, rows)}"""
