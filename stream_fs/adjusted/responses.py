"""An outcome as one or more responses, each with a likelihood of its own.

Several classes are a sequence of yes-or-no questions: the commonest class or not, then among the
rest the next commonest or not. Their likelihoods are independent, so their statistics add. So do
those of a number that is mostly at its lowest, such as a cost: whether there is any, and how much.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from stream_fs.adjusted.grades import normal_scores
from stream_fs.kernels.arrays import Bools, Floats, Ints, Levels
from stream_fs.kernels.jit import kernel

_FEWEST_IN_QUESTION = 10
"""Classes are asked about together until each side has so many records."""
_FEWEST_ABOVE = 50


class Working(NamedTuple):
    """Where a response stands under a linear predictor."""

    deviance: float
    residuals: Floats
    weights: Floats


class Response(Protocol):
    @property
    def events(self) -> float:
        """About how much it tells: for yes or no, the records on the rarer side."""

    @property
    def start(self) -> float:
        """The best constant predictor."""

    def at(self, predictor: Floats) -> Working: ...

    def variance(self, direction: Floats, working: Working) -> float:
        """What the score along a direction would vary by, if the model's spread were right and
        the records independent."""


@dataclass(frozen=True)
class YesOrNo:
    """Logistic regression."""

    answers: NDArray[np.int8]
    """1 for yes, -1 for no, and 0 for a record that is not asked."""

    @property
    def events(self) -> float:
        return float(min((self.answers > 0).sum(), (self.answers < 0).sum()))

    @property
    def start(self) -> float:
        return float(np.log(((self.answers > 0).sum() + 0.5) / ((self.answers < 0).sum() + 0.5)))

    def at(self, predictor: Floats) -> Working:
        return Working(*_logistic(self.answers, predictor))

    def variance(self, direction: Floats, working: Working) -> float:
        # The residuals' own squares, so that a rare group's excess is not taken for repetition.
        return float(np.square(direction * working.residuals).sum())


@dataclass(frozen=True)
class Quantity:
    """Linear regression of the outcome's normal scores, which no outlier can sway."""

    scores: Floats
    asked: Bools
    start = 0.0

    @classmethod
    def of(cls, numbers: Floats, asked: Bools) -> "Quantity":
        _, places, counts = np.unique(numbers[asked], return_inverse=True, return_counts=True)
        scores = np.zeros(len(numbers))
        scores[asked] = normal_scores(counts)[places]
        return cls(scores, asked)

    @property
    def events(self) -> float:
        return float(self.asked.sum() / 2)

    def at(self, predictor: Floats) -> Working:
        errors, count = (self.scores - predictor) * self.asked, int(self.asked.sum())
        variance = errors @ errors / count + 1e-4  # An exact fit keeps a finite likelihood.
        return Working(count * float(np.log(variance)), errors / variance, self.asked / variance)

    def variance(self, direction: Floats, working: Working) -> float:
        return float(np.square(direction) @ working.weights)


def responses(outcome: NDArray[Any], ordinal: bool = False) -> list[Response]:
    """Classes that are `ordinal` are asked about in their own order."""
    if outcome.dtype.kind == "f":
        above = outcome > outcome.min(initial=np.inf)
        if _FEWEST_ABOVE <= above.sum() < len(outcome) / 2:
            return [YesOrNo(2 * above.astype(np.int8) - 1), Quantity.of(outcome, above)]
        return [Quantity.of(outcome, np.ones(len(outcome), bool))] if above.any() else []
    counts = np.bincount(outcome)
    answers, found = np.ones(len(outcome), np.int8), list[Response]()
    fewest = _FEWEST_IN_QUESTION if len(outcome) - counts.max() >= 2 * _FEWEST_IN_QUESTION else 1
    left, inside = len(outcome), 0
    for level in range(len(counts)) if ordinal else np.argsort(-counts, kind="stable"):
        left, inside = left - counts[level], inside + counts[level]
        answers[outcome == level] = -1
        if min(left, inside) >= fewest:
            found.append(YesOrNo(answers))
            answers, inside = answers.clip(0), 0
    return found


def within_strata(classes: Ints, given: Levels) -> list[Working]:
    """Each question's residuals about its rate in each stratum of the given features."""
    keys = np.zeros(len(classes), np.int64)
    for grades in given:
        keys = keys * 257 + grades
    strata, found = np.unique(keys, return_inverse=True)[1], []
    for response in responses(classes):
        assert isinstance(response, YesOrNo)
        asked, yes = response.answers != 0, response.answers > 0
        rates = (np.bincount(strata, yes) / np.bincount(strata, asked).clip(1))[strata]
        found.append(Working(0.0, asked * (yes - rates), asked * rates * (1 - rates)))
    return found


@kernel
def _logistic(answers: NDArray[np.int8], predictor: Floats) -> tuple[float, Floats, Floats]:
    residuals, weights = np.zeros(len(answers)), np.zeros(len(answers))
    deviance, product = 0.0, 1.0
    for i in range(len(answers)):
        if answers[i]:
            odds = np.exp(min(-answers[i] * predictor[i], 30.0))  # against the answer given
            right = 1 / (1 + odds)
            residuals[i], weights[i] = answers[i] * odds * right, odds * right * right
            product *= 1 + odds  # One logarithm serves many records.
            if product > 1e200:
                deviance, product = deviance + 2 * np.log(product), 1.0
    return deviance + 2 * np.log(product), residuals, weights
