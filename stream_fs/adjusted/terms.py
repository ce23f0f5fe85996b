"""The shapes that a feature's effect may take in the model, and those that are tested.

A term is a categorical variable, its `grades`, with two tables of functions of those grades. The
`basis` is what the model fits when the term is in it. The `contrasts` are what its test looks at.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from stream_fs.adjusted.grades import Graded, normal_scores
from stream_fs.kernels.arrays import Floats, Ints, Levels

TIME = -1
"""Stands for time in `Term.features`."""

_WIDE, _LEVEL, _BEND, _JOINT = 3.0, 1.0, 0.4, 0.3
"""Prior standard deviations, in log-odds: of a trend, a level, a change of slope, a product."""
_FEW_NUMBERS = 12
"""Up to so many numbers may each have an effect of their own."""
_FIRST_LEVELS = 48
"""So many of a category's commonest levels are fitted from the start."""
_SIDE = 16
"""A pair is graded on a grid of at most this many steps a side."""
_WINSORISED = 2.6
"""The normal score, of one record in 200, at which raw numbers are clipped."""


class Look(NamedTuple):
    """One way to test a term: some of its contrasts, together or each alone."""

    first: int
    end: int
    weight: float
    """Its share of the significance level."""
    each_alone: bool = False


@dataclass(frozen=True, eq=False)
class Term:
    features: tuple[int, ...]
    grades: Levels
    basis: Floats
    """Grades by coefficients, scaled so that each coefficient has a standard normal prior."""
    contrasts: Floats
    looks: tuple[Look, ...] = ()
    spare: Floats | None = None
    """More of the basis, which is costly and so is fitted only if the rest misfits."""

    def including(self, contrast: Floats) -> Self:
        """The term with its spare basis, or else with one more function of its grades."""
        more = _WIDE * contrast if self.spare is None else self.spare
        return replace(self, basis=np.column_stack([self.basis, more]), spare=None)


def intercept(records: int) -> Term:
    return Term((), np.zeros(records, np.uint8), np.full((1, 1), 10.0), np.zeros((1, 0)))


def hinges(scores: Floats, knots: Floats) -> Floats:
    """For each knot, how far each score lies beyond it, on the side away from the middle."""
    return ((scores[:, None] - knots) * np.where(knots < 0, -1, 1)).clip(0)


class Shapes:
    """Makes the terms of some records. More events afford more flexible shapes."""

    def __init__(self, records: Graded, events: float) -> None:
        self._records = records
        self._sides: dict[int, tuple[Levels, Floats]] = {}
        per_side = int(np.clip(round(events ** (1 / 3) / 5), 1, 6))
        self._knots = np.arange(-per_side, per_side + 1) * 2.8 / (per_side + 1)
        self._joint_knots = np.array([0, -1.1, 1.1] if per_side > 2 else [0])

    def single(self, feature: int) -> Term:
        grades, (size, numbers) = self._records.grades[feature], self._records.scales[feature]
        counts = self._records.counts(feature)
        present, ordered = np.flatnonzero(counts), len(numbers)
        levels = np.eye(size)[:, present]
        if len(present) <= 2 or ordered <= 2:
            return _category(feature, grades, counts)

        scores, is_number = normal_scores(counts[:ordered]), np.eye(size, ordered)
        trend, raw = is_number @ scores, is_number @ _winsorised(numbers, scores, counts[:ordered])
        others = levels[:, present >= ordered]
        if ordered <= _FEW_NUMBERS:
            curve = shown = levels[:, present < ordered]
            basis = [_WIDE * trend, _LEVEL * levels]
        else:
            curve = np.column_stack([raw, is_number @ hinges(scores, self._knots)])
            shown = is_number @ hinges(scores, np.array([-1.9, -0.9, 0, 0.9, 1.9]))
            basis = [_WIDE * trend, _BEND * curve, _WIDE * others]
        groups = [
            (trend[:, None], 4, False),
            (raw[:, None], 1, False),
            (np.column_stack([trend, abs(trend)]), 2, False),
            (np.column_stack([trend, shown, others]), 2, False),
            (is_number @ np.tri(ordered, ordered - 1, -1), 2, True),
            (others, 2, True),
        ]
        return _tested((feature,), grades, np.column_stack(basis), groups)

    def side(self, feature: int) -> tuple[Levels, Floats]:
        """For pairs: the coarse step of each of a feature's grades, and functions of the steps.

        The functions are centred, so that their products say little of either feature alone.
        """
        if feature not in self._sides:
            self._sides[feature] = self._side(feature)
        return self._sides[feature]

    def _side(self, feature: int) -> tuple[Levels, Floats]:
        size, numbers = self._records.scales[feature]
        counts, ordered = self._records.counts(feature), len(numbers)
        ordered = ordered if ordered > 2 else 0
        common = np.flatnonzero(counts[ordered:] * (_SIDE / 2 if ordered else _SIDE) > counts.sum())
        common += ordered
        common = common[np.argsort(-counts[common], kind="stable")]
        room = _SIDE - len(common) - 1 if ordered else 0
        if not ordered and np.count_nonzero(counts) == 2:
            common = np.flatnonzero(counts)
        steps = np.full(size, _SIDE - 1)
        steps[common] = room + np.arange(len(common))
        scores = np.zeros(size)
        if ordered:
            scores[:ordered] = normal_scores(counts[:ordered])
            places = (scores[:ordered] / (2 * _WINSORISED) + 0.5) * room
            steps[:ordered] = np.arange(ordered) if ordered <= room else places.clip(0, room - 1)
        sizes = np.bincount(steps, counts, _SIDE)
        functions = np.eye(_SIDE)[:, np.flatnonzero(sizes[room:]) + room]
        if ordered:
            means = np.bincount(steps, counts * scores, _SIDE) / sizes.clip(1)
            functions = np.column_stack([means, hinges(means, self._joint_knots), functions])
        elif functions.shape[1] == 2:
            functions = functions[:, 1:]
        functions = functions - sizes @ functions / sizes.sum()
        spreads = np.sqrt(sizes @ functions**2 / sizes.sum())
        return steps.astype(np.uint8), functions[:, spreads > 1e-9] / spreads[spreads > 1e-9]

    def cells(self, first: int, second: int) -> Levels:
        """Each record's place on the grid of two features' steps."""
        grades, rows = self._records.grades, self.side(first)[0] * np.uint8(_SIDE)
        return rows.take(grades[first]) + self.side(second)[0].take(grades[second])

    def pair(self, first: int, second: int) -> Term:
        cells = self.cells(first, second)
        products: Any = np.kron(self.side(first)[1], self.side(second)[1])
        groups: list[Group] = [(products, 1, True), (products, 1, False)]
        return _tested((first, second), cells, _JOINT * products, groups)


