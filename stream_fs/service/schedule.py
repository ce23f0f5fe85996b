"""Re-evaluation beside the stream: on a copy of the records, in a thread, one round at a time."""

import logging
import threading
from datetime import timedelta
from queue import SimpleQueue
from typing import Any

from stream_fs.engine import Engine
from stream_fs.kafka.outage import Stopped
from stream_fs.model.opinion import SAMPLE_ROWS
from stream_fs.model.settings import Search
from stream_fs.service import logs
from stream_fs.service.config import RunConfig
from stream_fs.service.metrics import Metrics
from stream_fs.store.status import Reevaluation, Status, now, seconds_since
from stream_fs.tally.sample import Sample

log = logging.getLogger(__name__)


class Schedule:
    """A round counts as done only once it is stored, so one that a stop cuts short runs again."""

    def __init__(self, config: RunConfig, metrics: Metrics) -> None:
        self._every = config.reevaluate_every
        self._selectors = config.scheduled_reevaluators
        self._metrics = metrics
        self._results: SimpleQueue[Reevaluation] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._round_fields: dict[str, Any] = {}
        self._closed = False

    def close(self) -> None:
        self._closed = True

    def _due(self, status: Status) -> bool:
        if self._every is None or self._thread or not status.read or status.catching_up:
            return False
        if isinstance(self._every, timedelta):
            last = status.reevaluated or status.created
            return seconds_since(last) >= self._every.total_seconds()
        return status.read - status.reevaluated_read >= self._every

    def start_if_due(self, status: Status, engine: Engine) -> None:
        if not self._due(status):
            return
        self._round_fields = {"reevaluated": now(), "reevaluated_read": status.read}
        work = [
            (engine.sample(event.target, SAMPLE_ROWS), event.names)
            for event in status.events
            if event.records
        ]
        arguments = (status.name, work, status.search)
        self._thread = threading.Thread(target=self._round, args=arguments, daemon=True)
        self._thread.start()

    def _round(self, name: str, work: list[tuple[Sample, tuple[str, ...]]], search: Search) -> None:
        from stream_fs.opinions import opinions  # scikit-learn would add a second to each start.

        for sample, g2_set in work:
            comparison = opinions.Comparison(sample, search, g2_set)
            for selector in self._selectors:
                if self._closed:
                    return
                try:
                    opinion = comparison.opinion(selector)
                except Exception as error:
                    self._metrics.reevaluation_failures[sample.target, selector] += 1
                    failure = (selector, sample.target, logs.describe(error))
                    log.error("%s failed on %s. The stream goes on. %s", *failure)
                else:
                    self._results.put(Reevaluation(name, now(), opinion))

    def collect(self, stop: threading.Event | None) -> tuple[list[Reevaluation], dict[str, Any]]:
        """The new opinions and, if their round is over, the status fields that record that.

        With `stop`, it first waits for the round to end, or for `stop` to be set.
        """
        while stop and self._thread and self._thread.is_alive():
            if stop.wait(0.05):
                raise Stopped
        over = self._thread is not None and not self._thread.is_alive()
        results = [self._results.get() for _ in range(self._results.qsize())]
        if over:
            self._thread = None
        return results, self._round_fields if over else {}
