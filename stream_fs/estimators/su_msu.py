"""The SU/MSU selector as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stream_fs.blanket.g2 import status
from stream_fs.engine import Engine
from stream_fs.estimators.base import Selector, check_count
from stream_fs.model.errors import SettingsError
from stream_fs.model.opinion import SAMPLE_ROWS
from stream_fs.opinions.opinions import Choice, choose_by_su_msu
from stream_fs.opinions.sampling import shuffled
from stream_fs.opinions.screening import set_aside
from stream_fs.opinions.su_msu import REDUNDANCIES, Redundancy, rank
from stream_fs.opinions.validation import FOLDS, Folds


class SuMsuSelector(Selector):
    """Selects features that tell much about the outcome and little that others already tell.

    Each is scored by its symmetric uncertainty (SU) with the outcome, less its redundancy with
    those chosen before it. Records with several candidate labels are passed over.

    Parameters
    ----------
    max_features : how many features to select. By default the cross-validation curve decides.
    redundancy : `outcome` counts only what two features both tell about the outcome. `joint` is
        the multivariate symmetric uncertainty (MSU) of a feature and all those chosen.
    cv : the number of folds. By default 5, or no cross-validation if `max_features` is given.
    classifier : the scikit-learn classifier that it fits. By default logistic regression.
    categorical : whether every number is a category, not a quantity.

    Attributes
    ----------
    selected_ : the selected features' names, in the order in which they were chosen.
    scores_ : what each scored when it was chosen.
    curve_ : AUC against the number of features, with selection inside each fold.
    status_ : `ok`, `too_few_records`, `constant_outcome` or `nothing_found`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(2000, 5))
    >>> SuMsuSelector().fit(X, 2 * X[:, 3] + X[:, 1] > 0).selected_
    ('x3', 'x1')
    """

    def __init__(
        self,
        *,
        max_features: int | None = None,
        redundancy: Redundancy = "outcome",
        cv: int | None = None,
        classifier: Any = None,
        categorical: bool = False,
    ) -> None:
        self.max_features = max_features
        self.redundancy = redundancy
        self.cv = cv
        self.classifier = classifier
        self.categorical = categorical

    def _select(self, engine: Engine, target: str) -> Sequence[str]:
        check_count("max_features", self.max_features, least=1)
        check_count("cv", self.cv, least=2)
        if self.redundancy not in REDUNDANCIES:
            raise SettingsError(f"redundancy is {' or '.join(map(repr, REDUNDANCIES))}.")
        sample, validated = engine.sample(target, SAMPLE_ROWS), Choice(())
        if self.cv or not self.max_features:
            folds = Folds(sample.take(shuffled(sample)), self.cv or FOLDS, self.classifier)
            validated = choose_by_su_msu(folds, self.max_features, self.redundancy)
        counts = engine.counts(target)
        size = self.max_features or len(validated.picks)
        picks = rank(
            counts, size, self.redundancy, screened=not self.max_features, aside=set_aside(sample)
        )
        self.scores_ = np.array([pick.score for pick in picks])
        self.curve_, self.status_ = validated.curve, status(counts, picks)
        return [pick.name for pick in picks]
