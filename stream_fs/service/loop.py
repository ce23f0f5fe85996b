"""The service: it opens the state, connects, and takes the input through batch by batch."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from stream_fs.engine import Engine
from stream_fs.kafka.outage import Stopped
from stream_fs.model.phrases import left_out_line, plural
from stream_fs.model.results import Event
from stream_fs.service.commit import Committer
from stream_fs.service.config import RunConfig, name_of
from stream_fs.service.driver import Driver
from stream_fs.service.endpoints import serving
from stream_fs.service.field_checks import FieldWatch
from stream_fs.service.files import FileSource
from stream_fs.service.metrics import Metrics
from stream_fs.service.schedule import Schedule
from stream_fs.service.signals import stop_on_signals
from stream_fs.service.source import NOTHING, Source, Step
from stream_fs.store.state import MakeEngine, State
from stream_fs.store.status import Reevaluation, Status, now
from stream_fs.store.store import Message, Store

if TYPE_CHECKING:
    from stream_fs.kafka.brokers import Brokers
    from stream_fs.kafka.publisher import Publisher

log = logging.getLogger(__name__)

_PLAIN_TOPIC = {"num_partitions": 1}
_COMPACTED_TOPIC = {**_PLAIN_TOPIC, "configs": {"cleanup.policy": "compact"}}


class Progress(NamedTuple):
    records: int
    """How many this run has read."""
    done: int
    total: int | None
    """In the input's own unit, like `done`. None if the input has no end."""


class Sharding(NamedTuple):
    """The engine and the input to use when workers hold the records."""

    engine: MakeEngine
    source: Callable[[State, "Brokers"], Source]


def run(
    config: RunConfig,
    *,
    on_event: Callable[[Event], None] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    stop: threading.Event | None = None,
    sharding: Sharding | None = None,
) -> Status:
    """Read until the input ends or `stop` is set: by default, until SIGTERM or Ctrl-C.

    `on_event` gets each change once it is stored and, if there are brokers, published.
    """
    with ExitStack() as stack:
        stop = stop or stack.enter_context(stop_on_signals())
        store = stack.enter_context(Store(config.state, write=True))
        metrics = Metrics(config.scheduled_reevaluators)
        address = stack.enter_context(serving(metrics, config))
        default = config.topics[0] if config.topics else name_of(config.files[0])
        make = sharding.engine if sharding else Engine
        state = State(
            store, config.reading, config.search, name=config.name, default_name=default, make=make
        )
        if config.memory is not None:
            state.engine.tree.budget = config.memory
        metrics.status = state.status
        with suppress(Stopped):
            source, publishers = _connect(config, state, metrics, stop, stack, sharding)
            if address:
                log.info("Metrics are at http://%s/metrics.", address)
            schedule = stack.enter_context(closing(Schedule(config, metrics)))
            committer = Committer(state, publishers, metrics, on_event)
            Loop(source, committer, schedule).run(stop, on_progress)
        log.info("Stopped after %s in all.", plural(state.status.read, "record"))
        return state.status


def _connect(
    config: RunConfig,
    state: State,
    metrics: Metrics,
    stop: threading.Event,
    stack: ExitStack,
    sharding: Sharding | None,
) -> tuple[Source, dict[str, "Publisher"]]:
    """Open the input, then the publishers. Starting those fences any earlier service, so they come
    last: a start that fails on its input leaves that service running.
    """
    status = state.status
    files = (
        FileSource(config, status.positions, stop, state.engine.fields) if config.files else None
    )
    if config.kafka is None:
        assert files is not None
        return files, {}

    from stream_fs.kafka.brokers import Brokers
    from stream_fs.kafka.publisher import Publisher
    from stream_fs.service.topics import TopicSource

    patient = bool(config.topics) and not config.until_end
    brokers = Brokers(config.kafka, patient=patient, stop=stop, reachable=metrics.reachable)
    stack.enter_context(brokers)
    source = sharding.source(state, brokers) if sharding else files
    if source is None:
        source = TopicSource(config, status, brokers, fields=state.engine.fields)
        stack.callback(source.close)
        metrics.lag = source.lag
    needed: dict[str, Mapping[str, object]] = {config.changes_topic: _COMPACTED_TOPIC}
    if config.topics:
        needed[config.rejects_topic] = _PLAIN_TOPIC
    if config.reevaluate_every is not None:
        needed[config.reevaluations_topic] = _COMPACTED_TOPIC
    brokers.create(needed)
    topics = {
        "change": config.changes_topic,
        "reject": config.rejects_topic,
        "reevaluation": config.reevaluations_topic,
    }
    publishers = {}
    for target in status.reading.targets:
        key = f"{status.name}/{target}"
        publisher = publishers[target] = Publisher(
            brokers, key, topics, metrics.count_publish_failure
        )
        stack.callback(publisher.close)
        publisher.start(in_doubt=status.unpublished > 0)
    return source, publishers


