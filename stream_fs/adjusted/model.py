"""A fitted model of the outcome, and the test of any term against it.

A term's contrasts are first cleared of all that the model's other terms can say about them. That
protects against proxies: a false signal needs the model to be wrong about both the outcome and the
tested feature. `docs/methods.md` has the statistics.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from stream_fs.adjusted.regression import Design, Estimate, Fit
from stream_fs.adjusted.responses import Quantity, Response
from stream_fs.adjusted.terms import Term
from stream_fs.kernels.arrays import Floats, Ints
from stream_fs.kernels.jit import kernel
from stream_fs.stats.chance import log_chi2_tail

_SPANNED = 1e-4
"""A contrast with less of its variance left than this says nothing new."""


class Test(NamedTuple):
    """A term's best look."""

    statistic: float = 0.0
    df: float = 0.0
    log_weight: float = 0.0
    """The log of that look's share of the significance level."""
    contrasts: slice = slice(0)

    @property
    def log_p(self) -> float:
        return min(log_chi2_tail(self.statistic, self.df) - self.log_weight, 0.0)

    def scaled(self, factor: float) -> "Test":
        return self._replace(statistic=self.statistic * factor)


class _Projected(NamedTuple):
    """Some contrasts, less their projection on a model."""

    scores: Floats
    variances: Floats
    """Before the projection."""
    weighted: Floats
    """Contrasts by grades: each times its grade's weight."""
    crossed: Floats
    slopes: Floats
    """Coefficients by contrasts: the projection."""

    def information(self, contrasts: Floats, which: slice) -> Floats:
        own = self.weighted[which] @ contrasts[:, which]
        return own - self.crossed[:, which].T @ self.slopes[:, which]


