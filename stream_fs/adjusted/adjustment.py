"""The model of the outcome given a set of features, with all else that it needs to be fair.

Besides each member's own term it may have time, pairs of members, and surrogates.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from stream_fs.adjusted import drift
from stream_fs.adjusted.grades import Graded
from stream_fs.adjusted.model import Model, Test
from stream_fs.adjusted.pairs import Pair, Screen, log_pair_weight
from stream_fs.adjusted.responses import YesOrNo, responses
from stream_fs.adjusted.surrogates import surrogates
from stream_fs.adjusted.terms import TIME, Shapes, Term, intercept
from stream_fs.kernels.arrays import Floats, Levels

_MISFIT = math.log(1e-4)
"""A member gets another coefficient when its test against its own fit has so small a p."""
_MOST_MENDS = 8
_JOINT = 0.01
"""The significance level for a pair of members, shared among all their pairs."""
_PAIRS_AT_ONCE = 3
_MOST_SURROGATES = 4
_FAINT = 0.3
"""A member that keeps less of its crude effect than this may live on the model's errors."""
_SHARED, _MOST_PREDICTORS = 0.75, 6
"""One that keeps less than this is predicted from the few members that say most of it."""
_CARRIED, _CARRIED_BY_ONE = 0.2, 0.03
"""Shares of a member's score: what other features must carry to be suspected, and each pair."""
_NARROW = 0.1
_LEFT = 0.01


class Trial(NamedTuple):
    """How a feature is tested: by which term, with what score, and with which terms left out."""

    term: Term
    test: Test
    without: Sequence[Term] = ()


