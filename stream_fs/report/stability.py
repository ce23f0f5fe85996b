"""How often each feature is selected again from a random half of the records.

Halves are drawn without replacement. A bootstrap repeats records, which G² takes for evidence.
"""

from collections import Counter

import numpy as np

from stream_fs.counting.sample import Sample
from stream_fs.selectors.g2 import select_once
from stream_fs.settings import Search

HALVES = 20
MOST_RECORDS = 200_000
"""The halves of a larger history are drawn from a sample of this size."""


def selection_shares(sample: Sample, search: Search) -> dict[str, float]:
    """The share of `HALVES` half-samples, drawn as complementary pairs, that select each name."""
    random = np.random.default_rng(0)
    chosen: Counter[str] = Counter()
    for _ in range(HALVES // 2):
        first = random.permutation(len(sample.levels)) % 2 == 0
        for half in (first, ~first):
            features = select_once(sample.take(half).counts(), search)
            chosen.update(sample.names[feature] for feature in features)
    return {name: times / HALVES for name, times in chosen.items()}
