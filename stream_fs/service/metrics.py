"""One service's Prometheus metrics. Labels hold names of topics and fields, never their values."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from stream_fs.model import results
from stream_fs.store.status import Status, seconds_since

PREFIX = "stream_fs_"
STAGES = ("decode", "select", "store", "publish")
BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
HELD = ("counted", "waiting", "ambiguous")
GONE = ("unlabelled", "replaced", "deleted", "expired", "rejected")

METRICS: Mapping[str, tuple[str, str]] = {
    "records_read_total": ("", "Records that came in, corrections and deletes included."),
    "records_total": ("fate", "Records that were dropped, replaced, deleted or turned away."),
    "records_held": ("fate", "Records held now."),
    "lag_messages": ("topic", "Offsets between the stored position and the topic's end."),
    "last_batch_timestamp_seconds": ("", "When the last batch was stored, or the state was made."),
    "tree_bytes": ("", "Memory that the count tree's cache takes."),
    "tree_branches": ("", "Open branches of the count tree."),
    "ledger_bytes": ("", "Memory that the ledger takes."),
    "store_bytes": ("", "Disk that the state takes."),
    "outcome_records": ("target", "Records whose outcome is known."),
    "outcome_missing": ("target", "1 if records came in and none has the outcome's field."),
    "status": ("target status", "1 for the selection's status, 0 for the others."),
    "changes_total": ("target", "Changes of the set or the status: the latest revision."),
    "selected_features": ("target", "How many features are selected."),
    "suspected_leaks": ("target", "How many selected features are suspected leaks."),
    "feature_selected": ("target feature", "1 for each selected feature."),
    "feature_g2": ("target feature", "A selected feature's G2, given the others."),
    "feature_log10_p": ("target feature", "The logarithm of a selected feature's p-value."),
    "feature_information_nats": ("target feature", "What a selected feature adds."),
    "feature_suspected_leak": ("target feature", "1 if a selected feature is a suspected leak."),
    "outbox_messages": ("", "Messages that are stored but not yet published."),
    "publish_failures_total": ("", "Attempts to publish that failed."),
    "reevaluation_age_seconds": ("target selector", "Since the last opinion, or the first start."),
    "reevaluation_failures_total": ("target selector", "Re-evaluations that failed."),
    "reevaluation_agreement_ratio": ("target selector", "Jaccard overlap with the G2 set."),
    "reevaluation_score": ("target selector", "Cross-validated AUC of the re-evaluator's set."),
    "reevaluation_g2_score": ("target selector", "AUC of the G2 set on the same folds."),
    "broker_reachable": ("", "1 if Kafka answers."),
    "registry_reachable": ("", "1 unless the stream is paused for the schema registry."),
}
"""Each metric's labels, besides `name`, and its help. `batch_seconds` is the one histogram."""

Samples = Iterable[tuple[Any, ...]]
"""A metric's name, its labels' values, and its value."""


class Metrics(Collector):
    """The loop sets plain attributes, and each scrape is built from them anew.

    So a feature that leaves the set leaves the next scrape, and a scrape never touches the engine.
    """

    def __init__(self, reevaluators: Sequence[str] = ()) -> None:
        self.status: Status | None = None
        self.sizes: Mapping[str, int] = {}
        self.lag: Mapping[str, int] = {}
        self.reachable: dict[str, bool] = {}
        self.consuming = False
        self.publish_failures = 0
        self.reevaluation_failures: Counter[tuple[str, str]] = Counter()
        self._reevaluators = reevaluators
        self.registry = CollectorRegistry()
        self._stages = Histogram(
            f"{PREFIX}batch_seconds",
            "Time that a batch spends in each stage.",
            ("name", "stage"),
            buckets=BUCKETS,
            registry=None,
        )
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    @property
    def ready(self) -> bool:
        return self.consuming and all(self.reachable.copy().values())

    def count_publish_failure(self) -> None:
        self.publish_failures += 1

    def timing(self, stage: str) -> AbstractContextManager[Any]:
        assert self.status is not None
        return self._stages.labels(self.status.name, stage).time()

    def observe(self, stage: str, seconds: float) -> None:
        assert self.status is not None
        self._stages.labels(self.status.name, stage).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        status = self.status
        if status is None:
            return
        families = {
            name: (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
                PREFIX + name, help_text, labels=("name", *labels.split())
            )
            for name, (labels, help_text) in METRICS.items()
        }
        for samples in (self._stream(status), _selection(status), self._opinions(status)):
            for name, *labels, value in samples:
                if value is not None:
                    families[name].add_metric([status.name, *labels], float(value))
        yield from families.values()
        for stage in STAGES:
            self._stages.labels(status.name, stage)
        for family in self._stages.collect():
            family.samples = [s for s in family.samples if not s.name.endswith("_created")]
            yield family

    def _stream(self, status: Status) -> Samples:
        yield "records_read_total", status.read
        yield from (("records_total", fate, getattr(status.totals, fate)) for fate in GONE)
        yield from (("records_held", fate, getattr(status.totals, fate)) for fate in HELD)
        yield from (("lag_messages", topic, lag) for topic, lag in self.lag.items())
        last_batch = datetime.fromisoformat(status.updated or status.created)
        yield "last_batch_timestamp_seconds", last_batch.timestamp()
        yield from self.sizes.items()
        yield "store_bytes", status.disk_bytes
        yield "outbox_messages", status.unpublished
        yield "publish_failures_total", self.publish_failures
        yield from ((f"{peer}_reachable", up) for peer, up in self.reachable.copy().items())

    def _opinions(self, status: Status) -> Samples:
        given = {(r.opinion.target, str(r.opinion.selector)): r for r in status.opinions}
        for target in status.reading.targets:
            for selector in self._reevaluators:
                labels = (target, selector)
                last = given.get(labels)
                age = seconds_since(last.time if last else status.created)
                yield "reevaluation_age_seconds", *labels, age
                yield "reevaluation_failures_total", *labels, self.reevaluation_failures[labels]
                if last:
                    yield "reevaluation_agreement_ratio", *labels, last.opinion.agreement
                    yield "reevaluation_score", *labels, last.opinion.score
                    yield "reevaluation_g2_score", *labels, last.opinion.g2_score


def _selection(status: Status) -> Samples:
    for target in status.reading.targets:
        yield "outcome_missing", target, target in status.missing_targets
    for event in status.events:
        target = event.target
        yield "outcome_records", target, event.records
        yield from (("status", target, s, s == event.status) for s in get_args(results.Status))
        yield "changes_total", target, event.revision
        yield "selected_features", target, len(event.features)
        yield "suspected_leaks", target, sum(feature.suspected_leak for feature in event.features)
        for feature in event.features:
            yield "feature_selected", target, feature.name, 1
            yield "feature_g2", target, feature.name, feature.g2
            yield "feature_log10_p", target, feature.name, feature.log10_p
            yield "feature_information_nats", target, feature.name, feature.information
            yield "feature_suspected_leak", target, feature.name, feature.suspected_leak
