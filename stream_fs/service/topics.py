"""Kafka topics as the loop's input."""

import contextlib
import math
import threading
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from kafka import OffsetAndMetadata
from kafka.consumer.fetcher import ConsumerRecord

from stream_fs.cells.batch import Batch
from stream_fs.cells.limits import NEEDS_REGISTRY
from stream_fs.kafka.brokers import Brokers
from stream_fs.kafka.config import KafkaConfig, check_topic
from stream_fs.kafka.follower import POLL_SECONDS, Follower, Gap
from stream_fs.kafka.outage import Outage, Stopped
from stream_fs.model.errors import BrokerError, InputError, SettingsError, StateError
from stream_fs.model.settings import Reading
from stream_fs.service.config import RunConfig
from stream_fs.service.source import NOTHING, Step
from stream_fs.sources.messages.decoder import Decoder, RegistryUnavailable, Reject
from stream_fs.store.status import Status

BATCH_BYTES = 32 << 20
IDLE_SECONDS = 1.0
_AVRO_MESSAGES = 3
"""So many Avro messages and no others show that a topic is Avro."""
GROUP_COMMIT_SECONDS = 5.0


def gather(
    follower: Follower, most: int, seconds: float, *, until_end: bool, stop: threading.Event
) -> list[ConsumerRecord]:
    """Up to `most` messages, closing `seconds` after the first. Empty if none comes soon."""
    messages: list[ConsumerRecord] = []
    size = 0
    deadline = time.monotonic() + IDLE_SECONDS
    while len(messages) < most and size < BATCH_BYTES and not stop.is_set():
        left = deadline - time.monotonic()
        if left <= 0 or (until_end and not follower.behind):
            break
        for polled in follower.poll(most - len(messages), min(left, POLL_SECONDS)).values():
            if not messages:
                deadline = time.monotonic() + seconds
            messages += polled
            size += sum([message.serialized_value_size for message in polled])
    return messages


def decode(
    decoder: Decoder, messages: Sequence[ConsumerRecord], topics: Sequence[str]
) -> tuple[Batch, list[Reject]]:
    values, keys = [m.value for m in messages], [m.key for m in messages]
    sources = [topics.index(m.topic) for m in messages] if len(topics) > 1 else None
    sent = [m.timestamp / 1000 if m.timestamp > 0 else math.nan for m in messages]
    return decoder.decode(values, keys, sources, sent)


def sample_topic(
    kafka: KafkaConfig,
    topics: Sequence[str],
    reading: Reading,
    *,
    registry: str | None = None,
    most: int = 10_000,
) -> Batch:
    """The records in the first `most` messages of each topic. This changes nothing in Kafka."""
    messages: list[ConsumerRecord] = []
    with Brokers(kafka) as brokers:
        for topic in topics:
            check_topic(topic)
            with Follower(brokers, [topic]) as follower:
                messages += islice(follower.to_end(), most)
    if not messages:
        raise InputError(f"There are no messages in {' or '.join(topics)}.")
    return decode(Decoder(reading, registry=registry), messages, topics)[0]


@contextlib.contextmanager
def _advice_on_gaps() -> Iterator[None]:
    try:
        yield
    except Gap as gap:
        raise BrokerError(
            f"{gap} To go on from what Kafka holds now, start once with --accept-gap. "
            "To count afresh, give a new --state directory."
        ) from None


def stored_positions(config: RunConfig, status: Status) -> dict[str, Any]:
    """By topic. No topic whose records are held may be left out."""
    stored = status.positions.get("topics", {})
    dropped = [name for name in stored if name not in config.topics]
    if dropped and status.has_held_records:
        raise StateError(
            f"The state in {config.state} holds records of the topic {', '.join(dropped)}. "
            "Name it with --topic too, or give a new --state directory."
        )
    return {name: stored[name] for name in stored if name not in dropped}


class TopicSource:
    def __init__(
        self,
        config: RunConfig,
        status: Status,
        brokers: Brokers,
        fields: Sequence[str],
        *,
        partition: int | None = None,
    ) -> None:
        """With `partition`, only that one of each topic is read."""
        self._config, self._brokers = config, brokers
        self.replayable = config.until_end
        self._group = f"stream-fs-{status.name}"
        self._group_committed = 0.0
        self._decoder = Decoder(config.reading, registry=config.registry, fields=fields)
        self._registry = Outage("registry", "the schema registry", brokers.reachable)
        self._registry.end()
        self._has_decoded = False

        stored = stored_positions(config, status)
        # Stored records refer to a topic by its index in this list, so the stored order is kept.
        self._topics = [*stored, *(name for name in config.topics if name not in stored)]
        with _advice_on_gaps():
            self._follower = Follower(
                brokers, self._topics, stored, accept_gap=config.accept_gap, partition=partition
            )
        self._backlog = self._follower.behind
        self.lag = self._follower.lag
        """As of the start. Each step has a newer one."""

    def close(self) -> None:
        self._follower.close()

    def steps(self) -> Iterator[Step]:
        config, follower, stop = self._config, self._follower, self._brokers.stop
        most = config.records_per_batch
        last = False
        while not last and not stop.is_set():
            with _advice_on_gaps():
                messages = gather(
                    follower, most, config.batch_seconds, until_end=config.until_end, stop=stop
                )
                follower.check()
            batch, rejects, seconds = self._decode(messages) if messages else (NOTHING, [], [])
            if len(batch):  # A message may hold a list of records.
                most = max(1, config.records_per_batch * len(messages) // len(batch))
                most = min(most, config.records_per_batch)
            behind = follower.behind
            last = config.until_end and not behind
            positions = follower.positions
            yield Step(
                batch,
                {"topics": {name: positions[name] for name in self._topics}},
                [_position(messages[r.index]) | {"reason": r.reason} for r in rejects],
                done=self._backlog - behind,
                total=self._backlog if config.until_end else None,
                behind=behind > 0,
                last=last,
                lag=follower.lag,
                decode_seconds=seconds,
            )

    def _decode(self, messages: list[ConsumerRecord]) -> tuple[Batch, list[Reject], list[float]]:
        while True:
            began = time.perf_counter()
            try:
                decoded = decode(self._decoder, messages, self._topics)
            except RegistryUnavailable as error:
                self._registry.begin(str(error))
                if self._brokers.stop.wait(IDLE_SECONDS):
                    raise Stopped from None
            else:
                self._registry.end()
                self._refuse_if_avro(*decoded)
                return *decoded, [time.perf_counter() - began]

    def _refuse_if_avro(self, batch: Batch, rejects: list[Reject]) -> None:
        """A forgotten --registry must not reject a whole topic. Stray messages stop nothing."""
        self._has_decoded |= len(batch) > 0
        avro = sum(reject.reason == NEEDS_REGISTRY for reject in rejects)
        if not self._has_decoded and avro == len(rejects) >= _AVRO_MESSAGES:
            raise SettingsError("The messages are Avro. Name their registry with --registry.")

    def stored(self, *, closing: bool = False) -> None:
        """Tell the consumer group, only for lag tools: a restart uses the stored offsets."""
        if closing or time.monotonic() - self._group_committed > GROUP_COMMIT_SECONDS:
            offsets = {p: OffsetAndMetadata(at, "", -1) for p, at in self._follower.offsets.items()}
            self._brokers.ask_best_effort(
                lambda admin: admin.alter_group_offsets(self._group, offsets)
            )
            self._group_committed = time.monotonic()


def _position(message: ConsumerRecord) -> dict[str, Any]:
    return {"topic": message.topic, "partition": message.partition, "offset": message.offset}
