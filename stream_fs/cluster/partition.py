"""A shard that reads one partition of the topic, and keeps it in a state directory of its own."""

import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stream_fs.cluster.shard import Report, Shard
from stream_fs.kafka.brokers import Brokers, Topic
from stream_fs.kernels.arrays import Ints
from stream_fs.model.errors import BrokerError, StateError
from stream_fs.service.config import RunConfig
from stream_fs.service.metrics import Metrics
from stream_fs.service.source import NOTHING, Step
from stream_fs.service.topics import TopicSource
from stream_fs.store.database import PARTITIONS
from stream_fs.store.state import State
from stream_fs.store.status import Status, now
from stream_fs.store.store import Store

_HANDOVER_SECONDS = 60
"""How long a worker that is being stopped may still have a partition's lock."""
_WITNESSES = 1024


class Mark(NamedTuple):
    """How far a partition has been read. The default is not at all."""

    topic_id: str = ""
    offset: int = 0

    @classmethod
    def of(cls, status: Status) -> "Mark":
        for topic in status.positions.get("topics", {}).values():
            return cls(topic["id"], *topic["offsets"].values())
        return cls()

    def short_of(self, other: "Mark") -> bool:
        return self.topic_id in ("", other.topic_id) and self.offset < other.offset


class Stored(NamedTuple):
    """What a partition has stored so far."""

    report: Report
    mark: Mark
    read: int
    step: Step
    """The latest, with every reject that the coordinator has not stored. Its batch is empty."""
    fields: set[str]
    """Those that have come since the last time."""
    witnesses: Ints
    """The least of its keys' hashes. No other partition may have one of them."""
    lag: int
    registry_reachable: bool
    decode_seconds: list[float]


def directory(state: Path, number: int) -> Path:
    return state / PARTITIONS / str(number)


class _OnePartition(Brokers):
    """Kafka as if each topic had only this partition."""

    number: int

    def topics(self, names: Sequence[str]) -> dict[str, Topic]:
        return {
            name: Topic(id, partitions[self.number : self.number + 1])
            for name, (id, partitions) in super().topics(names).items()
        }


class _Relayed(Metrics):
    """Keeps the times of decoding for the coordinator's metrics."""

    def __init__(self) -> None:
        super().__init__()
        self.seconds: list[float] = []

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds.append(time.perf_counter() - began)


class Partition(Shard):
    def __init__(self, config: RunConfig, number: int, secret: bytes, committed: Mark) -> None:
        """`committed` is how far it had been read when the coordinator last stored the sets."""
        self._metrics = _Relayed()
        with ExitStack() as on_failure:
            store = Store(directory(config.state, number), write=True, wait=_HANDOVER_SECONDS)
            self._state = _state(on_failure.enter_context(store), config, secret)
            self._source = _source(self._state, config, number, committed, self._metrics)
            on_failure.pop_all()
        super().__init__(self._state.engine.tally)
        self._saved = None if self._state.settings_changed else self.extent
        self._witnesses: Ints = np.zeros(0, np.int64)
        self._note_keys(0)
        self._step = Step(NOTHING, {}, behind=True)
        self._steps, self._decoding = self._source.steps(), ThreadPoolExecutor(1)
        self._next = self._decoding.submit(next, self._steps)

    def read(self, seconds: float, committed: Mark) -> Stored:
        """Count and store the batches that come in this time. The next is decoded meanwhile."""
        deadline, fields = time.monotonic() + seconds, set[str]()
        while not self._step.last and (left := deadline - time.monotonic()) > 0:
            if wait([self._next], left).done:
                step = self._next.result()
                fields.update(step.batch.names)
                self._store(step, committed)
                if not step.last:
                    self._next = self._decoding.submit(next, self._steps)
        report, status, metrics = self.report(), self._state.status, self._metrics
        decoding, metrics.seconds = metrics.seconds, []
        return Stored(
            report,
            Mark.of(status),
            status.read,
            replace(self._step, rejects=self._rejects(committed)),
            fields,
            self._witnesses,
            sum(metrics.lag.values()),
            metrics.reachable["registry"],
            decoding,
        )

    def report(self) -> Report:
        if self.extent != self._saved or self._state.erasure_due:
            self._save()
        return super().report()

    def _store(self, step: Step, committed: Mark) -> None:
        status, batch = self._state.status, step.batch
        if len(batch) or step.positions["topics"] != status.positions.get("topics"):
            self._state.engine.add(batch)
            self._note_keys(max(0, self.tally.ledger.rows - len(batch)))
            positions = {**step.positions, "rejects": [*self._rejects(committed), *step.rejects]}
            self._save(positions=positions, read=status.read + len(batch), updated=now())
        self._source.stored(closing=step.last)
        self._step = replace(step, batch=NOTHING)

    def _save(self, **progress: Any) -> None:
        self._state.save(**progress)
        self._saved = self.extent

    def _rejects(self, committed: Mark) -> list[Mapping[str, Any]]:
        """They are stored with their batch, and stay until the coordinator has stored them."""
        status = self._state.status
        first = committed.offset if committed.topic_id == Mark.of(status).topic_id else 0
        return [r for r in status.positions.get("rejects", ()) if r["offset"] >= first]

    def _note_keys(self, first_row: int) -> None:
        ledger = self.tally.ledger
        if "keys" in ledger.arrays:
            keys = ledger.arrays["keys"][first_row : ledger.rows]
            self._witnesses = np.union1d(self._witnesses, keys[keys != 0])[:_WITNESSES].copy()


def _state(store: Store, config: RunConfig, secret: bytes) -> State:
    state = State(store, config.reading, config.search, name=config.name, default_name="")
    words = state.engine.tally.intake.words
    if state.status.has_held_records and words.secret != secret:
        raise StateError(
            f"{store.directory} is of another state than the one in {config.state}. Put back the "
            "coordinator's own state, or give a new --state directory."
        )
    words.secret = secret
    return state


def _source(
    state: State, config: RunConfig, number: int, committed: Mark, metrics: Metrics
) -> TopicSource:
    """A store that has been lost is read again from offset 0, so that any gap shows."""
    assert config.kafka is not None
    brokers, status = _OnePartition(config.kafka, patient=not config.until_end), state.status
    brokers.number = number
    if lost := committed.offset > 0 and not status.positions:
        start = {"id": committed.topic_id, "offsets": {number: 0}}
        status = replace(status, positions={"topics": {config.topics[0]: start}})
    try:
        return TopicSource(config, status, brokers, metrics, state.engine.fields)
    except BrokerError as error:
        if not lost:
            raise
        raise StateError(
            f"The store of partition {number} is missing from {state.store.directory}, and cannot "
            f"be rebuilt from the topic. Put it back from a backup if there is one. {error}"
        ) from None
