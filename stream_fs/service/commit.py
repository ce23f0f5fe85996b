"""Storing and publishing, in an order that survives a crash at any point."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from stream_fs.model.phrases import listed, plural
from stream_fs.model.results import Event
from stream_fs.service.metrics import Metrics
from stream_fs.store.state import State
from stream_fs.store.store import Message, parse_event

if TYPE_CHECKING:
    from stream_fs.kafka.publisher import Publisher

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Committer:
    state: State
    publishers: Mapping[str, "Publisher"]
    """One for each outcome, or none if there are no brokers."""
    metrics: Metrics
    on_event: Callable[[Event], None] | None

    def commit(
        self, changes: Sequence[Event], others: Iterable[Message] = (), **progress: Any
    ) -> None:
        """The commit order. `docs/operations.md` says what a crash after each step does."""
        state, store = self.state, self.state.store

        # 1. One transaction stores the records, the positions, the selection and the outbox.
        with self.metrics.timing("store"):
            state.save(changes, [*map(Message.change, changes), *others], **progress)
        self._update_metrics()
        if not state.status.unpublished:
            return

        # 2. The outbox is sent in Kafka transactions, leaving out what a topic already has.
        outbox = store.outbox()
        with self.metrics.timing("publish"):
            for target, publisher in self.publishers.items():
                if messages := [message for message in outbox if message.target == target]:
                    publisher.send(messages)
        for message in outbox:
            if message.kind == "change":
                self._announce(parse_event(message.value))

        # 3. The outbox is cleared. The source then commits its offsets to the consumer group.
        with store.transaction():
            store.clear("outbox")
        state.status = replace(state.status, unpublished=0)
        self._update_metrics()

    def _update_metrics(self) -> None:
        engine = self.state.engine
        self.metrics.status = self.state.status
        self.metrics.sizes = {
            "tree_bytes": engine.tree.nbytes,
            "tree_branches": engine.tree.branch_count,
            "ledger_bytes": engine.record_bytes,
        }

    def _announce(self, event: Event) -> None:
        said = (event.key, event.revision, plural(event.records, "record"), listed(event.names))
        fields = {"target": event.target, "revision": event.revision, "status": event.status}
        log.info("%s revision %d, on %s: %s.", *said, extra={"fields": fields})
        if self.on_event:
            self.on_event(event)

    def resume(self) -> None:
        """On start, leave in the outbox just what follows each outcome's last event on the topic.

        If this state did not make that event, the selection carries on from it.
        """
        state = self.state
        state.save()
        if not self.publishers:
            return
        history, outbox = state.store.history(), state.store.outbox()
        adopted = []
        for target, publisher in self.publishers.items():
            last = publisher.last
            if last is None and not publisher.topic_is_complete:
                continue
            outbox = [m for m in outbox if (m.kind, m.target) != ("change", target)]
            ours = [event for event in history if event.target == target]
            if last is None or last in ours:
                outbox += [
                    Message.change(e) for e in ours if not last or e.revision > last.revision
                ]
            else:
                log.info("%s carries on from the topic's revision %d.", last.key, last.revision)
                state.engine.continue_from(last)
                adopted.append(last)
        catching_up = state.status.catching_up or bool(adopted)
        state.save(adopted, outbox, replace_outbox=True, catching_up=catching_up)
