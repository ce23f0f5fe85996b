"""Entropy and symmetric uncertainty, in nats."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import entr


def entropy(counts: ArrayLike) -> NDArray[np.float64]:
    """The entropy of each row of counts. A row with no records has none."""
    counts = np.sort(counts)  # so that the numbering of levels cannot move the last digit
    return entr(counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)).sum(axis=-1)


def uncertainty(shared: ArrayLike, apart: ArrayLike, variables: int = 2) -> NDArray[np.float64]:
    """Multivariate symmetric uncertainty (MSU), which for two variables is SU.

    `apart` is the sum of the variables' entropies, and `shared` is that sum less their joint
    entropy. Constants share nothing. Two fair coins and their XOR share one bit of three:

    >>> float(uncertainty(shared=1, apart=3, variables=3))
    0.5
    """
    return variables / (variables - 1) * np.divide(shared, np.where(apart, apart, np.inf))
