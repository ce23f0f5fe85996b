"""Publishes the outbox in Kafka transactions: each message once, and one publisher per key."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from kafka import KafkaProducer, errors
from kafka.consumer.fetcher import ConsumerRecord

from stream_fs.kafka import clients
from stream_fs.kafka.brokers import Brokers
from stream_fs.kafka.follower import Follower
from stream_fs.kafka.subscribe import event_in
from stream_fs.model.errors import BrokerError
from stream_fs.model.results import Event
from stream_fs.store.store import Message, parse_event

TRANSACTION_SECONDS = 30
"""How long a dead publisher's open transaction can hold subscribers up."""
TRANSACTION_MESSAGES = 5_000
FENCE_CHECK_SECONDS = 5.0
FENCED = (errors.ProducerFencedError, errors.InvalidProducerEpochError)


class Publisher:
    """Sends one outcome's messages. Starting it fences any other of the same name and outcome."""

    def __init__(
        self, brokers: Brokers, key: str, topics: Mapping[str, str], on_failure: Callable[[], None]
    ) -> None:
        """`key` is that of the outcome's events. `topics` has one for each kind of message."""
        self._brokers, self._key, self._topics = brokers, key, topics
        self._on_failure = on_failure
        self._id = f"stream-fs/{topics['change']}/{key}"
        self._producer: KafkaProducer | None = None
        self._epoch: tuple[int, int] | None = None
        self._checked = time.monotonic()
        self._in_doubt = False
        """Whether messages that were never confirmed may have reached their topics."""
        self.last: Event | None = None
        """The topic's latest event for this key."""
        self.topic_is_complete = False
        """Whether the topic has lost nothing to retention, so that what it lacks was never sent."""

    def start(self, *, in_doubt: bool) -> None:
        self._brokers.retrying(self._connect)
        self.last = self._brokers.retrying(self._last_on_topic)
        self._in_doubt = in_doubt

    def close(self) -> None:
        if self._producer is not None:
            clients.abandon(self._producer)
            self._producer = None

    def _connect(self) -> KafkaProducer:
        self.close()
        brokers = self._brokers
        options = {
            "transactional_id": self._id,
            "transaction_timeout_ms": TRANSACTION_SECONDS * 1000,
        }
        producer = self._producer = brokers.with_timeout(
            lambda: clients.producer(brokers.config, **options)
        )
        brokers.with_timeout(producer.init_transactions)
        self._epoch = self._current_epoch()
        return producer

    def _current_epoch(self) -> tuple[int, int] | None:
        found = self._brokers.ask_best_effort(lambda admin: admin.describe_transactions([self._id]))
        return (found[self._id].producer_id, found[self._id].producer_epoch) if found else None

    def _fenced(self) -> BrokerError:
        return BrokerError(
            f"Another process now publishes {self._key} to {self._topics['change']}, so this one "
            "is fenced and has stopped. If both should run, give one of them another --name."
        )

    def check(self) -> None:
        """Raise if another publisher has taken over, even while there is nothing to send."""
        if time.monotonic() - self._checked > FENCE_CHECK_SECONDS:
            self._checked = time.monotonic()
            epoch = self._current_epoch()
            self._epoch = self._epoch or epoch
            if epoch not in (None, self._epoch):
                raise self._fenced()

    def send(self, messages: Sequence[Message]) -> None:
        self._brokers.retrying(partial(self._try_to_send, messages))

    def _try_to_send(self, messages: Sequence[Message]) -> None:
        changes = [parse_event(m.value) for m in messages if m.kind == "change"]
        began = time.monotonic()
        try:
            producer = self._producer or self._connect()
            if self._in_doubt:
                messages = self._unsent(messages, changes)
            for start in range(0, len(messages), TRANSACTION_MESSAGES):
                began = time.monotonic()
                part = messages[start : start + TRANSACTION_MESSAGES]
                self._brokers.with_timeout(partial(self._transact, producer, part))
        except (errors.KafkaError, OSError) as error:
            self._on_failure()
            self.close()
            self._in_doubt = True
            # Kafka also calls a producer fenced when its own transaction has timed out.
            in_time = time.monotonic() - began < TRANSACTION_SECONDS
            if isinstance(error, FENCED) and in_time:
                raise self._fenced() from None
            raise
        self._in_doubt = False
        self.last = changes[-1] if changes else self.last

    def _transact(self, producer: KafkaProducer, messages: Sequence[Message]) -> None:
        for topic in {self._topics[message.kind] for message in messages}:
            producer.partitions_for(topic)
        producer.begin_transaction()
        receipts = []
        try:
            for message in messages:
                topic, key = self._topics[message.kind], message.key.encode()
                receipts.append(
                    producer.send(topic, message.value, key, None, None, message.time_ms)
                )
        finally:
            for receipt in receipts:  # The client would commit even if a send had failed.
                receipt.get()
        producer.commit_transaction()

    def _unsent(self, messages: Sequence[Message], changes: Sequence[Event]) -> list[Message]:
        """Those that the topics lack. Call this only after fencing, when no more can arrive."""
        last = self._last_on_topic()
        if last not in (None, self.last, *changes):
            raise self._fenced()
        revision = last.revision if last else 0
        stored = (message.value for message in messages if message.kind == "change")
        sent = {value for value in stored if parse_event(value).revision <= revision}
        for kind in {message.kind for message in messages} - {"change"}:
            since = min(message.time_ms for message in messages if message.kind == kind)
            sent.update(found.value for found in self._read(self._topics[kind], since))
        return [message for message in messages if message.value not in sent]

    def _last_on_topic(self) -> Event | None:
        key = self._key.encode()
        ours = (event_in(found) for found in self._read(self._topics["change"]) if found.key == key)
        return max(filter(None, ours), key=lambda event: event.revision, default=None)

    def _read(self, topic: str, since_ms: int | None = None) -> Iterator[ConsumerRecord]:
        # Another stream's open transaction hides whatever follows it, so that is waited for.
        follower = Follower(self._brokers, [topic], since_ms=since_ms, past_open_transactions=True)
        if since_ms is None:
            self.topic_is_complete = not any(follower.offsets.values())
        with follower:
            yield from follower.to_end()