class Adjustment:
    """Features are indexes into the records' grades. Call `fit` after any change but `remove`."""

    model: Model

    def __init__(self, records: Graded, candidates: Sequence[int], order: drift.Order) -> None:
        self.records, self.candidates, self.order = records, candidates, order
        self.responses = responses(records.outcome, records.ordinal)
        self.shapes = Shapes(records, max((r.events for r in self.responses), default=0))
        self.screen = Screen(records, self.shapes)
        self.members: dict[int, Term] = {}
        self.pairs: dict[Pair, Term] = {}
        self._singles: dict[int, Term] = {}
        self._jumps: set[int] = set()
        self._time = [drift.time_term(len(records), ())] if order.changing else []
        self._surrogates: list[Term] = []
        self._tried_pairs = Counter[Pair]()
        self._mends = Counter[int]()
        self._challenges = Counter[int]()
        self._attempts: set[tuple[object, ...]] = set()
        self._trials: dict[Term, Trial] = {}
        self._intercept = intercept(len(records))
        self.crude = self.model = Model([self._intercept], self.responses, records)
        """`crude` is the model with no feature in it."""

    def single(self, feature: int) -> Term:
        if feature not in self._singles:
            self._singles[feature] = self.shapes.single(feature)
        return self._singles[feature]

    def admit(self, features: Iterable[int]) -> None:
        new = [feature for feature in features if feature not in self.members]
        self.members |= {feature: self.single(feature) for feature in new}
        self.add_steps(new)

    def add_steps(self, features: Iterable[int]) -> None:
        """Give time a step wherever one of these features changes abruptly."""
        changing = self.order.changing.intersection(features) - self.order.sorted_by
        found = set[int]().union(*(drift.jumps(self.records.grades[f]) for f in changing))
        if not found <= self._jumps:
            self._jumps |= found
            self._time = [drift.time_term(len(self.records), self._jumps)]

    def admit_pair(self, pair: Pair) -> None:
        self.admit(pair)
        self._tried_pairs[pair] += 1
        self.pairs[pair] = self.shapes.pair(*pair)

    def remove(self, feature: int) -> None:
        self.model.drop(self.terms_of(feature))
        self._trials = {}
        del self.members[feature]
        self.pairs = {pair: term for pair, term in self.pairs.items() if feature not in pair}
        self._surrogates = [term for term in self._surrogates if feature not in term.features]

    def fit(self) -> None:
        terms = [self._intercept, *self._time, *self.members.values(), *self.pairs.values()]
        self.model = Model([*terms, *self._surrogates], self.responses, self.records, self.model)
        self._trials = {}

    def settle(self) -> None:
        """Fit and mend the model of the present members, changing none of them."""
        self.fit()
        while self.mend() or self.challenge():
            self.fit()

    def terms_of(self, feature: int) -> list[Term]:
        return [term for term in self.model.terms if feature in term.features]

    def trial(self, feature: int) -> Trial:
        """The feature's best test: by itself, or in one of its pairs, each being one of many."""
        trials = [self._trial(self.single(feature), self.terms_of(feature))]
        for term in (term for pair, term in self.pairs.items() if feature in pair):
            trials.append(Trial(term, self.as_pair(self._trial(term, [term]).test), [term]))
        return min(trials, key=lambda trial: trial.test.log_p)

    def as_pair(self, test: Test) -> Test:
        return test._replace(log_weight=test.log_weight + log_pair_weight(len(self.candidates)))

    def evidence(self, feature: int) -> Test:
        """A member's test given the other members, or another feature's given them all."""
        _, _, without = trial = self.trial(feature)
        test = self.model.likelihood_ratio(*trial)
        is_huge = test.statistic > sum(response.events for response in self.responses) / 2
        if not (without and (is_huge or self.is_separated)):
            return test
        # Far from the fit no approximation holds, so the model is fitted again without it.
        kept = [term for term in self.model.terms if term not in without]
        reduced = Model(kept, self.responses, self.records)
        saved = sum(
            less.working.deviance - more.working.deviance
            for separated, less, more in zip(
                self._separated(reduced), reduced.fits, self.model.fits, strict=True
            )
            if not separated
        )
        return test._replace(statistic=max(saved if self.is_separated else min(saved, test[0]), 0))

    @property
    def is_separated(self) -> bool:
        """Whether the members all but give away a class, as a leak does."""
        return any(self._separated(self.model))

    def _separated(self, model: Model) -> list[bool]:
        pairs = zip(model.fits, self.crude.fits, strict=True)
        return [
            isinstance(fit.response, YesOrNo)
            and fit.working.deviance < _LEFT * crude.working.deviance
            for fit, crude in pairs
        ]

    def strongest_pairs(
        self, left: Sequence[int], right: Sequence[int], log_limit: float, *, bends: bool = False
    ) -> Iterator[Pair]:
        """The pairs outside the model whose product predicts its residuals, strongest first."""
        workings = [fit.working for fit in self.model.fits]
        for pair in self.screen.pairs(left, right, workings, log_limit, bends=bends):
            if pair not in self.pairs and self._tried_pairs[pair] < 2:
                yield pair

    def mend(self) -> bool:
        """Add what the model misses of its own members' effects, since a proxy would gain by it.

        Returns whether anything was added.
        """
        members, before = list(self.members), (dict(self.members), len(self.pairs))
        for feature, term in before[0].items():
            if (
                self._mends[feature] < _MOST_MENDS
                and (test := self.model.test(term)).log_p < _MISFIT
            ):
                self._mends[feature] += 1
                better = term.including(self.model.shape(term, test))
                self.members[feature] = self._singles[feature] = better
        if len(members) > max(len(self.pairs), 1):
            limit = math.log(_JOINT / math.comb(len(members), 2))
            strongest = self.strongest_pairs(members, members, limit, bends=True)
            for pair in list(islice(strongest, _PAIRS_AT_ONCE)):
                self.admit_pair(pair)
        return before != (self.members, len(self.pairs))

    def challenge(self) -> bool:
        """Add a surrogate for each member that may owe its place to the joint effect of others, or
        of another and time. Returns whether any was added."""
        before = len(self._surrogates)
        for feature, pairs in self._pairs_of_others():
            if self._challenges[feature] == _MOST_SURROGATES:
                continue
            self._surrogates += self._challenges_to(feature, self.trial(feature), pairs)
        return len(self._surrogates) > before

    def _challenges_to(self, feature: int, trial: Trial, pairs: Collection[Pair]) -> Iterator[Term]:
        model, kept = self.model, self.model.share_kept(*trial, self.crude)
        drifting = (self.order.changing - self.order.sorted_by) & self.members.keys()
        if kept < _FAINT:
            joint = {member for pair in pairs for member in pair}
            yield from self._within_a_grade(feature, trial)
        else:
            joint = self._carriers(trial, pairs)
        if kept < _SHARED:
            said = model.predictors(*trial)
            most = said.most_common(_MOST_PREDICTORS)
            joint |= {other for other, share in most if share > _NARROW * said.total()}
        if len(trial.term.features) > 1 and feature in drifting:
            joint |= {*trial.term.features, TIME} - {feature}
        elif joint & drifting:
            joint.add(TIME)
        attempt = (trial.term.features, *sorted(joint))
        if not joint - {TIME} or attempt in self._attempts:
            return
        self._attempts.add(attempt)
        self._challenges[feature] += 1
        terms = [self._time[0] if f == TIME else self.single(f) for f in sorted(joint)]
        values = model.shape(*trial)[trial.term.grades]
        direction, residuals = model.direction(*trial)
        least = (_CARRIED_BY_ONE if kept < _FAINT else _CARRIED) * (direction @ residuals)
        for term, predicted in surrogates(self.records, terms, values):
            if predicted @ residuals > least:
                yield term

    def _within_a_grade(self, feature: int, trial: Trial) -> Iterator[Term]:
        """A threshold may cut through one grade of a number. There, and only there, a proxy tells
        on which side a record lies. So it gets a coefficient there, which counts for the number."""
        direction, residuals = self.model.direction(*trial)
        scores = direction * residuals
        for other in self.members:
            grades, counts = self.records.grades[other], self.records.counts(other)
            numbers = len(self.records.scales[other].numbers)
            shares = np.bincount(grades, scores, len(counts))[:numbers] / (scores.sum() or np.inf)
            for at in np.flatnonzero(
                (shares > _CARRIED) & (counts[:numbers] < _NARROW * len(grades))
            ):
                if other != feature and (attempt := (feature, (other, at))) not in self._attempts:
                    self._attempts.add(attempt)
                    shape = self.model.shape(*trial)[trial.term.grades]
                    steps = np.where(grades == at, 2 + (shape + 1) * 7.49, 0).astype(np.uint8)
                    basis = np.append([0, 0], np.linspace(-3, 3, 16))[:, None]
                    yield Term((other,), steps, basis, np.zeros((len(basis), 0)))

    def _pairs_of_others(self) -> Iterator[tuple[int, set[Pair]]]:
        """For each member: the pairs of others that are fitted, or that would show without it."""
        members = list(self.members)
        if len(members) < 2:
            return
        products = self.screen.without_each(members, self.model, list(map(self.terms_of, members)))
        for feature, found in zip(members, products, strict=True):
            pairs = {pair for pair in self.pairs if feature not in pair}
            for at in np.argsort(-found, axis=None)[:_PAIRS_AT_ONCE]:
                if found.flat[at] > 4 + 2 * math.log(len(members)):
                    first, second = sorted(members[k] for k in divmod(at, len(members)))
                    pairs.add((first, second))
            yield feature, pairs

    def _carriers(self, trial: Trial, pairs: Collection[Pair]) -> set[int]:
        """Trees are costly, so some pairs' coarse grids must first carry part of the score."""
        if not pairs:
            return set()
        score = self.model.direction(*trial)
        shares = {pair: _carried(*score, self.shapes.cells(*pair)) for pair in pairs}
        pairs = [pair for pair in pairs if shares[pair] > _CARRIED_BY_ONE]
        is_enough = sum(shares[pair] for pair in pairs) > _CARRIED
        return {feature for pair in pairs for feature in pair} if is_enough else set()

    def _trial(self, term: Term, without: Sequence[Term]) -> Trial:
        """Remembered until the model changes."""
        if term not in self._trials:
            self._trials[term] = Trial(term, self.model.test(term, without), without)
        return self._trials[term]


def _carried(direction: Floats, residuals: Floats, cells: Levels) -> float:
    """How much of the score along a direction is left when it is averaged within each cell."""
    means = np.bincount(cells, direction) / np.bincount(cells).clip(1)
    return float(means @ np.bincount(cells, residuals) / (direction @ residuals or math.inf))
