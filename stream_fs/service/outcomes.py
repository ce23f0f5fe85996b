"""Noticing that no record has an outcome's field, which is most often a slip in `--target`."""

import logging
from difflib import get_close_matches

from stream_fs.engine import Engine
from stream_fs.errors import InputError
from stream_fs.phrases import listed, plural
from stream_fs.records.batch import Batch

log = logging.getLogger(__name__)

MISSPELT = 0.8
"""How like a target a field must be for the target to pass for a misspelling of it."""


class OutcomeWatch:
    def __init__(self, engine: Engine) -> None:
        self._unseen = [t for t in engine.reading.targets if t not in engine.fields]
        self._fields = set(engine.fields)
        self._read = 0
        self._keyed = engine.totals.waiting > 0
        self._warned_at = 0

    def lacking(self, batch: Batch, read: int) -> bool:
        """Whether an outcome is still unseen. It warns each time that the records have doubled."""
        if not self._unseen:
            return False
        self._fields.update(batch.names, batch.left_out)
        self._unseen = [target for target in self._unseen if target not in self._fields]
        self._read = read
        self._keyed |= any(batch.keys or ())
        if self._unseen and read and read >= 2 * self._warned_at:
            self._warned_at = read
            log.warning("%s", self._complaint(self._unseen))
        return bool(self._unseen and read)

    def refuse_if_wrong(self) -> None:
        """At the input's end. Keyed records may rightly wait for outcomes from another run."""
        wait = self._keyed
        wrong = [t for t in self._unseen if not wait or self._near(t, MISSPELT)]
        if wrong and self._read:
            raise InputError(self._complaint(wrong))

    def _near(self, target: str, likeness: float) -> list[str]:
        by_case = {field.casefold(): field for field in sorted(self._fields)}
        return [by_case[f] for f in get_close_matches(target.casefold(), by_case, cutoff=likeness)]

    def _complaint(self, targets: list[str]) -> str:
        near = [field for target in targets for field in self._near(target, 0.5)]
        hint = f"Did you mean {listed(near, 'or')}?" if near else "Check --target."
        return (
            f"None of {plural(self._read, 'record')} has the outcome field "
            f"{listed(targets, 'or')}, so none is counted for it. {hint}"
        )
