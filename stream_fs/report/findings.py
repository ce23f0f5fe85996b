"""Asks the engine everything that the page says about one outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from stream_fs.engine import Engine
from stream_fs.model.opinion import REEVALUATORS, SAMPLE_ROWS, CurvePoint, Opinion
from stream_fs.model.phrases import interval, label_order
from stream_fs.model.results import Event, Feature, Reason
from stream_fs.model.settings import Column
from stream_fs.opinions.opinions import Comparison
from stream_fs.report import stability
from stream_fs.report.disclosure import (
    Cells,
    coarse_scores,
    common_classes,
    fold,
    may_show_effect,
    rounded,
)
from stream_fs.report.levels import Cohort
from stream_fs.report.medians import Medians
from stream_fs.report.rates import Panel, Rate, panels, percent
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
    numeric: bool
    """Whether the outcome is a number. Its classes are then its quartiles."""
    median: Rate | None
    by_patient: bool
    """Whether any patient has several records."""
    key_features: Sequence[KeyFeature]
    others: Sequence[Reason]
    intervals: Mapping[str, str]
    """The 95% interval of each other feature's effect, where it may be shown."""
    contenders: Mapping[str, float]
    half: int
    """How many records each half-sample has."""
    changes: Sequence[Change]
    opinions: Sequence[Opinion]
    scored_size: int
    """The usual size of the sets that `score` is of."""
    coarse: bool
    """Whether the score of one feature alone could reveal a small count."""

    @property
    def leaks(self) -> list[str]:
        """Those in the set, and then their twins outside it."""
        inside = [feature.name for feature in self.event.features if feature.suspected_leak]
        return list(dict.fromkeys([*inside, *self.event.suspected_leaks]))

    @property
    def score(self) -> float | None:
        """The main search's cross-validated score."""
        return next((o.g2_score for o in self.opinions if o.g2_score is not None), None)

    def scale(self, key: KeyFeature) -> tuple[float, float]:
        """A feature's axis. Charts of one class, or of medians, share it to be comparable."""
        keys = self.key_features if self.numeric or len(self.shares) == 1 else [key]
        rates = [rate for other in keys for panel in other.panels for rate in panel.rates]
        if not self.numeric:
            return 0, min(1.03 * max(min(rate.high, 1.25 * rate.most) for rate in rates), 100)
        low, high = min(rate.low for rate in rates), max(rate.high for rate in rates)
        margin = (high - low) / 10 or 1
        return low - margin, high + margin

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
    in_order = sorted(range(len(labels)), key=lambda level: label_order(labels[level]))
    common = [level for level in in_order if common_classes(totals)[level]]
    classes = [labels[level] for level in common]
    shown = _classes_to_show(classes, totals[common])
    positive = engine.reading.columns.get(target, Column()).positive or engine.reading.positive
    if positive and shown:
        classes[shown[0]] = "” or “".join(positive)
    records = int(totals[common].sum())

    sample = _sample(engine, target, stability.MOST_RECORDS)
    comparable = len(common) > 1
    chosen = stability.selection_shares(sample, engine.search) if comparable else {}

    cohort = Cohort(engine, counts.outcome, common)
    numeric = bool(engine.study(target).lumped[counts.outcome])
    medians = Medians(cohort.numbers(counts.outcome), cohort.patients) if numeric else None

    def key_feature(feature: Feature) -> KeyFeature:
        rates = []
        if comparable:
            names, ordered, levels = cohort.levelled(counts.index[feature.name])
            if medians:
                rates = medians.panels(names, levels, ordered)
            else:
                cells = np.zeros((len(names), len(common)), np.int64)
                np.add.at(cells, (levels, cohort.classes), 1)
                rates = panels(fold(names, cells), classes, shown, ordered)
        weight = feature.log10_p / evidence
        return KeyFeature(
            feature, reasons[feature.name], weight, chosen.get(feature.name, 0), rates
        )

    tables = counts.crosstabs()[:, :, common]
    comparison = Comparison(_sample(engine, target, SAMPLE_ROWS), engine.search, event.names)
    sizes = [len(names) for names in comparison.g2_sets] if comparable else []
    evidence = sum(feature.log10_p for feature in event.features) or -1
    return Findings(
        event,
        records,
        {classes[index]: percent(totals[common[index]] / records) for index in shown},
        numeric,
        medians.overall if medians else None,
        len(np.unique(cohort.patients)) < len(cohort.patients),
        sorted(map(key_feature, event.features), key=lambda key: -key.weight),
        [reason for name, reason in reasons.items() if name not in event.names],
        {
            name: interval(reason.effect)
            for name, reason in reasons.items()
            if reason.effect and comparable and may_show_effect(tables[counts.index[name]])
        },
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
        [comparison.opinion(selector) for selector in REEVALUATORS] if comparable else [],
        min(len(event.features), median_low(sizes or [0])),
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
