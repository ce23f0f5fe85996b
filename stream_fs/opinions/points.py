"""Records as points: numbers imputed and scaled to [0, 1], categories as their levels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from stream_fs.tally.sample import Sample

_CELLS_AT_ONCE = 1 << 20


class Points(NamedTuple):
    values: NDArray[np.float32]
    """Features by records."""
    quantities: NDArray[np.bool_]
    """Which features are scaled numbers. The others hold levels, which are at least 1 apart."""


def to_points(sample: Sample, features: Sequence[int] | None = None) -> Points:
    """The points of all features, or of some.

    A feature that lacks a number in most records counts as a category: imputing would make up
    most of it, whereas its levels keep its bins, its words and the fact that it was measured.
    """
    wanted = np.arange(len(sample.names)) if features is None else np.array(features, np.intp)
    values = sample.levels.T[wanted].astype(np.float32)
    quantities = sample.numeric[wanted]
    numeric, places = np.flatnonzero(quantities), np.cumsum(sample.numeric) - 1
    for block in np.array_split(numeric, 1 + values.size // _CELLS_AT_ONCE):
        numbers = sample.numbers.T[places[wanted[block]]]
        measured = 2 * np.isnan(numbers).sum(axis=1) < numbers.shape[1]
        values[block[measured]] = scaled(numbers[measured])
        quantities[block] = measured
    return Points(values, quantities)


def scaled(numbers: NDArray[np.float32]) -> NDArray[np.float64]:
    """Each row's numbers by rank, from 0 to 1. A missing one takes the median.

    Ranks keep one wild value, or a long tail, from squeezing all other values together.

    >>> scaled(np.array([[3, 1, np.nan, 9000, 2, 4]]))
    array([[0.5 , 0.  , 0.5 , 1.  , 0.25, 0.75]])
    """
    missing = np.isnan(numbers)
    ranks = rankdata(np.where(missing, np.inf, numbers), axis=1)
    ranks = np.where(missing, _medians(ranks, (~missing).sum(axis=1, keepdims=True)), ranks)
    ranks -= ranks.min(axis=1, keepdims=True)
    return ranks / np.maximum(ranks.max(axis=1, keepdims=True), 1)


def _medians(ranks: NDArray[np.float64], known: NDArray[np.int64]) -> NDArray[np.float64]:
    middle = np.hstack([(known - 1) // 2, known // 2])
    return np.take_along_axis(np.sort(ranks), middle, axis=1).mean(axis=1, keepdims=True)
