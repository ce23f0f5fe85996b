"""Noticing that no record has an outcome's field, which is most often a slip in `--target`."""

import logging
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from stream_fs.engine import Engine
from stream_fs.errors import InputError
from stream_fs.phrases import listed, plural
from stream_fs.records.batch import Batch

log = logging.getLogger(__name__)

MISSPELT = 0.8
"""How like a target a field must be for the target to pass for a misspelling of it."""


def _near(target: str, fields: Iterable[str], likeness: float) -> list[str]:
    by_case = {field.casefold(): field for field in sorted(fields)}
    return [by_case[f] for f in get_close_matches(target.casefold(), by_case, cutoff=likeness)]


def complaint(targets: Sequence[str], fields: Iterable[str], read: int) -> str:
    fields = list(fields)
    near = [field for target in targets for field in _near(target, fields, 0.5)]
    hint = f"Did you mean {listed(near, 'or')}?" if near else "Check --target."
    return (
        f"None of {plural(read, 'record')} has the outcome field {listed(targets, 'or')}, "
        f"so none is counted for it. {hint}"
    )


class OutcomeWatch:
    def __init__(self, engine: Engine) -> None:
        self._fields = set(engine.fields)
        self._unseen = [target for target in engine.reading.targets if target not in self._fields]
        self._keyed = engine.totals.waiting > 0
        self._read = 0
        self._warned_at = 0

    def lacking(self, batch: Batch, read: int) -> bool:
        """Whether records have come in, these included, and an outcome is still unseen."""
        if self._unseen:
            self._fields.update(batch.names, batch.left_out)
            self._unseen = [target for target in self._unseen if target not in self._fields]
            self._keyed |= any(batch.keys or ())
        self._read = read
        return bool(self._unseen and read)

    def warn(self) -> None:
        """Say so, and again each time that the records have doubled."""
        if self._read >= 2 * self._warned_at:
            self._warned_at = self._read
            log.warning("%s", complaint(self._unseen, self._fields, self._read))

    def refuse_if_wrong(self) -> None:
        """At the input's end. Keyed records may rightly wait for outcomes from another run."""
        wrong = [t for t in self._unseen if not self._keyed or _near(t, self._fields, MISSPELT)]
        if wrong:
            raise InputError(complaint(wrong, self._fields, self._read))
