"""Sending records to a topic, one JSON message each."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from itertools import chain, islice
from typing import Any

import orjson
from kafka import errors

from stream_fs.kafka import clients
from stream_fs.kafka.brokers import Brokers
from stream_fs.kafka.config import KafkaConfig, check_topic
from stream_fs.model.errors import BrokerError, InputError

UNCONFIRMED = 20_000
"""How many messages may be on their way. The client's own buffer has no limit."""
DELIVERY_SECONDS = 120


def produce(
    records: Iterable[Mapping[str, Any]],
    kafka: KafkaConfig,
    topic: str,
    *,
    key: str | None = None,
    rate: float | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> int:
    """Return how many were sent, once Kafka has confirmed them all. An absent topic is made.

    The field `key` becomes the message key, which keeps a record's versions in order. `rate` is
    in records a second.
    """
    check_topic(topic)
    records = iter(records)
    first = list(islice(records, 1))  # Input that cannot be read should make no topic.
    if key is not None and first and key not in first[0]:
        raise InputError(f"The first record has no field {key} to use as its key.")
    with Brokers(kafka) as brokers:
        brokers.create({topic: {}})
        options = {"linger_ms": 10, "batch_size": 1 << 18, "compression_type": "lz4"}
        producer = brokers.retrying(lambda: clients.producer(kafka, **options))

    receipts: deque[Any] = deque()
    sent = 0

    def confirm(down_to: int) -> None:
        while receipts and (len(receipts) > down_to or receipts[0].is_done):
            receipts[0].get(DELIVERY_SECONDS)
            receipts.popleft()

    began = time.monotonic()
    try:
        try:
            for record in chain(first, records):
                if rate is not None:
                    time.sleep(max(0, began + sent / rate - time.monotonic()))
                identity = None if key is None else record.get(key)
                message_key = None if identity is None else str(identity).encode()
                receipts.append(producer.send(topic, _as_json(record, sent + 1), message_key))
                sent += 1
                confirm(UNCONFIRMED)
                if on_progress and (rate is not None or sent % 1000 == 0):
                    on_progress(sent)
        except (InputError, KeyboardInterrupt, errors.MessageSizeTooLargeError):
            confirm(0)
            raise
        confirm(0)
    except errors.KafkaError as error:
        cause = clients.refusal(kafka, error) or f"Sending failed ({type(error).__name__})."
        raise BrokerError(
            f"{cause} At least the first {sent - len(receipts):,} records arrived."
        ) from None
    finally:
        clients.abandon(producer)
    if on_progress:
        on_progress(sent)
    return sent


def _as_json(record: Mapping[str, Any], number: int) -> bytes:
    try:
        return orjson.dumps(record, default=str, option=orjson.OPT_SERIALIZE_NUMPY)
    except TypeError:
        raise InputError(
            f"Record {number:,} cannot be written as JSON. Those before it were sent."
        ) from None