def _winsorised(numbers: Floats, scores: Floats, counts: Ints) -> Floats:
    """Raw numbers, clipped and standardised."""
    clipped = numbers.clip(*np.interp([-_WINSORISED, _WINSORISED], scores, numbers))
    centred = clipped - counts @ clipped / max(counts.sum(), 1)
    return centred / (np.sqrt(counts @ centred**2 / max(counts.sum(), 1)) or 1)


Group = tuple[Floats, float, bool]
"""The contrasts of a look, its weight, and whether they are tested each alone."""


def _category(feature: int, grades: Levels, counts: Ints) -> Term:
    """Tests all levels together, each alone, and the common ones, which rare ones would dilute."""
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    levels, shares = np.eye(len(counts))[:, order], counts[order] / counts.sum()
    centred, ends = levels - shares, [len(order)]  # So it does not matter which comes first.
    if len(order) <= 2:
        return _tested((feature,), grades, _WIDE * centred[:, 1:], [(centred[:, 1:], 1, False)])
    for least in (0.003, 0.03):
        if 1 < (common := int((shares >= least).sum())) <= ends[-1] / 2:
            ends.append(common)
    whole = len(ends) + 2
    looks = [Look(0, ends[0], 2 / whole), Look(0, ends[0], 1 / whole, each_alone=True)]
    looks += [Look(0, end, 1 / whole) for end in ends[1:]]
    fitted = shares > shares[_FIRST_LEVELS] if len(order) > _FIRST_LEVELS else shares > 0
    basis, spare = _LEVEL * levels[:, fitted], _LEVEL * levels[:, ~fitted]
    return Term((feature,), grades, basis, centred, tuple(looks), spare if spare.size else None)


def _tested(
    features: tuple[int, ...], grades: Levels, basis: Floats, groups: Sequence[Group]
) -> Term:
    groups = [group for group in groups if group[0].shape[1]]
    groups = groups[:1] if basis.shape[1] == 1 else groups
    looks, first, whole = [], 0, sum(weight for _, weight, _ in groups)
    for contrasts, weight, each_alone in groups:
        looks.append(Look(first, first := first + contrasts.shape[1], weight / whole, each_alone))
    contrasts = np.column_stack([basis[:, :0], *(contrasts for contrasts, _, _ in groups)])
    return Term(features, grades, basis, contrasts, tuple(looks))
