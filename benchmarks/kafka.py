"""How fast a Kafka backlog is taken in, and how long a message takes to become an event."""

import json
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import orjson
from kafka import KafkaConsumer, TopicPartition

from benchmarks.scenarios.feeds import OUTCOME, messages, stays
from benchmarks.tables import table
from stream_fs.kafka.subscribe import subscribe
from stream_fs.model.settings import Reading
from tests.broker import Broker
from tests.service.ward import Ward, get, running, until

RATE = 1_000


def bare_loop(ward: Ward, records: int, loads: Callable[[bytes], object]) -> None:
    options = {"auto_offset_reset": "earliest", "max_poll_records": 10_000}
    with KafkaConsumer(bootstrap_servers=ward.broker.address, **options) as consumer:
        consumer.assign([TopicPartition(ward.topic, 0)])
        while records > 0:
            for polled in consumer.poll(100).values():
                for message in polled:
                    loads(message.value)
                records -= len(polled)


def backlog(ward: Ward, records: int) -> str:
    ward.create()
    for first in range(0, records, 50_000):
        ward.send(messages(stays(50_000, first)))

    def service() -> None:
        name = f"run{time.monotonic_ns()}"
        status = ward.run(state=ward.state / name, name=name, batch_seconds=1.0)
        assert status.totals.counted == records

    contenders = {
        "stream-fs, stored and selected": service,
        "bare loop, `orjson.loads`": lambda: bare_loop(ward, records, orjson.loads),
        "bare loop, `json.loads`": lambda: bare_loop(ward, records, json.loads),
    }
    rates = dict.fromkeys(contenders, 0.0)
    for _ in range(3):
        for name, contender in contenders.items():
            began = time.perf_counter()
            contender()
            rates[name] = max(rates[name], records / (time.perf_counter() - began))
    ours, *_ = rates.values()
    rows = [
        [name, f"{rate:,.0f}", *((f"{ours / rate:.0%}", "45% (goal 70%)") if i else ("", ""))]
        for i, (name, rate) in enumerate(rates.items())
    ]
    return table(["Reader", "Records a second", "Ours, as a share of it", "Target"], rows)


def latencies(ward: Ward, timer: float, seconds: int) -> tuple[np.ndarray, int]:
    """From sending to a subscriber's having the event, for each message of its batch."""
    ward.create()
    # The cause keeps moving, so that most batches change the set.
    stretch = int(RATE * max(timer, 0.5))
    parts = range(RATE * seconds // stretch)
    values = [m for part in parts for m in messages(stays(stretch, part * stretch, part % 16))]
    sent, received, batches, ends, made = [], {}, {}, [0], []

    def on_progress(progress) -> None:
        batches.update((event.revision, (ends[-1], progress.records)) for event in made)
        made.clear()
        ends.append(progress.records)

    def listen() -> None:
        for event in subscribe(ward.broker.address, ward.changes):
            received[event.revision] = time.perf_counter()
            if event.name == "end":
                return

    config = ward.config(
        reading=Reading((OUTCOME,), window=stretch),
        batch_size=10_000,
        batch_seconds=timer,
        metrics_port=ward.port,
    )
    listener = threading.Thread(target=listen)
    with running(config, on_event=made.append, on_progress=on_progress):
        until(lambda: get(ward.port, "/readyz")[0] == 200)
        listener.start()
        with ward.producer() as producer:
            producer.partitions_for(ward.topic)
            time.sleep(1)
            began = time.perf_counter()
            for index, value in enumerate(values):
                time.sleep(max(0, began + index / RATE - time.perf_counter()))
                sent.append(time.perf_counter())
                producer.send(ward.topic, value)
        last = ward.await_read(len(values)).events[0]
    ward.send([last.to_dict() | {"name": "end", "revision": 0}], keys=[b"end"], topic=ward.changes)
    listener.join()
    waits = [received[revision] - np.array(sent[a:b]) for revision, (a, b) in batches.items()]
    return np.concatenate(waits), len(waits)


def run(records: int = 500_000, seconds: int = 20) -> str:
    with tempfile.TemporaryDirectory() as home, Broker(Path(home)) as broker:
        rates = backlog(Ward(broker, "backlog", Path(home, "backlog")), records)
        rows = []
        for timer in (1.0, 0.1):
            ward = Ward(broker, f"steady-{timer}", Path(home, str(timer)))
            waits, events = latencies(ward, timer, seconds)
            median, high = np.percentile(waits, (50, 99)) * 1000
            rows.append([f"{timer * 1000:,.0f}", f"{median:,.0f}", f"{high:,.0f}", str(events)])
    return (
        "## Kafka\n\n"
        f"A backlog of {records:,} JSON messages of one 40-field record each, from connecting to "
        "the end, beside a kafka-python loop that only polls and decodes. The best of three.\n\n"
        f"{rates}\n\n"
        f"From sending a message to a subscriber's having its event, at a steady {RATE:,} records "
        "a second, over all messages of the batches that changed the set. The stream is windowed "
        "and its cause keeps moving, so that many do. The target is little more than the timer.\n\n"
        + table(["Batch timer (ms)", "Median (ms)", "99th percentile (ms)", "Events"], rows)
    )
