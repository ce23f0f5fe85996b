"""Grows and shrinks a set of features with the adjusted test."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from stream_fs.adjusted import drift
from stream_fs.adjusted.grades import Graded
from stream_fs.adjusted.model import Model, Test
from stream_fs.adjusted.pairs import MOST_FEATURES, Screen
from stream_fs.adjusted.responses import responses
from stream_fs.adjusted.surrogates import surrogate
from stream_fs.adjusted.terms import Shapes, Term, intercept
from stream_fs.stats.chance import log_chi2_tail

_MOST_TRIES = 2
"""A feature or a pair is proposed at most so often, which is why the search ends."""
_AT_ONCE = 8
"""So many features may join in one round, or as many as are members already."""
_MISFIT = math.log(1e-4)
"""A member gets another coefficient when its test against its own fit has so small a p."""
_JOINTLY = 4
_CLEAR = 5
"""A score whose ln p is so many times the limit needs no likelihood ratio to keep its member."""


@dataclass(frozen=True)
class Limits:
    enter: float
    stay: float
    """Logs of p-values."""
    most: int
    least_excess: float = 0.0
    """How far a statistic must lie above its degrees of freedom."""


Ruling = Callable[[int, Collection[int]], bool | None]
"""Whether a feature adds to some others, if a more exact test can tell."""


class Stepwise:
    """Features are indexes into the records' grades. Of two that tie, the earlier candidate wins."""

    def __init__(
        self,
        records: Graded,
        candidates: Sequence[int],
        limits: Limits,
        ruling: Ruling = lambda feature, others: None,
    ) -> None:
        self._records, self._candidates, self._limits = records, list(candidates), limits
        self._ruling = ruling
        self._responses = responses(records.outcome)
        self._shapes = Shapes(records, max((r.events for r in self._responses), default=0))
        self._screen = Screen(records, self._shapes)
        self._intercept = intercept(len(records))
        self._singles: dict[int, Term] = {}
        self.members: dict[int, Term] = {}
        self._pairs: dict[tuple[int, ...], Term] = {}
        self._surrogates: list[Term] = []
        self._tries = Counter[tuple[int, ...]]()
        self._time: list[Term] = []
        self._jumps: set[int] = set()
        self._sorted_by: set[int] = set()
        self._model: Model = None  # type: ignore[assignment]
        self._ratios: dict[Term, Test] = {}
        self._order_is_time = self._judge_order()

    def run(self, start: Iterable[int] = ()) -> None:
        if not self._responses:
            return
        self._admit(start)
        while True:
            self.fit()
            if self._refine() or self._shrink():
                continue
            if not (self._grow() or self._challenge() or self._grow_by_pairs()):
                return

    def fit(self) -> None:
        terms = [self._intercept, *self._time, *self.members.values(), *self._pairs.values()]
        terms += self._surrogates
        self._model = Model(terms, self._responses, self._records.patients, self._model)
        self._ratios = {}

    def evidence(self, feature: int) -> Test:
        """A member's test given the other members, or another feature's given them all."""
        term, test, without = self._best_test(feature)
        return self._model.likelihood_ratio(term, test, without)

    def _judge_order(self) -> bool:
        """The order of arrival is time unless sorting accounts for all that changes along it."""
        records = self._records
        changing = [f for f in self._candidates if drift.drifts(records.grades[f])]
        if records.timed or not changing or not self._responses:
            return bool(changing)
        outcome = records.outcome
        if outcome.dtype.kind == "f":
            outcome = np.searchsorted(np.quantile(outcome, [0.25, 0.5, 0.75]), outcome)
        if drift.follows_outcome(outcome.astype(np.uint8)):
            return False
        self._sorted_by = {
            f for f in changing if drift.is_sorted(records.grades[f], records.missing[f])
        }
        if not self._sorted_by:
            return True
        keys = [self._single(f) for f in sorted(self._sorted_by)[:_AT_ONCE]]
        model = Model([self._intercept, *keys], self._responses, records.patients)
        return model.test(drift.time_term(records, ())).log_p < _MISFIT

    def _single(self, feature: int) -> Term:
        if feature not in self._singles:
            self._singles[feature] = self._shapes.single(feature)
        return self._singles[feature]

    def _admit(self, features: Iterable[int]) -> None:
        new = [feature for feature in features if feature not in self.members]
        self.members |= {feature: self._single(feature) for feature in new}
        if self._order_is_time:
            jumps = [drift.jumps(self._records.grades[f]) for f in new if f not in self._sorted_by]
            if not self._time or not all(found <= self._jumps for found in jumps):
                self._jumps.update(*jumps)
                self._time = [drift.time_term(self._records, self._jumps)]

    def _terms_of(self, feature: int) -> list[Term]:
        return [term for term in self._model.terms if feature in term.features]

    def _best_test(self, feature: int) -> tuple[Term, Test, list[Term]]:
        """By itself, or in one of its pairs. A pair is one of many that could have been chosen."""
        own, model = self._terms_of(feature), self._model
        term = self._single(feature)
        tests = [(term, model.test(term, own), own)]
        for pair in (pair for key, pair in self._pairs.items() if feature in key):
            test = model.test(pair, [pair])
            weight = test.log_weight - math.log(max(len(self._candidates) - 1, 1))
            tests.append((pair, test._replace(log_weight=weight), [pair]))
        return min(tests, key=lambda found: found[1].log_p)

    def _shrink(self) -> bool:
        """Drop the weakest member while it fails. Returns whether any went."""
        limits, before = self._limits, len(self.members)
        while self.members:
            log_p = {feature: self._standing(feature) for feature in self.members}
            weakest = max(log_p, key=lambda f: (round(log_p[f], 4), self._candidates.index(f)))
            if log_p[weakest] < limits.stay and len(self.members) <= limits.most:
                break
            self._model.drop(self._terms_of(weakest))
            del self.members[weakest]
            self._pairs = {key: pair for key, pair in self._pairs.items() if weakest not in key}
            self._surrogates = [term for term in self._surrogates if weakest not in term.features]
        return len(self.members) < before

    def _standing(self, feature: int) -> float:
        """A member's ln p, which the more exact test may overrule."""
        limits, (term, test, without) = self._limits, self._best_test(feature)
        limit = limits.enter if self._tries[(feature,)] else limits.stay
        plain = self._records.patients is None and self._records.outcome.dtype.kind != "f"
        if not plain or test.log_p > _CLEAR * limits.enter:
            if term not in self._ratios:
                self._ratios[term] = (test, self._model.likelihood_ratio(term, test, without))
            score, ratio = self._ratios[term]
            test = test.scaled((ratio.statistic + 1) / (score.statistic + 1))
        log_p = test.log_p * limits.stay / limit
        if test.statistic - test.df < limits.least_excess:
            log_p = max(log_p, limits.stay)
        ruling = self._ruling(feature, self.members.keys() - {feature})
        if ruling is None:
            return log_p
        return min(log_p, limits.stay * 1.01) if ruling else max(log_p, limits.stay)

    def _grow(self) -> bool:
        """Propose the outsiders with the best scores. `_shrink` judges them."""
        limits, passing = self._limits, {}
        for feature in self._candidates:
            if feature not in self.members and self._tries[(feature,)] < _MOST_TRIES:
                test = self._model.test(self._single(feature))
                if test.log_p < limits.enter and test.statistic - test.df >= limits.least_excess:
                    passing[feature] = test
        room = min(max(_AT_ONCE, len(self.members)), limits.most - len(self.members))
        chosen: list[int] = []
        for feature in sorted(passing, key=lambda f: round(passing[f].log_p, 4)):
            if len(chosen) >= room:
                break
            if self._ruling(feature, self.members.keys()) is not False:
                term = self._single(feature)
                if self._model.likelihood_ratio(term, passing[feature]).log_p < limits.enter:
                    chosen.append(feature)
        self._tries.update((feature,) for feature in chosen)
        self._admit(chosen)
        return bool(chosen)

    def _grow_by_pairs(self) -> bool:
        """Propose two features that matter only together, or one that needs a member."""
        every, members = self._candidates, list(self.members)
        left = every if len(every) <= MOST_FEATURES else members
        if not left or len(members) >= self._limits.most:
            return False
        found = self._strongest_pairs(left, every, 1)
        limit = self._limits.enter - math.log(max(len(every) - 1, 1))
        for statistic, pair in found:
            new = [feature for feature in pair if feature not in self.members]
            if log_chi2_tail(statistic, 1.0) > limit:
                break
            if new and len(members) + len(new) <= self._limits.most and self._confirms(pair, limit):
                self._tries.update((feature,) for feature in new)
                self._admit(new)
                self._add_pair(pair)
                return True
        return False

    def _confirms(self, pair: tuple[int, ...], limit: float) -> bool:
        self._tries[pair] += 1
        term = self._shapes.pair(*pair)
        return self._model.likelihood_ratio(term, self._model.test(term)).log_p < limit

    def _refine(self) -> bool:
        """Mend the model where it misfits its own members, since a proxy would gain from that."""
        changed = False
        for feature, term in list(self.members.items()):
            test = self._model.test(term)
            if test.log_p < _MISFIT and self._tries[feature, feature] < 8:
                self._tries[feature, feature] += 1
                better = term.including(self._model.shape(term, test))
                self.members[feature] = self._singles[feature] = better
                changed = True
        members = list(self.members)
        if len(members) > 1 and len(self._pairs) < len(members):
            limit = math.log(0.01 / math.comb(len(members), 2))
            for statistic, pair in self._strongest_pairs(members, members, 2)[:3]:
                if log_chi2_tail(statistic, 1.0) < limit:
                    self._add_pair(pair)
                    changed = True
        return changed

    def _add_pair(self, pair: tuple[int, ...]) -> None:
        self._tries[pair] += 1
        self._pairs[pair] = self._shapes.pair(*pair)

    def _challenge(self) -> bool:
        """Add a surrogate for each member that may owe its place to others' joint effect."""
        members, model, before = list(self.members), self._model, len(self._surrogates)
        if len(members) < 3:
            return False
        residuals = [model.residuals(self._terms_of(feature)) for feature in members]
        statistics = np.max([
            self._screen.statistics(members, members, mine, fit.working.weights, 2)
            for fit, *mine in zip(model.fits, *residuals, strict=True)
        ], axis=0)
        for at, feature in enumerate(members):
            term, test, without = self._best_test(feature)
            statistics[at, at], statistics[at, :, at] = 0, 0
            bar = max(_JOINTLY + 2 * math.log(len(members)), (test.statistic - test.df) / 20)
            joint = {members[k] for k in np.flatnonzero(statistics[at].max(axis=0) > bar)}
            joint.update(*(pair for pair in self._pairs if feature not in pair))
            key = (feature, feature, *sorted(joint))
            if joint and not self._tries[key] and self._tries[feature, feature, -1] < 3:
                self._tries.update([key, (feature, feature, -1)])
                values = model.shape(term, test, without)[term.grades]
                if (new := surrogate(self._records, sorted(joint), values)) is not None:
                    self._surrogates.append(new)
        return len(self._surrogates) > before

    def _strongest_pairs(
        self, left: list[int], right: list[int], most: int
    ) -> list[tuple[float, tuple[int, ...]]]:
        """The pairs that are not in the model, by their best χ²."""
        best = np.zeros((len(left), len(right)))
        for _, residuals, weights in (fit.working for fit in self._model.fits):
            statistics = self._screen.statistics(left, right, [residuals], weights, most)
            best = np.maximum(best, statistics[0])
        found = {}
        for at in np.argsort(-best, axis=None, kind="stable")[: 2 * len(self._pairs) + 40]:
            pair = tuple(sorted((left[at // len(right)], right[at % len(right)])))
            if pair not in self._pairs and self._tries[pair] < _MOST_TRIES:
                found.setdefault(pair, float(best.flat[at]))
        return [(statistic, pair) for pair, statistic in found.items()]
