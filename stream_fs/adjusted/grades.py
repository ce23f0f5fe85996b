"""Records as the adjusted test reads them: each value as one of up to 256 grades.

The count tree's levels are few, so that its strata stay full. Grades are fine enough to stand for
the values themselves. Every function of a column is then a small table with a row for each grade.
"""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stream_fs.kernels.arrays import Floats, Ints, Levels
from stream_fs.kernels.jit import kernel

MOST_GRADES = 256
_STEP, _REACH = 0.1, 3.2
"""A grade of numbers is this wide in normal scores. Beyond the reach, each tail is one grade."""

_SCORES = np.linspace(-6, 6, 1201)
_SHARES = np.array([NormalDist().cdf(score) for score in _SCORES])


class Scale(NamedTuple):
    """What a column's grades stand for. Numbers come first, in order, and then anything else."""

    size: int
    numbers: Floats
    """The mean number in each of the first grades."""


@dataclass(frozen=True)
class Graded:
    """One outcome's records, in order of time."""

    grades: Levels
    """Features by records."""
    scales: list[Scale]
    missing: Ints
    """Each feature's grade for a missing value."""
    outcome: NDArray[Any]
    """Integers for classes, or floats for a number."""
    ordinal: bool = False
    """Whether the classes are numbers in order."""
    patients: Ints | None = None
    """Each record's patient, numbered from 0. None if no patient has several records."""
    timed: bool = False
    """Whether the order is that of a time column, and not just that of arrival."""

    def __len__(self) -> int:
        return len(self.outcome)

    def counts(self, feature: int) -> Ints:
        """How many records have each of a feature's grades."""
        return _counts(self.grades[feature], self.scales[feature].size)

    def take(self, rows: Ints) -> Self:
        """`rows` must be in increasing order."""
        patients = None if self.patients is None else self.patients[rows]
        grades = self.grades.take(rows, axis=1)
        return replace(self, grades=grades, outcome=self.outcome[rows], patients=patients)


def normal_scores(counts: NDArray[Any]) -> Floats:
    """For values in order, held by so many records each: the normal quantile of the middle rank."""
    middles = counts.cumsum() - counts / 2
    return np.interp(middles / max(counts.sum(), 1), _SHARES, _SCORES)


def grade(numbers: Floats, counts: Ints, missing: int) -> tuple[Levels, Scale]:
    """The grade of each of a column's distinct values, of which one stands for `missing`.

    `numbers` is NaN for a value that is no number. Each of those has a grade of its own, except
    that the rarest share one when there are too many.
    """
    grades = np.zeros(len(counts), np.uint8)
    is_number = ~np.isnan(numbers)
    order = np.flatnonzero(is_number & (counts > 0))
    order = order[np.argsort(numbers[order])]
    steps = np.arange(len(order))
    if len(order) > 2 * _REACH / _STEP:
        steps = np.floor(normal_scores(counts[order]).clip(-_REACH, _REACH) / _STEP)
    grades[order] = np.cumsum(np.diff(steps, prepend=steps[:1]) > 0)
    finite = numbers[order].clip(-1e100, 1e100)
    totals = np.bincount(grades[order], counts[order] * finite)
    means = totals / np.bincount(grades[order], counts[order])

    others = np.flatnonzero(~is_number & (counts > 0))
    room = MOST_GRADES - len(means) - 2
    if len(others) > room:
        too_rare = np.sort(counts[others])[-room - 1]
        grades[others] = len(means)
        others = others[(counts[others] > too_rare) | (others == missing)]
        first = len(means) + 1
    else:
        first = len(means)
    grades[others] = first + np.arange(len(others))
    return grades, Scale(first + len(others), means)


@kernel
def _counts(grades: Levels, size: int) -> Ints:
    counts = np.zeros(size, np.int64)
    for grade in grades:
        counts[grade] += 1
    return counts
