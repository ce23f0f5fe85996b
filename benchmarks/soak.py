"""Exactly once, by killing things."""

import random
import signal
import tempfile
import time
from collections import Counter
from itertools import islice
from pathlib import Path

from benchmarks.tables import table
from stream_fs.model.errors import StateError
from stream_fs.store.status import read_status
from tests.broker import Broker
from tests.service import recount
from tests.service.processes import finish, start
from tests.service.ward import Ward, until

BACKLOG = 3_000


class Soak:
    def __init__(self, ward: Ward, log: Path, seed: int) -> None:
        self.ward, self.log = ward, log
        self.chance = random.Random(seed)
        self.feed = recount.feed(seed)
        self.sent = 0
        self.start_seconds = 1.0
        self.seen: Counter[str] = Counter()
        self.arguments = ward.arguments(*recount.OPTIONS, "--batch-size", "100", target="y")

    def taken(self) -> int:
        try:
            status = read_status(self.ward.state)
        except StateError as error:
            if "damaged" in str(error):
                raise
            return 0
        return status.read + status.totals.rejected

    def top_up(self) -> None:
        """Keep a backlog, so that a kill finds the service at work."""
        if self.sent - self.taken() < BACKLOG:
            keys, values = zip(*islice(self.feed, BACKLOG), strict=True)
            self.ward.send(values, keys=keys)
            self.sent += BACKLOG

    def await_progress(self, service) -> None:
        before = self.taken()
        until(lambda: self.taken() > before or not service.is_alive())

    def kill_once(self, restart_broker: bool) -> None:
        self.top_up()
        before, began = self.taken(), time.monotonic()
        service = start(self.arguments, self.log)
        if restart_broker or self.chance.random() < 0.8:
            self.await_progress(service)
            self.start_seconds = time.monotonic() - began
            time.sleep(self.chance.uniform(0, 0.25))
        else:
            time.sleep(self.chance.uniform(0, self.start_seconds))
        if restart_broker:
            abruptly = self.seen["broker restarts"] % 2 == 0
            self.ward.broker.stop(kill=abruptly)
            self.ward.broker.start()
            self.seen.update({"broker restarts": 1, "of those, by kill -9": abruptly})
            self.top_up()
            self.await_progress(service)  # The same process must recover by itself.
            time.sleep(self.chance.uniform(0, 0.25))
        service.kill()
        assert finish(service) == -signal.SIGKILL, self.log.read_text()[-2_000:]
        after = self.taken()
        self.seen["kills"] += 1
        self.seen["of those, while starting"] += after == before
        self.seen["of those, with messages in the outbox"] += bool(
            after and read_status(self.ward.state).unpublished
        )


def run(kills: int = 200, restarts: int = 10, seed: int = 0) -> str:
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as home, Broker(Path(home)) as broker:
        ward = Ward(broker, "soak", Path(home))
        ward.create(partitions=3)
        ward.create(ward.changes)
        soak = Soak(ward, Path(home, "log"), seed)
        with_restart = soak.chance.sample(range(kills), restarts)
        for kill in range(kills):
            soak.kill_once(kill in with_restart)
        assert finish(start([*soak.arguments, "--until-end"], soak.log)) == 0
        checked = recount.check(ward)
    rows = [[name.capitalize(), f"{number:,}"] for name, number in {**soak.seen, **checked}.items()]
    return (
        "## Soak\n\n"
        "The service reads inserts, corrections, deletes and bad messages from three partitions of "
        "a real broker, and gets `kill -9` at random moments. Each process is forked from one that "
        "has loaded the kernels, to save time. At the end the stored tables equalled a plain "
        "recount of the topic, the revisions on an uncompacted topic were gapless and unique, and "
        f"each bad message was reported once. It took {time.monotonic() - began:.0f} s.\n\n"
        + table(["What", "How many"], rows)
    )
