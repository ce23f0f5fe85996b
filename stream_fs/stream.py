"""The streaming engine in the caller's own process."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Any, Self

import numpy as np

from stream_fs.cells.batch import Batch
from stream_fs.engine import Engine
from stream_fs.model.errors import SettingsError, StateError, python_names, respelt
from stream_fs.model.options import converted, several
from stream_fs.model.results import Event, Reason, Totals
from stream_fs.model.settings import Reading, Search
from stream_fs.service.config import Memory
from stream_fs.service.driver import Driver
from stream_fs.service.field_checks import FieldWatch
from stream_fs.service.source import Step
from stream_fs.sources.frames.arrays import from_updates
from stream_fs.sources.messages.decoder import from_records
from stream_fs.store.state import State
from stream_fs.store.store import HISTORY, Store

Record = Mapping[str, Any]

_NOT_KEYWORDS = ("settings", "targets", "message_key", "encoding", "sheet")


class Stream:
    """Give it batches of records, and it returns each change of the outcomes' key features.

    The `settings` are the fields of `Reading` and `Search`, such as `key`, `window`, `exclude`,
    `columns` and `alpha`. With `state`, each batch is on disk before `add` returns, a later
    `Stream` carries on from it, and `stream-fs status` and `report` can read it. Use it from one
    thread at a time.

    >>> from stream_fs.patients import patients
    >>> with Stream("readmitted") as stream:
    ...     changes = stream.add(patients(5_000))
    >>> "heart_failure" in changes[0].added
    True
    """

    @python_names()
    def __init__(
        self,
        target: str | Sequence[str],
        *,
        state: str | Path | None = None,
        name: str | None = None,
        memory: int | str | None = None,
        **settings: Any,
    ) -> None:
        signature(Stream).bind(target, **settings)  # Raises TypeError for an unknown keyword.
        given = {name: value for name, value in settings.items() if value is not None}
        search = Search(**{f.name: given.pop(f.name) for f in fields(Search) if f.name in given})
        reading = Reading(several(target), **given)
        if not reading.targets:
            raise SettingsError("Name at least one target.")
        budget = converted("memory", Memory, memory)
        self._state: State | None = None
        self._closed = False
        self._history: deque[Event] = deque(maxlen=HISTORY)
        if state is None:
            self._engine = Engine(reading, search, name or "records")
        else:
            store = Store(state, write=True)
            try:
                self._state = State(store, reading, search, name=name, default_name="records")
                self._state.save()
                self._history.extend(store.history())
            except BaseException:
                store.close()
                raise
            self._engine = self._state.engine
        if budget is not None:
            self._engine.tree.budget = budget
        self._driver = Driver(
            self._engine, self._state, fields=FieldWatch(self._engine, spell=respelt)
        )

    @python_names()
    def add(self, records: Record | Iterable[Record] | Any) -> list[Event]:
        """Count a record, some records, or a pandas or polars frame, and return the changes."""
        reading = self._engine.reading
        if hasattr(records, "shape"):
            return self._process(from_updates(records, reading, self._engine.fields))
        listed = [records] if isinstance(records, Mapping) else list(records)
        return self._process(from_records(listed, reading, fields=self._engine.fields))

    @python_names()
    def delete(self, keys: str | int | Iterable[str | int]) -> list[Event]:
        """Remove the records that have these keys, and return the changes."""
        reading = self._engine.reading
        if reading.key is None:
            raise SettingsError("Records can be deleted only from a Stream that has a key.")
        batch = from_records([{reading.key: str(key)} for key in several(keys)], reading)
        return self._process(replace(batch, deletes=np.ones(len(batch), np.bool_)))

    def _process(self, batch: Batch) -> list[Event]:
        if self._closed:
            raise StateError("This Stream is closed. Make a new one to carry on from its state.")
        try:
            changes = self._driver.apply(Step(batch))
        except BaseException:
            if self._state and self._state.ahead_of_store:
                self._closed = True
                self._state.store.close()
            raise
        self._history.extend(changes)
        return changes

    @property
    def events(self) -> dict[str, Event]:
        """Each outcome's latest revision, with its current record count and evidence."""
        return dict(self._engine.events)

    @property
    def history(self) -> list[Event]:
        """The changes so far, oldest first."""
        return list(self._history)

    @property
    def totals(self) -> Totals:
        return self._engine.totals

    def features(self, target: str | None = None) -> tuple[str, ...]:
        """The names of an outcome's key features. Name the outcome if there are several."""
        event = self._engine.latest.get(self._target(target))
        return event.names if event else ()

    def explain(self, target: str | None = None) -> list[Reason]:
        """Why each feature is in the set, or is not."""
        return self._engine.explain(self._target(target))

    def _target(self, target: str | None) -> str:
        targets = self._engine.reading.targets
        if target is None and len(targets) == 1:
            return targets[0]
        if target is None or target not in targets:
            raise SettingsError(f"Name one of the outcomes: {', '.join(targets)}.")
        return target

    @python_names()
    def close(self) -> None:
        """Release the state directory. The results can still be read."""
        was_closed, self._closed = self._closed, True
        if self._state and not was_closed:
            with self._state.store:
                self._state.save(checkpoint=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _signature() -> Signature:
    """With each setting in place of `**settings`, except those for files and Kafka."""
    parameters = [
        p for kind in (Stream, Reading, Search) for p in signature(kind).parameters.values()
    ]
    target, *others = (p for p in parameters if p.name not in _NOT_KEYWORDS)
    keyword = Parameter.KEYWORD_ONLY
    return Signature([target, *(p.replace(kind=keyword, annotation=p.empty) for p in others)])


Stream.__signature__ = _signature()  # type: ignore[attr-defined]
