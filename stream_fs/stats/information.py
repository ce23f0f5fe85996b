"""Entropy and symmetric uncertainty, in nats."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stream_fs.stats.counts import FEWEST_RECORDS, Counts

ALPHA = 0.01


def entropy(counts: ArrayLike) -> NDArray[np.float64]:
    """The entropy of each row of counts. A row with no records has none."""
    counts = np.sort(counts)  # so that the numbering of levels cannot move the last digit
    shares = counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    return 0.0 - (shares * np.log(np.where(shares, shares, 1))).sum(axis=-1)


def uncertainty(shared: ArrayLike, apart: ArrayLike, variables: int = 2) -> NDArray[np.float64]:
    """Multivariate symmetric uncertainty (MSU), which for two variables is SU.

    `apart` is the sum of the variables' entropies, and `shared` is that sum less their joint
    entropy. Constants share nothing. Two fair coins and their XOR share one bit of three:

    >>> float(uncertainty(shared=1, apart=3, variables=3))
    0.5
    """
    return variables / (variables - 1) * np.divide(shared, np.where(apart, apart, np.inf))


def any_signal(counts: Counts) -> bool:
    """Whether any feature is tied to the outcome. Among pure noise, too, some feature is best."""
    if counts.records < FEWEST_RECORDS or not len(counts.candidates):
        return False
    log_p = counts.tests(counts.outcome, ()).log_p[counts.candidates]
    return bool(log_p.min() < np.log(ALPHA / len(log_p)))
