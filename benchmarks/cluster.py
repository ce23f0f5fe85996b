"""What workers and the coordinator spend on each record of a Kafka backlog."""

import pickle
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
import polars as pl

from benchmarks.scenarios.feeds import messages
from benchmarks.scenarios.public import DATA, network
from benchmarks.tables import table
from stream_fs.cluster import rounds
from stream_fs.cluster.workers import Workers, connected
from stream_fs.model.settings import Cluster, Reading
from stream_fs.sources.files.reader import raw_records
from tests.broker import Broker
from tests.service.ward import Ward

WORKERS = 2
BILLION = 10**9


class Spent(NamedTuple):
    records: float
    workers: float
    """CPU seconds, as are the coordinator's."""
    coordinator: float
    up: float
    """Bytes to the coordinator."""
    down: float
    ledgers: float
    tree: float


class Meter:
    """Stands around the coordinator's calls. Its own CPU time is left out."""

    def __init__(self):
        self.up = self.down = self.own = 0
        self.began = time.process_time()

    def __enter__(self):
        self._each, self._rounds = Workers.each, rounds.Rounds

        def each(workers, method, arguments):
            arguments = [given for given, _ in zip(arguments, range(WORKERS), strict=False)]
            answers, began = self._each(workers, method, arguments), time.thread_time()
            self.down += sum(len(pickle.dumps(given)) for given in arguments)
            self.up += len(pickle.dumps(answers))
            self.own += time.thread_time() - began
            return answers

        def source(config, workers, state, *more):
            self.actors, self.engine = workers.actors, state.engine
            return self._rounds(config, workers, state, *more)

        Workers.each, rounds.Rounds = each, source
        return self

    def __exit__(self, *_):
        Workers.each, rounds.Rounds = self._each, self._rounds

    def spent(self, records):
        import ray

        now, engine = time.process_time(), self.engine
        clocks = [actor.__ray_call__.remote(lambda _: time.process_time()) for actor in self.actors]
        cpu = sum(ray.get(clocks)), now - self.began - self.own
        self.own += time.process_time() - now
        held = engine.record_bytes, engine.tree.nbytes + engine.tree.source.nbytes
        return Spent(records, *cpu, self.up, self.down, *held)


def consume(broker, home, topic, target, parts):
    """What has been spent after each round, and the bytes on disk at the end."""
    ward = Ward(broker, topic, Path(home, topic))
    ward.create(partitions=WORKERS)
    sent = 0
    for number, values in enumerate(parts):
        ward.send(values, partition=number % WORKERS)
        sent += len(values)
    config = ward.config(reading=Reading((target,)), until_end=True, batch_seconds=1.0)
    history = []
    with Meter() as meter:
        status = rounds.run(
            config,
            Cluster(WORKERS),
            on_progress=lambda now: history.append(meter.spent(now.records)),
            stop=threading.Event(),
        )
    assert status.totals.counted == sent
    return history, status.disk_bytes


def alarm(records, size):
    net = network("alarm")
    for seed in range(records // size):
        yield messages(pl.DataFrame(net.sample(size, seed), schema=net.names, orient="row"))


def diabetes():
    values = list(map(orjson.dumps, raw_records(DATA / "diabetes130" / "diabetic_data.csv.gz")))
    return [values[part::WORKERS] for part in range(WORKERS)]


def less(spent, earlier):
    return Spent(*np.subtract(spent, earlier))


def row(name, spent, target, disk=None):
    per = Spent(*np.divide(spent, spent.records))
    share = spent.coordinator / (spent.coordinator + spent.workers)
    cpu = [f"{per.workers * 1e6:.1f}", f"{per.coordinator * 1e6:.2f}", f"{share:.1%}", target]
    held = [f"{per.ledgers:.0f}", f"{disk / spent.records:.0f}", f"{per.tree:.1f}"] if disk else []
    wire = [f"{per.up:.1f}", f"{per.down:.2f}"]
    return [name, f"{spent.records:,.0f}", *cpu, *wire, *(held or [""] * 3)]


def projection(spent):
    per, rows = Spent(*np.divide(spent, spent.records)), []
    for workers in (1, 16, 64):
        seconds = per.workers / workers + per.coordinator
        speed = [f"{1 / seconds:,.0f}", f"{BILLION * seconds / 60:,.0f}"]
        gigabytes = BILLION * per.ledgers / workers / 1e9
        rows.append([workers, *speed, f"{per.coordinator / seconds:.0%}", f"{gigabytes:,.1f}"])
    header = ["Workers", "Records a second", "Minutes for a billion", "Coordinator's part of that"]
    return table([*header, "Ledger on each worker (GB)"], rows)


def run(records: int = 1_000_000) -> str:
    with (
        tempfile.TemporaryDirectory() as home,
        Broker(Path(home)) as broker,
        connected(Cluster(WORKERS)),
    ):
        for topic in ("warming", "starting"):
            start = consume(broker, home, topic, "HR", alarm(200, 100))[0][-1]
        long, long_disk = consume(broker, home, "alarm", "HR", alarm(records, 50_000))
        real, real_disk = consume(broker, home, "diabetes", "readmitted", diabetes())
    start = start._replace(records=0, ledgers=0, tree=0)
    late = less(long[-1], min(long, key=lambda spent: abs(spent.records - records / 2)))
    header = ["Backlog", "Records", "Workers (µs)", "Coordinator (µs)", "Coordinator's share"]
    header += ["Target", "To coordinator (B)", "To workers (B)", "Workers' memory (B)"]
    header += ["Disk (B)", "Coordinator's memory (B)"]
    rows = [
        row("`alarm`", less(long[-1], start), "at most 10%", long_disk),
        row("`alarm`, its second half", late, ""),
        row("diabetes", less(real[-1], start), "", real_disk),
    ]
    return (
        "## Workers on Ray\n\n"
        f"CPU time and bytes for each record, as {WORKERS} workers take in a Kafka backlog of "
        "single JSON records. Left out is the CPU time of Ray's own daemons, and that of a run of "
        f"200 records, which is start-up: {start.workers / WORKERS:.1f} s for each worker and "
        f"{start.coordinator:.1f} s for a coordinator that has its kernels loaded.\n\n"
        f"{table(header, rows)}\n\n"
        "**A projection, not a measurement,** from the second half of `alarm`. It gives each "
        "worker a core and a partition, takes the costs for each record to stay as they are, has "
        "workers wait while the coordinator works, and lets neither Kafka nor the network hold "
        "anything up.\n\n" + projection(late)
    )
