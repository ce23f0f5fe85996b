"""The one driver of the engine. The service, `Stream`, the workers and the commands all use it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from stream_fs.engine import Engine
from stream_fs.model.results import Event
from stream_fs.service.field_checks import FieldWatch
from stream_fs.service.source import Step
from stream_fs.store.state import State
from stream_fs.store.status import now
from stream_fs.store.store import Message


class Driver:
    """Applies each batch at its position in the input. Without a state, nothing is stored."""

    def __init__(
        self,
        engine: Engine,
        state: State | None = None,
        *,
        fields: FieldWatch | None = None,
        reselect: bool = True,
        commit: Callable[..., None] | None = None,
        timing: Callable[[str], AbstractContextManager[Any]] = nullcontext,
    ) -> None:
        """`commit` takes the place of `State.save`, for a caller that also publishes."""
        self.engine, self._state, self._fields = engine, state, fields
        self._reselect, self._commit, self._timing = reselect, commit, timing
        self._messages: list[Message] = []
        self.read = state.status.read if state else 0
        """How many records have come in, over all runs on this state."""
        self.holding = False
        """Whether storing is put off, because the outcome's name may be misspelt."""

    def apply(self, step: Step, messages: Sequence[Message] = ()) -> list[Event]:
        """Return the changes that the step's batch causes. `messages` are stored with it."""
        state, batch = self._state, step.batch
        self.read += len(batch)
        self._messages += messages

        # 1. Check that the records have the fields that the settings name.
        was_holding = self.holding
        self.holding = self._fields is not None and self._fields.must_hold(step)

        # 2. Count the batch. Reselect too, unless the state is still catching up with its topic.
        was_catching_up = state is not None and state.status.catching_up
        catching_up = was_catching_up and (step.behind or not self.read)
        arrived = bool(len(batch) or batch.rejected)
        resumed = (was_holding and not self.holding) or (was_catching_up and not catching_up)
        changes: list[Event] = []
        if arrived or resumed:
            with self._timing("select"):
                if self._reselect and not self.holding and not catching_up:
                    changes = self.engine.process(batch)
                else:
                    self.engine.add(batch)

        if self._fields and self._reselect and not self.holding and not catching_up:
            self._fields.check_outcomes(self.read, last=step.last)

        # 3. Store the batch, its position and its changes together.
        if state is None or self.holding:
            return changes
        positions = {**state.status.positions, **step.positions}
        if arrived or resumed or positions != state.status.positions or state.erasure_due:
            (self._commit or state.save)(
                changes,
                self._messages,
                positions=positions,
                read=self.read,
                catching_up=catching_up,
                updated=now() if arrived or was_holding else state.status.updated,
            )
            self._messages = []
        return changes
