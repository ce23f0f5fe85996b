"""How well chosen features predict, by stratified K-fold cross-validation that goes by patient.

The score is the area under the ROC curve, which a rare outcome does not flatter. With many
classes it is the mean of each against the rest.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import ThreadpoolController

from stream_fs.model.opinion import CurvePoint, Pick
from stream_fs.opinions.points import to_points
from stream_fs.opinions.sampling import parts_by_patient, stratified
from stream_fs.opinions.screening import set_aside
from stream_fs.tally.sample import Sample

FOLDS = 5
CHANCE = 0.5

_MOST_RECORDS = 4_000
"""In a fold's training or test. AUC does not depend on the classes' shares, so rare ones stay."""
_NEGLIGIBLE = 0.002
_DIGITS = 5
_LOGISTIC = make_pipeline(
    StandardScaler(with_std=False), LogisticRegression(tol=2e-3, max_iter=1_000)
)
_THREADS = ThreadpoolController()


class Folds:
    """One split of a sample whose rows are in random order, so that sets are judged alike.

    All of a patient's records are in one fold. A record with several candidate labels, or of a
    class too small to be in every fold, may help to choose features. It neither trains the
    classifier nor tests it.
    """

    def __init__(self, sample: Sample, number: int = FOLDS, classifier: Any = None) -> None:
        self.sample, self._number = sample, number
        self._classifier = _LOGISTIC if classifier is None else classifier
        certain = sample.labels & (sample.labels.sum(axis=1, keepdims=True) == 1)
        self._folds = parts_by_patient(sample.patients, _numbered(certain), number)
        in_each = [certain[self._folds == fold].any(axis=0) for fold in range(number)]
        self._labels = certain[:, np.all(in_each, axis=0)]
        self._classes = _numbered(self._labels)
        self._columns: dict[str, NDArray[Any]] = {}

    @property
    def usable(self) -> bool:
        return self._labels.shape[1] > 1

    @cached_property
    def aside(self) -> frozenset[str]:
        """The features that the whole sample's screening sets aside."""
        return set_aside(self.sample)

    @cached_property
    def _aside_by_fold(self) -> list[frozenset[str]]:
        return [set_aside(part) for part in self.parts()]

    def parts(self) -> Iterator[Sample]:
        """The sample without each fold."""
        return (self.sample.take(self._folds != fold) for fold in range(self._number))

    def choose(self, select: Callable[[Sample, frozenset[str]], Sequence[Pick]]) -> list[list[str]]:
        """What `select` chooses without each fold, given what is set aside without it."""
        chosen = map(select, self.parts(), self._aside_by_fold)
        return [[pick.name for pick in picks] for picks in chosen]

    def scores(self, sets: Sequence[Sequence[str]], size: int | None = None) -> NDArray[np.float64]:
        """Each fold's score with its own set, or with that set's first `size` features."""
        # On fits this small, BLAS threads that share cores with a stream do little but wait.
        with _THREADS.limit(limits=1, user_api="blas"):
            return np.array([self._score(fold, names[:size]) for fold, names in enumerate(sets)])

    def by_size(self, sets: Sequence[Sequence[str]], most: int) -> dict[int, NDArray[np.float64]]:
        return {size: self.scores(sets, size) for size in sizes_up_to(most)}

    def _score(self, fold: int, names: Sequence[str]) -> float:
        if not names:
            return CHANCE
        known, held_out = self._classes > 0, self._folds == fold
        train, test = (
            rows[stratified(self._classes[rows], _MOST_RECORDS)]
            for rows in (np.flatnonzero(known & ~held_out), np.flatnonzero(known & held_out))
        )
        model = clone(self._classifier).fit(self._design(names, train), self._classes[train])
        predict = getattr(model, "predict_proba", None) or model.decision_function
        leanings = predict(self._design(names, test).astype(np.float64))
        if leanings.ndim == 1:
            leanings = np.column_stack([-leanings, leanings])
        return auc(self._labels[test], leanings.round(10))

    def _design(self, names: Sequence[str], rows: NDArray[np.int64]) -> NDArray[np.float32]:
        for name in set(names) - set(self._columns):
            self._columns[name] = _encoded(self.sample, self.sample.names.index(name))
        return np.hstack([self._columns[name][rows] for name in names], dtype=np.float32)


def _numbered(labels: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Each record's one class, from 1, or 0 if it has none."""
    return np.asarray(labels @ np.arange(1, labels.shape[1] + 1), np.int64)


def _encoded(sample: Sample, feature: int) -> NDArray[Any]:
    """A column for each level, and for a quantity one more, standardised. No label is used."""
    levels = sample.levels[:, feature]
    columns = levels[:, None] == levels[np.sort(np.unique(levels, return_index=True)[1])]
    (values,), (is_quantity,) = to_points(sample, [feature])
    if is_quantity and np.ptp(values) > 0:
        return np.column_stack([columns, (values - values.mean()) / values.std()])
    return columns


def auc(labels: NDArray[np.bool_], leanings: NDArray[np.float64]) -> float:
    """The chance that a record of a class leans to it more than another does, over the classes."""
    inside = labels.sum(axis=0)
    wins = (rankdata(leanings, axis=0) * labels).sum(axis=0) - inside * (inside + 1) / 2
    return float((wins / (inside * (len(labels) - inside))).mean())


def sizes_up_to(most: int) -> list[int]:
    """Where a curve is measured."""
    return [size for size in (*range(1, 11), 12, 15, 20, 30, 50, 100) if size < most] + [most]


def mean(scores: NDArray[np.float64]) -> float:
    return round(float(scores.mean()), _DIGITS)


def curve(by_size: dict[int, NDArray[np.float64]]) -> tuple[CurvePoint, ...]:
    return tuple(
        CurvePoint(size, mean(scores), round(_error(scores), _DIGITS))
        for size, scores in by_size.items()
    )


def sufficient_size(by_size: dict[int, NDArray[np.float64]]) -> int:
    """The smallest size that trails the best by no more than a standard error, fold for fold."""
    best = max(by_size.values(), key=mean)
    return min(
        size
        for size, scores in by_size.items()
        if mean(best - scores) <= max(_error(best - scores), _NEGLIGIBLE)
    )


def _error(scores: NDArray[np.float64]) -> float:
    return float(scores.std(ddof=1) / np.sqrt(len(scores)))
