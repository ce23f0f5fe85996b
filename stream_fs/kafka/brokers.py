"""Requests to Kafka: outages are waited out and logged, and refusals stop the caller."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import NamedTuple, Self, TypeVar

from kafka import IsolationLevel, KafkaAdminClient, TopicPartition, errors

from stream_fs.kafka import clients
from stream_fs.kafka.config import KafkaConfig
from stream_fs.kafka.outage import Outage, Stopped
from stream_fs.model.errors import BrokerError

T = TypeVar("T")
log = logging.getLogger(__name__)

SILENT_SECONDS = 3
"""Seconds of silence that count as an outage. A stop waits this long for an answer."""


class Topic(NamedTuple):
    id: str
    """Differs if the topic is deleted and made again."""
    partitions: tuple[TopicPartition, ...]


class Brokers:
    """Without `patient`, a cluster that has never answered is an error and not an outage."""

    def __init__(
        self,
        config: KafkaConfig,
        *,
        patient: bool = False,
        stop: threading.Event | None = None,
        reachable: dict[str, bool] | None = None,
    ) -> None:
        self.config = config
        self.stop = stop or threading.Event()
        self.patient = patient
        self.reachable = {} if reachable is None else reachable
        """Whether the `broker` answers, and the schema `registry` if one is read beside it."""
        self.outage = Outage("broker", f"Kafka at {','.join(config.brokers)}", self.reachable)
        self._admin: KafkaAdminClient | None = None
        self._answered = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._disconnect()

    def _disconnect(self) -> None:
        if self._admin is not None:
            self._admin.close()
            self._admin = None

    def with_timeout(self, action: Callable[[], T]) -> T:
        """One try, on a thread that is left behind if need be: some client calls never return."""
        outcome: Future[T] = Future()

        def act() -> None:
            try:
                outcome.set_result(action())
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=act, daemon=True).start()
        for waited in range(1, clients.TIMEOUT + 1):
            if wait([outcome], 1).done:
                return outcome.result()
            if waited >= SILENT_SECONDS and self.stop.is_set():
                raise Stopped
            if waited >= SILENT_SECONDS and self._answered:
                self.outage.begin("no answer")
        raise clients.Unreachable("no answer")

    def retrying(self, action: Callable[[], T]) -> T:
        began = time.monotonic()
        while True:
            try:
                result = action()
            except (errors.KafkaError, OSError) as error:
                self.failed(error, time.monotonic() - began)
            else:
                self._answered = True
                self.outage.end()
                return result

    def failed(self, error: Exception, seconds: float = 0) -> None:
        """Raise if this failure is final. Otherwise say so, and pause before the next try."""
        if refusal := clients.refusal(self.config, error):
            raise refusal from None
        reason = error.args[0] if isinstance(error, clients.Unreachable) else type(error).__name__
        if self.patient or self._answered:
            self.outage.begin(reason)
        elif seconds > 1:
            raise BrokerError(f"{self.outage.peer} cannot be reached: {reason}.") from None
        self._disconnect()
        if self.stop.wait(0.25):
            raise Stopped from None

    def ask_once(self, question: Callable[[KafkaAdminClient], T]) -> T:
        admin = self._admin = self._admin or self.with_timeout(lambda: clients.admin(self.config))
        return self.with_timeout(lambda: question(admin))

    def ask(self, question: Callable[[KafkaAdminClient], T]) -> T:
        return self.retrying(lambda: self.ask_once(question))

    def ask_best_effort(self, question: Callable[[KafkaAdminClient], T]) -> T | None:
        """For what the stream can do without: one try, and None if it fails."""
        try:
            return self.ask_once(question)
        except errors.KafkaError as error:
            log.debug("An optional request to Kafka failed: %s.", type(error).__name__)
            if not isinstance(error, errors.AuthorizationError):
                self._disconnect()  # The client would keep asking a coordinator that has moved.
            return None

    def topics(self, names: Sequence[str]) -> dict[str, Topic]:
        """Those of the topics that exist."""

        def describe(admin: KafkaAdminClient) -> dict[str, Topic]:
            found = {}
            for topic in admin.describe_topics(list(names)):
                name, error = topic["name"], errors.for_code(topic["error_code"])
                if error is errors.NoError:
                    numbers = sorted(p["partition_index"] for p in topic["partitions"])
                    partitions = tuple(TopicPartition(name, number) for number in numbers)
                    found[name] = Topic(str(topic["topic_id"]), partitions)
                elif error is not errors.UnknownTopicOrPartitionError:
                    raise error({name})
            return found

        return self.ask(describe)

    def offsets(
        self, partitions: Iterable[TopicPartition], at: int, *, committed: bool = True
    ) -> dict[TopicPartition, int]:
        """`at` is an `OffsetSpec`, or a time in ms, for which -1 means that nothing is as late."""
        level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
        wanted = dict.fromkeys(partitions, at)
        found = self.ask(lambda admin: admin.list_partition_offsets(wanted, level))
        return {partition: answer.offset for partition, answer in found.items()}

    def create(self, topics: Mapping[str, Mapping[str, object]]) -> None:
        """Make those that are absent, each with its options."""

        def make(admin: KafkaAdminClient, name: str) -> None:
            try:
                with contextlib.suppress(errors.TopicAlreadyExistsError):
                    admin.create_topics({name: topics[name]})
            except errors.BrokerResponseError as error:
                if isinstance(error, errors.RetriableError):
                    raise
                raise BrokerError(
                    f"The topic {name} does not exist, and Kafka does not let this user make it "
                    f"({type(error).__name__}). Have it made, or name another."
                ) from None
            admin.wait_for_topics([name])

        for name in topics.keys() - self.topics(list(topics)).keys():
            self.ask(partial(make, name=name))
