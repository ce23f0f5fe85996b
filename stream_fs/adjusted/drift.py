"""Time in the model, so that a column which changes over time cannot stand in for it.

The model has a smooth curve of time, and a step wherever one of its features changes abruptly.
What such a feature says about time is then said already, and only the rest of it is tested.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from stream_fs.adjusted.grades import MOST_GRADES, Graded
from stream_fs.adjusted.model import Model
from stream_fs.adjusted.responses import responses
from stream_fs.adjusted.terms import TIME, Look, Shapes, Term, hinges, intercept
from stream_fs.kernels.arrays import Bools, Floats, Ints, Levels
from stream_fs.kernels.jit import kernel
from stream_fs.stats.chance import log_chi2_tail

_SURE = np.log(1e-7)
"""Shuffled records must all but never seem to drift, or their order would change a result."""
_LIKELY = np.log(1e-3)
_SLICES = 32
_MOST_KEYS = 8
_BANDED = 0.85
"""The order gives this share of a number's ranks after a sort by three or more of its bands. A
change of units gives three quarters at most."""
_CURVE_STEPS = 64
_MOST_JUMPS = MOST_GRADES - _CURVE_STEPS
_ABRUPT, _LEAST_SHARE = 40.0, 0.001
"""The χ² that a change point needs, and the share of its column's variance that it must explain."""
_MOST_SIGNALS = 3
_FEWEST_EXPECTED = 2


class Order(NamedTuple):
    """What the order of some records means."""

    changing: frozenset[int] = frozenset()
    """The features that change over time. None do if the order is not time."""
    sorted_by: frozenset[int] = frozenset()
    """Those of them that lie in runs. They get no steps, which would leave nothing of them."""
    outcome_changes: bool = False

    @classmethod
    def of(cls, records: Graded, candidates: Sequence[int]) -> "Order":
        """The order of arrival is time, unless sorting accounts for the outcome's part in it."""
        changing = frozenset(
            compress(candidates, _drift(records.grades, np.array(candidates, int)))
        )
        if not changing:
            return cls()
        outcome = records.outcome
        if outcome.dtype.kind == "f":
            outcome = np.searchsorted(np.quantile(outcome, [0.25, 0.5, 0.75]), outcome)
        classes = outcome.astype(np.uint8)
        changes = bool(_drift(classes[None], np.zeros(1, int))[0])
        if records.timed:
            return cls(changing, outcome_changes=changes)
        keys = [f for f in candidates if f in changing and _is_key(records, f)]
        if _follows_outcome(classes) or (keys and not _drifts_given(records, keys[:_MOST_KEYS])):
            return cls()
        return cls(changing, frozenset(keys), changes)


def _drifts_given(records: Graded, keys: Sequence[int]) -> bool:
    asked = responses(records.outcome)
    shapes = Shapes(records, max((response.events for response in asked), default=0))
    model = Model([intercept(len(records)), *map(shapes.single, keys)], asked, records)
    time = time_term(len(records), ())
    return bool(asked) and model.likelihood_ratio(time, model.test(time)).log_p < _LIKELY


def _is_key(records: Graded, feature: int) -> bool:
    """Whether the records seem sorted by a feature, or by bands of it, such as decades of age."""
    grades, numbers = records.grades[feature], len(records.scales[feature].numbers)
    if is_sorted(grades, records.missing[feature]):
        return True
    table = _sliced(grades, _SLICES)[:numbers]
    counts = table.sum(axis=1)
    ranks = counts.cumsum() - counts / 2 - counts.sum() / 2
    between = ((ranks @ table) ** 2 / table.sum(axis=0).clip(1)).sum()
    return bool(between > _BANDED * (counts @ ranks**2))


def is_sorted(grades: Levels, missing: int = -1) -> bool:
    """Whether the records lie in runs of this column's values, as after sorting by it.

    A later sort key has more runs, but they go one way until the earlier key changes. Missing
    values are passed over unless there is only one other, since a column that joins or pauses has
    them in runs too.
    """
    counts = np.bincount(grades)
    if 0 <= missing < len(counts) and np.count_nonzero(np.delete(counts, missing)) > 1:
        grades, counts = grades[grades != missing], np.delete(counts, missing)
    ups, downs = (grades[1:] > grades[:-1]).sum(), (grades[1:] < grades[:-1]).sum()
    changes, by_chance = ups + downs, len(grades) - counts @ counts / max(len(grades), 1)
    has_few_runs = changes < max(np.count_nonzero(counts), by_chance / 50)
    is_later_key = 5 * min(ups, downs) < max(ups, downs) and changes < by_chance / 2
    return bool((has_few_runs and changes < by_chance / 5) or is_later_key)


