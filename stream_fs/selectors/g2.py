"""The whole G² search: grow and shrink the outcome's blanket, then look from the other side.

>>> from stream_fs.counting.sample import counts_of
>>> cause, noise = np.random.default_rng(0).integers(2, size=(2, 200), dtype=np.uint8)
>>> counts = counts_of(np.column_stack([noise, cause, cause]), ("noise", "cause", "outcome"))
>>> select_once(counts, Search())
[1]
"""

import math
from collections.abc import Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from stream_fs.counting.counts import Counts, Tests
from stream_fs.results import Status
from stream_fs.selectors.climber import Climber, Members, core
from stream_fs.settings import Search

FEWEST_RECORDS = 20
_FEWEST_IN_MINORITY = 5

WORK = 1e9
"""What one search may spend on other sides, in units of `_cost`: about a nanosecond each."""
_FEWEST_TESTS = 256
"""Other sides are not tried unless the work would pay for so many tests."""
_SHARE_FOR_ONE = 1 / 16
_SECOND_CHANCE = math.log(1 / 4)
"""A feature that failed from the outcome's side gets this share of alpha from its own."""


def select_once(counts: Counts, search: Search) -> list[int]:
    return list(from_nothing(Climber.of(counts, search)))


def from_nothing(climber: Climber, work: float = WORK) -> Members:
    if climber.counts.records < FEWEST_RECORDS or len(climber.candidates) == 0:
        return {}
    members = climber.climb({})
    if climber.search.selector == "g2" and len(members) != climber.search.max_features:
        return climber.climb(members | _from_other_sides(climber, members, work))
    return members


def recheck(climber: Climber, members: Members) -> Members:
    """Search again from the side of each member that was admitted that way."""
    checked = dict(members)
    for feature, own in members.items():
        if own is not None:
            start = dict.fromkeys([*own, climber.target])
            theirs = _OtherSide.of_feature(climber, feature, math.inf).climb(start)
            checked[feature] = tuple(core(theirs, climber.target))
    return checked


def status(counts: Counts | None, found: Sized) -> Status:
    if len(found):
        return "ok"
    if counts is None or counts.records < FEWEST_RECORDS:
        return "too_few_records"
    classes = counts.table([counts.outcome])[1]
    if len(classes) < 2:
        return "constant_outcome"
    few = classes.sum() - classes.max() < _FEWEST_IN_MINORITY
    return "too_few_records" if few else "nothing_found"


def _from_other_sides(climber: Climber, members: Members, work: float) -> Members:
    """Blankets are symmetric, so admit a feature whose own blanket holds the outcome.

    Its tests are given other features, often fewer, and so have power where the outcome's have
    none. The nearest misses go first, until the work is spent.
    """
    found: Members = {}
    tests, most = climber.tests(core(members)), work * _SHARE_FOR_ONE
    if not work or not members or not tests.df[climber.candidates].any():
        return found  # Nothing is linked to the outcome, or the members determine it.
    alone = climber.tests(())
    if _cost(alone) * _FEWEST_TESTS > WORK:
        return found
    nearest = tests._replace(log_p=tests.log_p + np.maximum(alone.log_p, climber.enter))
    for feature in replace(climber, search=Search()).strongest(nearest, math.inf, members, 256):
        other = _OtherSide.of_feature(climber, feature, most)
        with suppress(_OutOfWork):
            theirs = other.climb({})
            if climber.target in theirs:
                log_p = other.evidence(climber.target, theirs).log_p[0]
                if log_p < climber.enter + _SECOND_CHANCE:
                    found[feature] = tuple(core(theirs, climber.target))
        if (work := work - sum(other.spent)) < 0:
            break
    return found


class _OutOfWork(Exception):
    pass


@dataclass(frozen=True)
class _OtherSide(Climber):
    """The search for a feature's own blanket, in which the outcome is a candidate."""

    allowed: float = math.inf
    spent: list[float] = field(default_factory=list)

    @classmethod
    def of_feature(cls, climber: Climber, feature: int, allowed: float) -> "_OtherSide":
        candidates = np.where(climber.candidates == feature, climber.target, climber.candidates)
        limits = (climber.enter, climber.stay)
        return cls(climber.counts, feature, candidates, Search(), *limits, allowed)

    def tests(self, given: Sequence[int]) -> Tests:
        if sum(self.spent) > self.allowed:
            raise _OutOfWork
        tests = super().tests(given)
        self.spent.append(_cost(tests) + _OVERHEAD * len(given))
        return tests


_OVERHEAD = 1e5


def _cost(tests: Tests) -> float:
    """The work of testing every feature afresh. It is not a time, so that results repeat."""
    width = len(tests.df)
    scan = float(tests.records.max()) * (8 + width / 16)
    return 2 * _OVERHEAD + scan + 1000 * width + 150 * round(float(tests.df.sum()))
