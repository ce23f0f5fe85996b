"""Grow and shrink a Markov blanket with G² tests: Inter-IAMB (Tsamardinos et al. 2003)."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stream_fs.kernels.arrays import Floats, Ints
from stream_fs.model.settings import Search
from stream_fs.stats.chance import log_chi2_tail
from stream_fs.stats.counts import Counts, Tests

Members = dict[int, tuple[int, ...] | None]
"""Each member, with the features that it is tested given. None stands for the core: the other
members that have None."""

LOOKS = 50
"""A stream's many looks at a noise feature cost as much alpha as so many independent ones."""
_STAY = 0.2
"""On a stream, a member stays while p is below this share of alpha."""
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

    @property
    def one_look(self) -> bool:
        return self.stay == self.enter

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
        """Grow and shrink, one feature at a time, until nothing changes.

        The published method shrinks after every step. `g2` waits until it can grow no more, which
        finds the same sets with a fraction of the tests.
        """
        members, visited = dict(start), set[object]()
        most = self.search.max_features or len(self.candidates)
        while True:
            inside, seen = core(members), frozenset(members.items())
            best = self.strongest(self.tests(inside), self.enter, inside, 1)
            can_grow = best and len(members) < most and seen not in visited
            if not can_grow or self.search.selector == "g2-classic":
                weakest = self._weakest(members, most)
                if weakest is not None:
                    del members[weakest]
                    continue
            if not can_grow:
                return members
            visited.add(seen)
            members[best[0]] = None

    def strongest(
        self, tests: Tests, limit: float, members: Collection[int], most: int
    ) -> list[int]:
        """Up to `most` outsiders whose ln p is below `limit`, best first. Ties go by name."""
        passing = self.candidates[tests.log_p[self.candidates] < limit]
        if len(passing) and self.search.min_information:
            passing = passing[information(tests)[passing] >= self.search.min_information]
        left, found = [f for f in passing.tolist() if f not in members], list[int]()
        while left and len(found) < most:
            log_p = tests.log_p[left]
            tied = np.flatnonzero(log_p <= log_p.min() * (1 - _TIE))
            found.append(left.pop(min(tied, key=lambda i: self._precedence(left[i]))))
        return found

    def rivals(self, feature: int, members: Iterable[int], fewest: int) -> Iterator[list[int]]:
        """Ever longer lists of the members that alone do most to explain a feature away, for as
        long as their strata average `fewest` records."""
        names = self.counts.names
        order = sorted(members, key=lambda m: (-round(self.tests([m]).log_p[feature], 6), names[m]))
        for size in range(1, len(order) + 1):
            if size > 1 and self.is_thin(order[:size], fewest):
                return
            yield order[:size]

    def is_thin(self, given: Sequence[int], fewest: int) -> bool:
        return self.counts.strata(given) * fewest > self.counts.records

    def _precedence(self, feature: int) -> tuple[bool, str]:
        """From a feature's side, the outcome goes before a copy of it."""
        return feature != self.counts.outcome, self.counts.names[feature]

    def _weakest(self, members: Members, most: int) -> int | None:
        """The member to drop, if any. Of two that tie, the later one goes."""
        weakest, worst = None, self.stay if len(members) <= most else -math.inf
        floor = self.search.min_information * (1 if self.one_look else 0.5)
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


def core(members: Members, without: int | None = None) -> list[int]:
    return [feature for feature, own in members.items() if own is None and feature != without]


def information(tests: Tests) -> Floats:
    """What each feature adds about the target beyond chance, in nats."""
    return tests.excess / (2 * np.maximum(tests.records, 1))