def _follows_outcome(outcome: Levels) -> bool:
    """Whether the order says so much of the outcome that it must have been sorted by it."""
    table = _sliced(outcome, _SLICES).astype(float)
    within = (table.sum(axis=0) - (table**2).sum(axis=0) / table.sum(axis=0).clip(1)).sum()
    overall = table.sum() - (table.sum(axis=1) ** 2).sum() / table.sum()
    return is_sorted(outcome) or bool(within < overall / 2)


def jumps(grades: Levels) -> set[int]:
    """The places at which a column's values change abruptly."""
    found: set[int] = set()
    for signal in _signals(grades):
        found |= _change_points(signal[grades], found)
    return found


def time_term(count: int, steps: Collection[int]) -> Term:
    """A curve of time over so many records, with steps at the given places."""
    edges = np.union1d(np.arange(_CURVE_STEPS) * count // _CURVE_STEPS, sorted(steps)[:_MOST_JUMPS])
    edges = np.append(edges, count).astype(np.int64)
    middles = (edges[1:] + edges[:-1]) / count - 1
    curve = np.column_stack([middles, hinges(middles, np.linspace(-0.75, 0.75, 7))])
    stairs = edges[:-1, None] >= np.array(sorted(steps)[:_MOST_JUMPS])
    grades = np.repeat(np.arange(len(middles), dtype=np.uint8), np.diff(edges))
    looks = (Look(0, 1, 0.5), Look(0, curve.shape[1], 0.5))
    return Term((TIME,), grades, 3.0 * np.column_stack([curve, 3 * stairs]), curve, looks)


def _signals(grades: Levels) -> Iterator[Floats]:
    """Functions of the grades that vary over time, strongest first: a correspondence analysis."""
    table = _sliced(grades, _SLICES)
    sizes = np.maximum(table.sum(axis=1), _FEWEST_EXPECTED * _SLICES)
    deviations = table - np.outer(table.sum(axis=1), table.sum(axis=0)) / len(grades)
    deviations /= np.sqrt(sizes[:, None] / _SLICES)
    functions, strengths, _ = np.linalg.svd(deviations, full_matrices=False)
    # Chance gives a singular value of about the sum of the square roots of the table's sides.
    by_chance = np.sqrt(np.count_nonzero(table.any(axis=1))) + np.sqrt(_SLICES)
    for k in range(max(1, int((strengths[:_MOST_SIGNALS] > 1.3 * by_chance).sum()))):
        yield functions[:, k] / np.sqrt(sizes)


def _change_points(signal: Floats, known: set[int]) -> set[int]:
    """Binary segmentation (Scott and Knott 1974), between the places that are known already."""
    edges = [0, *sorted(known), len(signal)]
    left, found = list(pairwise(edges)), set[int]()
    while left and len(found) < _MOST_JUMPS:
        first, end = left.pop(0)
        place, strength = _best_split(signal[first:end])
        if strength > max(_ABRUPT, _LEAST_SHARE * len(signal)):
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
def _sliced(grades: Levels, slices: int) -> Ints:
    """Grades by equal slices of time: how many records each has."""
    table = np.zeros((MOST_GRADES, slices), np.int64)
    for k in range(slices):
        for grade in grades[k * len(grades) // slices : (k + 1) * len(grades) // slices]:
            table[grade, k] += 1
    return table


@kernel
def _drift(grades: Levels, features: Ints) -> Bools:
    """Which features depend on the order, by Pearson's χ² over a few slices of it, or many."""
    found = np.zeros(len(features), np.bool_)
    for k in range(len(features)):
        table = _sliced(grades[features[k]], _SLICES)
        for width in (1, _SLICES // 4):
            statistic, rows, slices = 0.0, 0, _SLICES // width
            for grade in range(MOST_GRADES):
                expected = table[grade].sum() / slices
                rows += expected > 0
                for part in range(slices if expected > 0 else 0):
                    observed = table[grade, part * width : (part + 1) * width].sum()
                    statistic += (observed - expected) ** 2 / max(expected, _FEWEST_EXPECTED)
            found[k] |= log_chi2_tail(statistic, max(rows - 1.0, 1.0) * (slices - 1)) < _SURE
        found[k] |= log_chi2_tail(_commonest_against_rest(table), _SLICES - 1.0) < _SURE
    return found


@kernel
def _commonest_against_rest(table: Ints) -> float:
    """A column that has only just joined has too few records for any one of its grades to show."""
    commonest, most, statistic = 0, 0, 0.0
    for grade in range(MOST_GRADES):
        if table[grade].sum() > most:
            commonest, most = grade, table[grade].sum()
    share = most / max(table.sum(), 1)
    for part in range(_SLICES):
        size = table[:, part].sum()
        variance = max(size * share * (1 - share), _FEWEST_EXPECTED)
        statistic += (table[commonest, part] - size * share) ** 2 / variance
    return statistic
