"""The model of the outcome given a set of features, with all else that it needs to be fair.

Besides each member's own term it may have time, pairs of members, and surrogates.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from stream_fs.adjusted import drift
from stream_fs.adjusted.challenges import Challenger
from stream_fs.adjusted.grades import Graded
from stream_fs.adjusted.model import Model, Trial
from stream_fs.adjusted.pairs import Pair, Screen, log_pair_weight
from stream_fs.adjusted.responses import YesOrNo, responses
from stream_fs.adjusted.scores import Test
from stream_fs.adjusted.terms import Shapes, Term, intercept

_MISFIT = math.log(1e-4)
"""A member gets another coefficient when its test against its own fit has so small a p."""
_MOST_MENDS = 8
_JOINT = 0.01
"""The significance level for a pair of members, shared among all their pairs."""
_PAIRS_AT_ONCE = 3
_LEFT = 0.01
"""A class is given away when less than this share of its deviance is left."""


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
        self.time = [drift.time_term(len(records), ())] if order.changing else []
        self._surrogates: list[Term] = []
        self._tried_pairs = Counter[Pair]()
        self._mends = Counter[int]()
        self._challenger = Challenger(self)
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
            self.time = [drift.time_term(len(self.records), self._jumps)]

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
        terms = [self._intercept, *self.time, *self.members.values(), *self.pairs.values()]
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
            test = self._trial(term, [term]).test
            log_weight = test.log_weight + log_pair_weight(len(self.candidates))
            trials.append(Trial(term, test._replace(log_weight=log_weight), [term]))
        return min(trials, key=lambda trial: trial.test.log_p)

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
        return test._replace(
            statistic=max(saved if self.is_separated else min(saved, test.statistic), 0)
        )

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
        added = self._challenger.terms()
        self._surrogates += added
        return bool(added)

    def _trial(self, term: Term, without: Sequence[Term]) -> Trial:
        """Remembered until the model changes."""
        if term not in self._trials:
            self._trials[term] = Trial(term, self.model.test(term, without), without)
        return self._trials[term]
