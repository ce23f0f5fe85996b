"""One test's topics and state directory, and the ways to run a service on them."""

import contextlib
import json
import sys
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain

from kafka import KafkaConsumer, KafkaProducer, OffsetSpec, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from stream_fs.model.settings import Reading
from stream_fs.patients import OUTCOME
from stream_fs.service.config import RunConfig
from stream_fs.service.loop import run
from stream_fs.store.status import read_status
from tests.programs import free_port

COMMAND = [sys.executable, "-m", "stream_fs"]


def until(condition, seconds=120):
    """The condition's value, once it is true. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never came true."
        time.sleep(0.02)
    return value


def encoded(value):
    return value if value is None or isinstance(value, bytes) else json.dumps(value).encode()


@contextlib.contextmanager
def running(config, **callbacks):
    """A service in a thread, as a future of its last status."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        service = pool.submit(run, config, stop=stop, **callbacks)
        try:
            yield service
        finally:
            failed_by_itself = service.done()
            stop.set()
    if not failed_by_itself:
        service.result()


def get(port, path):
    """The status code and the body, or (0, "") if nothing listens."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://127.0.0.1:{port}{path}") as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""
    except OSError:
        return 0, ""


def samples(text):
    """Values by the metric's short name and its labels' values, leaving `name` out."""
    return {
        (
            s.name.removeprefix("stream_fs_"),
            *(v for k, v in s.labels.items() if k != "name"),
        ): s.value
        for family in text_string_to_metric_families(text)
        for s in family.samples
    }


class Ward:
    def __init__(self, broker, topic, directory):
        self.broker, self.topic, self.state = broker, topic, directory / "state"
        self.changes, self.rejects = f"{topic}-changes", f"{topic}-rejects"
        self.reevaluations = f"{topic}-reevaluations"
        self.port = free_port()

    def create(self, topic=None, partitions=1):
        with self.broker.admin() as admin:
            options = {topic or self.topic: {"num_partitions": partitions}}
            admin.create_topics(options, wait_for_metadata=True)

    def producer(self, **options):
        options |= {"bootstrap_servers": self.broker.address, "retry_backoff_ms": 20}
        return KafkaProducer(**options, batch_size=1 << 18)

    def send(self, values, *, keys=None, topic=None, partition=None):
        with self.producer() as producer:
            for index, value in enumerate(values):
                key = encoded(keys[index]) if keys else None
                producer.send(topic or self.topic, encoded(value), key, partition=partition)

    def config(self, **changes):
        config = RunConfig(
            state=self.state,
            reading=Reading((OUTCOME,)),
            kafka=self.broker.config,
            topics=(self.topic,),
            changes_topic=self.changes,
            rejects_topic=self.rejects,
            reevaluations_topic=self.reevaluations,
            batch_seconds=0.1,
            reevaluate_every=None,
        )
        return replace(config, **changes)

    def run(self, **changes):
        return run(self.config(until_end=True, **changes), stop=threading.Event())

    def running(self, **changes):
        return running(self.config(**{"metrics_port": self.port, **changes}))

    def arguments(self, *more, target=OUTCOME):
        return [
            *("run", "--brokers", self.broker.address, "--topic", self.topic, "--target", target),
            *("--state", str(self.state), "--changes-topic", self.changes),
            *("--rejects-topic", self.rejects, "--reevaluations-topic", self.reevaluations),
            *("--metrics-port", str(self.port), *more),
        ]

    def metrics(self):
        return samples(get(self.port, "/metrics")[1])

    def await_read(self, records):
        """Wait until the running service has stored and published so many, and give its status."""

        def done():
            metrics = self.metrics()
            return (
                metrics.get(("records_read_total",)) == records and not metrics["outbox_messages",]
            )

        until(done)
        return read_status(self.state)

    def messages(self, topic):
        """All that a plain `read_committed` consumer finds, past any open transaction."""
        with (
            self.broker.admin() as admin,
            KafkaConsumer(
                bootstrap_servers=self.broker.address,
                isolation_level="read_committed",
                auto_offset_reset="earliest",
            ) as consumer,
        ):
            partitions = [TopicPartition(topic, p) for p in consumer.partitions_for_topic(topic)]
            ends = admin.list_partition_offsets(dict.fromkeys(partitions, OffsetSpec.LATEST))
            consumer.assign(partitions)
            found = []
            while any(consumer.position(p) < ends[p].offset for p in partitions):
                found += chain.from_iterable(consumer.poll(50, 100_000).values())
            return found

    def values(self, topic):
        return [json.loads(message.value) for message in self.messages(topic)]

    def revisions(self):
        return [event["revision"] for event in self.values(self.changes)]
