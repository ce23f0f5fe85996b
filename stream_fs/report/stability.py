"""How often each feature is selected again from a random half of the patients.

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


def halves(sample: Sample) -> list[NDArray[np.bool_]]:
    """Complementary pairs of halves. All of a patient's records are on one side."""
    random = np.random.default_rng(0)
    patients, whose = np.unique(sample.patients, return_inverse=True)
    splits = [(random.permutation(len(patients)) % 2 == 0)[whose] for _ in range(HALVES // 2)]
    return [*splits, *(~split for split in splits)]


def selection_shares(sample: Sample, search: Search) -> dict[str, float]:
    """The share of the half-samples that select each name."""

    def select(half: NDArray[np.bool_]) -> list[int]:
        return select_once(sample.take(half).study(), search)

    with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as threads:
        sets = threads.map(select, halves(sample))
        chosen = Counter(sample.names[feature] for features in sets for feature in features)
    return {name: times / HALVES for name, times in chosen.items()}
