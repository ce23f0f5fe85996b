"""The service: each batch is counted, stored and published, in an order that survives a crash."""

import gc
import logging
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from stream_fs.phrases import listed, plural
from stream_fs.results import Event
from stream_fs.service.config import BATCH_SIZE, RunConfig, name_of
from stream_fs.service.endpoints import serving
from stream_fs.service.files import FileSource
from stream_fs.service.metrics import Metrics
from stream_fs.service.outcomes import OutcomeWatch
from stream_fs.service.resume import resume
from stream_fs.service.schedule import Schedule
from stream_fs.service.source import NOTHING, Source, Step
from stream_fs.service.waiting import Stopped, stop_on_signals
from stream_fs.store.state import State
from stream_fs.store.status import Status, now
from stream_fs.store.store import Message, Store, parse_event

if TYPE_CHECKING:
    from stream_fs.service.publisher import Publisher

log = logging.getLogger(__name__)


class Progress(NamedTuple):
    records: int
    """How many this run has read."""
    done: int
    total: int | None
    """In the input's own unit, like `done`. None if the input has no end."""


def run(
    config: RunConfig,
    *,
    on_event: Callable[[Event], None] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    stop: threading.Event | None = None,
) -> Status:
    """Read until the input ends or `stop` is set: by default, until SIGTERM or Ctrl-C.

    `on_event` gets each change once it is stored and, if there are brokers, published.
    """
    with ExitStack() as stack:
        stop = stop or stack.enter_context(stop_on_signals())
        # A batch's messages die together and form no cycles, so collecting among them is waste.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(10 * BATCH_SIZE)
        store = stack.enter_context(Store(config.state, write=True))
        metrics = Metrics(config.reevaluators if config.reevaluate_every else ())
        address = stack.enter_context(serving(metrics, config))
        default = config.topics[0] if config.topics else name_of(config.files[0])
        state = State(store, config.reading, config.search, name=config.name, default_name=default)
        if config.memory is not None:
            state.engine.tree.budget = config.memory
        metrics.status = state.status
        with suppress(Stopped):
            source, publishers = _connect(config, state, metrics, stop, stack)
            if address:
                log.info("Metrics are at http://%s/metrics.", address)
            schedule = stack.enter_context(closing(Schedule(config, metrics)))
            service = Service(state, source, publishers, schedule, metrics, on_event)
            service.run(stop, on_progress)
        log.info("Stopped after %s in all.", plural(state.status.read, "record"))
        return state.status


def _connect(
    config: RunConfig, state: State, metrics: Metrics, stop: threading.Event, stack: ExitStack
) -> tuple[Source, dict[str, "Publisher"]]:
    """The input is checked first, so that a start which must fail fences nobody."""
    status = state.status
    files = FileSource(config, status.positions, stop) if config.files else None
    if config.kafka is None:
        assert files is not None
        return files, {}

    from stream_fs.service.cluster import Cluster
    from stream_fs.service.publisher import Publisher, create_topics
    from stream_fs.service.topics import TopicSource

    patient = bool(config.topics) and not config.until_end
    cluster = Cluster(config.kafka, patient=patient, stop=stop, reachable=metrics.reachable)
    stack.enter_context(cluster)
    source = files or stack.enter_context(
        closing(TopicSource(config, status, cluster, metrics, state.engine.fields))
    )
    create_topics(config, cluster)
    publishers = {
        target: stack.enter_context(
            closing(Publisher(config, status.name, target, cluster, metrics))
        )
        for target in status.reading.targets
    }
    for publisher in publishers.values():
        publisher.start(in_doubt=status.unpublished > 0)
    return source, publishers


