"""A shard that reads one partition of the topic, and keeps it in a state directory of its own."""

import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stream_fs.cluster.shard import Code, Report, Shard
from stream_fs.kafka.brokers import Brokers
from stream_fs.kernels.arrays import Ints
from stream_fs.model.errors import BrokerError, StateError
from stream_fs.service.config import RunConfig
from stream_fs.service.driver import Driver
from stream_fs.service.source import NOTHING, Step
from stream_fs.service.topics import TopicSource
from stream_fs.store.database import PARTITIONS
from stream_fs.store.state import State
from stream_fs.store.status import Status
from stream_fs.store.store import Store

_HANDOVER_SECONDS = 60
"""How long a worker that is being stopped may still have a partition's lock."""
_KEY_SAMPLE = 1024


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
    """The latest, without its batch. It has every reject that the coordinator has not stored."""
    fields: set[str]
    """Those that have come since the last time."""
    key_sample: Ints
    """The least of its keys' hashes. No other partition may have one of them."""
    registry_reachable: bool


def directory(state: Path, number: int) -> Path:
    return state / PARTITIONS / str(number)


class Partition:
    """It answers as its `Shard` does, and stores each change before it returns."""

    def __init__(self, config: RunConfig, number: int, secret: bytes, committed: Mark) -> None:
        """`committed` is how far it had been read when the coordinator last stored the sets."""
        assert config.kafka is not None
        self._brokers = Brokers(config.kafka, patient=not config.until_end)
        with ExitStack() as on_failure:
            store = Store(directory(config.state, number), write=True, wait=_HANDOVER_SECONDS)
            self._state = state = _state(on_failure.enter_context(store), config, secret)
            self._source = _source(state, config, number, committed, self._brokers)
            on_failure.pop_all()
        self._shard = shard = Shard(state.engine)
        self._driver = Driver(state.engine, state, reselect=False)
        self.report, self.texts, self.adopt = shard.report, shard.texts, shard.adopt
        self.deltas, self.sample = shard.deltas, shard.sample
        if state.settings_changed:
            state.save()
        self._key_sample: Ints = np.zeros(0, np.int64)
        self._note_keys(0)
        self._step = Step(NOTHING, behind=True, lag=self._source.lag)
        self._steps, self._decoding = self._source.steps(), ThreadPoolExecutor(1)
        self._next = self._decoding.submit(next, self._steps)

    def expire(self, newest: float) -> None:
        if self._shard.expire(newest):
            self._state.save()

    def follow(self, codes: Mapping[Code, str], left_out: Mapping[str, str]) -> None:
        self._shard.follow(codes, left_out)
        self._state.save()

    def read(self, seconds: float, committed: Mark) -> Stored:
        """Count and store the batches that come in this time. The next is decoded meanwhile."""
        deadline, fields, decoding = time.monotonic() + seconds, set[str](), list[float]()
        while not self._step.last and (left := deadline - time.monotonic()) > 0:
            if wait([self._next], left).done:
                step = self._next.result()
                fields.update(step.batch.names)
                decoding += step.decode_seconds
                self._store(step, committed)
                if not step.last:
                    self._next = self._decoding.submit(next, self._steps)
        return Stored(
            self.report(),
            Mark.of(self._state.status),
            self._driver.read,
            replace(self._step, rejects=self._rejects(committed), decode_seconds=decoding),
            fields,
            self._key_sample,
            self._brokers.reachable["registry"],
        )

    def _store(self, step: Step, committed: Mark) -> None:
        rejects = [*self._rejects(committed), *step.rejects]
        self._driver.apply(replace(step, positions={**step.positions, "rejects": rejects}))
        self._note_keys(max(0, self._shard.records.ledger.rows - len(step.batch)))
        self._source.stored(closing=step.last)
        self._step = replace(step, batch=NOTHING)

    def _rejects(self, committed: Mark) -> list[Mapping[str, Any]]:
        """They are stored with their batch, and stay until the coordinator has stored them."""
        status = self._state.status
        first = committed.offset if committed.topic_id == Mark.of(status).topic_id else 0
        return [r for r in status.positions.get("rejects", ()) if r["offset"] >= first]

    def _note_keys(self, first_row: int) -> None:
        ledger = self._shard.records.ledger
        if "keys" in ledger.arrays:
            keys = ledger.arrays["keys"][first_row : ledger.rows]
            self._key_sample = np.union1d(self._key_sample, keys[keys != 0])[:_KEY_SAMPLE].copy()


def _state(store: Store, config: RunConfig, secret: bytes) -> State:
    state = State(store, config.reading, config.search, name=config.name, default_name="")
    words = state.engine.tally.words
    if state.status.has_held_records and words.secret != secret:
        raise StateError(
            f"{store.directory} is of another state than the one in {config.state}. Put back the "
            "coordinator's own state, or give a new --state directory."
        )
    words.secret = secret
    return state


def _source(
    state: State, config: RunConfig, number: int, committed: Mark, brokers: Brokers
) -> TopicSource:
    """A store that has been lost is read again from offset 0, so that any gap shows."""
    status = state.status
    if lost := committed.offset > 0 and not status.positions:
        start = {"id": committed.topic_id, "offsets": {number: 0}}
        status = replace(status, positions={"topics": {config.topics[0]: start}})
    try:
        return TopicSource(config, status, brokers, fields=state.engine.fields, partition=number)
    except BrokerError as error:
        if not lost:
            raise
        raise StateError(
            f"The store of partition {number} is missing from {state.store.directory}, and cannot "
            f"be rebuilt from the topic. Put it back from a backup if there is one. {error}"
        ) from None
