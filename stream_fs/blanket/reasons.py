"""Why each candidate is in the set, or is not."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from stream_fs.adjusted.effects import accounting_for, is_implied, value_and_presence, widest_effect
from stream_fs.adjusted.scores import Test
from stream_fs.adjusted.terms import TIME
from stream_fs.blanket.climber import Members, core, information
from stream_fs.blanket.search import Review
from stream_fs.blanket.tracker import by_model, by_table
from stream_fs.model.results import TIME_NAME, Effect, Event, Feature, Reason
from stream_fs.stats.counts import FEWEST_RECORDS
from stream_fs.stats.information import entropy

MEANINGFUL = {"odds_ratio": 1.5, "difference": 0.22}
"""An interval that stays below this rules a meaningful effect out, if nothing shows either."""
SLIGHT = {"odds_ratio": 1.25, "difference": 0.12}
"""One that stays below this does so even if a little shows."""
_SHOWS, _RELATED = math.log(0.05), math.log(0.001)
_MOST_STAND_INS = 10
_ALIKE = 0.25
"""The share of a feature's entropy that a stand-in explains."""


class Explainer:
    def __init__(self, review: Review, members: Members, event: Event) -> None:
        self._review, self._members, self._event = review, members, event
        self._climber, self._counts = review.climber, review.study.counts
        self._adjustment = review.settled(members)
        self._entropies = entropy(self._counts.crosstabs().sum(axis=2))

    def reasons(self) -> list[Reason]:
        index, names = self._counts.index, self._counts.names
        inside = [f for f in self._event.features if index.get(f.name) in self._members]
        outside = [f for f in self._counts.candidates.tolist() if f not in self._members]
        if self._counts.records < FEWEST_RECORDS or not self._adjustment.responses:
            tests = self._climber.tests(())
            return [Reason(f.name, "selected", f) for f in inside] + [
                Reason(names[f], "too_little_data", by_table(names[f], tests, f)) for f in outside
            ]
        selected = list(map(self._selected, inside))
        self._add_steps(outside)
        return [*selected, *map(self._other, outside)]

    def _add_steps(self, outside: Iterable[int]) -> None:
        """Give time the steps with which the search turned these features down."""
        adjustment = self._adjustment
        changing = adjustment.order.changing.intersection(outside)
        if passing := [f for f in changing if adjustment.trial(f).test.log_p < _RELATED]:
            adjustment.add_steps(passing)
            adjustment.fit()

    def _selected(self, evidence: Feature) -> Reason:
        feature = self._counts.index[evidence.name]
        return Reason(
            evidence.name,
            "selected",
            evidence,
            stand_ins=self._names(self._stand_ins(feature)),
            signal=self._signal(feature),
            only_with=self._names(self._partners(feature, evidence)),
        )

    def _other(self, feature: int) -> Reason:
        adjustment, search, name = (
            self._adjustment,
            self._climber.search,
            self._counts.names[feature],
        )
        if (
            self._climber.is_classic
            or self._review.ruling(feature, self._members.keys()) is not None
        ):
            evidence = by_table(name, self._climber.tests(core(self._members)), feature)
        else:
            evidence = by_model(name, adjustment.evidence(feature), len(adjustment.records))
        evidence = replace(evidence, suspected_leak=name in self._event.suspected_leaks)
        log_p = evidence.log10_p * math.log(10)
        if log_p < self._climber.enter:
            if evidence.information < search.min_information:
                return Reason(name, "left_out", evidence, "min_information")
            if len(self._members) == search.max_features:
                return Reason(name, "left_out", evidence, "max_features")

        effect, alone = widest_effect(adjustment, feature, adjustment.model), self._alone(feature)
        undecided = Reason(name, "too_little_data", evidence, effect=effect)
        if alone.log_p >= _RELATED:
            crude = widest_effect(adjustment, feature, adjustment.crude)
            if _rules_out(effect, log_p) and _rules_out(crude, alone.log_p):
                return replace(undecided, verdict="independent")
            return undecided
        shape = adjustment.crude.shape(adjustment.single(feature), alone)
        by = accounting_for(adjustment, feature, shape)
        if by and is_implied(adjustment, feature):
            return Reason(name, "explained_away", evidence, explained_by=self._names(by))
        if by and _rules_out(effect, log_p):
            return replace(undecided, verdict="explained_away", explained_by=self._names(by))
        return replace(undecided, verdict="related")

    def _alone(self, feature: int) -> Test:
        crude, term = self._adjustment.crude, self._adjustment.single(feature)
        return crude.likelihood_ratio(term, crude.test(term))

    def _stand_ins(self, feature: int) -> list[int]:
        """Features that resemble it, and would tell as much in its place."""
        adjustment, model, climber = self._adjustment, self._adjustment.model, self._climber
        likeness = self._counts.tests(feature, ())
        alike = information(likeness) >= _ALIKE * self._entropies[feature]
        own = adjustment.terms_of(feature)
        mine = model.test(adjustment.single(feature), own)
        found = []
        for rival in climber.strongest(likeness, 0.0, self._members, _MOST_STAND_INS):
            if alike[rival]:
                theirs = model.test(adjustment.single(rival), own)
                if theirs.log_p < min(climber.enter, mine.log_p - _SHOWS):
                    found.append(rival)
        return found

    def _signal(self, feature: int) -> Literal["value", "measured", "both"]:
        tests = value_and_presence(self._adjustment, feature)
        if tests is None:
            return "value"
        value, presence = (test.log_p for test in tests)
        if max(value, presence) < _SHOWS - math.log(5):
            return "both"
        return "value" if value < presence else "measured"

    def _partners(self, feature: int, evidence: Feature) -> list[int]:
        """If it tells nothing alone: the features that it cannot do without."""
        adjustment, climber = self._adjustment, self._climber
        if self._alone(feature).log_p < _SHOWS - math.log(5):
            return []
        if evidence.test == "adjusted":
            term, test, without = adjustment.trial(feature)
            if len(term.features) > 1:
                return [other for other in term.features if other != feature]
            return accounting_for(adjustment, feature, adjustment.model.shape(term, test, without))
        own = self._members[feature]
        needed = core(self._members, feature) if own is None else list(own)
        for other in sorted(needed, key=self._counts.names.__getitem__):
            rest = [kept for kept in needed if kept != other]
            if climber.test(feature, rest).log_p[0] < climber.enter:
                needed = rest
        return needed

    def _names(self, features: Iterable[int]) -> tuple[str, ...]:
        return tuple(TIME_NAME if f == TIME else self._counts.names[f] for f in features)


def _rules_out(effect: Effect, log_p: float) -> bool:
    bars = MEANINGFUL if log_p > _SHOWS else SLIGHT
    return log_p > _RELATED and effect.high < bars[effect.measure]
