"""A fitted model of the outcome, and the test of any term against it.

A term's contrasts are first cleared of all that the model's other terms can say about them. That
protects against proxies: a false signal needs the model to be wrong about both the outcome and the
tested feature. `docs/methods.md` has the statistics.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from stream_fs.adjusted.grades import Graded
from stream_fs.adjusted.regression import Design, Estimate, Fit, penalised
from stream_fs.adjusted.responses import Response, Working
from stream_fs.adjusted.scores import ALL, SPANNED, Projected, Test, eliminate, look_at, solve
from stream_fs.adjusted.terms import Term
from stream_fs.kernels.arrays import Floats

_STEP_LENGTHS = (1.0, 0.5, 0.25, 0.125)


class Trial(NamedTuple):
    """How a feature is tested: by which term, with what score, and with which terms left out."""

    term: Term
    test: Test
    without: Sequence[Term] = ()


class Model:
    def __init__(
        self,
        terms: Sequence[Term],
        responses: Sequence[Response],
        records: Graded,
        earlier: "Model | None" = None,
    ) -> None:
        """The first term is the intercept. An `earlier` model only makes the fit quicker."""
        self.design, self._patients = Design(terms), records.patients
        self._is_ordinal = records.ordinal and len(responses) > 1
        self.scores_suffice = records.patients is None and records.outcome.dtype.kind != "f"
        """Whether the records are independent, and vary just as the model says."""
        starts = earlier._coefficients() if earlier else [{} for _ in responses]
        self.fits = [Fit(self.design, *pair) for pair in zip(responses, starts, strict=True)]
        self.terms = list(terms)
        """Those that have not been dropped since."""
        self._estimates = [fit.estimate for fit in self.fits]
        self._reduced: tuple[Collection[Term], list[Estimate]] = ((), self._estimates)

    def drop(self, terms: Collection[Term]) -> None:
        """Go on without these terms, by the quadratic approximation and with no new fit."""
        self._estimates = self.estimates(terms)
        self._reduced = ((), self._estimates)
        self.terms = [term for term in self.terms if term not in terms]

    def test(self, term: Term, without: Collection[Term] = ()) -> Test:
        """The score test of a term, given the model's terms apart from `without`."""
        parts = self.project(term, term.contrasts, without)
        ways = [parts, [Projected.pooled(parts)]] if self._is_ordinal else [parts]
        tests = (
            look_at(look, way)._replace(common=way is not parts)
            for way in ways
            for look in (look._replace(weight=look.weight / len(ways)) for look in term.looks)
        )
        return min(tests, key=lambda test: test.unbounded_log_p, default=Test())

    def likelihood_ratio(self, term: Term, test: Test, without: Collection[Term] = ()) -> Test:
        """The same look, by the deviance that it saves, and allowing for returning patients.

        A score overstates a few coincidences in a rare group, and understates an effect so large
        that it all but decides the outcome.
        """
        statistic, found = 0.0, self._effects(term, test, without)
        for fit, estimate, (part, effects) in zip(
            self.fits, self.estimates(without), found, strict=True
        ):
            shift = -part.slopes @ effects
            predictor = self.design.predictor(estimate.coefficients)
            direction = (part.contrasts @ effects)[term.grades] + self.design.predictor(shift)
            null, saved = fit.response.at(predictor), -math.inf
            expected = 2 * effects @ part.scores - effects @ part.information(ALL) @ effects
            for length in _STEP_LENGTHS:
                moved = fit.response.at(predictor + length * direction)
                gain = penalised(null, estimate.coefficients)
                gain -= penalised(moved, estimate.coefficients + length * shift)
                saved, was = max(saved, gain), saved
                if saved > expected - abs(expected) / 4 or gain <= was:
                    break
            statistic += saved / self.inflation(fit, direction, null)
        return test._replace(statistic=max(float(statistic), 0.0))

    def inflation(self, fit: Fit, direction: Floats, working: Working) -> float:
        """By how much the score along a direction varies more than the model says: the design
        effect of returning patients, or of a number whose spread is uneven."""
        if self.scores_suffice:
            return 1.0
        scores, variances = direction * working.residuals, direction**2 * working.weights
        if self._patients is not None:
            scores = np.bincount(self._patients, scores).astype(np.float64)
            variances = np.bincount(self._patients, variances).astype(np.float64)
        score, count = scores.sum(), np.count_nonzero(variances)
        if count < 2 or score == 0:
            return 1e6 if count < 2 else 1.0
        shares = np.minimum(variances / variances.sum(), 1 - 1e-6)
        jackknife = (((scores - shares * score) / (1 - shares)) ** 2).sum() * (count - 1) / count
        # With few patients that gives a t statistic. Wallace (1959) turns it into a χ².
        statistic = (count - 1.5) * math.log1p(score**2 / ((count - 1) * jackknife + 1e-300))
        # It runs high by chance, so only half of it counts against the plain sum of squares.
        statistic = min(statistic, max(score**2 / (scores @ scores), statistic / 2))
        alone = fit.response.variance(direction, working) or 1
        return max(float(score**2 / (statistic or math.inf) / alone), 1.0)

    def shape(self, term: Term, test: Test, without: Collection[Term] = ()) -> Floats:
        """The function of a term's grades that its test found, at most 1 in size."""
        part, effects = max(self._effects(term, test, without), key=lambda e: e[1] @ e[0].scores)
        shape = part.contrasts @ effects
        return shape / (abs(shape).max() or 1)

    def direction(self, term: Term, test: Test, without: Collection[Term]) -> tuple[Floats, Floats]:
        """For each record, in the response that shows most: what the test found, less all that the
        model says of it, and the residual. Their product sums to the score."""
        found = zip(self._effects(term, test, without), self.residuals(without), strict=True)
        (part, effects), residuals = max(found, key=lambda each: each[0][1] @ each[0][0].scores)
        known = self.design.predictor(part.slopes @ effects)
        return (part.contrasts @ effects)[term.grades] - known, residuals

    def predictors(self, term: Term, test: Test, without: Collection[Term]) -> Counter[int]:
        """For each other feature: how much it says of what a term's test found."""
        found = zip(self._effects(term, test, without), self.fits, strict=True)
        (part, effects), fit = max(found, key=lambda each: each[0][1] @ each[0][0].scores)
        slopes, sums = part.slopes @ effects, part.crossed @ effects
        means = fit.sums(self.terms[0])[1][:, 0]
        said = slopes * (sums - means * sums[0] / means[0])
        shares = Counter[int]()
        for other in self.terms:
            if other not in without and len(other.features) == 1:
                shares.update({other.features[0]: abs(said[self.design.places[other]].sum())})
        return shares

    def share_kept(
        self, term: Term, test: Test, without: Collection[Term], crude: "Model"
    ) -> float:
        """The effect that a test found, as a share of the same contrast's with no adjustment."""
        shapes = [part.contrasts @ effects for part, effects in self._effects(term, test, without)]
        parts = crude.project(term, np.column_stack(shapes))
        variance = sum(part.variances(ALL)[1][k] for k, part in enumerate(parts))
        score = sum(part.scores[k] for k, part in enumerate(parts))
        return float(variance / score) if score > 0 else math.inf

    def without_each(self, shaped: Sequence[Term], groups: Sequence[Collection[Term]]) -> Floats:
        """Groups by terms: the χ² of each term's one coefficient, without each group of terms."""
        statistics = np.zeros((len(groups), len(shaped)))
        stacked = self._stacked(shaped)
        for row, group in zip(statistics, groups, strict=True):
            for (scores, crossed, own), now, then in zip(
                stacked, self._estimates, self.estimates(group), strict=True
            ):
                left = own - (crossed * (then.covariance @ crossed)).sum(axis=0)
                moved = scores + (now.coefficients - then.coefficients) @ crossed
                row += moved**2 / np.where(left > SPANNED * own, left, np.inf)
        return statistics

    def jointly(self, shaped: Sequence[Term]) -> Test:
        """The score test of several terms at once, each with one coefficient."""
        design, statistic, df = Design(shaped), 0.0, 0.0
        for (scores, crossed, own), fit, estimate in zip(
            self._stacked(shaped), self.fits, self._estimates, strict=True
        ):
            known = crossed.T @ estimate.covariance @ crossed
            more = eliminate(design.information(fit.working.weights) - known, scores, SPANNED * own)
            statistic, df = statistic + more[0], df + more[1]
        return Test(statistic, df)

    def _stacked(self, shaped: Sequence[Term]) -> list[tuple[Floats, Floats, Floats]]:
        """For each response: the terms' scores, their sums with the design, and their variances."""
        return [
            (
                np.concatenate([part.scores for part in parts]),
                np.hstack([part.crossed for part in parts]),
                np.concatenate([part.variances(ALL)[0] for part in parts]),
            )
            for parts in zip(*(self.project(term, term.basis) for term in shaped), strict=True)
        ]

    def project(
        self, term: Term, contrasts: Floats, without: Collection[Term] = ()
    ) -> list[Projected]:
        """For each response."""
        parts = []
        for fit, estimate in zip(self.fits, self.estimates(without), strict=True):
            residuals, sums = fit.sums(term)
            weighted = contrasts.T * (sums[0] / self.design.terms[0].basis[0, 0])
            crossed = sums @ contrasts
            scores = residuals @ contrasts - (estimate.coefficients - fit.coefficients) @ crossed
            parts.append(
                Projected(contrasts, scores, weighted, crossed, estimate.covariance @ crossed)
            )
        return parts

    def _effects(
        self, term: Term, test: Test, without: Collection[Term]
    ) -> list[tuple[Projected, Floats]]:
        """For each response: the test's contrasts, and one Newton step's estimate of them."""
        parts = self.project(term, term.contrasts[:, test.contrasts], without)
        if test.common:
            common = solve(Projected.pooled(parts), ALL)[2]
            return [(part, common) for part in parts]
        return [(part, solve(part, ALL)[2]) for part in parts]

    def residuals(self, without: Collection[Term] = ()) -> list[Floats]:
        """Each response's residuals, as they would be without some terms."""
        return [
            fit.working.residuals
            + fit.working.weights * self.design.predictor(fit.coefficients - estimate.coefficients)
            for fit, estimate in zip(self.fits, self.estimates(without), strict=True)
        ]

    def estimates(self, without: Collection[Term] = ()) -> list[Estimate]:
        """Each response's estimate, as it would be without some terms."""
        if not without:
            return self._estimates
        if self._reduced[0] != without:
            every = np.arange(self.design.width)
            places = np.concatenate([every[self.design.places[term]] for term in without])
            self._reduced = without, [estimate.without(places) for estimate in self._estimates]
        return self._reduced[1]

    def _coefficients(self) -> list[dict[Term, Floats]]:
        places = self.design.places
        return [
            {term: estimate.coefficients[places[term]] for term in self.terms}
            for estimate in self._estimates
        ]
