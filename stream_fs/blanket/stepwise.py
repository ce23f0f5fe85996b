"""Grows and shrinks a set of features with the adjusted test."""

import math
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from stream_fs.adjusted.adjustment import Adjustment
from stream_fs.adjusted.pairs import MOST_FEATURES, log_pair_weight
from stream_fs.adjusted.scores import Test
from stream_fs.adjusted.terms import Term
from stream_fs.blanket.climber import Climber

Ruling = Callable[[int, Collection[int]], bool | None]
"""Whether a feature adds to some others by the table test, or None where that cannot tell."""

_MOST_TRIES = 2
"""A feature is proposed at most so often, which is why the search ends."""
_AT_ONCE = 8
"""So many features may be proposed in one round, or as many as are members already."""
_PROMISING = math.log(0.02)
_PAIRS_TRIED = 3
_MOST_UNMASKED = 64
_CLEAR = 5
"""A score whose ln p is so many times the limit needs no likelihood ratio to keep its member."""
_LEAST_KEPT = 0.05
"""A feature that keeps less of its crude effect is explained away. With very many records, the
model's own small errors would otherwise pass for an effect."""


class Stepwise:
    """`climber` has the limits. Of two features that tie, the earlier candidate is kept."""

    def __init__(self, adjustment: Adjustment, climber: Climber, ruling: Ruling) -> None:
        self._set, self._ruling = adjustment, ruling
        self._enter, self._stay = climber.enter, climber.stay
        self._most = climber.search.max_features or len(adjustment.candidates)
        self._floor = 2 * len(adjustment.records) * climber.search.min_information
        self._rank = {feature: rank for rank, feature in enumerate(adjustment.candidates)}
        self._held: set[int] = set()
        self._tries = Counter[int]()
        self._promising = set(adjustment.candidates)
        """The other outsiders are tested again only when these have nothing to add."""
        self._factors: dict[Term, float] = {}

    def run(self, held: Collection[int], proposed: Collection[int]) -> None:
        """Features that are `held` need only stay. Those `proposed` must enter like any other."""
        self._held = set(held)
        self._set.admit([*held, *proposed])
        adjustment, changed = self._set, True
        while changed:
            adjustment.fit()
            if changed := adjustment.mend():
                adjustment.fit()
            self._factors = {}
            changed |= self._shrink()
            others = set(adjustment.candidates) - self._promising
            changed |= self._grow(self._promising)
            changed = changed or self._grow(others)
            changed = changed or adjustment.challenge() or self._unmask() or self._grow_by_pair()

    def _shrink(self) -> bool:
        """Drop the weakest member for as long as it fails. Returns whether any went."""
        members, before = self._set.members, len(self._set.members)
        doubtful = list(members)
        while doubtful:
            strength = {feature: self._strength(feature) for feature in doubtful}
            weakest = min(doubtful, key=lambda f: (round(strength[f], 5), -self._rank[f]))
            if strength[weakest] > 1 and len(members) <= self._most:
                break
            self._set.remove(weakest)
            self._held.discard(weakest)
            # The clear ones are tested again after the next fit.
            doubtful = [f for f in doubtful if f != weakest and strength[f] < _CLEAR]
        return len(members) < before

    def _strength(self, feature: int) -> float:
        """A member's ln p as a multiple of its limit, so that it stays if this is above 1."""
        model, held = self._set.model, feature in self._held
        term, test, without = self._set.trial(feature)
        if self._set.is_separated:
            test = self._set.evidence(feature)
        elif not model.scores_suffice or test.log_p > _CLEAR * self._enter:
            # The ratio is costly, and changes little as other members go.
            if term not in self._factors:
                ratio = model.likelihood_ratio(term, test, without)
                self._factors[term] = (ratio.statistic + 1) / (test.statistic + 1)
            test = test._replace(statistic=test.statistic * self._factors[term])
        strength = test.log_p / (self._stay if held else self._enter)
        if not self._matters(term, test, without, self._floor / (1 + held)):
            strength = min(strength, 1)
        ruling = self._ruling(feature, self._set.members.keys() - {feature})
        return strength if ruling is None else max(strength, 1.01) if ruling else min(strength, 1)

    def _matters(self, term: Term, test: Test, without: Collection[Term], floor: float) -> bool:
        kept = self._set.model.share_kept(term, test, without, self._set.crude)
        return test.statistic - test.df >= floor and kept >= _LEAST_KEPT

    def _grow(self, among: Collection[int]) -> bool:
        """Propose those outsiders that pass, strongest first. Returns whether there were any."""
        adjustment, model = self._set, self._set.model
        room = min(max(_AT_ONCE, len(adjustment.members)), self._most - len(adjustment.members))
        outsiders = [
            feature
            for feature in (sorted(among, key=self._rank.__getitem__) if room > 0 else ())
            if feature not in adjustment.members and self._tries[feature] < _MOST_TRIES
        ]
        tests = {feature: model.test(adjustment.single(feature)) for feature in outsiders}
        self._promising = self._promising - tests.keys()
        self._promising |= {feature for feature in tests if tests[feature].log_p < _PROMISING}

        def passes(feature: int) -> bool:
            term, test = adjustment.single(feature), tests[feature]
            return (
                test.log_p < self._enter
                and self._matters(term, test, (), self._floor)
                and self._ruling(feature, adjustment.members.keys()) is not False
                and model.likelihood_ratio(term, test).log_p < self._enter
            )

        outsiders.sort(key=lambda feature: round(tests[feature].log_p, 4))
        chosen = list(islice(filter(passes, outsiders), max(room, 0)))
        self._tries.update(chosen)
        adjustment.admit(chosen)
        return bool(chosen)

    def _unmask(self) -> bool:
        """Propose together the outsiders that one member hides, if together they add to it.

        Beside a score that sums many causes, no single cause adds enough to enter.
        """
        adjustment, model = self._set, self._set.model
        hidden = [
            term
            for feature, term in self._related.items()
            if feature not in adjustment.members and self._tries[feature] < _MOST_TRIES
        ]
        if len(hidden) < 2 or not 0 < len(adjustment.members) < self._most:
            return False
        df = float(len(adjustment.responses))
        members = list(adjustment.members)
        rows = model.without_each(hidden, list(map(adjustment.terms_of, members)))
        for member, row in zip(members, rows, strict=True):
            strongest = np.argsort(-row.round(3), kind="stable")[:_MOST_UNMASKED]
            places = [at for at in strongest if Test(row[at], df).log_p < self._enter]
            group = [hidden[at] for at in places]
            could_replace = row[places].sum() > adjustment.trial(member).test.statistic / 3
            if len(group) > 1 and could_replace and model.jointly(group).log_p < self._enter:
                features = [term.features[0] for term in group]
                self._tries.update(features)
                adjustment.admit(features)
                return True
        return False

    @cached_property
    def _related(self) -> dict[int, Term]:
        """The features that pass with nothing given, each with just the shape that shows."""
        crude, related = self._set.crude, {}
        for feature in self._set.candidates:
            term = self._set.single(feature)
            if (test := crude.test(term)).log_p < self._enter:
                related[feature] = replace(term, basis=crude.shape(term, test)[:, None])
        return related

    def _grow_by_pair(self) -> bool:
        """Propose two features that matter only together, or one that needs a member."""
        adjustment, model = self._set, self._set.model
        every, members = adjustment.candidates, adjustment.members.keys()
        left = every if len(every) <= MOST_FEATURES else list(members)
        if not left or len(members) >= self._most:
            return False
        limit = self._enter + log_pair_weight(len(every))
        fitting = (
            pair
            for pair in adjustment.strongest_pairs(left, every, limit)
            if 0 < len(pair - members) <= self._most - len(members)
        )
        for pair in islice(fitting, _PAIRS_TRIED):
            term = adjustment.shapes.pair(*pair)
            if model.likelihood_ratio(term, model.test(term)).log_p < limit:
                adjustment.admit_pair(pair)
                return True
        return False
