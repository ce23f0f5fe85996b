"""Features that keep records of different classes apart, by a neighbourhood rough set.

Dependency is the share of records whose neighbours are all of their own class. Where the outcome
is a matter of chance, as in most medicine, that is zero until neighbourhoods are all but empty,
and noise empties them best. So candidates are ranked by the graded form of dependency, the mean
log share of a record's neighbours that are of its class, and each must do better than noise.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_fs.counting.sample import Sample
from stream_fs.opinion import Pick
from stream_fs.selectors.confidence import label_confidence, most_confident
from stream_fs.selectors.information import any_signal, entropy
from stream_fs.selectors.neighbourhoods import neighbours
from stream_fs.selectors.points import Points, backfilled, to_points
from stream_fs.selectors.sampling import stratified

MOST_RECORDS = 3_000
MOST_REDUNDANCY = 0.9

_PROBES = 8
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


class Judged(NamedTuple):
    """What each candidate would make of the chosen features."""

    dependency: NDArray[np.float64]
    significance: NDArray[np.float64]
    """The gain in graded dependency over a baseline, in nats."""
    error: NDArray[np.float64]
    """The standard error of that gain."""


def reduct(
    sample: Sample, max_features: int | None = None, max_records: int | None = MOST_RECORDS
) -> Reduct:
    """Choose features, best first. The sample's rows must be in random order."""
    sample = backfilled(sample)
    confidence = label_confidence(sample)
    classes = most_confident(sample, confidence)
    rows = stratified(classes, max_records)
    sample, classes = sample.take(rows), classes[rows]
    points = to_points(sample)
    chosen = _search(sample, points, classes, max_features or len(sample.names))
    picks = tuple(Pick(sample.names[feature], gain) for feature, gain in chosen.items())
    features = list(chosen)
    return Reduct(
        picks, confidence, rows, classes, points.values[features], radius(points, features)
    )


def radius(points: Points, chosen: list[int]) -> float:
    """δ. It widens with the spread of the chosen numbers, or neighbourhoods would soon be empty."""
    spread = points.values[chosen][points.quantities[chosen]].var(axis=1, dtype=np.float64)
    return float(np.sqrt(0.1 + 0.7 * spread.sum()))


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
    sample: Sample, points: Points, classes: NDArray[np.int64], most: int
) -> dict[int, float]:
    chosen: dict[int, float] = {}
    settled = replace(sample, labels=classes[:, None] == np.arange(len(sample.classes)))
    if not any_signal(settled.counts()):
        return chosen
    probes = np.random.default_rng(0).random((1 + _PROBES, len(classes)), np.float32)
    probes[0] = 0
    by_name = np.argsort(sample.names)
    # A feature that sets only a handful of records apart can gain by nothing but their luck.
    unusual = (points.values != np.median(points.values, axis=1, keepdims=True)).sum(axis=1)
    left = by_name[unusual[by_name] > min(4, len(classes) // 50)]
    while len(left) and len(chosen) < most:
        # Every feature left is tried again at each step: one that gains nothing now may later.
        judged, to_beat = _judge(points, list(chosen), left, probes, classes)
        passed = np.flatnonzero(_passes(judged, to_beat))
        for k in passed[np.argsort(-judged.significance[passed], kind="stable")]:
            levels = sample.levels[:, left[k]]
            if all(redundancy(levels, sample.levels[:, c]) <= MOST_REDUNDANCY for c in chosen):
                chosen[int(left[k])] = float(judged.significance[k])
                left = np.delete(left, k)
                break
        else:
            break
    return chosen


def _passes(judged: Judged, to_beat: float) -> NDArray[np.bool_]:
    """Which candidates have positive significance, beyond what the best of so many has by luck.

    A gain of z standard errors goes with a χ² of about (2z)², and the largest of m idle χ² is
    about 2 ln m. The bar is one standard error lower for a feature that also enlarges the lower
    approximations more than noise does.
    """
    bar = max(1.0, np.sqrt(np.log(len(judged.error)) / 2)) - (judged.dependency > to_beat)
    return judged.significance > bar * judged.error


def _judge(
    points: Points,
    chosen: list[int],
    candidates: NDArray[np.int64],
    probes: NDArray[np.float32],
    classes: NDArray[np.int64],
) -> tuple[Judged, float]:
    """Judge the candidates against the best of the probes, and give their highest dependency.

    The probes are a constant, which leaves the neighbourhoods as they are, and columns of noise.
    """
    held, delta, parts = points.values[chosen], radius(points, chosen), []
    columns = np.vstack([probes, points.values[candidates]])
    for start in range(0, len(columns), _BLOCK):
        friends, strangers = neighbours(held, columns[start : start + _BLOCK], classes, delta)
        membership = graded(friends, strangers, classes)
        if start == 0:
            baseline = max(membership[: len(probes)], key=np.sum)
        gains = membership - baseline
        error = gains.std(axis=1) / np.sqrt(len(classes))
        parts.append([(strangers == 0).mean(axis=1), gains.mean(axis=1), error])
    figures = np.hstack(parts)
    return Judged(*figures[:, len(probes) :]), figures[0, : len(probes)].max()
