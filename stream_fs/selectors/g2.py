"""Grow and shrink a Markov blanket with G² tests: Inter-IAMB (Tsamardinos et al. 2003), repaired.

>>> from stream_fs.counting.sample import counts_of
>>> cause, noise = np.random.default_rng(0).integers(2, size=(2, 200), dtype=np.uint8)
>>> select_once(counts_of(np.column_stack([noise, cause, cause]), ("noise", "cause", "y")), Search())
[1]
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stream_fs.counting.arrays import Floats, Ints
from stream_fs.counting.chance import log_chi2_tail
from stream_fs.counting.counts import Counts, Tests
from stream_fs.settings import Search

Members = dict[int, tuple[int, ...] | None]
"""Each member, with the features that it is tested given. None stands for the core: the other
members that have None."""

FEWEST_RECORDS = 20
LOOKS = 50
"""A stream's many looks at a noise feature cost as much α as so many independent ones."""
_STAY = 0.2
"""On a stream, a member stays while p is below this share of α."""
_TIE = 1e-9


@dataclass(frozen=True)
class Climber:
    """The search for one target's blanket. `enter` and `stay` are logs of p-values."""

    counts: Counts
    target: int
    candidates: Ints
    search: Search
    enter: float
    stay: float

    @classmethod
    def of(cls, counts: Counts, search: Search, *, stream: bool = False) -> "Climber":
        candidates = counts.candidates
        enter = stay = search.alpha
        if search.selector == "g2":
            enter /= max(len(candidates), 1) * (LOOKS if stream else 1)
            stay = search.alpha * _STAY if stream else enter
        return cls(counts, counts.outcome, candidates, search, math.log(enter), math.log(stay))

    def tests(self, given: Sequence[int]) -> Tests:
        tests = self.counts.tests(self.target, given)
        return tests if self.search.selector == "g2" else self._nominal(tests, slice(None), given)

    def test(self, feature: int, given: Sequence[int]) -> Tests:
        test = self.counts.test(feature, self.target, given)
        return test if self.search.selector == "g2" else self._nominal(test, [feature], given)

    def evidence(self, feature: int, members: Members) -> Tests:
        given = members[feature]
        return self.test(feature, core(members, feature) if given is None else given)

    def climb(self, start: Members) -> Members:
        """Shrink and grow, one feature at a time, until nothing changes."""
        members, visited = dict(start), set[frozenset[int]]()
        most = self.search.max_features or len(self.candidates)
        while True:
            tests = self.tests(core(members))
            if (weakest := self._weakest(members, most)) is not None:
                del members[weakest]
                continue
            if len(members) == most or frozenset(members) in visited:
                return members
            visited.add(frozenset(members))
            best = self.strongest(tests, self.enter, members, 1)
            if not best:
                return members
            members[best[0]] = None

    def strongest(self, tests: Tests, limit: float, members: Members, most: int) -> list[int]:
        """Up to `most` outsiders whose ln p is below `limit`, best first. Ties go by name."""
        passing = self.candidates[tests.log_p[self.candidates] < limit]
        if len(passing) and self.search.min_information:
            passing = passing[information(tests)[passing] >= self.search.min_information]
        left, found = [feature for feature in passing.tolist() if feature not in members], []
        while left and len(found) < most:
            log_p = tests.log_p[left]
            tied = np.flatnonzero(log_p <= log_p.min() * (1 - _TIE))
            found.append(left.pop(min(tied, key=lambda i: self.counts.names[left[i]])))
        return found

    def _weakest(self, members: Members, most: int) -> int | None:
        """The member to drop, if any. Of two that tie, the later one goes."""
        weakest, worst = None, self.stay if len(members) <= most else -math.inf
        floor = self.search.min_information * (1 if self.stay == self.enter else 0.5)
        for feature in members:
            test = self.evidence(feature, members)
            log_p = 0.0 if floor and information(test)[0] < floor else test.log_p[0]
            if log_p >= worst * (1 + _TIE):
                weakest, worst = feature, log_p
        return weakest

    def _nominal(self, tests: Tests, which: slice | list[int], given: Sequence[int]) -> Tests:
        """The published test: G² against χ² with a degree of freedom for every cell."""
        shape = self.counts.shape
        strata = math.prod(shape.arity[list(given)].tolist())
        df = (shape.tested[which] - 1).clip(0) * float((shape.tested[self.target] - 1) * strata)
        log_p = [log_chi2_tail(*pair) for pair in zip(tests.g2.tolist(), df.tolist(), strict=True)]
        return tests._replace(df=df, log_p=np.array(log_p))

    def without(self, features: Sequence[int]) -> "Climber":
        return replace(self, candidates=np.setdiff1d(self.candidates, features))

    def other_side(self, feature: int) -> "Climber":
        """The search for a feature's own blanket, in which the target is a candidate."""
        candidates = np.union1d(self.candidates[self.candidates != feature], [self.target])
        return replace(self, target=feature, candidates=candidates, search=Search())


def core(members: Members, without: int | None = None) -> list[int]:
    return [feature for feature, own in members.items() if own is None and feature != without]


def information(tests: Tests) -> Floats:
    """What each feature adds about the target beyond chance, in nats."""
    return np.maximum(tests.g2 - tests.df, 0) / (2 * np.maximum(tests.records, 1))


def from_nothing(climber: Climber) -> Members:
    """The whole search, as if no set had been published."""
    if climber.counts.records < FEWEST_RECORDS or len(climber.candidates) == 0:
        return {}
    members = climber.climb({})
    if climber.search.selector == "g2":
        members |= _from_other_sides(climber, members)
    return members


def _from_other_sides(climber: Climber, members: Members) -> Members:
    """Blankets are symmetric, so admit a near miss whose own blanket holds the target."""
    found: Members = {}
    if climber.counts.records * len(climber.candidates) > 100_000:
        return found
    tests = climber.tests(core(members))
    for feature in climber.strongest(tests, math.log(0.2), members, 8):
        theirs = climber.other_side(feature).climb({})
        if climber.target in theirs:
            found[feature] = tuple(core(theirs, climber.target))
    return found


def select_once(counts: Counts, search: Search) -> list[int]:
    return list(from_nothing(Climber.of(counts, search)))
