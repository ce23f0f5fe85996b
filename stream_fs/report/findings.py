"""Asks the engine everything that the page says about one outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stream_fs.counting.counts import Counts
from stream_fs.counting.sample import Sample
from stream_fs.engine import Engine
from stream_fs.opinion import REEVALUATORS, Opinion
from stream_fs.report import stability
from stream_fs.report.disclosure import Cells, coarse_scores, common_classes, fold, rounded
from stream_fs.report.rates import Panel, panels, percent
from stream_fs.results import Event, Feature, Reason
from stream_fs.selectors.opinions import SAMPLE_ROWS, second_opinion

_YES = {"1", "yes", "y", "true", "positive"}
_CONTENDER = 0.2
"""A feature outside the set is worth a mention if this share of half-samples selects it."""


@dataclass(frozen=True)
class KeyFeature:
    feature: Feature
    reason: Reason
    weight: float
    """Its share of the information that the set's members add."""
    steadiness: float
    """The share of half-samples that select it."""
    panels: Sequence[Panel]


@dataclass(frozen=True)
class Change:
    event: Event
    records: int
    """Rounded."""


@dataclass(frozen=True)
class Findings:
    event: Event
    records: int
    """Exact, but without the records of rare classes. Shown only through `about`."""
    shares: Mapping[str, float]
    """The common classes' shares in percent. Of two classes, only the one that counts as yes."""
    key_features: Sequence[KeyFeature]
    others: Sequence[Reason]
    contenders: Mapping[str, float]
    half: int
    """How many records each half-sample has."""
    changes: Sequence[Change]
    opinions: Sequence[Opinion]

    @property
    def leaks(self) -> list[str]:
        return [feature.name for feature in self.event.features if feature.suspected_leak]

    @property
    def score(self) -> float | None:
        """The G² set's cross-validated score."""
        return next((o.g2_score for o in self.opinions if o.g2_score is not None), None)


def gather(engine: Engine, target: str, history: Sequence[Event]) -> Findings:
    event = engine.events[target]
    reasons = {reason.name: reason for reason in engine.explain(target)}
    counts = engine.counts(target)
    totals = counts.margins()[counts.outcome]
    common = np.flatnonzero(common_classes(totals))
    labels = engine.labels(counts.outcome)
    classes = [labels[level] for level in common]
    shown = _classes_to_show(classes, totals[common])
    records = int(totals[common].sum())

    sample = engine.sample(target, stability.MOST_RECORDS)
    comparable = len(common) > 1
    chosen = stability.selection_shares(sample, engine.search) if comparable else {}

    def key_feature(feature: Feature) -> KeyFeature:
        index = counts.names.index(feature.name)
        levels = engine.labels(index)
        rates = []
        if comparable:
            table = fold(levels, _table(counts, index, (len(levels), len(totals)))[:, common])
            rates = panels(table, classes, shown, _bins(sample, feature.name, levels))
        weight = max(feature.information, 0) / (information or 1)
        return KeyFeature(
            feature, reasons[feature.name], weight, chosen.get(feature.name, 0), rates
        )

    information = sum(max(feature.information, 0) for feature in event.features)
    return Findings(
        event,
        records,
        {classes[index]: percent(totals[common[index]] / records) for index in shown},
        sorted(map(key_feature, event.features), key=lambda key: -key.weight),
        [reason for name, reason in reasons.items() if name not in event.names],
        {
            name: share
            for name, share in sorted(chosen.items(), key=lambda item: (-item[1], item[0]))
            if name not in event.names and share >= _CONTENDER
        },
        min(len(sample.levels), records) // 2,
        [
            Change(past, rounded(past.records - (event.records - records)))
            for past in history
            if past.target == target
        ],
        _opinions(engine, event, coarse_scores(totals[common])) if comparable else [],
    )


def _classes_to_show(classes: Sequence[str], totals: Cells) -> list[int]:
    """Of two classes the rate of one says it all: the one that means yes, or else the rarer."""
    if len(classes) != 2:
        return list(range(len(classes))) if len(classes) > 2 else []
    return [min(range(2), key=lambda i: (classes[i].lower() not in _YES, totals[i]))]


def _table(counts: Counts, feature: int, shape: tuple[int, int]) -> Cells:
    levels, records = counts.table([feature, counts.outcome])
    cells = np.zeros(shape, np.int64)
    cells[levels[:, 0], levels[:, 1]] = records
    return cells


def _bins(sample: Sample, name: str, labels: Sequence[str]) -> set[str]:
    """The labels of a feature's levels that are ranges of a number."""
    column = sample.names.index(name)
    if not sample.numeric[column]:
        return set()
    numbers = sample.numbers[:, sample.numeric[:column].sum()]
    return {labels[level] for level in np.unique(sample.levels[~np.isnan(numbers), column])}


def _opinions(engine: Engine, event: Event, coarse: bool) -> list[Opinion]:
    opinions = [
        second_opinion(selector, engine.sample(event.target, SAMPLE_ROWS), event.names)
        for selector in REEVALUATORS
    ]
    return [_round_scores(opinion, coarse) for opinion in opinions]


def _round_scores(opinion: Opinion, coarse: bool) -> Opinion:
    def shown(score: float | None, size: int) -> float | None:
        return None if score is None else round(score, 1 if coarse and size == 1 else 2)

    return replace(
        opinion,
        score=shown(opinion.score, len(opinion.features)),
        g2_score=shown(opinion.g2_score, len(opinion.g2_features or ())),
        curve=tuple(
            replace(point, score=round(point.score, 3), error=round(point.error, 3))
            for point in opinion.curve
            if point.size > 1 or not coarse
        ),
    )
