"""Finds the pairs of features whose product predicts a model's residuals, all pairs at once."""

import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from stream_fs.adjusted.grades import Graded
from stream_fs.adjusted.model import Model
from stream_fs.adjusted.responses import Working
from stream_fs.adjusted.terms import Shapes, Term
from stream_fs.kernels.arrays import Floats, starts
from stream_fs.stats.chance import log_chi2_tail

Pair = tuple[int, int]

MOST_FEATURES = 1_000
"""With more features than this, only pairs that have a member of the set in them are screened."""
_WORK = 1 << 31
"""Records times products. Past this, the screen takes evenly spaced records."""
_FEWEST_ROWS = 10_000
_BLOCK = 1 << 12
_MOST_PAIRS = 100
_MOST_LEVELS = 3
"""A category is screened by so many of its commonest levels."""


def log_pair_weight(features: int) -> float:
    """The log of a pair's significance level, as a share of one feature's.

    Few features matter only together, so all pairs get a tenth of what all features get.
    """
    return -math.log(5 * max(features - 1, 1))


class Screen:
    """A number is screened by its trend, and with `bends` also by its upper half's."""

    def __init__(self, records: Graded, shapes: Shapes) -> None:
        self._records, self._shapes = records, shapes
        self._tables: dict[int, Floats] = {}

    def pairs(
        self,
        left: Sequence[int],
        right: Sequence[int],
        workings: Sequence[Working],
        log_limit: float,
        *,
        bends: bool = False,
    ) -> Iterator[Pair]:
        """The pairs whose best product has a ln p below the limit, strongest first."""
        best = np.zeros((len(left), len(right)))
        for _, residuals, weights in workings:
            best = np.maximum(best, self._statistics(left, right, [residuals], weights, bends)[0])
        seen = set()
        for at in np.argsort(-best.round(2), axis=None, kind="stable")[: 2 * _MOST_PAIRS]:
            if log_chi2_tail(best.flat[at], 1.0) >= log_limit:
                return
            first, second = sorted((left[at // len(right)], right[at % len(right)]))
            if (first, second) not in seen:
                seen.add((first, second))
                yield first, second

    def without_each(
        self, members: Sequence[int], model: Model, terms: Sequence[Collection[Term]]
    ) -> Floats:
        """Layer i, for the model without member i's `terms`: the χ² of each pair of the others."""
        best = np.zeros((len(members),) * 3)
        for fit, *residuals in zip(model.fits, *map(model.residuals, terms), strict=True):
            found = self._statistics(members, members, residuals, fit.working.weights, bends=True)
            best = np.maximum(best, found)
        each = np.arange(len(members))
        best[each, each], best[each, :, each] = 0, 0
        return np.triu(best)

    def _statistics(
        self,
        left: Sequence[int],
        right: Sequence[int],
        residuals: Sequence[Floats],
        weights: Floats,
        bends: bool,
    ) -> Floats:
        """Residuals by `left` by `right`: the χ² of the best product of two features' functions."""
        sides = [[self._table(feature, bends) for feature in side] for side in (left, right)]
        firsts = [starts(np.array([len(table) for table in side])) for side in sides]
        widths = firsts[0][-1], firsts[1][-1]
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
        for axis in (1, 2):
            statistics = np.maximum.reduceat(statistics, firsts[axis - 1][:-1], axis=axis)
        return statistics * np.not_equal.outer(left, right)

    def _table(self, feature: int, bends: bool) -> Floats:
        """Functions by grades. A constant feature has one, which is zero."""
        if feature not in self._tables:
            steps, functions = self._shapes.side(feature)
            table = functions[steps].T if functions.size else np.zeros((1, len(steps)))
            self._tables[feature] = table.astype(np.float32)
        is_number = len(self._records.scales[feature].numbers) > 2
        return self._tables[feature][: 1 + bends if is_number else _MOST_LEVELS]

    def _values(self, features: Sequence[int], tables: Sequence[Floats], rows: slice) -> Floats:
        grades = self._records.grades
        pairs = zip(features, tables, strict=True)
        return np.vstack([table.take(grades[feature, rows], axis=1) for feature, table in pairs])
