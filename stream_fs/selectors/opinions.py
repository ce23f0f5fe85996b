"""A re-evaluator's choice of features, cross-validated and set beside the G² set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stream_fs.counting.sample import Sample
from stream_fs.opinion import Opinion, Pick, Reevaluator
from stream_fs.results import Status
from stream_fs.selectors import bn_rough, su_msu, validation
from stream_fs.selectors.sampling import shuffled
from stream_fs.selectors.validation import FOLDS, Folds

SAMPLE_ROWS = 50_000
"""The most records that the service, the commands and the report give to a re-evaluator."""
LONGEST_CURVE = 30
"""The most features that su-msu chooses when it is not told how many."""
FEWEST_RECORDS = 20

_ALPHA = 0.01


def second_opinion(
    selector: Reevaluator,
    sample: Sample,
    g2_set: Sequence[str] | None = None,
    max_features: int | None = None,
    *,
    redundancy: su_msu.Redundancy = "outcome",
    folds: int = FOLDS,
    classifier: Any = None,
) -> Opinion:
    """What `selector` makes of a sample. su-msu chooses `max_features`, bn-rough no more."""
    sample = sample.take(shuffled(sample))
    split = Folds(sample, folds, classifier)
    ambiguous = int((sample.labels.sum(axis=1) > 1).sum())
    if selector == "su-msu":
        sample, ambiguous = sample.take(sample.labels.sum(axis=1) == 1), 0
    opinion = Opinion(selector, sample.target, _status(sample), len(sample.labels), ambiguous)
    if opinion.status == "ok" and selector == "su-msu":
        opinion = _su_msu(opinion, sample, split, max_features, redundancy)
    elif opinion.status == "ok":
        opinion = _bn_rough(opinion, sample, split, max_features)
    if opinion.status == "ok" and not opinion.features:
        opinion = replace(opinion, status="nothing_found")
    if g2_set is None:
        return opinion
    either, both = {*g2_set, *opinion.names}, set(g2_set) & set(opinion.names)
    held = sorted(set(g2_set) & set(sample.names))
    return replace(
        opinion,
        g2_features=tuple(g2_set),
        g2_score=validation.mean(split.scores([held] * folds)) if split.usable else None,
        agreement=len(both) / len(either) if either else 1.0,
    )


def _status(sample: Sample) -> Status:
    if len(sample.labels) < FEWEST_RECORDS:
        return "too_few_records"
    return "ok" if sample.labels.any(axis=0).sum() > 1 else "constant_outcome"


def _su_msu(
    opinion: Opinion, sample: Sample, split: Folds, size: int | None, redundancy: su_msu.Redundancy
) -> Opinion:
    def select(part: Sample) -> Sequence[Pick]:
        return su_msu.rank(part.counts(), size or LONGEST_CURVE, redundancy)

    if not size and not split.usable:
        return replace(opinion, status="too_few_records")
    picks = select(sample) if size or _any_signal(sample) else ()
    if not picks or not split.usable:
        return replace(opinion, features=tuple(picks))
    sets = split.choose(select)
    by_size = {size: split.scores(sets, size) for size in validation.sizes_up_to(len(picks))}
    size = len(picks) if size else validation.sufficient_size(by_size)
    curve = tuple(validation.point(*scored) for scored in by_size.items())
    score = validation.mean(by_size[size])
    return replace(opinion, features=tuple(picks[:size]), curve=curve, score=score)


def _any_signal(sample: Sample) -> bool:
    """Whether any feature is tied to the outcome. A curve of pure noise has a best point too."""
    counts = sample.counts()
    log_p = counts.tests(counts.outcome, ()).log_p[counts.candidates]
    return len(log_p) > 0 and log_p.min() < np.log(_ALPHA / len(log_p))


def _bn_rough(opinion: Opinion, sample: Sample, split: Folds, most: int | None) -> Opinion:
    def select(part: Sample) -> Sequence[Pick]:
        return bn_rough.reduct(part, most).picks

    picks = tuple(select(sample))
    if not picks or not split.usable:
        return replace(opinion, features=picks)
    sets = split.choose(select)
    sizes = validation.sizes_up_to(len(picks))
    curve = tuple(validation.point(size, split.scores(sets, size)) for size in sizes)
    return replace(opinion, features=picks, curve=curve, score=validation.mean(split.scores(sets)))
