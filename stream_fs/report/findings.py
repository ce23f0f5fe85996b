"""Asks the engine everything that the page says about one outcome."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stream_fs.engine import Engine
from stream_fs.model.opinion import REEVALUATORS, SAMPLE_ROWS, CurvePoint, Opinion
from stream_fs.model.phrases import label_order
from stream_fs.model.results import Event, Feature, Reason
from stream_fs.model.settings import Column
from stream_fs.opinions.opinions import second_opinion
from stream_fs.report import stability
from stream_fs.report.disclosure import Cells, coarse_scores, common_classes, fold, rounded
from stream_fs.report.rates import Panel, panels, percent
from stream_fs.stats.counts import Counts
from stream_fs.tally.sample import Sample

_YES = {"1", "yes", "y", "true", "positive"}
_CONTENDER = 0.2
"""A feature outside the set is worth a mention if this share of half-samples selects it."""


@dataclass(frozen=True)
class KeyFeature:
    feature: Feature
    reason: Reason
    weight: float
    """Its share of the members' evidence, -log p. With full strata that is its share of their
    information, and unlike that it does not fade to nothing when strata are thin."""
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
    coarse: bool
    """Whether the score of one feature alone could reveal a small count."""

    @property
    def leaks(self) -> list[str]:
        return [feature.name for feature in self.event.features if feature.suspected_leak]

    @property
    def score(self) -> float | None:
        """The G² set's cross-validated score."""
        return next((o.g2_score for o in self.opinions if o.g2_score is not None), None)

    def scale(self, key: KeyFeature) -> float:
        """Where a feature's charts end. Charts of one class share it, to be comparable."""
        keys = self.key_features if len(self.shares) == 1 else [key]
        rates = [rate for other in keys for panel in other.panels for rate in panel.rates]
        return max(min(rate.high, 1.25 * rate.most) for rate in rates)

    @property
    def has_ranges(self) -> bool:
        every = (r for key in self.key_features for panel in key.panels for r in panel.rates)
        return any(rate.least < rate.most for rate in every)

    def may_show(self, size: int) -> bool:
        """Whether the score of a set of this size may be shown as it is."""
        return size > 1 or not self.coarse

    def curve(self, opinion: Opinion) -> list[CurvePoint]:
        return [point for point in opinion.curve if self.may_show(point.size)]

    def auc(self, score: float | None, size: int) -> str:
        if score is None or not size:
            return "n/a"
        return f"{score:.2f}" if self.may_show(size) else "withheld"


def gather(engine: Engine, target: str, history: Sequence[Event]) -> Findings:
    event = engine.events[target]
    reasons = {reason.name: reason for reason in engine.explain(target)}
    counts = engine.counts(target)
    totals = counts.crosstabs()[counts.outcome].sum(axis=1)
    labels = engine.labels(counts.outcome)
    common = [level for level in _in_order(labels, ()) if common_classes(totals)[level]]
    classes = [labels[level] for level in common]
    shown = _classes_to_show(classes, totals[common])
    positive = engine.reading.columns.get(target, Column()).positive or engine.reading.positive
    if positive and shown:
        classes[shown[0]] = "” or “".join(positive)
    records = int(totals[common].sum())

    sample = _sample(engine, target, stability.MOST_RECORDS)
    comparable = len(common) > 1
    chosen = stability.selection_shares(sample, engine.search) if comparable else {}

    def key_feature(feature: Feature) -> KeyFeature:
        index = counts.names.index(feature.name)
        levels = engine.labels(index)
        rates = []
        if comparable:
            bins = _bins(sample, feature.name, levels)
            rows = _in_order(levels, bins)
            cells = _table(counts, index, (len(levels), len(totals)))[np.ix_(rows, common)]
            rates = panels(fold([levels[row] for row in rows], cells), classes, shown, bins)
        weight = feature.log10_p / evidence
        return KeyFeature(
            feature, reasons[feature.name], weight, chosen.get(feature.name, 0), rates
        )

    evidence = sum(feature.log10_p for feature in event.features) or -1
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
        _opinions(engine, event) if comparable else [],
        comparable and coarse_scores(totals[common]),
    )


def _sample(engine: Engine, target: str, most: int) -> Sample:
    sample = engine.sample(target, most)
    common = sample.labels[:, common_classes(sample.labels.sum(axis=0))]
    return sample.take(np.flatnonzero(common.any(axis=1)))


def _classes_to_show(classes: Sequence[str], totals: Cells) -> list[int]:
    """Of two classes the rate of one says it all: the one that means yes, or else the rarer."""
    if len(classes) != 2:
        return list(range(len(classes))) if len(classes) > 2 else []
    return [min(range(2), key=lambda i: (classes[i].lower() not in _YES, totals[i]))]


def _in_order(labels: Sequence[str], bins: Collection[str]) -> list[int]:
    """Levels, with bins first. The engine's order of words differs from run to run."""
    words = sorted(set(labels) - set(bins), key=label_order)
    rank = {word: place for place, word in enumerate(words)}
    return sorted(range(len(labels)), key=lambda level: rank.get(labels[level], -1))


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


def _opinions(engine: Engine, event: Event) -> list[Opinion]:
    sample = _sample(engine, event.target, SAMPLE_ROWS)
    return [second_opinion(selector, sample, event.names) for selector in REEVALUATORS]
