"""A re-evaluator's choice of features, cross-validated and set beside the G² set."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from stream_fs.blanket.g2 import status
from stream_fs.blanket.search import select_once
from stream_fs.model.opinion import CurvePoint, Opinion, Pick, Reevaluator
from stream_fs.model.settings import Search
from stream_fs.opinions import bn_rough, su_msu, validation
from stream_fs.opinions.sampling import shuffled
from stream_fs.opinions.screening import has_signal
from stream_fs.opinions.validation import Folds
from stream_fs.tally.sample import Sample

LONGEST_CURVE = 30
"""The most features that su-msu chooses when it is not told how many."""


class Choice(NamedTuple):
    picks: tuple[Pick, ...]
    score: float | None = None
    curve: tuple[CurvePoint, ...] = ()


class Comparison:
    """One sample's folds, and the main search's score on them, which the re-evaluators share."""

    def __init__(self, sample: Sample, search: Search, g2_set: Sequence[str] | None = None) -> None:
        self._sample, self._search, self._g2_set = sample, search, g2_set

    @cached_property
    def _folds(self) -> Folds:
        return Folds(self._sample.take(shuffled(self._sample)))

    @cached_property
    def g2_sets(self) -> list[list[str]]:
        """What the main search selects without each fold."""
        parts = self._folds.parts() if self._folds.usable else ()
        sets = (select_once(part.study(), self._search) for part in parts)
        return [sorted(self._sample.names[feature] for feature in features) for features in sets]

    @cached_property
    def g2_score(self) -> float | None:
        return validation.mean(self._folds.scores(self.g2_sets)) if self.g2_sets else None

    def opinion(self, selector: Reevaluator, redundancy: su_msu.Redundancy = "outcome") -> Opinion:
        """su-msu chooses the search's `max_features`, and bn-rough no more than that."""
        sample, counts, most = self._sample, self._sample.counts(), self._search.max_features
        if selector == "su-msu":
            ambiguous, (picks, score, curve) = 0, choose_by_su_msu(self._folds, most, redundancy)
        else:
            ambiguous = len(sample.labels) - counts.records
            picks, score, curve = _choose_by_bn_rough(self._folds, most)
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
        if self._g2_set is None:
            return opinion
        either, both = {*self._g2_set, *opinion.names}, set(self._g2_set) & set(opinion.names)
        return replace(
            opinion,
            g2_features=tuple(self._g2_set),
            g2_score=self.g2_score,
            agreement=len(both) / len(either) if either else 1.0,
        )


def choose_by_su_msu(folds: Folds, size: int | None, redundancy: su_msu.Redundancy) -> Choice:
    """The first `size` features, or as many as the curve shows to be of use."""

    def select(part: Sample, aside: frozenset[str]) -> tuple[Pick, ...]:
        most = size or LONGEST_CURVE
        return su_msu.rank(part.counts(), most, redundancy, screened=not size, aside=aside)

    if not size and not (folds.usable and has_signal(folds.sample, folds.aside)):
        return Choice(())
    picks = select(folds.sample, folds.aside)
    if not picks or not folds.usable:
        return Choice(picks)
    by_size = folds.by_size(folds.choose(select), len(picks))
    enough = len(picks) if size else validation.sufficient_size(by_size)
    return Choice(picks[:enough], validation.mean(by_size[enough]), validation.curve(by_size))


def _choose_by_bn_rough(folds: Folds, most: int | None) -> Choice:
    def select(part: Sample, aside: frozenset[str]) -> tuple[Pick, ...]:
        return bn_rough.reduct(part, most, aside=aside).picks

    picks = select(folds.sample, folds.aside)
    if not picks or not folds.usable:
        return Choice(picks)
    sets = folds.choose(select)
    curve = validation.curve(folds.by_size(sets, len(picks)))
    return Choice(picks, validation.mean(folds.scores(sets)), curve)
