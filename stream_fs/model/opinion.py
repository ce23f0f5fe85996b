"""What a re-evaluator reports, as plain values. Importing this loads no kernels."""

from dataclasses import dataclass
from typing import Literal, get_args

from stream_fs.model.results import Published, Status

Reevaluator = Literal["su-msu", "bn-rough"]
REEVALUATORS: tuple[Reevaluator, ...] = get_args(Reevaluator)
SAMPLE_ROWS = 50_000
"""The most records that the service, the commands and the report give to a re-evaluator."""


@dataclass(frozen=True)
class Pick:
    """A chosen feature and what it scored when it was chosen."""

    name: str
    score: float
    """For su-msu, its SU less its redundancy. For bn-rough, its significance."""


@dataclass(frozen=True)
class CurvePoint:
    """How well the first `size` features predict, when they are chosen inside each fold."""

    size: int
    score: float
    error: float
    """The standard error of `score` over the folds."""


@dataclass(frozen=True)
class Opinion(Published):
    """A second opinion on an outcome's key features. It never changes the G² set."""

    selector: Reevaluator
    target: str
    status: Status
    records: int
    """How many records it looked at: a sample of them, if there are very many."""
    ambiguous: int = 0
    """How many of those have several candidate labels. Always 0 for su-msu."""
    features: tuple[Pick, ...] = ()
    """In the order in which they were chosen."""
    metric: Literal["auc"] = "auc"
    """Area under the ROC curve: 0.5 is chance. For many classes, the mean of each against rest."""
    score: float | None = None
    """Cross-validated, with selection inside each fold. None if the records are too few."""
    curve: tuple[CurvePoint, ...] = ()
    g2_features: tuple[str, ...] | None = None
    """The G² set that it was compared with, if any."""
    g2_score: float | None = None
    """The main search's score on the same folds, with selection inside each."""
    agreement: float | None = None
    """The features in both sets, as a share of those in either (Jaccard). 1 if both are empty."""