class Loop:
    def __init__(self, source: Source, committer: Committer, schedule: Schedule) -> None:
        self._source, self._committer, self._schedule = source, committer, schedule
        self._state, self._metrics = committer.state, committer.metrics
        self._driver = Driver(
            self._state.engine,
            self._state,
            fields=FieldWatch(self._state.engine, replayable=source.replayable),
            commit=committer.commit,
            timing=self._metrics.timing,
        )
        self._left_out, self._left_out_at = "", 0

    def run(self, stop: threading.Event, on_progress: Callable[[Progress], None] | None) -> None:
        state, committer, driver = self._state, self._committer, self._driver
        committer.resume()
        reselect = state.settings_changed and driver.read and not state.status.catching_up
        committer.commit(state.engine.process(NOTHING) if reselect else [])
        began_at = driver.read
        log.info("Reading as %s, after %s.", state.status.name, plural(began_at, "record"))
        self._metrics.consuming = True
        for step in self._source.steps():
            for seconds in step.decode_seconds:
                self._metrics.observe("decode", seconds)
            driver.apply(step, self._reported(step.rejects))
            if not driver.holding:
                self._metrics.lag = step.lag or self._metrics.lag
                self._source.stored()
                self._name_left_out(step)
                self._reevaluate(stop, finish=step.last)
            for publisher in committer.publishers.values():
                publisher.check()
            if on_progress:
                on_progress(Progress(driver.read - began_at, step.done, step.total))
        self._metrics.consuming = False
        if not driver.holding:
            state.save(checkpoint=driver.read > began_at)
            self._source.stored(closing=True)

    def _name_left_out(self, step: Step) -> None:
        """Log the left-out columns if they have changed. Checked each time the records double."""
        read = self._driver.read
        if (step.last or read > 2 * self._left_out_at) and not self._state.status.catching_up:
            line = left_out_line(self._state.engine.columns())
            if line != self._left_out:
                log.info("Left out: %s", line or "no column")
            self._left_out, self._left_out_at = line, read

    def _reported(self, rejects: Sequence[Mapping[str, Any]]) -> list[Message]:
        """Log the first reject, and make a message of each for the rejects topic."""
        status, messages = self._state.status, []
        for reject in rejects:
            key = "{}/{topic}/{partition}/{offset}".format(status.name, **reject)
            value = orjson.dumps({"name": status.name, "time": now(), **reject})
            messages.append(Message("reject", status.reading.targets[0], key, value))
        if rejects:
            first = "offset {offset} of {topic} partition {partition}: {reason}".format(
                **rejects[0]
            )
            said = (plural(len(rejects), "message"), first)
            log.warning("Rejected %s, first %s", *said, extra={"fields": rejects[0]})
        return messages

    def _reevaluate(self, stop: threading.Event, *, finish: bool) -> None:
        """With `finish`, wait for the round that is running and for one that is then due."""
        wait = stop if finish else None
        self._keep(*self._schedule.collect(wait))
        self._schedule.start_if_due(self._state.status, self._state.engine)
        self._keep(*self._schedule.collect(wait))

    def _keep(self, results: Sequence[Reevaluation], round_fields: Mapping[str, Any]) -> None:
        if results or round_fields:
            latest = {result.key: result for result in (*self._state.status.opinions, *results)}
            messages = [
                Message("reevaluation", r.opinion.target, r.key, orjson.dumps(r.to_dict()))
                for r in results
            ]
            self._committer.commit([], messages, opinions=tuple(latest.values()), **round_fields)
