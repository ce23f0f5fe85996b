"""How often each feature is selected again from a random half of the records.

Halves are drawn without replacement. A bootstrap repeats records, which G² takes for evidence.
"""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from stream_fs.blanket.search import select_once
from stream_fs.model.settings import Search
from stream_fs.tally.sample import Sample

HALVES = 20
MOST_RECORDS = 200_000
"""The halves of a larger history are drawn from a sample of this size."""

_MOST_THREADS = 4


def selection_shares(sample: Sample, search: Search) -> dict[str, float]:
    """The share of `HALVES` half-samples, drawn as complementary pairs, that select each name."""
    random = np.random.default_rng(0)
    splits = [random.permutation(len(sample.levels)) % 2 == 0 for _ in range(HALVES // 2)]

    def select(half: NDArray[np.bool_]) -> list[int]:
        return select_once(sample.take(half).study(), search)

    with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as threads:
        sets = threads.map(select, [*splits, *(~split for split in splits)])
        chosen = Counter(sample.names[feature] for features in sets for feature in features)
    return {name: times / HALVES for name, times in chosen.items()}
