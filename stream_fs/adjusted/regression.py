"""The additive model of one response, fitted by Newton's method with a ridge.

All sums are weighted tables of one term's grades against another's. A record costs one addition
for each two terms, however many coefficients they have.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stream_fs.adjusted.responses import Response, Working
from stream_fs.adjusted.terms import Term
from stream_fs.kernels.arrays import Floats, Ints, Levels, index, starts
from stream_fs.kernels.jit import kernel

_CONVERGED = 0.05
"""A fit ends when another step would lower the deviance by less. The tests take that step."""
_MOST_ROUNDS = 25
_STEPS_PER_ROUND = 4
"""The information matrix costs far more than a step, so it serves for several."""


class Design:
    """The model's terms, side by side. The first is the intercept."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = terms
        self._grades = np.stack([term.grades for term in terms])
        self._sizes = np.array([term.basis.shape for term in terms])
        self._bases = np.concatenate([term.basis.ravel() for term in terms])
        edges = starts(self._sizes[:, 1]).tolist()
        self.places = dict(zip(terms, map(slice, edges, edges[1:]), strict=False))
        """Where each term's coefficients are."""
        self.width: int = edges[-1]

    def predictor(self, coefficients: Floats) -> Floats:
        effects = [term.basis @ coefficients[place] for term, place in self.places.items()]
        return _add_up(self._grades, starts(self._sizes[:, 0]), np.concatenate(effects))

    def scores(self, residuals: Floats) -> Floats:
        return np.concatenate([by_grade(term, residuals) @ term.basis for term in self.terms])

    def crossed(self, term: Term, weights: Floats, count: int | None = None) -> Floats:
        """Coefficients by the term's grades: the weighted sums of the first `count` terms."""
        grades, sizes = self._grades[:count], self._sizes[:count]
        return _crossed(grades, sizes, self._bases, term.grades, len(term.basis), weights)

    def information(self, weights: Floats) -> Floats:
        upper = np.zeros((self.width, self.width))
        for count, (term, place) in enumerate(self.places.items(), 1):
            upper[: place.stop, place] = self.crossed(term, weights, count) @ term.basis
        return np.triu(upper) + np.triu(upper, 1).T


class Estimate(NamedTuple):
    """The peak of the likelihood's quadratic approximation, and the inverse of its curvature."""

    coefficients: Floats
    covariance: Floats

    def without(self, places: Ints) -> "Estimate":
        """The estimate when these coefficients are held at zero."""
        rows = self.covariance[places]
        shares = np.linalg.solve(rows[:, places], rows).T
        coefficients = self.coefficients - shares @ self.coefficients[places]
        return Estimate(coefficients, self.covariance - shares @ rows)


class Fit:
    def __init__(self, design: Design, response: Response, start: Mapping[Term, Floats]) -> None:
        """`start` has coefficients from an earlier fit, for some of the terms."""
        self.design, self.response = design, response
        self.coefficients = np.zeros(design.width)
        """Where `working` was taken. `estimate` is one step further."""
        self.coefficients[0] = response.start / design.terms[0].basis[0, 0]
        self.working = response.at(design.predictor(self.coefficients))
        if start:
            warm = self.coefficients.copy()
            for term in start.keys() & design.places.keys():
                warm[design.places[term]] = start[term]
            self._step(warm - self.coefficients, tries=1)
        for _ in range(_MOST_ROUNDS):
            information = design.information(self.working.weights)
            covariance = np.linalg.inv(information + np.eye(design.width)).astype(np.float64)
            step, gain = self._newton(covariance)
            self.estimate = Estimate(self.coefficients + step, covariance)
            if gain < _CONVERGED or not self._descend(covariance, step):
                break
        self._sums: dict[Term, tuple[Floats, Floats]] = {}

    def sums(self, term: Term) -> tuple[Floats, Floats]:
        """By a term's grades: the residuals, and the design's weighted sums."""
        if term in self._sums:
            return self._sums[term]
        residuals, weights = self.working[1:]
        sums = by_grade(term, residuals), self.design.crossed(term, weights)
        if term in self.design.places:
            self._sums[term] = sums
        return sums

    def _newton(self, covariance: Floats) -> tuple[Floats, float]:
        gradient = self.design.scores(self.working.residuals) - self.coefficients
        step = covariance @ gradient
        return step, float(step @ gradient)

    def _descend(self, covariance: Floats, step: Floats) -> bool:
        """Take a few steps with one covariance. Returns whether the first helped."""
        for taken in range(_STEPS_PER_ROUND):
            if not self._step(step, tries=1 if taken else 12):
                return taken > 0
            step, gain = self._newton(covariance)
            if gain < _CONVERGED / 4:
                break
        return True

    def _step(self, step: Floats, tries: int) -> bool:
        """Take a step, halving it until the fit improves. Returns whether it did."""
        before = penalised(self.working, self.coefficients)
        for halvings in range(tries):
            moved = self.coefficients + step / 2**halvings
            working = self.response.at(self.design.predictor(moved))
            if penalised(working, moved) < before:
                self.coefficients, self.working = moved, working
                return True
        return False


def penalised(working: Working, coefficients: Floats) -> float:
    return working.deviance + float(coefficients @ coefficients)


def by_grade(term: Term, values: Floats) -> Floats:
    return _by_grade(term.grades, len(term.basis), values)


@kernel
def _by_grade(grades: Levels, size: int, values: Floats) -> Floats:
    totals = np.zeros(size)
    for i in range(len(grades)):
        totals[grades[i]] += values[i]
    return totals


@kernel
def _add_up(grades: Levels, firsts: Ints, effects: Floats) -> Floats:
    totals = np.zeros(grades.shape[1])
    for term in range(len(grades)):
        mine, effect = grades[term], effects[firsts[term] :]
        for i in range(len(totals)):
            totals[i] += effect[mine[i]]
    return totals


@kernel
def _crossed(
    grades: Levels, sizes: Ints, bases: Floats, other: Levels, other_size: int, weights: Floats
) -> Floats:
    """`sizes` has each term's grades and coefficients, and `bases` their tables end to end."""
    coefficients = 0
    for term in range(len(sizes)):
        coefficients += sizes[term, 1]
    sums = np.zeros((coefficients, other_size))
    cells = np.empty(len(other), np.uint16)
    first, at = 0, 0
    for term in range(len(grades)):
        size, width, mine = sizes[term, 0], sizes[term, 1], grades[term]
        table = np.zeros(size * other_size)
        for i in range(len(cells)):
            cells[i] = np.uint16(mine[i]) * np.uint16(other_size) + other[i]
        for i in range(len(cells)):
            table[cells[i]] += weights[i]
        for grade in range(size):
            row = table[grade * other_size :]
            for k in range(width):
                factor = bases[index(at + grade * width + k)]
                if factor != 0:
                    into = sums[first + k]
                    for column in range(other_size):
                        into[column] += factor * row[column]
        first, at = first + width, at + size * width
    return sums
