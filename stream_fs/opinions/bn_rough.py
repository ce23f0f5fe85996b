"""Features that keep records of different classes apart, by a neighbourhood rough set.

Dependency is the share of records whose neighbours are all of their own class. Where the outcome
is a matter of chance, as in most medicine, that is zero until neighbourhoods are all but empty,
and noise empties them best. So candidates are ranked by the graded form of dependency, the mean
log share of a record's neighbours that are of its class, and each must do better than noise.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_fs.model.opinion import Pick
from stream_fs.opinions.confidence import label_confidence
from stream_fs.opinions.neighbourhoods import LANES, neighbours
from stream_fs.opinions.points import Points, to_points
from stream_fs.opinions.sampling import stratified
from stream_fs.opinions.screening import has_signal
from stream_fs.stats.information import entropy
from stream_fs.tally.sample import Sample

MOST_RECORDS = 3_000
MOST_REDUNDANCY = 0.9

_TRIES = 3
_SHUFFLES = LANES - 2
_PRIOR_RECORDS = 2.5
_BLOCK = 256


@dataclass(frozen=True)
class Reduct:
    picks: tuple[Pick, ...]
    confidence: NDArray[np.float64]
    """Every record by classes."""
    rows: NDArray[np.int64]
    """The records among which neighbourhoods were formed."""
    classes: NDArray[np.int64]
    """Their most confident labels."""
    values: NDArray[np.float32]
    """The chosen features by those records."""
    radius: float


def reduct(
    sample: Sample,
    max_features: int | None = None,
    max_records: int | None = MOST_RECORDS,
    aside: Collection[str] = (),
) -> Reduct:
    """Choose features, best first, but none set `aside`. The rows must be in random order."""
    confidence = label_confidence(sample)
    classes = confidence.argmax(axis=1)
    rows = stratified(classes, max_records)
    sample, classes = sample.take(rows), classes[rows]
    points = to_points(sample)
    chosen, mismatches = _search(sample, points, classes, max_features or len(sample.names), aside)
    picks = tuple(Pick(sample.names[feature], gain) for feature, gain in chosen.items())
    values, delta = points.values[list(chosen)], radius(points, list(chosen), mismatches)
    return Reduct(picks, confidence, rows, classes, values, delta)


def radius(points: Points, chosen: list[int], mismatches: int = 0) -> float:
    """δ. It widens with the spread of the chosen numbers, or neighbourhoods would soon be empty.

    Neighbours may differ in `mismatches` categories.
    """
    spread = points.values[chosen][points.quantities[chosen]].var(axis=1, dtype=np.float64)
    return float(np.sqrt(0.1 + 0.7 * spread.sum() + mismatches))


def redundancy(levels: NDArray[np.uint8], kept: NDArray[np.uint8]) -> float:
    """I(c; kept) / H(c): the share of a feature that a kept one already tells."""
    pairs = levels.astype(np.intp) << 8 | kept
    own, other, joint = (entropy(np.bincount(codes)) for codes in (levels, kept, pairs))
    return float((own + other - joint) / own) if own else 1.0


def graded(
    friends: NDArray[np.int32], strangers: NDArray[np.int32], classes: NDArray[np.int64]
) -> NDArray[np.float64]:
    """The log of each record's rough membership: the share of its neighbours in its own class.

    A few imaginary neighbours of all classes stand behind the real ones, so that a record gains
    nothing by being alone. The rarer the other classes, the more it takes to outweigh them.
    """
    shares = np.bincount(classes) / len(classes)
    imaginary = _PRIOR_RECORDS / (1 - shares.max())
    return np.log((friends + imaginary * shares[classes]) / (friends + strangers + imaginary))


def _search(
    sample: Sample, points: Points, classes: NDArray[np.int64], most: int, aside: Collection[str]
) -> tuple[dict[int, float], int]:
    """Each chosen feature's significance, and the mismatches allowed when the last was chosen."""
    chosen: dict[int, float] = {}
    settled = replace(sample, labels=classes[:, None] == np.arange(len(sample.classes)))
    if not has_signal(settled, aside):
        return chosen, 0
    # A feature that sets only a handful of records apart can gain by nothing but their luck.
    unusual = (points.values != np.median(points.values, axis=1, keepdims=True)).sum(axis=1)
    by_name = np.argsort(sample.names)
    by_name = by_name[[sample.names[feature] not in aside for feature in by_name]]
    left = by_name[unusual[by_name] > min(4, len(classes) // 50)]

    def is_new(feature: int) -> bool:
        shares = (redundancy(sample.levels[:, feature], sample.levels[:, kept]) for kept in chosen)
        return all(share <= MOST_REDUNDANCY for share in shares)

    mismatches = used = 0
    while len(left) and len(chosen) < most:
        # Every feature left is tried again at each step: one that gains nothing now may later.
        held = list(chosen)
        step = _Step(points.values[held], classes, radius(points, held, mismatches))
        blocks = (left[start : start + _BLOCK] for start in range(0, len(left), _BLOCK))
        merit = np.hstack([step.add(points.values[block])[0].mean(axis=1) for block in blocks])
        for feature in islice(filter(is_new, left[np.argsort(-merit, kind="stable")]), _TRIES):
            if gain := step.significance(points.values[feature], among=len(left)):
                chosen[int(feature)], left, used = gain, left[left != feature], mismatches
                break
        else:
            # A few categories part the records so finely that no other can gain. So where they
            # far outnumber the chosen numbers, let one in three differ and go on.
            numbers = points.quantities[held].sum()
            if len(held) - numbers < 2 + 3 * (mismatches + numbers):
                break
            mismatches += 1
    return chosen, used


class _Step(NamedTuple):
    """The neighbourhoods under the features chosen so far."""

    chosen: NDArray[np.float32]
    classes: NDArray[np.int64]
    radius: float

    def add(self, columns: NDArray[np.float32]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """With each column added in turn: every record's log membership, and the dependency."""
        friends, strangers = neighbours(self.chosen, columns, self.classes, self.radius)
        return graded(friends, strangers, self.classes), (strangers == 0).mean(axis=1)

    def significance(self, column: NDArray[np.float32], among: int) -> float:
        """What a column adds to the graded dependency, or 0 if luck could explain it.

        The mark to beat is the best of adding nothing and adding a shuffled copy of the column.
        The column was the best `among` many, so it must beat that by z standard errors: z goes
        with a χ² of about (2z)², and the best χ² of k times as many tries is 2 ln k higher. Half
        of that will do if it also enlarges the lower approximations more than any copy does.
        """
        copies = np.random.default_rng(0).permuted(np.tile(column, (_SHUFFLES, 1)), axis=1)
        membership, dependency = self.add(np.vstack([column, np.zeros_like(column), copies]))
        gains = membership[0] - max(membership[1:], key=np.sum)
        bar = np.sqrt(np.log1p(among / _SHUFFLES) / 2)
        if dependency[0] > dependency[1:].max():
            bar /= 2
        return float(gains.mean()) if gains.mean() > bar * gains.std() / np.sqrt(len(gains)) else 0
