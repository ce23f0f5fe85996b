"""Checks that the records have the fields that the settings name, above all the outcome."""

import logging
from collections.abc import Callable, Collection, Sequence
from difflib import get_close_matches

from stream_fs.cells.batch import Batch
from stream_fs.engine import Engine
from stream_fs.model.errors import InputError
from stream_fs.model.phrases import listed, plural
from stream_fs.model.suggestions import did_you_mean, unmatched
from stream_fs.service.outcome_checks import outcome_warnings
from stream_fs.service.source import Step

log = logging.getLogger(__name__)

DROPPED_IN_A_ROW = 100
"""If so many records in a row lack the outcome field, it was probably renamed."""


def _no_outcome_message(targets: Sequence[str], fields: Collection[str], read: int) -> str:
    hint = "".join(did_you_mean(target, fields) for target in targets) or " Check --target."
    return (
        f"None of {plural(read, 'record')} has the outcome field {listed(targets, 'or')}, "
        f"so none is counted for it.{hint}"
    )


def check_fields(engine: Engine, records: int) -> None:
    """The same checks as `FieldWatch` makes, for an engine that has counted all its input."""
    if not records:
        raise InputError("The input holds no record that can be read.")
    if unseen := [target for target in engine.reading.targets if target not in engine.fields]:
        raise InputError(_no_outcome_message(unseen, engine.fields, records))
    for warning in unmatched(engine.reading, engine.fields):
        log.warning("%s", warning)


class FieldWatch:
    def __init__(
        self, engine: Engine, *, replayable: bool = False, spell: Callable[[str], str] = str
    ) -> None:
        """Input is `replayable` if it ends and could be read again. `spell` rewords warnings."""
        self._reading, self._replayable, self._spell = engine.reading, replayable, spell
        self._fields = set(engine.fields)
        self._unseen = [target for target in self._reading.targets if target not in self._fields]
        self._keyed = engine.totals.waiting > 0
        self._lacking = engine.totals.waiting + engine.totals.unlabelled if self._unseen else 0
        """How many of the latest records have come without an outcome's field."""
        self._warned_at = 0
        self._settings_checked = False
        self._engine, self._outcomes_checked_at, self._said = engine, 0, set[str]()

    def must_hold(self, step: Step) -> bool:
        """Check a step, and say whether storing should wait for an outcome's field to appear.

        Waiting leaves the state unchanged by a run whose outcome turns out to be misspelt.
        """
        self._see(step.batch)
        if step.last:
            self._refuse_if_misspelt()
        elif self._replayable and self._unseen and self._lacking:
            return True
        self._warn()
        return False

    def check_outcomes(self, read: int, *, last: bool) -> None:
        """Look at the outcomes' values each time the records double, and say each thing once."""
        if last or read >= max(2 * self._outcomes_checked_at, DROPPED_IN_A_ROW):
            self._outcomes_checked_at = read
            for warning in outcome_warnings(self._engine):
                if warning not in self._said:
                    self._said.add(warning)
                    log.warning("%s", self._spell(warning))

    def _see(self, batch: Batch) -> None:
        if not len(batch):
            return
        self._fields.update(batch.names, batch.left_out)
        self._unseen = [target for target in self._unseen if target not in self._fields]
        keyed = any(batch.keys or ())
        self._keyed |= keyed
        dropped = not keyed and not any(target in batch.names for target in self._reading.targets)
        if self._unseen or dropped:
            self._lacking += len(batch)
        else:
            self._lacking = self._warned_at = 0
        if not self._settings_checked:
            self._settings_checked = True
            for warning in unmatched(self._reading, self._fields):
                log.warning("%s", self._spell(warning))

    def _warn(self) -> None:
        """Say that outcomes are lacking, and again each time that such records have doubled."""
        if self._lacking < max(2 * self._warned_at, 1 if self._unseen else DROPPED_IN_A_ROW):
            return
        self._warned_at = self._lacking
        if self._unseen:
            log.warning(
                "%s", self._spell(_no_outcome_message(self._unseen, self._fields, self._lacking))
            )
        else:
            said = (plural(self._lacking, "record"), listed(self._reading.targets, "or"))
            log.warning("The last %s lack the outcome field %s, and were dropped.", *said)

    def _refuse_if_misspelt(self) -> None:
        """At the input's end. Keyed records may rightly wait for outcomes from another run."""
        wrong = [t for t in self._unseen if not self._keyed or _has_similar_name(t, self._fields)]
        if wrong and self._lacking:
            raise InputError(_no_outcome_message(wrong, self._fields, self._lacking))


def _has_similar_name(target: str, fields: Collection[str]) -> bool:
    return bool(get_close_matches(target.casefold(), map(str.casefold, fields), cutoff=0.85))
