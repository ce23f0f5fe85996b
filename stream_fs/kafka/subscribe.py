"""Typed events from the changes topic."""

import logging
from collections.abc import Iterable, Iterator

import orjson
from kafka.consumer.fetcher import ConsumerRecord

from stream_fs.kafka.brokers import Brokers
from stream_fs.kafka.config import CHANGES_TOPIC, KafkaConfig, check_topic
from stream_fs.kafka.follower import Follower
from stream_fs.model.errors import InputError, python_names
from stream_fs.model.results import SCHEMA, Event

log = logging.getLogger(__name__)


def subscribe(
    brokers: str | KafkaConfig,
    topic: str = CHANGES_TOPIC,
    *,
    name: str | None = None,
    target: str | None = None,
    history: bool = False,
    follow: bool = True,
) -> Iterator[Event]:
    """Yield each outcome's current event, and then every change as it is published.

    `name` and `target` narrow it down. With `history` it begins with every event that the topic
    still holds. Without `follow` it ends there. It reads committed messages only, belongs to no
    consumer group, and waits out a broker outage.

    >>> for event in subscribe("localhost:9092", target="readmitted"):  # doctest: +SKIP
    ...     print(event.revision, event.names)
    """
    check_topic(topic)
    config = brokers if isinstance(brokers, KafkaConfig) else KafkaConfig((brokers,))

    def wanted(messages: Iterable[ConsumerRecord]) -> Iterator[Event]:
        events = filter(None, map(event_in, messages))
        return (e for e in events if name in (None, e.name) and target in (None, e.target))

    with python_names(), Brokers(config) as connection:
        connection.topics([topic])  # A wrong address is an error; a topic yet to be made is not.
        connection.patient = follow
        with Follower(connection, [topic]) as follower:
            earlier = sorted(wanted(follower.to_end()), key=lambda e: (e.key, e.revision))
            yield from earlier if history else {event.key: event for event in earlier}.values()
            while follow:
                yield from wanted(follower.next_messages())


def event_in(message: ConsumerRecord) -> Event | None:
    """None for a tombstone, or for anything else that is not an event."""
    if message.value is None:
        return None
    try:
        data = orjson.loads(message.value)
        if data["schema"] <= SCHEMA:
            return Event.from_dict(data)
    except (ValueError, LookupError, TypeError, AttributeError):
        place = (message.offset, message.topic, message.partition)
        log.warning("Offset %d of %s partition %d is no change event, and is passed over.", *place)
        return None
    raise InputError(f"The topic {message.topic} holds events from a newer stream-fs. Upgrade.")