class Service:
    def __init__(
        self,
        state: State,
        source: Source,
        publishers: Mapping[str, "Publisher"],
        schedule: Schedule,
        metrics: Metrics,
        on_event: Callable[[Event], None] | None,
    ) -> None:
        self._state, self._source, self._publishers = state, source, publishers
        self._schedule, self._metrics, self._on_event = schedule, metrics, on_event
        self._outcomes = OutcomeWatch(state.engine)
        self._read = state.status.read
        self._rejects: list[Message] = []
        self._holding = False

    def run(self, stop: threading.Event, on_progress: Callable[[Progress], None] | None) -> None:
        state, engine = self._state, self._state.engine
        resume(state, self._publishers)
        reselect = state.settings_changed and state.status.read and not state.status.catching_up
        self.commit(engine.process(NOTHING) if reselect else [])
        began_at = self._read
        log.info("Reading as %s, after %s.", state.status.name, plural(began_at, "record"))
        self._metrics.consuming = True
        for step in self._source.steps():
            self._take(step)
            if not self._holding:
                self._reevaluate(stop if step.last else None)
            for publisher in self._publishers.values():
                publisher.check()
            if on_progress:
                on_progress(Progress(self._read - began_at, step.done, step.total))
        self._metrics.consuming = False
        if not self._holding:
            state.save(checkpoint=self._read > began_at)
            self._source.stored(closing=True)

    def _take(self, step: Step) -> None:
        state, engine, batch = self._state, self._state.engine, step.batch
        self._read += len(batch)
        self._note(step.rejects)
        lacking = self._outcomes.lacking(batch, self._read)
        if lacking and step.last:
            self._outcomes.refuse_if_wrong()
        # While an outcome may be misspelt, input that can be read again is not stored.
        was_holding = self._holding
        self._holding = lacking and self._source.replayable and not step.last
        if lacking and not self._holding:
            self._outcomes.warn()
        catching_up = state.status.catching_up and (step.behind or not self._read)
        arrived = bool(len(batch) or batch.rejected)
        resumed = (was_holding and not self._holding) or catching_up != state.status.catching_up

        changes: list[Event] = []
        if arrived or resumed:
            with self._metrics.timing("select"):
                if self._holding or catching_up:
                    engine.add(batch)
                else:
                    changes = engine.process(batch)
        if self._holding:
            return
        if arrived or resumed or step.positions != state.status.positions or state.erasure_due:
            progress = {"positions": step.positions, "read": self._read, "catching_up": catching_up}
            self.commit(
                changes, self._rejects, **progress, **({"updated": now()} if arrived else {})
            )
            self._rejects = []
        self._source.stored()

    def commit(
        self, changes: Sequence[Event], others: Iterable[Message] = (), **progress: Any
    ) -> None:
        """The commit order. `docs/operations.md` says what a crash after each step does."""
        state, store = self._state, self._state.store

        # 1. One transaction stores the records, the positions, the selection and the outbox.
        with self._metrics.timing("store"):
            state.save(changes, [*map(Message.change, changes), *others], **progress)
        self._show()
        if not state.status.unpublished:
            return

        # 2. The outbox is sent in Kafka transactions, leaving out what a topic already has.
        outbox = store.outbox()
        with self._metrics.timing("publish"):
            for target, publisher in self._publishers.items():
                if messages := [message for message in outbox if message.target == target]:
                    publisher.send(messages)
        for message in outbox:
            if message.kind == "change":
                self._announce(parse_event(message.value))

        # 3. The outbox is cleared. Only after that does the consumer group hear of the offsets.
        with store.transaction():
            store.clear("outbox")
        state.status = replace(state.status, unpublished=0)
        self._show()

    def _show(self) -> None:
        engine = self._state.engine
        self._metrics.status = self._state.status
        self._metrics.sizes = {
            "tree_bytes": engine.tree.nbytes,
            "tree_branches": engine.tree.branch_count,
            "ledger_bytes": engine.ledger.nbytes,
        }

    def _announce(self, event: Event) -> None:
        said = (event.key, event.revision, plural(event.records, "record"), listed(event.names))
        fields = {"target": event.target, "revision": event.revision, "status": event.status}
        log.info("%s revision %d, on %s: %s.", *said, extra={"fields": fields})
        if self._on_event:
            self._on_event(event)

    def _note(self, rejects: Sequence[Mapping[str, Any]]) -> None:
        status = self._state.status
        for reject in rejects:
            key = "{}/{topic}/{partition}/{offset}".format(status.name, **reject)
            value = orjson.dumps({"name": status.name, "time": now(), **reject})
            self._rejects.append(Message("reject", status.reading.targets[0], key, value))
        if rejects:
            first = "offset {offset} of {topic} partition {partition}: {reason}".format(
                **rejects[0]
            )
            said = (plural(len(rejects), "message"), first)
            log.warning("Rejected %s, first %s", *said, extra={"fields": rejects[0]})

    def _reevaluate(self, finish: threading.Event | None) -> None:
        """Given an event that can cut it short, also wait for the rounds that are owed."""
        state, schedule = self._state, self._schedule
        for may_start in (True, False) if finish else (True,):
            if finish:
                schedule.wait(finish)
            results, mark = schedule.collect()
            if results or mark:
                latest = {result.key: result for result in (*state.status.opinions, *results)}
                messages = [
                    Message("reevaluation", r.opinion.target, r.key, orjson.dumps(r.to_dict()))
                    for r in results
                ]
                self.commit([], messages, opinions=tuple(latest.values()), **mark)
            if may_start:
                schedule.start_if_due(state.status, state.engine)
