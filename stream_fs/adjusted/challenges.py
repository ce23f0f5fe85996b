"""Which members may be mere proxies of others, and the terms that would show them to be."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

import numpy as np

from stream_fs.adjusted.model import Trial
from stream_fs.adjusted.pairs import Pair
from stream_fs.adjusted.surrogates import surrogates
from stream_fs.adjusted.terms import TIME, Term
from stream_fs.kernels.arrays import Floats, Levels

if TYPE_CHECKING:
    from stream_fs.adjusted.adjustment import Adjustment

_MOST_CHALLENGES = 4
_MOST_PAIRS = 3
_FAINT = 0.3
"""A member that keeps less of its crude effect than this may live on the model's errors."""
_SHARED = 0.75
"""One that keeps less than this is predicted from the few members that say most of it."""
_MOST_PREDICTORS, _PREDICTS = 6, 0.1
_CARRIED, _CARRIED_BY_ONE = 0.2, 0.03
"""Shares of a member's score: what other features must carry to be suspected, and each pair."""
_NARROW = 0.1
"""A narrow grade has less than this share of the records."""
_STEPS = 16


class Challenger:
    """It tries nothing twice, and each member only a few times."""

    def __init__(self, adjustment: "Adjustment") -> None:
        self._set = adjustment
        self._challenges = Counter[int]()
        self._attempts: set[tuple[object, ...]] = set()

    def terms(self) -> list[Term]:
        """New terms for the model as it is fitted now."""
        return [
            term
            for feature, pairs in self._pairs_of_others()
            if self._challenges[feature] < _MOST_CHALLENGES
            for term in self._to(feature, self._set.trial(feature), pairs)
        ]

    def _to(self, feature: int, trial: Trial, pairs: Collection[Pair]) -> Iterator[Term]:
        model, kept = self._set.model, self._set.model.share_kept(*trial, self._set.crude)
        drifting = (self._set.order.changing - self._set.order.sorted_by) & self._set.members.keys()
        if kept < _FAINT:
            joint = {member for pair in pairs for member in pair}
            yield from self._within_a_grade(feature, trial)
        else:
            joint = self._carriers(trial, pairs)
        if kept < _SHARED:
            said = model.predictors(*trial)
            most = said.most_common(_MOST_PREDICTORS)
            joint |= {other for other, share in most if share > _PREDICTS * said.total()}
        if len(trial.term.features) > 1 and feature in drifting:
            joint |= {*trial.term.features, TIME} - {feature}
        elif joint & drifting:
            joint.add(TIME)
        attempt = (trial.term.features, *sorted(joint))
        if not joint - {TIME} or attempt in self._attempts:
            return
        self._attempts.add(attempt)
        self._challenges[feature] += 1
        terms = [self._set.time[0] if f == TIME else self._set.single(f) for f in sorted(joint)]
        values = model.shape(*trial)[trial.term.grades]
        direction, residuals = model.direction(*trial)
        least = (_CARRIED_BY_ONE if kept < _FAINT else _CARRIED) * (direction @ residuals)
        for term, predicted in surrogates(self._set.records, terms, values):
            if predicted @ residuals > least:
                yield term

    def _within_a_grade(self, feature: int, trial: Trial) -> Iterator[Term]:
        """A threshold may cut through one grade of a number. There, and only there, a proxy tells
        on which side a record lies. So it gets a coefficient there, which counts for the number."""
        direction, residuals = self._set.model.direction(*trial)
        scores = direction * residuals
        for other in self._set.members:
            grades, counts = self._set.records.grades[other], self._set.records.counts(other)
            numbers = len(self._set.records.scales[other].numbers)
            shares = np.bincount(grades, scores, len(counts))[:numbers] / (scores.sum() or np.inf)
            for at in np.flatnonzero(
                (shares > _CARRIED) & (counts[:numbers] < _NARROW * len(grades))
            ):
                if other != feature and (attempt := (feature, (other, at))) not in self._attempts:
                    self._attempts.add(attempt)
                    shape = self._set.model.shape(*trial)[trial.term.grades]
                    steps = np.where(grades == at, 1 + np.floor((shape + 1) / 2 * (_STEPS - 1)), 0)
                    basis = np.append(0, np.linspace(-3, 3, _STEPS))[:, None]
                    yield Term((other,), steps.astype(np.uint8), basis, np.zeros((len(basis), 0)))

    def _pairs_of_others(self) -> Iterator[tuple[int, set[Pair]]]:
        """For each member: the pairs of others that are fitted, or that would show without it."""
        members = list(self._set.members)
        if len(members) < 2:
            return
        products = self._set.screen.without_each(
            members, self._set.model, list(map(self._set.terms_of, members))
        )
        for feature, found in zip(members, products, strict=True):
            pairs = {pair for pair in self._set.pairs if feature not in pair}
            for at in np.argsort(-found, axis=None)[:_MOST_PAIRS]:
                if found.flat[at] > 4 + 2 * math.log(len(members)):
                    first, second = sorted(members[k] for k in divmod(at, len(members)))
                    pairs.add((first, second))
            yield feature, pairs

    def _carriers(self, trial: Trial, pairs: Collection[Pair]) -> set[int]:
        """Trees are costly, so some pairs' coarse grids must first carry part of the score."""
        if not pairs:
            return set()
        score = self._set.model.direction(*trial)
        shares = {pair: _carried(*score, self._set.shapes.cells(*pair)) for pair in pairs}
        pairs = [pair for pair in pairs if shares[pair] > _CARRIED_BY_ONE]
        is_enough = sum(shares[pair] for pair in pairs) > _CARRIED
        return {feature for pair in pairs for feature in pair} if is_enough else set()


def _carried(direction: Floats, residuals: Floats, cells: Levels) -> float:
    """How much of the score along a direction is left when it is averaged within each cell."""
    means = np.bincount(cells, direction) / np.bincount(cells).clip(1)
    return float(means @ np.bincount(cells, residuals) / (direction @ residuals or math.inf))
