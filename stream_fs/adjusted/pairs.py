"""Finds the pairs of features whose product predicts a model's residuals, all pairs at once."""

from collections.abc import Sequence

import numpy as np

from stream_fs.adjusted.grades import Graded
from stream_fs.adjusted.terms import Shapes
from stream_fs.kernels.arrays import Floats

MOST_FEATURES = 1_000
"""With more features than this, only pairs that have a member of the set in them are screened."""
_WORK = 1 << 31
"""Records times products. Past this, the screen takes evenly spaced records."""
_FEWEST_ROWS = 10_000
_BLOCK = 1 << 13


class Screen:
    def __init__(self, records: Graded, shapes: Shapes) -> None:
        self._records, self._shapes = records, shapes
        self._functions: dict[int, Floats] = {}

    def statistics(
        self,
        left: Sequence[int],
        right: Sequence[int],
        residuals: Sequence[Floats],
        weights: Floats,
        most: int,
    ) -> Floats:
        """Residuals by `left` by `right`: the χ² of the best product of two features' functions.

        Each feature offers its first `most` functions.
        """
        sides = [[self._of(feature)[:most] for feature in side] for side in (left, right)]
        widths = [sum(map(len, side)) for side in sides]
        wanted = max(_WORK // (widths[0] * widths[1] * (len(residuals) + 1)), _FEWEST_ROWS)
        stride = -(-len(weights) // wanted)
        factors = np.array([values[::stride] for values in (*residuals, weights)], np.float32)
        sums = np.zeros((len(factors), *widths))
        for first in range(0, factors.shape[1], _BLOCK):
            rows = slice(first * stride, (first + _BLOCK) * stride, stride)
            lefts = self._values(left, sides[0], rows)
            rights = lefts if right is left else self._values(right, sides[1], rows)
            *scores, variances = factors[:, first : first + _BLOCK]
            for k, values in enumerate(scores):
                sums[k] += (lefts * values) @ rights.T
            sums[-1] += (lefts**2 * variances) @ (rights**2).T
        statistics = sums[:-1] ** 2 / sums[-1].clip(1e-9)
        for axis, side in enumerate(sides, 1):
            firsts = np.cumsum([0, *map(len, side[:-1])])
            statistics = np.maximum.reduceat(statistics, firsts, axis=axis)
        return statistics * np.not_equal.outer(left, right)

    def _of(self, feature: int) -> Floats:
        """Functions by grades. A constant feature has one, which is zero."""
        if feature not in self._functions:
            steps, functions = self._shapes.side(feature)
            table = functions[steps].T if functions.size else np.zeros((1, len(steps)))
            self._functions[feature] = table.astype(np.float32)
        return self._functions[feature]

    def _values(self, features: Sequence[int], tables: Sequence[Floats], rows: slice) -> Floats:
        grades = self._records.grades
        pairs = zip(features, tables, strict=True)
        return np.vstack([table.take(grades[feature, rows], axis=1) for feature, table in pairs])
