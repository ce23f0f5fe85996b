"""The search by table tests: grow and shrink the outcome's blanket, then look from the other side.

>>> from stream_fs.tally.sample import counts_of
>>> cause, noise = np.random.default_rng(0).integers(2, size=(2, 200), dtype=np.uint8)
>>> counts = counts_of(np.column_stack([noise, cause, cause]), ("noise", "cause", "outcome"))
>>> list(from_nothing(Climber.of(counts, Search())))
[1]
"""

import math
from collections.abc import Collection, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from stream_fs.blanket.climber import LOOKS, Climber, Members, core
from stream_fs.model.results import Status
from stream_fs.model.settings import Search
from stream_fs.stats.counts import FEWEST_RECORDS, Counts, Tests

_FEWEST_IN_MINORITY = 5

WORK = 1e9
"""What one search may spend on other sides, in units of `_cost`: about a nanosecond each."""
_STREAM_WORK = WORK / 8
_FEWEST_TESTS = 256
"""Other sides are not tried unless the work would pay for so many tests."""
_SHARE_FOR_ONE = 1 / 16
_SHARE_IF_THIN = 1 / 4
"""Where the outcome's strata are thin, its neighbours' mostly are too, and searches cost most."""
_THICK = 20
"""Strata that average so many records leave a test its power."""
_MOST = 256
_FIRST_OF_ALL = math.log(1 / 4)
"""Where the outcome's side found nothing, other sides get only this share of alpha."""


def is_thin(climber: Climber, given: Collection[int]) -> bool:
    """Whether the strata of these features leave a test little power."""
    return len(given) > 1 and climber.counts.strata(list(given)) * _THICK > climber.counts.records


def from_nothing(climber: Climber, work: float = WORK) -> Members:
    if climber.counts.records < FEWEST_RECORDS or len(climber.candidates) == 0:
        return {}
    members = climber.climb({})
    if climber.is_stopped(members) or len(members) == climber.search.max_features:
        return members
    if not work or _cost(climber.tests(())) * _FEWEST_TESTS > WORK:
        return members
    share = _SHARE_IF_THIN if is_thin(climber, members) else 1
    members |= _from_other_sides(climber, members, work * share)
    return climber.climb(members)


def follow(climber: Climber, before: Members, *, afresh: bool) -> Members:
    """One of many looks, which starts from the published set.

    With `afresh`, members that were admitted from their own side are searched from there again,
    and what a search from nothing finds may join.
    """
    members = dict(before)
    if afresh:
        members |= {f: _own_side(climber, f, own) for f, own in before.items() if own is not None}
        members = climber.climb(members)
        fresh = from_nothing(climber, _STREAM_WORK)
        members |= {feature: own for feature, own in fresh.items() if feature not in members}
    members = climber.climb(members)
    if climber.is_stopped(members):
        return members
    # A member may have failed only because newcomers made the strata thin.
    lost = {f: _own_side(climber, f, ()) for f in core(before) if f not in members}
    sure = climber.enter + math.log(LOOKS)
    kept = {f: own for f, own in lost.items() if climber.test(f, own).log_p[0] < sure}
    return climber.climb(members | kept) if kept else members


def _own_side(climber: Climber, feature: int, start: Sequence[int]) -> tuple[int, ...]:
    """A feature's own blanket, apart from the outcome."""
    other = _OtherSide.of_feature(climber, feature, math.inf)
    return tuple(core(other.climb(dict.fromkeys([*start, climber.target])), climber.target))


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
    limit, most = climber.enter + (0 if members else _FIRST_OF_ALL), WORK * _SHARE_FOR_ONE
    alone, tests = climber.tests(()), climber.tests(core(members))
    nearest = tests._replace(log_p=tests.log_p + np.maximum(alone.log_p, climber.enter))
    for feature in replace(climber, search=Search()).strongest(nearest, math.inf, members, _MOST):
        other = _OtherSide.of_feature(climber, feature, most)
        with suppress(_OutOfWork):
            theirs = other.climb({})
            if climber.target in theirs and other.evidence(climber.target, theirs).log_p[0] < limit:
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
        return cls(climber.counts, feature, candidates, Search(), *limits, allowed=allowed)

    def tests(self, given: Sequence[int]) -> Tests:
        if sum(self.spent) > self.allowed:
            raise _OutOfWork
        tests = super().tests(given)
        self.spent.append(_cost(tests) + _OVERHEAD)
        return tests


_OVERHEAD = 1e5


def _cost(tests: Tests) -> float:
    """The work of testing every feature afresh. It is not a time, so that results repeat."""
    width = len(tests.df)
    scan = tests.records * (8 + width / 16)
    return 2 * _OVERHEAD + scan + 1000 * width + 150 * round(float(tests.df.sum()))
