"""A look at topics that changes nothing: no offsets are committed and no topics made."""

from collections.abc import Sequence
from itertools import islice

from kafka.consumer.fetcher import ConsumerRecord

from stream_fs.cells.batch import Batch
from stream_fs.kafka.brokers import Brokers
from stream_fs.kafka.follower import Follower
from stream_fs.model.errors import InputError
from stream_fs.model.settings import Reading
from stream_fs.service.config import KafkaConfig, check_topic
from stream_fs.service.topics import decode
from stream_fs.sources.messages.decoder import Decoder


def sample_topic(
    kafka: KafkaConfig,
    topics: Sequence[str],
    reading: Reading,
    *,
    registry: str | None = None,
    most: int = 10_000,
) -> Batch:
    """The records in the first `most` messages of each topic."""
    messages: list[ConsumerRecord] = []
    with Brokers(kafka) as brokers:
        for topic in topics:
            check_topic(topic)
            with Follower(brokers, [topic]) as follower:
                messages += islice(follower.to_end(), most)
    if not messages:
        raise InputError(f"There are no messages in {' or '.join(topics)}.")
    batch, _ = decode(Decoder(reading, registry=registry), messages, topics)
    return batch
