"""An engine and the store that it is kept in."""

import time
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from stream_fs.engine import Engine
from stream_fs.model.errors import StateError
from stream_fs.model.options import declared, flag
from stream_fs.model.results import Event
from stream_fs.model.settings import Reading, Search
from stream_fs.store.database import damaged
from stream_fs.store.status import Status, now, seconds_since, stored_status, with_sizes
from stream_fs.store.store import Message, Store

CHECKPOINT_SECONDS = 300
ERASE_SECONDS = 24 * 3600
"""The longest that a deleted record stays on disk, however few have been deleted."""

MakeEngine = Callable[[Reading, Search, str], Engine]
"""Makes an empty engine of a given name. Any other than `Engine` has its records in shards."""


def load_engine(directory: str | Path, make: MakeEngine = Engine) -> Engine:
    """The engine as of the last stored batch. This writes nothing, and a service may be running."""
    with Store(directory) as store:
        return _restore(store, stored_status(store), make)


def _restore(store: Store, status: Status, make: MakeEngine) -> Engine:
    if status.sharded != (make is not Engine):
        made = "with" if status.sharded else "without"
        raise StateError(
            f"The state in {store.directory} was made {made} --workers, and goes on only {made} "
            "it. To change that, give a new --state directory."
        )
    head = store.part("head")
    if head is None:
        raise damaged(store.directory)
    engine = make(status.reading, status.search, status.name)
    engine.load(head, store.chunks(), store.part("branches") or None)
    return engine


def contradictions(stored: Status, reading: Reading, name: str) -> list[str]:
    """The stored settings that these would change, each with its stored value."""
    found = [] if name == stored.name else [f"--name was {stored.name}"]
    for setting in fields(Reading):
        was, given = getattr(stored.reading, setting.name), getattr(reading, setting.name)
        if isinstance(was, tuple):
            same = set(was) <= set(given) if setting.name == "exclude" else set(was) == set(given)
            was = ", ".join(was)
        else:
            same = was == given
        if same or not setting.compare:
            continue
        if setting.name == "columns":
            changed = sorted(c for c in {*was, *given} if was.get(c) != given.get(c))
            found.append(f"the settings of column {', '.join(changed)} were different")
        else:
            option = flag(setting.name, declared(setting.type)[1])
            found.append(f"{option} was {'given' if was is True else was or 'not given'}")
    return found


class State:
    """Opening checks the settings against what is stored. Nothing is written before `save`."""

    def __init__(
        self,
        store: Store,
        reading: Reading,
        search: Search,
        *,
        name: str | None,
        default_name: str,
        make: MakeEngine = Engine,
    ) -> None:
        self.store = store
        stored = self._stored(reading, name)
        self._is_new = stored is None
        if stored is None:
            self.status = Status(name or default_name, reading, search, sharded=make is not Engine)
            self.engine = make(reading, search, self.status.name)
        else:
            free = {f.name: getattr(reading, f.name) for f in fields(Reading) if not f.compare}
            reading = replace(stored.reading, exclude=reading.exclude, **free)
            self.status = replace(stored, reading=reading, search=search)
            self.engine = _restore(store, self.status, make)
        self.settings_changed = stored is not None and stored != self.status
        self.ahead_of_store = False
        """True once a `save` has failed. The engine must not be used again."""
        self._checkpointed = time.monotonic()

    def _stored(self, reading: Reading, name: str | None) -> Status | None:
        """The status to resume, if any. Until it has held a record, a state takes any settings."""
        if not self.store.count("parts") and not self.store.count("chunks"):
            return None
        stored = stored_status(self.store)
        found = contradictions(stored, reading, name or stored.name)
        if found and stored.has_held_records:
            raise StateError(
                f"These settings contradict the state in {self.store.directory}: "
                f"{'; '.join(found)}. Use the same settings, or give a new --state directory."
            )
        return None if found else stored

    @property
    def erasure_due(self) -> bool:
        last = self.status.compacted or self.status.created
        return self.engine.dead_rows > 0 and seconds_since(last) > ERASE_SECONDS

    def save(
        self,
        changes: Sequence[Event] = (),
        messages: Sequence[Message] = (),
        *,
        replace_outbox: bool = False,
        checkpoint: bool = False,
        **progress: Any,
    ) -> None:
        """Store the engine's changes, and these fields of the status, in one transaction."""
        self.ahead_of_store = True
        engine, store = self.engine, self.store
        if self.erasure_due:
            engine.compact()
        events = engine.events if checkpoint else engine.latest
        unsaved = engine.unsaved()
        status = replace(self.status, **progress)
        status = replace(
            status,
            events=tuple(events.values()),
            totals=engine.totals,
            missing_targets=missing_targets(engine),
            compacted=now() if unsaved.replace else status.compacted,
        )
        with store.transaction():
            if self._is_new:
                store.clear("parts", "chunks", "outbox", "history")
            elif unsaved.replace:
                store.clear("parts", "chunks")
            if replace_outbox:
                store.clear("outbox")
            kept = 0 if unsaved.replace else status.chunks
            status = replace(status, chunks=kept + store.add_chunks(unsaved.chunks))
            store.put("head", unsaved.head)
            store.put("status", status.pack())
            store.add_events(changes)
            store.add_messages(messages)
            if checkpoint or time.monotonic() - self._checkpointed > CHECKPOINT_SECONDS:
                store.put("branches", engine.branches())
                self._checkpointed = time.monotonic()
        if unsaved.replace:
            store.truncate_log()
        self._is_new = self.ahead_of_store = False
        self.status = with_sizes(status, store)


def missing_targets(engine: Engine) -> tuple[str, ...]:
    seen = engine.fields
    return tuple(target for target in engine.reading.targets if seen and target not in seen)
