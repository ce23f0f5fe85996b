"""Features ranked by symmetric uncertainty with the outcome, less redundancy with those chosen.

Everything comes from conditional G² tests on the count tree, as G² / 2n is mutual information.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from stream_fs.model.opinion import Pick
from stream_fs.stats.counts import Counts
from stream_fs.stats.information import ALPHA, entropy, uncertainty

Redundancy = Literal["outcome", "joint"]
REDUNDANCIES: tuple[Redundancy, ...] = get_args(Redundancy)

_DIGITS = 10
"""Scores that agree to this many places are a tie, which the first name wins."""


def rank(
    counts: Counts,
    most: int,
    redundancy: Redundancy = "outcome",
    *,
    screened: bool = False,
    aside: Collection[str] = (),
) -> tuple[Pick, ...]:
    """The first `most` features, each with the score that it had when it was chosen.

    With `screened`, only features that are tied to the outcome, alone or given a chosen one.
    Otherwise noise, which scores about 0, comes before useful features that score less.
    Features that are set `aside` come last, or with `screened` not at all.
    """
    entropies = entropy(counts.crosstabs().sum(axis=2))
    if not entropies[counts.outcome]:
        return ()
    varied = counts.candidates[entropies[counts.candidates] > 0].tolist()
    left, picks = sorted(varied, key=counts.names.__getitem__), []
    chosen: list[int] = []
    steps = (_about_outcome if redundancy == "outcome" else _joint)(counts, entropies, chosen)
    trusted = np.ones(len(entropies), bool)
    trusted[[feature for feature in varied if counts.names[feature] in aside]] = False
    allowed = trusted & (not screened)
    while len(chosen) < most:
        if screened:
            alpha = ALPHA / len(varied) if chosen else ALPHA
            allowed |= trusted & (counts.tests(counts.outcome, chosen[-1:]).log_p < np.log(alpha))
        elif not allowed[left].any():
            allowed[:] = True
        if not allowed[left].any():
            break
        scores = np.where(allowed, next(steps).round(_DIGITS), -np.inf)
        chosen.append(left.pop(scores[left].argmax()))
        picks.append(Pick(counts.names[chosen[-1]], float(scores[chosen[-1]])))
    return tuple(picks)


def _about_outcome(
    counts: Counts, entropies: NDArray[np.float64], chosen: list[int]
) -> Iterator[NDArray[np.float64]]:
    """Every feature's score, anew each time that `chosen` has grown by one.

    The redundancy of f with s is I(f; s) - I(f; s | y), the part of what they share that is about
    the outcome y. That equals I(f; y) - I(f; y | s). So SU less the largest redundancy, on the
    same scale, is the least SU that f keeps given any one s, and a copy of s scores nothing.
    """

    def su(given: Sequence[int]) -> NDArray[np.float64]:
        tests = counts.tests(counts.outcome, given)
        beyond_chance = (tests.g2 - tests.df) / (2 * max(tests.records, 1))
        return uncertainty(beyond_chance, entropies + entropies[counts.outcome])

    yield su(())
    least = np.full(len(entropies), np.inf)
    while True:
        least = np.minimum(least, su(chosen[-1:]))
        yield least


def _joint(
    counts: Counts, entropies: NDArray[np.float64], chosen: list[int]
) -> Iterator[NDArray[np.float64]]:
    """The same for the literal score, SU(f, y) - MSU(S, f).

    By the chain rule I(f; S) grows with each s by I(f; s | those before it), and what S and f
    share is what S shares plus I(f; S).
    """

    def information(target: int, given: Sequence[int]) -> NDArray[np.float64]:
        tests = counts.tests(target, given)
        return tests.g2 / (2 * max(tests.records, 1))

    su = uncertainty(information(counts.outcome, ()), entropies + entropies[counts.outcome])
    yield su
    with_chosen, among_chosen = np.zeros(len(entropies)), 0.0
    while True:
        among_chosen += with_chosen[chosen[-1]]
        with_chosen += information(chosen[-1], chosen[:-1])
        apart = entropies[chosen].sum() + entropies
        yield su - uncertainty(among_chosen + with_chosen, apart, len(chosen) + 1)
