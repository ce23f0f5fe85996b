"""Features ranked by symmetric uncertainty with the outcome, less redundancy with those chosen.

Everything comes from conditional G² tests on the count tree, as G² / 2n is mutual information.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from stream_fs.counting.counts import Counts
from stream_fs.opinion import Pick
from stream_fs.selectors.information import entropy, uncertainty

Redundancy = Literal["outcome", "joint"]
REDUNDANCIES: tuple[Redundancy, ...] = get_args(Redundancy)

_DIGITS = 12
"""Scores that agree to this many places are a tie, which the first name wins."""


def rank(counts: Counts, most: int, redundancy: Redundancy = "outcome") -> tuple[Pick, ...]:
    """The first `most` features, each with the score that it had when it was chosen."""
    return tuple(islice(_picks(counts, redundancy), most))


def _picks(counts: Counts, redundancy: Redundancy) -> Iterator[Pick]:
    names, outcome = counts.names, counts.outcome
    entropies = entropy(counts.margins())
    left = sorted((int(f) for f in counts.candidates if entropies[f] > 0), key=names.__getitem__)
    if not left or not entropies[outcome]:
        return
    relevance = _information(counts, outcome, ())
    su = uncertainty(relevance, entropies + entropies[outcome])
    scores, chosen = su, []
    overlap = np.full(len(su), -np.inf)
    with_chosen, among_chosen = np.zeros(len(su)), 0.0
    while left:
        best = left.pop(int(scores[left].round(_DIGITS).argmax()))
        yield Pick(names[best], float(scores[best]))
        if redundancy == "outcome":
            # I(f; s) - I(f; s | y) is I(f; y) - I(f; y | s): what f and s both say about y.
            common = relevance - _information(counts, outcome, (best,))
            overlap = np.maximum(overlap, uncertainty(common, entropies + entropies[best]))
        else:
            # By the chain rule I(f; S) grows by I(f; s | the earlier ones) with each s, and what
            # S and f share is what S shares plus I(f; S).
            among_chosen += with_chosen[best]
            with_chosen += _information(counts, best, chosen)
            apart = entropies[[*chosen, best]].sum() + entropies
            overlap = uncertainty(among_chosen + with_chosen, apart, len(chosen) + 2)
        chosen.append(best)
        scores = su - overlap


def _information(counts: Counts, target: int, given: Sequence[int]) -> NDArray[np.float64]:
    tests = counts.tests(target, tuple(given))
    return tests.g2 / (2 * np.maximum(tests.records, 1))
