"""Reading every partition of some topics from known offsets, and reporting every gap.

Partitions are assigned by hand. In a consumer group a second member would take half of them, and
each would then select from half of the patients.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from kafka import KafkaConsumer, OffsetSpec, TopicPartition, errors
from kafka.consumer.fetcher import ConsumerRecord

from stream_fs.kafka import clients
from stream_fs.kafka.brokers import Brokers, Topic
from stream_fs.kafka.outage import Outage, Stopped
from stream_fs.model.errors import BrokerError
from stream_fs.model.suggestions import did_you_mean

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25

Positions = Mapping[str, Mapping[str, Any]]
"""For each topic, its `id` and the next `offsets` to read, by partition."""


class Gap(BrokerError):
    """Kafka no longer holds what comes next."""


class Follower:
    """A topic that is not in `positions` is read from its start, or from the time `since_ms`."""

    def __init__(
        self,
        brokers: Brokers,
        topics: Sequence[str],
        positions: Positions | None = None,
        *,
        accept_gap: bool = False,
        since_ms: int | None = None,
        past_open_transactions: bool = False,
        partition: int | None = None,
    ) -> None:
        """With `partition`, only that one of each topic is read."""
        self._brokers = brokers
        self._wanted = slice(None) if partition is None else slice(partition, partition + 1)
        self._names = topics
        self._consumer: KafkaConsumer | None = None
        self._outages = 0
        self._absence = Outage("topic", f"the topic {' and '.join(topics)}")
        self._topics = self._await_topics()
        partitions = [p for topic in self._topics.values() for p in topic.partitions]
        self.offsets = brokers.offsets(partitions, OffsetSpec.EARLIEST)
        self.ends = brokers.offsets(
            partitions, OffsetSpec.LATEST, committed=not past_open_transactions
        )
        """Where the partitions ended at the start."""
        if since_ms is not None:
            since = brokers.offsets(partitions, since_ms, committed=False)
            self.offsets = {p: since[p] if since[p] >= 0 else self.ends[p] for p in partitions}
        for name, stored in (positions or {}).items():
            self._resume(name, stored, accept_gap)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close(autocommit=False)
            self._consumer = None

    def _await_topics(self) -> dict[str, Topic]:
        brokers = self._brokers
        while True:
            topics = brokers.topics(self._names)
            absent = next((name for name in self._names if name not in topics), None)
            if absent is None:
                self._absence.end()
                return {name: Topic(id, all[self._wanted]) for name, (id, all) in topics.items()}
            others = brokers.ask(lambda admin: admin.list_topics())
            problem = f"There is no topic {absent}.{did_you_mean(absent, others)}"
            if not brokers.patient:
                raise BrokerError(problem)
            self._absence.begin(problem)
            if brokers.stop.wait(0.5):
                raise Stopped

    def _resume(self, name: str, stored: Mapping[str, Any], accept_gap: bool) -> None:
        topic = self._topics[name]
        if stored["id"] != topic.id:
            gaps = [_recreated(name)]
        else:
            wanted = {p: stored["offsets"].get(p.partition, 0) for p in topic.partitions}
            nearest = self._nearest(wanted)
            gaps = _gaps(wanted, nearest)
            self.offsets |= nearest
        if gaps and not accept_gap:
            raise Gap(" ".join(gaps))
        for gap in gaps:
            log.warning("%s Going on, as --accept-gap allows.", gap)

    def _nearest(self, wanted: Mapping[TopicPartition, int]) -> dict[TopicPartition, int]:
        first = self._brokers.offsets(wanted, OffsetSpec.EARLIEST)
        last = self._brokers.offsets(wanted, OffsetSpec.LATEST, committed=False)
        return {p: min(max(offset, first[p]), last[p]) for p, offset in wanted.items()}

    @property
    def positions(self) -> Positions:
        return {
            name: {"id": id, "offsets": {p.partition: self.offsets[p] for p in partitions}}
            for name, (id, partitions) in self._topics.items()
        }

    @property
    def behind(self) -> int:
        """How many offsets short of `ends` it is."""
        return sum(max(0, end - self.offsets[p]) for p, end in self.ends.items())

    @property
    def lag(self) -> dict[str, int]:
        lag = dict.fromkeys(self._names, 0)
        for partition, offset in self.offsets.items():
            latest = self._consumer and self._consumer.highwater(partition)
            lag[partition.topic] += max(0, (latest or self.ends.get(partition, 0)) - offset)
        return lag

    def check(self) -> None:
        """Make sure that what was polled came from the same topics, and take up new partitions.

        A poll raises nothing when the broker is away, so this is also how an outage is noticed.
        """
        for name, topic in self._await_topics().items():
            if topic.id != self._topics[name].id:
                raise Gap(_recreated(name))
            if new := [p for p in topic.partitions if p not in self.offsets]:
                log.info("The topic %s now has %d partitions.", name, len(topic.partitions))
                self.offsets |= dict.fromkeys(new, 0)
                self._topics[name] = topic
                self.close()
        if self._outages != self._brokers.outage.count:
            self.close()  # The brokers may be back at other addresses.

    def poll(self, most: int, seconds: float) -> dict[TopicPartition, list[ConsumerRecord]]:
        consumer = self._consumer or self._connect()
        try:
            polled = consumer.poll(timeout_ms=max(0, seconds) * 1000, max_records=most)
        except errors.KafkaError as error:
            self.close()
            self._handle_poll_error(error)
            return {}
        for partition, messages in polled.items():
            self.offsets[partition] = messages[-1].offset + 1
        # Transaction markers and compaction leave offsets that no message has.
        for partition, offset in self.offsets.items():
            if offset < (consumer.highwater(partition) or 0):
                self.offsets[partition] = consumer.position(partition, timeout_ms=0)
        return polled

    def next_messages(self) -> list[ConsumerRecord]:
        """Whatever comes soon, for readers that need no batches."""
        polled = self.poll(1000, POLL_SECONDS)
        if not polled:
            self.check()
        if self._brokers.stop.is_set():
            raise Stopped
        return [message for messages in polled.values() for message in messages]

    def to_end(self) -> Iterator[ConsumerRecord]:
        while self.behind:
            yield from self.next_messages()

    def _connect(self) -> KafkaConsumer:
        brokers = self._brokers
        consumer = brokers.retrying(
            lambda: brokers.with_timeout(lambda: clients.consumer(brokers.config))
        )
        consumer.assign(list(self.offsets))
        for partition, offset in self.offsets.items():
            consumer.seek(partition, offset)
        self._consumer, self._outages = consumer, brokers.outage.count
        return consumer

    def _handle_poll_error(self, error: Exception) -> None:
        if isinstance(error, errors.OffsetOutOfRangeError | errors.LogTruncationError):
            self.check()
            if gaps := _gaps(self.offsets, self._nearest(self.offsets)):
                raise Gap(" ".join(gaps)) from None
        if isinstance(error, errors.LogTruncationError):
            raise BrokerError(
                "Kafka has lost messages that were already counted, as after an unclean leader "
                "election. Start again to go on, or give a new --state directory to count afresh."
            ) from None
        self._brokers.failed(error)


def _recreated(topic: str) -> str:
    return f"The topic {topic} was deleted and made again, so the old offsets mean nothing."


def _gaps(wanted: Mapping[TopicPartition, int], nearest: Mapping[TopicPartition, int]) -> list[str]:
    return [
        f"Offsets {offset} to {nearest[p] - 1} of {p.topic} partition {p.partition} were removed "
        f"before they were read: the earliest that Kafka retains is {nearest[p]}."
        if offset < nearest[p]
        else f"{p.topic} partition {p.partition} was read up to offset {offset}, "
        f"but now ends at {nearest[p]}."
        for p, offset in wanted.items()
        if offset != nearest[p]
    ]
