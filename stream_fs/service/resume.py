"""On start, squaring the stored revisions with the topic's. The topic has the last word."""

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING

from stream_fs.store.state import State
from stream_fs.store.store import Message

if TYPE_CHECKING:
    from stream_fs.service.publisher import Publisher

log = logging.getLogger(__name__)


def resume(state: State, publishers: Mapping[str, "Publisher"]) -> None:
    """Leave in the outbox just the revisions that follow each outcome's last on the topic."""
    state.save()
    if not publishers:
        return
    history, outbox = state.store.history(), state.store.outbox()
    adopted = []
    for target, publisher in publishers.items():
        last = publisher.last
        if last is None and not publisher.topic_is_whole:
            continue
        outbox = [m for m in outbox if (m.kind, m.target) != ("change", target)]
        ours = [event for event in history if event.target == target]
        if last is None or last in ours:
            outbox += [
                Message.change(e) for e in ours if last is None or e.revision > last.revision
            ]
        else:
            log.info("%s carries on from the topic's revision %d.", last.key, last.revision)
            state.engine.continue_from(last)
            adopted.append(last)
    catching_up = state.status.catching_up or bool(adopted)
    state.save(adopted, outbox, replace_outbox=True, catching_up=catching_up)
