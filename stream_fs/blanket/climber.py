"""Grow and shrink a Markov blanket with G² tests: Inter-IAMB (Tsamardinos et al. 2003)."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stream_fs.kernels.arrays import Bools, Floats, Ints
from stream_fs.model.settings import Search
from stream_fs.stats.chance import log_chi2_tail
from stream_fs.stats.counts import Counts, Shape, Tests

Members = dict[int, tuple[int, ...] | None]
"""Each member, with the features that it is tested given. None stands for the core: the other
members that have None."""

Scoring = Callable[[Tests, Shape, int, Sequence[int], slice], Tests]
"""Gives tests their p-values. It is told the target, the conditions and the features tested."""

LOOKS = 50
"""A stream's many looks at a noise feature cost as much alpha as so many independent ones."""
_STAY = 0.2
"""On a stream, a member stays while p is below this share of alpha."""
_TIE = 1e-9
_MOST_ADMISSIONS = 2
"""A climb admits a feature at most so often, which is why it ends."""


def calibrated(tests: Tests, *_: object) -> Tests:
    """As the counts give them."""
    return tests


def nominal(tests: Tests, shape: Shape, target: int, given: Sequence[int], which: slice) -> Tests:
    """As first published: G² against χ² with a degree of freedom for every cell."""
    strata = math.prod(shape.arity[list(given)].tolist())
    df = (shape.tested[which] - 1).clip(0) * float((shape.tested[target] - 1) * strata)
    log_p = [log_chi2_tail(*pair) for pair in zip(tests.g2.tolist(), df.tolist(), strict=True)]
    return tests._replace(df=df, log_p=np.array(log_p))


@dataclass(frozen=True)
class Climber:
    """The search for one target's blanket. `enter` and `stay` are logs of p-values."""

    counts: Counts
    target: int
    candidates: Ints
    search: Search
    enter: float
    stay: float
    scoring: Scoring = calibrated
    lumped: Bools | None = None
    """Given one of these features no table test is valid, so the climb ends when it admits one."""

    @classmethod
    def of(
        cls, counts: Counts, search: Search, *, stream: bool = False, without: Sequence[int] = ()
    ) -> "Climber":
        candidates = np.setdiff1d(counts.candidates, without) if without else counts.candidates
        log_alpha = math.log(search.alpha)
        if search.selector == "g2-classic":
            return cls(counts, counts.outcome, candidates, search, log_alpha, log_alpha, nominal)
        enter = log_alpha - math.log(max(len(candidates), 1) * (LOOKS if stream else 1))
        stay = log_alpha + math.log(_STAY) if stream else enter
        return cls(counts, counts.outcome, candidates, search, enter, stay)

    @property
    def is_classic(self) -> bool:
        """Whether this is the method as first published, with no step beyond the climb."""
        return self.scoring is nominal

    @property
    def one_look(self) -> bool:
        return self.stay == self.enter

    def without(self, features: Sequence[int]) -> "Climber":
        """The search as it would be if these features were excluded."""
        return self.of(self.counts, self.search, stream=not self.one_look, without=features)

    def stopping_at(self, lumped: Bools) -> "Climber":
        return self if self.is_classic else replace(self, lumped=lumped)

    def is_stopped(self, members: Members) -> bool:
        return self.lumped is not None and bool(self.lumped[list(members)].any())

    def tests(self, given: Sequence[int]) -> Tests:
        tests = self.counts.tests(self.target, given)
        return self.scoring(tests, self.counts.shape, self.target, given, slice(None))

    def test(self, feature: int, given: Sequence[int]) -> Tests:
        test, which = self.counts.test(feature, self.target, given), slice(feature, feature + 1)
        return self.scoring(test, self.counts.shape, self.target, given, which)

    def evidence(self, feature: int, members: Members) -> Tests:
        given = members[feature]
        return self.test(feature, core(members, feature) if given is None else given)

    def passes(self, test: Tests, *, held: bool) -> bool:
        """Whether one feature's test lets it stay, if it is `held`, or else enter."""
        floor = self.search.min_information / (1 + held)
        return test.log_p[0] < (self.stay if held else self.enter) and information(test)[0] >= floor

    def climb(self, start: Members) -> Members:
        """Grow and shrink, one feature at a time, until nothing changes.

        The published method shrinks after every step. `g2` waits until it can grow no more, which
        finds the same sets with a fraction of the tests.
        """
        members, admitted = dict(start), Counter[int]()
        most = self.search.max_features or len(self.candidates)
        while not self.is_stopped(members):
            inside = core(members)
            barred = [*inside, *(f for f, times in admitted.items() if times >= _MOST_ADMISSIONS)]
            best = self.strongest(self.tests(inside), self.enter, barred, 1)
            # In thin strata, each newcomer can push another member out, round and round.
            wanders = admitted.total() > _MOST_ADMISSIONS * (len(members) + 1)
            can_grow = best and len(members) < most and (self.is_classic or not wanders)
            if not can_grow or self.is_classic:
                weakest = self._weakest(members, most)
                if weakest is not None:
                    del members[weakest]
                    continue
            if not can_grow:
                break
            admitted[best[0]] += 1
            members[best[0]] = None
        return members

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


def core(members: Members, without: int | None = None) -> list[int]:
    return [feature for feature, own in members.items() if own is None and feature != without]


def information(tests: Tests) -> Floats:
    """What each feature adds about the target beyond chance, in nats."""
    return tests.excess / (2 * max(tests.records, 1))
