"""Score tests of contrasts that have been cleared of a model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_fs.adjusted.terms import Look
from stream_fs.kernels.arrays import Floats
from stream_fs.kernels.jit import kernel
from stream_fs.stats.chance import log_chi2_tail

SPANNED = 1e-4
"""A contrast with less of its variance left than this says nothing new."""
ALL = slice(None)


class Test(NamedTuple):
    """A term's best look."""

    statistic: float = 0.0
    df: float = 0.0
    log_weight: float = 0.0
    """The log of that look's share of the significance level."""
    contrasts: slice = slice(0)
    common: bool = False
    """Whether it takes the effect to be the same in every response."""

    @property
    def log_p(self) -> float:
        return min(self.unbounded_log_p, 0.0)

    @property
    def unbounded_log_p(self) -> float:
        return log_chi2_tail(self.statistic, self.df) - self.log_weight


class Projected(NamedTuple):
    """Some contrasts of a term, less their projection on one response's model."""

    contrasts: Floats
    scores: Floats
    weighted: Floats
    """Contrasts by grades: each times its grade's weight."""
    crossed: Floats
    slopes: Floats
    """Coefficients by contrasts: the projection."""

    def information(self, which: slice) -> Floats:
        own = self.weighted[which] @ self.contrasts[:, which]
        return own - self.crossed[:, which].T @ self.slopes[:, which]

    def variances(self, which: slice) -> tuple[Floats, Floats]:
        """Of each contrast's score: before the projection, and after it."""
        before = np.einsum("cg,gc->c", self.weighted[which], self.contrasts[:, which])
        return before, before - np.einsum("pc,pc->c", self.crossed[:, which], self.slopes[:, which])

    @classmethod
    def pooled(cls, parts: Sequence["Projected"]) -> "Projected":
        """Of one effect in several responses, whose models have their own coefficients."""
        contrasts, scores, weighted, crossed, slopes = zip(*parts, strict=True)
        return cls(
            contrasts[0],
            np.sum(scores, 0),
            np.sum(weighted, 0),
            np.vstack(crossed),
            np.vstack(slopes),
        )


def look_at(look: Look, parts: Sequence[Projected]) -> Test:
    """Responses are independent, so their statistics add."""
    first, end, weight, each_alone = look
    which = slice(first, end)
    if not each_alone:
        statistics, ranks, _ = zip(*(solve(part, which) for part in parts), strict=True)
        return Test(sum(statistics), sum(ranks), math.log(weight), which)
    totals, dfs = np.zeros((2, end - first))
    for part in parts:
        before, after = part.variances(which)
        new = after > SPANNED * before
        totals += new * part.scores[which] ** 2 / np.where(new, after, 1)
        dfs += new
    at = int((totals - dfs).argmax())
    best = slice(first + at, first + at + 1)
    return Test(totals[at], dfs[at], math.log(weight / (end - first)), best)


def solve(part: Projected, which: slice) -> tuple[float, float, Floats]:
    floors = SPANNED * np.einsum("cg,gc->c", part.weighted[which], part.contrasts[:, which])
    return eliminate(part.information(which), part.scores[which].copy(), floors)


@kernel
def eliminate(matrix: Floats, scores: Floats, floors: Floats) -> tuple[float, float, Floats]:
    """The quadratic form, its rank and the solution, passing over pivots below their floors."""
    size, statistic, rank = len(scores), 0.0, 0.0
    for p in range(size):
        if matrix[p, p] > floors[p]:
            statistic, rank = statistic + scores[p] ** 2 / matrix[p, p], rank + 1
            for q in range(p + 1, size):
                factor = matrix[p, q] / matrix[p, p]
                scores[q] -= factor * scores[p]
                for r in range(q, size):
                    matrix[q, r] -= factor * matrix[p, r]
    solution = np.zeros(size)
    for p in range(size - 1, -1, -1):
        if matrix[p, p] > floors[p]:
            for q in range(p + 1, size):
                scores[p] -= matrix[p, q] * solution[q]
            solution[p] = scores[p] / matrix[p, p]
    return statistic, rank, solution
