"""A re-evaluator's choice of features, cross-validated and set beside the G² set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from stream_fs.blanket.g2 import status
from stream_fs.model.opinion import CurvePoint, Opinion, Pick, Reevaluator
from stream_fs.opinions import bn_rough, su_msu, validation
from stream_fs.opinions.sampling import shuffled
from stream_fs.opinions.validation import FOLDS, Folds
from stream_fs.stats.information import any_signal
from stream_fs.tally.sample import Sample

LONGEST_CURVE = 30
"""The most features that su-msu chooses when it is not told how many."""


class Choice(NamedTuple):
    picks: tuple[Pick, ...]
    score: float | None = None
    curve: tuple[CurvePoint, ...] = ()


def second_opinion(
    selector: Reevaluator,
    sample: Sample,
    g2_set: Sequence[str] | None = None,
    max_features: int | None = None,
    *,
    redundancy: su_msu.Redundancy = "outcome",
) -> Opinion:
    """What `selector` makes of a sample. su-msu chooses `max_features`, bn-rough no more."""
    folds, counts = Folds(sample.take(shuffled(sample))), sample.counts()
    if selector == "su-msu":
        ambiguous, (picks, score, curve) = 0, choose_by_su_msu(folds, max_features, redundancy)
    else:
        ambiguous = len(sample.labels) - counts.records
        picks, score, curve = _choose_by_bn_rough(folds, max_features)
    opinion = Opinion(
        selector,
        sample.target,
        status(counts, picks),
        counts.records + ambiguous,
        ambiguous,
        picks,
        score=score,
        curve=curve,
    )
    if g2_set is None:
        return opinion
    either, both = {*g2_set, *opinion.names}, set(g2_set) & set(opinion.names)
    held = sorted(set(g2_set) & set(sample.names))
    return replace(
        opinion,
        g2_features=tuple(g2_set),
        g2_score=validation.mean(folds.scores([held] * FOLDS)) if folds.usable else None,
        agreement=len(both) / len(either) if either else 1.0,
    )


def choose_by_su_msu(folds: Folds, size: int | None, redundancy: su_msu.Redundancy) -> Choice:
    """The first `size` features, or as many as the curve shows to be of use."""

    def select(part: Sample) -> tuple[Pick, ...]:
        return su_msu.rank(part.counts(), size or LONGEST_CURVE, redundancy, screened=not size)

    if not size and not (folds.usable and any_signal(folds.sample.counts())):
        return Choice(())
    picks = select(folds.sample)
    if not picks or not folds.usable:
        return Choice(picks)
    by_size = folds.by_size(folds.choose(select), len(picks))
    enough = len(picks) if size else validation.sufficient_size(by_size)
    return Choice(picks[:enough], validation.mean(by_size[enough]), validation.curve(by_size))


def _choose_by_bn_rough(folds: Folds, most: int | None) -> Choice:
    def select(part: Sample) -> tuple[Pick, ...]:
        return bn_rough.reduct(part, most).picks

    picks = select(folds.sample)
    if not picks or not folds.usable:
        return Choice(picks)
    sets = folds.choose(select)
    curve = validation.curve(folds.by_size(sets, len(picks)))
    return Choice(picks, validation.mean(folds.scores(sets)), curve)
