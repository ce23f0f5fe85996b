"""The G² selector as a scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from stream_fs.engine import Engine
from stream_fs.estimators.base import TARGET, Selector
from stream_fs.model.errors import python_names
from stream_fs.model.phrases import listed
from stream_fs.model.results import Feature, Reason, Status
from stream_fs.model.settings import Search


class CausalSelector(Selector):
    """Selects the outcome's Markov blanket: the features that leave the others nothing to add.

    A fitted selector holds the records, so that it can go on with `partial_fit` and `explain`.
    Treat a pickle of it as you would the data.

    Parameters
    ----------
    alpha : the chance of selecting any feature that adds nothing.
    max_features : the most features to select.
    min_information : the least that a feature must add, in nats.
    categorical : whether every number is a category, not a quantity.
    classic : whether to use Inter-IAMB as published (Tsamardinos et al. 2003), with no repairs.

    Attributes
    ----------
    selected_ : the selected features' names.
    features_ : their evidence, strongest first.
    status_ : `ok`, `too_few_records`, `constant_outcome` or `nothing_found`.
    without_leaks_ : the set that is found without the suspected leaks, if there are any.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(2000, 5))
    >>> CausalSelector().fit(X, X[:, 1] + X[:, 3] > 0).get_feature_names_out().tolist()
    ['x1', 'x3']
    """

    engine_: Engine

    def __init__(
        self,
        *,
        alpha: float = 0.05,
        max_features: int | None = None,
        min_information: float = 0.0,
        categorical: bool = False,
        classic: bool = False,
    ) -> None:
        self.alpha = alpha
        self.max_features = max_features
        self.min_information = min_information
        self.categorical = categorical
        self.classic = classic

    @python_names()
    def partial_fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Count more records and reselect, starting from the present set."""
        first = not hasattr(self, "engine_")
        engine = self._engine() if first else self.engine_
        self._set_search(engine)
        changes = engine.process(self._read(X, y, groups, engine.reading, reset=first))
        self.engine_ = engine
        if changes:
            self._keep(changes[0].names)
        return self

    @property
    def features_(self) -> tuple[Feature, ...]:
        return self.engine_.events[TARGET].features

    @property
    def status_(self) -> Status:
        return self.engine_.latest[TARGET].status

    @property
    def without_leaks_(self) -> tuple[str, ...] | None:
        return self.engine_.latest[TARGET].without_leaks

    def explain(self) -> list[Reason]:
        """Why each feature is selected, or is not."""
        check_is_fitted(self)
        return self.engine_.explain(TARGET)

    def _select(self, engine: Engine, target: str) -> Sequence[str]:
        self._set_search(engine)
        self.engine_ = engine
        (event,) = engine.select()
        if leaks := event.suspected_leaks:
            warnings.warn(
                f"Suspected leak: {listed(leaks)}. A column that is filled in after the outcome "
                "hides its causes. Drop it, or see without_leaks_.",
                stacklevel=4,
            )
        return event.names

    def _set_search(self, engine: Engine) -> None:
        selector = "g2-classic" if self.classic else "g2"
        wanted: Any = (selector, self.alpha, self.max_features, self.min_information)
        if wanted != tuple(vars(engine.search).values()):  # Checking them takes a while.
            engine.search = Search(*wanted)
