"""The whole search. The table test decides where it is exact, and the adjusted test elsewhere.

The table test of a feature given some others is *valid* if those others' levels are their very
values, each record is another patient's, and nothing drifts. It is *exact* if the feature's levels
are its values too and the strata are thick, so that it also has the power to rule an effect out.
"""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from stream_fs.adjusted import drift
from stream_fs.adjusted.adjustment import Adjustment
from stream_fs.adjusted.grades import Graded
from stream_fs.adjusted.pairs import MOST_FEATURES, Screen, log_pair_weight
from stream_fs.adjusted.responses import within_strata
from stream_fs.adjusted.scores import Test
from stream_fs.adjusted.study import Study
from stream_fs.adjusted.terms import Shapes
from stream_fs.blanket import g2
from stream_fs.blanket.climber import Climber, Members, core
from stream_fs.blanket.stepwise import Stepwise
from stream_fs.model.settings import Search
from stream_fs.stats.counts import FEWEST_RECORDS

MOST_RECORDS = 1 << 20
"""The adjusted test takes a sample of more records than this, in which rare classes stay whole."""
_CHECKED_RECORDS = 1 << 16
"""So many are enough to check the table test's conditions."""
_PAIRS_TRIED = 3
_SEVERAL, _STRONG = 3, 5


@dataclass(frozen=True)
class Selection:
    members: Members = field(default_factory=dict)
    adjusted: dict[int, Test] = field(default_factory=dict)
    """The evidence of those members that the table test does not vouch for."""
    records: int = 0
    """How many records that evidence rests on."""
    is_exact: bool = True
    """Whether the table test decided it all."""


def select_once(study: Study, search: Search) -> list[int]:
    """The key features, in one look."""
    return list(Review(study, Climber.of(study.counts, search)).select().members)


class Review:
    """A look at the records themselves, and not only at their counts."""

    def __init__(self, study: Study, climber: Climber) -> None:
        self.study, self.climber = study, climber.stopping_at(study.lumped)
        self._most = _CHECKED_RECORDS if study.is_plain and not study.has_patients else MOST_RECORDS
        self._proposed: Members = {}
        self._held: Collection[int] = ()

    @cached_property
    def records(self) -> Graded:
        return self.study.graded(self._most)

    @cached_property
    def candidates(self) -> list[int]:
        return sorted(self.climber.candidates.tolist(), key=self.study.counts.names.__getitem__)

    @cached_property
    def order(self) -> drift.Order:
        return drift.Order.of(self.records, self.candidates)

    def select(self, work: float = g2.WORK) -> Selection:
        """One look, from nothing."""
        climber = self.climber
        if climber.counts.records < FEWEST_RECORDS or not len(climber.candidates):
            return Selection()
        if climber.is_classic:
            return Selection(climber.climb({}))
        return self.judge({}, g2.from_nothing(climber, work) if self.is_valid(()) else {})

    def judge(self, held: Members, proposed: Members) -> Selection:
        """The set, from the one that is `held` and the one that the table test proposes."""
        self._held, self._proposed = held, proposed
        if summaries := self._summaries(proposed):
            self._proposed = proposed = {f: None for f in proposed if f not in summaries}
        elif self.study.is_plain and self._is_exact(proposed):
            self._proposed = proposed = self._with_pairs(proposed)
            if self._is_exact(proposed):
                return Selection(proposed)
        adjustment = self._adjustment()
        if adjustment.responses:
            Stepwise(adjustment, self.climber, self.ruling).run(held, proposed)
        return self._selection(adjustment)

    def refresh(self, members: Members) -> Selection:
        """The evidence for these members, as it stands now."""
        return self._selection(self.settled(members))

    def settled(self, members: Members) -> Adjustment:
        """The model of just these members."""
        self._held = self._proposed = members
        adjustment = self._adjustment()
        adjustment.admit(members)
        if adjustment.responses:
            adjustment.settle()
        return adjustment

    def _adjustment(self) -> Adjustment:
        if self._most < min(MOST_RECORDS, self.study.counts.records):
            self._most = MOST_RECORDS
            self.__dict__.pop("records", None)
            self.__dict__.pop("order", None)
        return Adjustment(self.records, self.candidates, self.order)

    def is_valid(self, given: Collection[int]) -> bool:
        if self.study.lumped[[*given, self.study.counts.outcome]].any():
            return False
        return self.records.patients is None and self.order.changing.isdisjoint(given)

    def _is_exact(self, members: Members) -> bool:
        steady = not (self.order.changing and self.order.outcome_changes)
        return steady and self.is_valid(members) and not g2.is_thin(self.climber, core(members))

    def ruling(self, feature: int, others: Collection[int]) -> bool | None:
        """Whether a feature adds to some others by the table test. None if that cannot tell."""
        if not self.is_valid(others) or feature in self.order.changing:
            return None
        climber, own = self.climber, self._proposed.get(feature)
        given = [other for other in others if self._proposed.get(other) is None]
        test = climber.test(feature, given if own is None else own)
        if climber.passes(test, held=feature in self._held):
            return True
        return None if self.study.lumped[feature] or g2.is_thin(climber, given) else False

    def _selection(self, adjustment: Adjustment) -> Selection:
        members = adjustment.members.keys()
        by_table = {f for f in members if self.ruling(f, members - {f})}
        return Selection(
            {f: self._proposed.get(f) if f in by_table else None for f in members},
            {f: adjustment.evidence(f) for f in members - by_table},
            len(adjustment.records),
            is_exact=False,
        )

    def _summaries(self, members: Members) -> list[int]:
        """Members that only sum up several others, such as a count of conditions.

        Those others came in from their own side, so no table test of it was given them.
        """
        sides = Counter(feature for own in members.values() for feature in own or ())
        doubtful = [
            feature
            for feature in core(members)
            if sides[feature] >= _SEVERAL
            and self.climber.test(feature, ()).log_p[0] < _STRONG * self.climber.enter
        ]
        if not doubtful:
            return []
        adjustment = Adjustment(self.records, self.candidates, self.order)
        adjustment.admit(members)
        adjustment.settle()
        return [f for f in doubtful if adjustment.evidence(f).log_p > self.climber.enter]

    def _with_pairs(self, members: Members) -> Members:
        """Admit two features that matter only together, which no step of the climb can see."""
        climber, records = self.climber, self.records
        screen = Screen(records, Shapes(records, 0))
        limit = climber.enter + log_pair_weight(len(self.candidates))
        while len(members) + 2 <= (climber.search.max_features or math.inf):
            outsiders = [feature for feature in self.candidates if feature not in members]
            if not 2 <= len(outsiders) <= MOST_FEATURES:
                break
            workings = within_strata(records.outcome, records.grades[list(members)])
            for first, second in islice(
                screen.pairs(outsiders, outsiders, workings, limit), _PAIRS_TRIED
            ):
                if climber.test(first, [*core(members), second]).log_p[0] < limit:
                    larger = climber.climb(members | {first: None, second: None})
                    if len(larger) > len(members):
                        members = larger
                        break
            else:
                break
        return members
