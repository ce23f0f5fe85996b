"""Why each candidate is in the set, or is not."""

import math
from collections.abc import Collection
from typing import Literal

import numpy as np

from stream_fs.blanket.climber import Climber, Members, core, information
from stream_fs.blanket.tracker import describe
from stream_fs.kernels.arrays import Ints
from stream_fs.model.results import Reason
from stream_fs.stats.counts import FEWEST_RECORDS, Shape
from stream_fs.stats.information import entropy
from stream_fs.tree.tree import test_patterns

_MOST_STAND_INS = 10
_ALIKE = 0.25
"""The share of a feature's entropy that a stand-in explains. In thin strata, anything hides it."""
_FEWEST_EXPECTED = 5
_RECORDS_IN_STRATUM = 3
"""Strata with fewer records than this, on average, can hide a real dependence."""


class Explainer:
    """`missing` has each feature's level for a missing value, if it is below `tested`."""

    def __init__(
        self, climber: Climber, members: Members, suspects: Collection[str], missing: Ints
    ) -> None:
        self._climber, self._counts = climber, climber.counts
        self._members, self._suspects, self._missing = members, suspects, missing
        self._alpha = math.log(climber.search.alpha)
        self._alone, self._given_core = climber.tests(()), climber.tests(core(members))
        margins = self._counts.margins()
        self._entropies = entropy(margins)
        values = np.arange(margins.shape[1]) < missing[:, None]
        margins = np.where((missing > 1)[:, None], margins * values, margins)
        self._minorities = margins.sum(axis=1) - margins.max(axis=1)
        """The records that lack a column's commonest value, gaps aside if it has several."""

    def reasons(self) -> list[Reason]:
        inside = [self._selected(feature) for feature in self._members]
        outside = [
            self._other(f) for f in self._counts.candidates.tolist() if f not in self._members
        ]
        inside.sort(key=lambda reason: (reason.evidence and reason.evidence.log10_p, reason.name))
        return inside + outside

    def _selected(self, feature: int) -> Reason:
        name, own = self._counts.names[feature], self._members[feature]
        given = core(self._members, feature) if own is None else list(own)
        return Reason(
            name,
            "selected",
            describe(name, self._climber.test(feature, given), 0, name in self._suspects),
            stand_ins=self._names(self._stand_ins(feature, given)),
            signal=self._signal(feature, given),
            only_with=self._names(self._partners(feature, given)),
        )

    def _other(self, feature: int) -> Reason:
        climber, counts, tests = self._climber, self._counts, self._given_core
        name = counts.names[feature]
        evidence = describe(name, tests, feature, name in self._suspects)
        if counts.records < FEWEST_RECORDS:
            return Reason(name, "too_little_data", evidence)
        if tests.log_p[feature] < climber.enter:
            if information(tests)[feature] < climber.search.min_information:
                return Reason(name, "left_out", evidence, "min_information")
            if len(self._members) == climber.search.max_features:
                return Reason(name, "left_out", evidence, "max_features")
            return Reason(name, "too_little_data", evidence)
        if self._alone.log_p[feature] < climber.enter:
            if by := self._explainers(feature):
                return Reason(name, "explained_away", evidence, explained_by=self._names(by))
            return Reason(name, "too_little_data", evidence)
        expected = self._minorities[feature] * self._minorities[counts.outcome] / counts.records
        unsure = expected < _FEWEST_EXPECTED or tests.log_p[feature] < self._alpha - math.log(10)
        return Reason(name, "too_little_data" if unsure else "independent", evidence)

    def _stand_ins(self, feature: int, given: list[int]) -> list[int]:
        """Features that would enter in this one's absence, and then leave it nothing to add."""
        climber = self._climber
        rivals = climber.strongest(
            climber.tests(given), climber.enter, self._members, _MOST_STAND_INS
        )
        least = _ALIKE * self._entropies[feature]
        alike = (r for r in rivals if information(self._counts.test(r, feature, ()))[0] >= least)
        return [r for r in alike if climber.test(feature, [*given, r]).log_p[0] > self._alpha]

    def _signal(self, feature: int, given: list[int]) -> Literal["value", "measured", "both"]:
        """Test the values among the records that have one, and then having one against not."""
        shape, missing = self._counts.shape, self._missing[feature]
        if missing >= shape.tested[feature]:
            return "value"
        columns = [*given, feature, self._counts.outcome]
        cells, weights = self._counts.table(columns)
        levels, log_p = cells[:, -2].copy(), []
        for recoded, tested in (
            (np.minimum(levels, missing), missing),
            (np.sign(levels.astype(int) - missing) + 1, 2),
        ):
            cells[:, -2], narrow = recoded, Shape(*(part[columns] for part in shape))
            narrow.arity[-2], narrow.tested[-2] = tested + 1, tested
            narrow.ordered[-2] = min(narrow.ordered[-2], tested)
            log_p.append(test_patterns(cells, weights, narrow).log_p[0])
        if max(log_p) < self._alpha - math.log(5):
            return "both"
        return "value" if log_p[0] < log_p[1] else "measured"

    def _partners(self, feature: int, given: list[int]) -> list[int]:
        """If it tells nothing alone: the features that it cannot do without."""
        if self._alone.log_p[feature] < self._alpha - math.log(5):
            return []
        needed = list(given)
        for other in sorted(given, key=self._counts.names.__getitem__):
            rest = [kept for kept in needed if kept != other]
            if self._climber.test(feature, rest).log_p[0] < self._climber.enter:
                needed = rest
        return needed

    def _explainers(self, feature: int) -> list[int]:
        """A few members that leave it nothing to add, unless only thin strata do that."""
        for given in self._climber.rivals(feature, self._members, _RECORDS_IN_STRATUM):
            if self._climber.test(feature, given).log_p[0] > self._alpha - math.log(10):
                return given
        return []

    def _names(self, features: list[int]) -> tuple[str, ...]:
        return tuple(self._counts.names[feature] for feature in features)
