"""Which of a record's candidate labels is the true one, by a naive Bayes network."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from stream_fs.opinions.points import to_points
from stream_fs.tally.sample import Sample


def label_confidence(sample: Sample) -> NDArray[np.float64]:
    """Records by classes: mask(i, L) · P(L) · Π P(cᵢ | L), scaled so that each row sums to 1.

    In the fit, a record is shared equally among its candidates. Each class also gets one
    imaginary, average record, so that no variance and no probability is zero.
    """
    shares = sample.labels / sample.labels.sum(axis=1, keepdims=True)
    unsure = sample.labels.sum(axis=1) > 1
    if not unsure.any():
        return shares
    sizes = shares.sum(axis=0) + 1
    log_odds = np.where(sample.labels[unsure], np.log(sizes), -np.inf)
    for values, is_quantity in zip(*to_points(sample), strict=True):
        if np.ptp(values) > 0:
            likelihood = _gaussian if is_quantity else _tabled
            log_odds += likelihood(values.astype(np.float64), shares, sizes, values[unsure])
    shares[unsure] = softmax(log_odds, axis=1)
    return shares


def _gaussian(
    values: NDArray[np.float64],
    shares: NDArray[np.float64],
    sizes: NDArray[np.float64],
    asked: NDArray[np.float32],
) -> NDArray[np.float64]:
    mean = (values @ shares + values.mean()) / sizes
    variance = (values**2 @ shares + (values**2).mean()) / sizes - mean**2
    return -0.5 * (np.log(variance) + (asked[:, None] - mean) ** 2 / variance)


def _tabled(
    values: NDArray[np.float64],
    shares: NDArray[np.float64],
    sizes: NDArray[np.float64],
    asked: NDArray[np.float32],
) -> NDArray[np.float64]:
    levels = values.astype(np.intp)
    table = np.column_stack([np.bincount(levels, share) for share in shares.T])
    average = np.bincount(levels)[:, None] / len(levels)
    return np.log((table + average)[asked.astype(np.intp)] / sizes)
