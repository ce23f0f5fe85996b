"""Time in the model, so that a column which changes over time cannot stand in for it.

The model has a smooth curve of time, and a step wherever one of its features changes abruptly.
What such a feature says about time is then said already, and only the rest of it is tested.
"""

from collections.abc import Collection, Iterator

import numpy as np

from stream_fs.adjusted.grades import MOST_GRADES, Graded
from stream_fs.adjusted.terms import TIME, Look, Term, hinges
from stream_fs.kernels.arrays import Floats, Levels
from stream_fs.kernels.jit import kernel
from stream_fs.stats.chance import log_chi2_tail

_SURE = np.log(1e-7)
"""Shuffled records must all but never seem to drift, or their order would change a result."""
_SLICES = (4, 32)
_CURVE_STEPS = 64
_MOST_JUMPS = MOST_GRADES - _CURVE_STEPS
_ABRUPT = 40.0
"""The χ² that a change point needs."""
_MOST_SIGNALS = 3


def drifts(grades: Levels) -> bool:
    """Whether a column's values depend on their place in the order."""
    return any(True for slices in _SLICES for _ in _signals(grades, slices, most=1))


def is_sorted(grades: Levels, missing: int = -1) -> bool:
    """Whether the records lie in runs of this column's values, as after sorting by it.

    Missing values are passed over unless there is only one other, since a column that joins or
    pauses has them in runs too.
    """
    counts = np.bincount(grades)
    if 0 <= missing < len(counts) and np.count_nonzero(np.delete(counts, missing)) > 1:
        grades, counts = grades[grades != missing], np.delete(counts, missing)
    changes = np.count_nonzero(grades[1:] != grades[:-1])
    by_chance = len(grades) - counts @ counts / max(len(grades), 1)
    return bool(changes < by_chance / 5 and changes < max(np.count_nonzero(counts), by_chance / 50))


def follows_outcome(outcome: Levels) -> bool:
    """Whether the order says so much of the outcome that it must have been sorted by it."""
    table = _sliced(outcome, _SLICES[-1]).astype(float)
    within = (table.sum(axis=0) - (table**2).sum(axis=0) / table.sum(axis=0).clip(1)).sum()
    overall = table.sum() - (table.sum(axis=1) ** 2).sum() / table.sum()
    return is_sorted(outcome) or bool(within < overall / 2)


def jumps(grades: Levels) -> set[int]:
    """The places at which a column's values change abruptly."""
    found: set[int] = set()
    for signal in _signals(grades, _SLICES[-1], _MOST_SIGNALS):
        found |= _change_points(signal[grades], found)
    return found


def time_term(records: Graded, steps: Collection[int]) -> Term:
    """A curve of time, with steps at the given places."""
    count = len(records)
    edges = np.union1d(np.arange(_CURVE_STEPS) * count // _CURVE_STEPS, sorted(steps)[:_MOST_JUMPS])
    edges = np.append(edges, count).astype(np.int64)
    middles = (edges[1:] + edges[:-1]) / count - 1
    curve = np.column_stack([middles, hinges(middles, np.linspace(-0.75, 0.75, 7))])
    stairs = edges[:-1, None] >= np.array(sorted(steps)[:_MOST_JUMPS])
    grades = np.repeat(np.arange(len(middles), dtype=np.uint8), np.diff(edges))
    looks = (Look(0, 1, 0.5), Look(0, curve.shape[1], 0.5))
    return Term((TIME,), grades, 3.0 * np.column_stack([curve, 3 * stairs]), curve, looks)


def _signals(grades: Levels, slices: int, most: int) -> Iterator[Floats]:
    """Functions of the grades that vary over time, strongest first: a correspondence analysis."""
    table = _sliced(grades, slices)
    counts = table.sum(axis=1)
    common = counts >= 5 * slices
    merged = np.vstack([table[common], table[~common].sum(axis=0)]).astype(float)
    sizes = merged.sum(axis=1, keepdims=True).clip(5 * slices)
    expected = merged.sum(axis=1, keepdims=True) * merged.sum(axis=0) / len(grades)
    deviations = (merged - expected) / np.sqrt(sizes / slices)
    df = max(len(merged) - 1, 1) * (slices - 1)
    if log_chi2_tail(float((deviations**2).sum()), float(df)) >= _SURE:
        return
    functions, strengths, _ = np.linalg.svd(deviations, full_matrices=False)
    for k in range(min(most, len(strengths))):
        if log_chi2_tail(float((strengths[k:] ** 2).sum()), float(df)) < _SURE:
            values = functions[:, k] / np.sqrt(sizes[:, 0])
            yield values[np.where(common, np.cumsum(common) - 1, -1)]


def _change_points(signal: Floats, known: set[int]) -> set[int]:
    """Binary segmentation (Scott and Knott 1974), between the places that are known already."""
    edges = [0, *sorted(known), len(signal)]
    left, found = list(zip(edges, edges[1:], strict=False)), set[int]()
    while left and len(found) < _MOST_JUMPS:
        first, end = left.pop(0)
        place, strength = _best_split(signal[first:end])
        if strength > _ABRUPT:
            found.add(first + place)
            left += [(first, first + place), (first + place, end)]
    return found


@kernel
def _best_split(signal: Floats) -> tuple[int, float]:
    """Where the means before and after differ most, and the χ² of that difference."""
    count, mean = len(signal), signal.mean()
    spread = before = best = 0.0
    place = 0
    for i in range(count - 1):
        spread += (signal[i] - mean) ** 2
        before += signal[i] - mean
        strength = before * before / ((i + 1) * (count - i - 1))
        if strength > best and 10 <= i < count - 10:
            place, best = i + 1, strength
    return place, best * count * count / spread if spread > 1e-12 * count * mean * mean else 0.0


@kernel
def _sliced(grades: Levels, slices: int) -> Floats:
    """Grades by equal slices of time: how many records each has."""
    table = np.zeros((slices, MOST_GRADES), np.int64)
    for k in range(slices):
        for grade in grades[k * len(grades) // slices : (k + 1) * len(grades) // slices]:
            table[k, grade] += 1
    return table.T
