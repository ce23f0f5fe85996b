"""The BN-rough selector as a scikit-learn estimator."""

from collections.abc import Hashable, Sequence
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stream_fs.blanket.g2 import status
from stream_fs.cells.batch import LISTED, payloads
from stream_fs.cells.values import USUAL, folded, read_value
from stream_fs.estimators.base import TARGET, Selector, check_count
from stream_fs.model.errors import python_names
from stream_fs.opinions.bn_rough import MOST_RECORDS, reduct
from stream_fs.opinions.neighbourhoods import approximations
from stream_fs.opinions.sampling import shuffled
from stream_fs.opinions.screening import set_aside

_LISTS = (list, tuple, set, frozenset, np.ndarray)


class BnRoughSelector(Selector):
    """Selects features that keep records of different classes apart, by a neighbourhood rough set.

    An entry of y may be a list or set of candidate labels, of which one is true. A naive Bayes
    network then says how likely each is, and the record takes the likeliest.

    Parameters
    ----------
    max_features : the most features to select.
    max_records : above this many records, neighbourhoods are formed in a seeded, stratified
        sample. None uses all, in time that grows with their square.
    categorical : whether every number is a category, not a quantity.

    Attributes
    ----------
    selected_ : the selected features' names, in the order in which they were chosen.
    scores_ : the significance that each had when it was chosen, in nats.
    classes_ : the labels, in order.
    label_confidence_ : records by `classes_`. A row sums to 1, or is NaN if y has no label for it.
    rows_ : the rows of X among which neighbourhoods were formed.
    lower_approximation_, upper_approximation_ : `rows_` by `classes_`. Whether a record's
        neighbourhood lies wholly in the class, and whether it touches the class.
    dependency_ : the share of `rows_` that are in some lower approximation.
    radius_ : the neighbourhoods' radius, δ.
    status_ : `ok`, `too_few_records`, `constant_outcome` or `nothing_found`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 5))
    >>> y = ["viral" if value > 0 else "bacterial" for value in X[:, 2]]
    >>> y[0], y[1] = ["viral", "bacterial"], ["viral", "bacterial"]
    >>> selector = BnRoughSelector().fit(X, y)
    >>> selector.selected_
    ('x2',)
    >>> selector.classes_[selector.label_confidence_[:2].argmax(axis=1)].tolist()
    ['viral', 'viral']
    """

    def __init__(
        self,
        *,
        max_features: int | None = None,
        max_records: int | None = MOST_RECORDS,
        categorical: bool = False,
    ) -> None:
        self.max_features = max_features
        self.max_records = max_records
        self.categorical = categorical

    @python_names()
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Select from X. Each entry of y is a label or several candidates, paired by position."""
        check_count("max_features", self.max_features, least=1)
        check_count("max_records", self.max_records, least=2)
        engine = self._engine()
        batch = self._read(X, y, groups, engine.reading, reset=True)
        engine.add(batch)
        sample = engine.sample(TARGET)
        order = shuffled(sample)
        found = reduct(sample.take(order), self.max_features, self.max_records, set_aside(sample))
        self._keep([pick.name for pick in found.picks])
        self.scores_ = np.array([pick.score for pick in found.picks])
        self.status_ = status(engine.counts(TARGET), found.picks)

        outcomes = batch.cells[:, -1].astype(np.float64)
        known = ~np.isnan(outcomes) & ~np.isin(outcomes, list(engine.unknown_outcomes(TARGET)))
        rows = np.flatnonzero(known | (payloads(outcomes) >= LISTED))[order]
        self.classes_, columns = _as_given(sample.classes, y)
        self.label_confidence_ = np.full((len(batch), len(columns)), np.nan)
        self.label_confidence_[rows] = found.confidence[:, columns]

        by_row = np.argsort(rows[found.rows])
        lower, upper = approximations(found.values, found.classes, len(columns), found.radius)
        self.lower_approximation_ = lower[by_row][:, columns]
        self.upper_approximation_ = upper[by_row][:, columns]
        self.rows_, self.radius_ = rows[found.rows][by_row], found.radius
        self.dependency_ = float(lower.any(axis=1).mean())
        return self


def _as_given(classes: Sequence[str], y: Any) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """The caller's own labels for the engine's classes, sorted, and the class of each.

    The bins of a continuous outcome are none of the caller's labels, and stay as they are.
    """
    entries = y if isinstance(y, list | tuple) else np.ravel(np.asarray(y)).tolist()
    lists = (entry if isinstance(entry, _LISTS) else (entry,) for entry in entries)
    given = {_meaning(label): label for label in dict.fromkeys(chain.from_iterable(lists))}
    if not all(_meaning(name) in given for name in classes):
        return np.array(classes, object), np.arange(len(classes))
    labels = [given[_meaning(name)] for name in classes]
    words = [isinstance(label, str) for label in labels]
    order = np.array(sorted(range(len(labels)), key=lambda k: (words[k], labels[k])))
    return np.array(labels, object if any(words) else None)[order], order


def _meaning(label: Any) -> Hashable:
    meaning = read_value(label, USUAL)
    return meaning if isinstance(meaning, tuple) else folded(meaning)