class Model:
    def __init__(
        self,
        terms: Sequence[Term],
        responses: Sequence[Response],
        patients: Ints | None,
        earlier: "Model | None" = None,
    ) -> None:
        """The first term is the intercept. An `earlier` model only makes the fit quicker."""
        self.design, self._patients = Design(terms), patients
        starts = earlier._coefficients() if earlier else [{} for _ in responses]
        self.fits = [Fit(self.design, *pair) for pair in zip(responses, starts, strict=True)]
        self.terms = list(terms)
        """Those that have not been dropped since."""
        self._estimates = [fit.estimate for fit in self.fits]

    def drop(self, terms: Collection[Term]) -> None:
        """Go on without these terms, by the quadratic approximation and with no new fit."""
        self._estimates = self._without(terms)
        self.terms = [term for term in self.terms if term not in terms]

    def test(self, term: Term, without: Collection[Term] = ()) -> Test:
        """The score test of a term, given the model's terms apart from `without`."""
        estimates = zip(self.fits, self._without(without), strict=True)
        parts = [_project(fit, estimate, term, term.contrasts) for fit, estimate in estimates]
        best, best_log_p = Test(), math.inf
        for first, end, weight, each_alone in term.looks:
            which = slice(first, end)
            if each_alone:
                statistics, dfs = sum(_each_alone(part, which) for part in parts)  # type: ignore[misc]
                at = int(statistics.argmax())
                share = math.log(weight / (end - first))
                found = Test(statistics[at], dfs[at], share, slice(first + at, first + at + 1))
            else:
                solved = [_solve(part, term.contrasts, which) for part in parts]
                statistic, df = sum(s[0] for s in solved), sum(s[1] for s in solved)
                found = Test(statistic, df, math.log(weight), which)
            log_p = log_chi2_tail(found.statistic, found.df) - found.log_weight
            if log_p < best_log_p:
                best, best_log_p = found, log_p
        return best

    def likelihood_ratio(self, term: Term, test: Test, without: Collection[Term] = ()) -> Test:
        """The same look, by the deviance that it saves, and allowing for returning patients.

        A score overstates a few coincidences in a rare group, and understates an effect so large
        that it all but decides the outcome.
        """
        contrasts, statistic = term.contrasts[:, test.contrasts], 0.0
        for fit, estimate in zip(self.fits, self._without(without), strict=True):
            part = _project(fit, estimate, term, contrasts)
            score, _, effects = _solve(part, contrasts, slice(None))
            predictor = self.design.predictor(estimate.coefficients)
            direction = (contrasts @ effects)[term.grades]
            direction -= self.design.predictor(part.slopes @ effects)
            null = fit.response.at(predictor)
            before = null.deviance + float(estimate.coefficients @ estimate.coefficients)
            saved = 0.0
            for length in (1.0, 0.5, 0.25, 0.125):
                moved = estimate.coefficients - length * part.slopes @ effects
                after = fit.response.at(predictor + length * direction).deviance + moved @ moved
                if before - after <= saved > 0:
                    break
                saved = max(saved, before - after)
                if saved > 0.75 * score:
                    break
            inflation = 1.0
            if self._patients is not None or isinstance(fit.response, Quantity):
                scores = direction * null.residuals
                if self._patients is not None:
                    scores = np.bincount(self._patients, scores)
                inflation = scores @ scores / (fit.response.variance(direction, null) or 1)
            statistic += saved / max(inflation, 1.0)
        return test._replace(statistic=float(statistic))

    def shape(self, term: Term, test: Test, without: Collection[Term] = ()) -> Floats:
        """The function of a term's grades that its test found, at most 1 in size."""
        contrasts = term.contrasts[:, test.contrasts]
        estimates = zip(self.fits, self._without(without), strict=True)
        parts = (_project(fit, estimate, term, contrasts) for fit, estimate in estimates)
        solved = max((_solve(part, contrasts, slice(None)) for part in parts), key=lambda s: s[0])
        shape = contrasts @ solved[2]
        return shape / (abs(shape).max() or 1)

    def residuals(self, without: Collection[Term] = ()) -> list[Floats]:
        """Each response's residuals, as they would be without some terms."""
        return [
            fit.working.residuals
            + fit.working.weights * self.design.predictor(fit.coefficients - estimate.coefficients)
            for fit, estimate in zip(self.fits, self._without(without), strict=True)
        ]

    def _without(self, terms: Collection[Term]) -> list[Estimate]:
        every = np.arange(self.design.width)
        places = np.concatenate([every[:0], *(every[self.design.places[term]] for term in terms)])
        return [estimate.without(places) for estimate in self._estimates]

    def _coefficients(self) -> list[dict[Term, Floats]]:
        places = self.design.places
        return [
            {term: estimate.coefficients[places[term]] for term in self.terms}
            for estimate in self._estimates
        ]


def _project(fit: Fit, estimate: Estimate, term: Term, contrasts: Floats) -> _Projected:
    residuals, sums = fit.sums(term)
    weighted = contrasts.T * (sums[0] / fit.design.terms[0].basis[0, 0])
    crossed = sums @ contrasts
    scores = residuals @ contrasts - (estimate.coefficients - fit.coefficients) @ crossed
    variances = np.einsum("cg,gc->c", weighted, contrasts)
    return _Projected(scores, variances, weighted, crossed, estimate.covariance @ crossed)


def _each_alone(part: _Projected, which: slice) -> Floats:
    """Two rows: each contrast's statistic, and its degrees of freedom."""
    variances = part.variances[which]
    left = variances - np.einsum("pc,pc->c", part.crossed[:, which], part.slopes[:, which])
    new = left > _SPANNED * variances
    return np.array([new * part.scores[which] ** 2 / np.where(new, left, 1), new])


def _solve(part: _Projected, contrasts: Floats, which: slice) -> tuple[float, float, Floats]:
    information = part.information(contrasts, which)
    return _eliminate(information, part.scores[which].copy(), _SPANNED * part.variances[which])


@kernel
def _eliminate(matrix: Floats, scores: Floats, floors: Floats) -> tuple[float, float, Floats]:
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
