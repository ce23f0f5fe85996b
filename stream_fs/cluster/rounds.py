"""`run --workers`: the service's own loop, whose every batch is one round of all partitions."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import numpy as np

from stream_fs.cells.batch import Batch
from stream_fs.cluster.partition import Mark, Partition, Stored
from stream_fs.cluster.records import ShardedRecords, sharded_engine
from stream_fs.cluster.settings import check_run
from stream_fs.cluster.workers import Restarted, Workers, started
from stream_fs.kafka.brokers import Brokers
from stream_fs.kafka.follower import Follower
from stream_fs.kafka.outage import Stopped
from stream_fs.model.errors import InputError, StateError
from stream_fs.model.phrases import listed, plural
from stream_fs.model.results import Event
from stream_fs.model.settings import Cluster
from stream_fs.service import loop
from stream_fs.service.config import RunConfig
from stream_fs.service.signals import stop_on_signals
from stream_fs.service.source import Step
from stream_fs.service.topics import stored_positions
from stream_fs.store.state import State
from stream_fs.store.status import Status

log = logging.getLogger(__name__)

_LAST_CALLS_SECONDS = 10
"""How long a stop waits for workers, beyond the round that they are in."""


def run(
    config: RunConfig,
    cluster: Cluster,
    *,
    on_event: Callable[[Event], None] | None = None,
    on_progress: Callable[[loop.Progress], None] | None = None,
    stop: threading.Event | None = None,
) -> Status:
    """As `loop.run`. When a worker dies, the coordinator starts over from what it has stored."""
    check_run(config)
    with ExitStack() as stack:
        workers = stack.enter_context(started(cluster))
        stop = stop or stack.enter_context(stop_on_signals())  # Ray has set handlers of its own.
        sharding = loop.Sharding(sharded_engine, partial(Rounds, config, workers))
        while True:
            try:
                return loop.run(
                    config, on_event=on_event, on_progress=on_progress, stop=stop, sharding=sharding
                )
            except Restarted as death:
                log.warning("%s Going on from what is stored.", death)


class Rounds:
    """The loop's source. It gives no step until every partition is read as far as it was before."""

    replayable = False

    def __init__(self, config: RunConfig, workers: Workers, state: State, brokers: Brokers) -> None:
        assert isinstance(state.engine.records, ShardedRecords)
        status = state.status
        self._config = replace(
            config, state=config.state.resolve(), name=status.name, reading=status.reading
        )
        self._workers, self._engine = workers, state.engine
        self._brokers, self._records = brokers, state.engine.records
        (self._topic,) = config.topics
        stored = stored_positions(config, status).get(self._topic, {})
        self._marks = [Mark(*mark) for mark in stored.get("marks", ())]
        self._read = stored.get("read", 0)
        self._patience = _LAST_CALLS_SECONDS + config.batch_seconds
        self._records.shards, workers.meanwhile = workers, self._heed_stop
        self._partitions = self._open(len(Follower(brokers, config.topics).offsets))

    def steps(self) -> Iterator[Step]:
        while True:
            yield (step := self._step())
            if step.last or self._brokers.stop.is_set():
                return
            topic = self._brokers.topics([self._topic]).get(self._topic)
            if topic and len(topic.partitions) > len(self._marks):
                self._partitions = self._open(len(topic.partitions))
            else:
                self._partitions = self._ask(self._config.batch_seconds)
                self._count(self._partitions)

    def stored(self, *, closing: bool = False) -> None:
        """Each partition tells the consumer group itself."""

    def _heed_stop(self) -> None:
        self._patience -= self._brokers.stop.is_set()
        if self._patience < 0:
            raise Stopped

    def _open(self, count: int) -> list[Stored]:
        config, before = self._config, len(self._marks)
        if count < before:
            raise StateError(
                f"The state in {config.state} has {before} partitions of {self._topic}, which now "
                f"has {count}. Add partitions, or give a new --state directory."
            )
        self._marks += [Mark()] * (count - before)
        self._workers.open(
            partial(Partition, config, number, self._records.words.secret, mark)
            for number, mark in enumerate(self._marks)
        )
        partitions = self._ask(0)
        if short := self._short(partitions):
            log.warning("Rebuilding the store of partition %s from the topic.", listed(short))
        while self._short(partitions):
            if self._brokers.stop.is_set():
                raise Stopped
            partitions = self._ask(config.batch_seconds)
        if 0 < before < count and any(partition.report.keyed for partition in partitions):
            raise StateError(
                f"{self._topic} has gone from {before} partitions to {count}, so a correction may "
                "no longer reach the worker that holds its record. Run without --workers, or "
                "copy the topic to a new one by key. Either needs a new --state directory."
            )
        self._count(partitions)
        log.info("Reading %s with workers.", plural(count, "partition"))
        return partitions

    def _short(self, partitions: Sequence[Stored]) -> list[str]:
        return [
            str(number)
            for number, (partition, mark) in enumerate(zip(partitions, self._marks, strict=True))
            if partition.step.behind and partition.mark.short_of(mark)
        ]

    def _ask(self, seconds: float) -> list[Stored]:
        partitions = self._workers.each("read", [(seconds, mark) for mark in self._marks])
        self._brokers.reachable["registry"] = all(p.registry_reachable for p in partitions)
        return partitions

    def _count(self, partitions: Sequence[Stored]) -> None:
        key_sample = np.concatenate([partition.key_sample for partition in partitions])
        if len(np.unique(key_sample)) < len(key_sample):
            raise InputError(
                f"Messages with the same key are in different partitions of {self._topic}, and "
                "workers would count their record twice. Have the producer partition by that key, "
                "or run without --workers. Either needs a new --state directory."
            )
        self._records.take([partition.report for partition in partitions])

    def _step(self) -> Step:
        """Its batch has the round's size and fields, and no cells."""
        partitions, steps = self._partitions, [partition.step for partition in self._partitions]
        before, self._read = self._read, sum(partition.read for partition in partitions)
        self._marks = [partition.mark for partition in partitions]
        rejects = [reject for step in steps for reject in step.rejects]
        fields = set().union(*(partition.fields for partition in partitions))
        batch = Batch(
            tuple(fields or self._engine.fields),
            np.empty((max(0, self._read - before), 0)),
            keys=["any"] if any(partition.report.keyed for partition in partitions) else None,
            left_out=self._records.columns.left_out,
            rejected=len(rejects),
        )
        return Step(
            batch,
            {"topics": {self._topic: {"marks": tuple(self._marks), "read": self._read}}},
            rejects,
            done=sum(step.done for step in steps),
            total=sum(step.total or 0 for step in steps) or None,
            behind=any(step.behind for step in steps),
            last=all(step.last for step in steps),
            lag={self._topic: sum(step.lag.get(self._topic, 0) for step in steps)},
            decode_seconds=[seconds for step in steps for seconds in step.decode_seconds],
        )
