"""What other members say about a feature jointly, as one more term of the model.

A lab that follows a ratio, or an alarm that follows a rule, adds to an additive model of its own
causes. Its surrogate is its prediction from them by boosted trees. Beside that it adds nothing,
whereas a feature with an effect of its own still does. The outcome plays no part in the trees.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from stream_fs.adjusted.grades import MOST_GRADES, Graded
from stream_fs.adjusted.terms import TIME, Term
from stream_fs.kernels.arrays import Floats, Ints, Levels
from stream_fs.kernels.jit import kernel

_TREES, _DEPTH, _RATE = 24, 6, 0.9
_MOST_ROWS = 1 << 17
_LEAST_SHARE = 0.01
_MANY = 16
_WORTH = 12.0
"""A split must gain this χ², and as much again as it adds cells."""


def surrogates(
    records: Graded, terms: Sequence[Term], values: Floats
) -> Iterator[tuple[Term, Floats]]:
    """Predictions of `values` from the terms of single features or of time, each as a term and for
    each record. Trees are slow to part many levels, so such a category also gives its means."""
    found = [(terms, _boosted(records, terms, values))] if len(terms) > 1 else []
    for term in terms:
        (feature,) = term.features
        if feature != TIME and len(term.basis) - len(records.scales[feature].numbers) > _MANY:
            means = np.bincount(term.grades, values) / np.bincount(term.grades).clip(1)
            found.append(([term], means[term.grades] - values.mean()))
    for sources, predicted in found:
        if predicted.var() > _LEAST_SHARE * values.var():
            scaled = predicted / predicted.std()
            steps = np.linspace(scaled.min(), scaled.max() + 1e-9, MOST_GRADES)
            grades = ((scaled - steps[0]) / (steps[1] - steps[0]) + 0.5).astype(np.uint8)
            features = tuple(source.features[0] for source in sources)
            yield Term(features, grades, 3.0 * steps[:, None], np.zeros((len(steps), 0))), predicted


def _boosted(records: Graded, terms: Sequence[Term], values: Floats) -> Floats:
    predictors = [term.features[0] for term in terms]
    grades = np.stack([term.grades for term in terms])
    ordered = np.array(
        [MOST_GRADES if f == TIME else len(records.scales[f].numbers) for f in predictors]
    )
    stride = -(-len(values) // _MOST_ROWS)
    sample, left = np.ascontiguousarray(grades[:, ::stride]), values[::stride].copy()
    middles = [int(np.median(column)) for column in sample]
    predicted, idle = np.zeros(len(values)), 0
    left -= left.mean()
    for tree in range(_TREES):
        # Once the additive part is fitted, no first split gains. So each predictor gets a turn.
        turn = tree % len(predictors)
        splits = _grow(sample, ordered, left, np.zeros((0, 2), np.int64))
        if len(splits) < 2:
            splits = _grow(sample, ordered, left, np.array([[turn, middles[turn]]]))
        idle = idle + 1 if len(splits) < 2 else 0
        if idle == len(predictors):
            break
        cells = _cells(sample, ordered, splits)
        means = _RATE * np.bincount(cells, left, 1 << _DEPTH)
        means /= np.bincount(cells, minlength=1 << _DEPTH) + 5
        left -= means[cells]
        predicted += means[_cells(grades, ordered, splits)]
    return predicted


@kernel
def _cells(grades: Levels, ordered: Ints, splits: Ints) -> Levels:
    """Each record's leaf. A split cuts the ordered grades, or parts any other from the rest."""
    cells = np.zeros(grades.shape[1], np.uint8)
    for k in range(len(splits)):
        mine, high = grades[splits[k, 0]], splits[k, 1]
        low = 0 if high < ordered[splits[k, 0]] else high
        for i in range(len(cells)):
            cells[i] = 2 * cells[i] + ((low <= mine[i]) & (mine[i] <= high))
    return cells


@kernel
def _grow(grades: Levels, ordered: Ints, values: Floats, start: Ints) -> Ints:
    """The splits of an oblivious tree, which splits all nodes of a depth alike, from this first."""
    splits = np.zeros((_DEPTH, 2), np.int64)
    for depth in range(len(start)):
        splits[depth, 0], splits[depth, 1] = start[depth, 0], start[depth, 1]
    variance = 1e-12
    for value in values:
        variance += value * value / len(values)
    for depth in range(len(start), _DEPTH):
        cells, width, best = _cells(grades, ordered, splits[:depth]), 1 << depth, 0.0
        for feature in range(len(grades)):
            sums, counts = np.zeros((width, MOST_GRADES)), np.zeros((width, MOST_GRADES))
            for i in range(len(cells)):
                sums[cells[i], grades[feature, i]] += values[i]
                counts[cells[i], grades[feature, i]] += 1
            gains = np.zeros(MOST_GRADES)
            for cell in range(width):
                _add_gains(sums[cell], counts[cell], ordered[feature], gains)
            for grade in range(MOST_GRADES):
                if gains[grade] > best:
                    best, splits[depth, 0], splits[depth, 1] = gains[grade], feature, grade
        if best / variance < _WORTH + 2 * width:
            return splits[:depth]
    return splits


@kernel
def _add_gains(sums: Floats, counts: Floats, ordered: int, gains: Floats) -> None:
    """What splitting one node at each grade takes off its sum of squares."""
    total = count = inside = size = 0.0
    for grade in range(len(gains)):
        total, count = total + sums[grade], count + counts[grade]
    for grade in range(len(gains)):
        if grade >= ordered:
            inside = size = 0.0
        inside, size = inside + sums[grade], size + counts[grade]
        if 0 < size < count:
            gains[grade] += (inside - total * size / count) ** 2 * count / (size * (count - size))
