"""What chance alone gives: the moments of one cell's share of G², and the χ² tail."""

import math

import numpy as np

from stream_fs.kernels.arrays import Floats, index
from stream_fs.kernels.jit import inlined, noalloc_kernel

SMALL = 64
"""Strata of up to so many records have their cells' moments remembered."""
_SERIES_FROM = 5.0
_TABULATED = 1 << 14

_COUNTS = np.arange(_TABULATED)
_LOGS = np.log(_COUNTS.clip(1))
LOGS = np.column_stack([_LOGS, np.cumsum(_LOGS)])
"""ln k and ln k!"""
KNOWN = np.zeros((SMALL + 1) ** 3 * 3)
"""`moments` by (n, a, b), filled in on first use."""


@inlined
def logs_of(k: int, logs: Floats) -> tuple[float, float]:
    """k ln k, and ln k!"""
    if k < _TABULATED:
        return k * logs[index(k), 0], logs[index(k), 1]
    log = math.log(k)
    return k * log, (k + 0.5) * log - k + 0.5 * math.log(2 * math.pi)


@inlined
def moments(n: int, a: int, b: int, logs: Floats, known: Floats) -> tuple[float, float, float]:
    """Of g = 2 [k ln(k/μ) - (k - μ)], for a cell k whose margins are a and b out of n.

    Returns its mean, its slope on k, and the variance left beside that slope. The last is scaled
    so that, summed over a table, it makes up for the covariances between the cells.
    """
    at = index(((n * (SMALL + 1) + a) * (SMALL + 1) + b) * 3 if n <= SMALL else 0)
    one, two = index(1), index(2)
    mean, slope, rest = known[at], known[at + one], known[at + two]
    if mean == 0:
        if n > SMALL and a * b >= _SERIES_FROM * n:
            mean, slope, rest = _by_series(n, a, b)
        else:
            mean, slope, rest = _by_sum(n, a, b, logs)
        if n <= SMALL:
            known[at + two], known[at + one], known[at] = rest, slope, mean
    return mean, slope, rest


@inlined
def _by_series(n: int, a: int, b: int) -> tuple[float, float, float]:
    p, q, inverse = a * (1 / n), b * (1 / n), n / (a * b)
    spread = (1 - p) * (1 - q) * (n / (n - 1))
    skew = (1 - 2 * p) * (1 - 2 * q)
    excess = 1 + inverse * (3 * spread - 2 * skew + inverse * spread) * (1 / 6)
    return spread * excess, (skew - spread) * inverse, 2 * spread * excess * excess


@noalloc_kernel
def _by_sum(n: int, a: int, b: int, logs: Floats) -> tuple[float, float, float]:
    """Sum over the hypergeometric distribution, as far as its terms matter."""
    mu = a * b / n
    log_mu = math.log(mu)
    weight, total, first, second, mixed = 1.0, 0.0, 0.0, 0.0, 0.0
    for k in range(max(0, a + b - n), min(a, b) + 1):
        g = 2 * (k * (logs[index(k), 0] - log_mu) - (k - mu))
        total += weight
        first += weight * g
        second += weight * g * g
        mixed += weight * g * (k - mu)
        weight *= (a - k) * (b - k) / ((k + 1) * (n - a - b + k + 1))
        if k > mu and weight < 1e-5 * total * min(mu, 1.0):
            break
    spread = (1 - a / n) * (1 - b / n)
    mean, covariance = first / total, mixed / total
    slope = covariance / (mu * spread * n / (n - 1))
    return mean, slope, max(second / total - mean * mean - slope * covariance, 0.0) / spread


@noalloc_kernel
def log_chi2_tail(statistic: float, df: float) -> float:
    """ln P(χ² > statistic), which does not underflow: the incomplete gamma function's log."""
    a, x = df / 2, statistic / 2
    if x <= 0 or a <= 0:
        return 0.0
    front = a * math.log(x) - x - math.lgamma(a)
    if x < a + 1:
        term = total = 1 / a
        while term > total * 1e-13:
            a += 1
            term *= x / a
            total += term
        return math.log1p(-min(math.exp(front) * total, 1 - 1e-16))
    b = x + 1 - a
    c, d = 1e300, 1 / b
    fraction, step, i = d, 0.0, 0
    while abs(step - 1) > 1e-13:
        i += 1
        b += 2
        d = 1 / (b - i * (i - a) * d)
        c = b - i * (i - a) / c
        step = c * d
        fraction *= step
    return front + math.log(fraction)
