"""The schema of every field that has been seen, and the ledger's column for each that is read."""

from collections.abc import Mapping, Sequence

import numpy as np

from stream_fs.cells.batch import MAX_FEATURES, Batch
from stream_fs.kernels.arrays import Bools, Ints, Levels
from stream_fs.ledger.dictionary import Dictionary
from stream_fs.ledger.dump import Dump, Stored
from stream_fs.model.errors import InputError
from stream_fs.model.schema import IS_OUT, IS_OUTCOME, Field, describe
from stream_fs.model.settings import Reading


class Columns:
    def __init__(self, reading: Reading, dictionary: Dictionary) -> None:
        self.reading, self._dictionary = reading, dictionary
        self.schema: dict[str, Field] = {}
        self.names: list[str] = []
        self.index: dict[str, int] = {}
        self.flags: Levels = np.zeros(0, np.uint8)
        self.lists: list[int] = []
        """The columns in which a list has been seen."""
        self.presence: dict[int, tuple[int, int]] = {}
        """For each presence column: the list's column, and the code's value."""
        self.cuts = {name: column.cuts for name, column in reading.columns.items() if column.cuts}
        self.outcomes_in_batch: list[int] = []
        self._stored_as: dict[str, Field] = {}
        """The stored schema of the fields that are excluded now."""
        self._batch_names: tuple[str, ...] | None = None
        self._in_batch: Ints = np.zeros(0, np.int64)

    @property
    def outcomes(self) -> list[int]:
        return [self.index[name] for name in self.reading.targets if name in self.index]

    @property
    def left_out(self) -> dict[str, str]:
        """The fields whose values are not kept, each with the reason."""
        return {name: why for name, field in self.schema.items() if (why := field.left_out)}

    @property
    def newly_excluded(self) -> bool:
        """Whether the stored records have values of a column that is excluded now."""
        return any(not field.left_out for field in self._stored_as.values())

    def having(self, flags: int) -> Bools:
        return self.flags & flags > 0

    def of(self, batch: Batch) -> Ints:
        """The column for each of the batch's names, or -1 if its values are not to be kept."""
        if batch.names != self._batch_names:
            new = [name for name in batch.names if name not in self.index]
            if len(self.names) + len(new) > MAX_FEATURES:
                raise InputError(
                    f"The records have more than {MAX_FEATURES:,} different fields. Name the "
                    "wanted ones with --include, or the unwanted ones with --exclude."
                )
            self.add(new)
            columns = np.array([self.index[name] for name in batch.names], np.int64)
            self._in_batch = np.where(self.flags[columns] & IS_OUT, -1, columns)
            self._batch_names = batch.names
            self.outcomes_in_batch = np.flatnonzero(self.flags[columns] & IS_OUTCOME).tolist()
        self.leave_out(
            {name: why for name, why in batch.left_out.items() if name not in self.index}
        )
        return self._in_batch

    def add(self, names: Sequence[str]) -> None:
        for column, name in enumerate(names, len(self.names)):
            code_of = self.names[self.presence[column][0]] if column in self.presence else None
            self.schema[name], self.index[name] = describe(name, self.reading, code_of), column
            self.names.append(name)
        if names:
            flags = np.array([self.schema[name].flags for name in names], np.uint8)
            self.flags = np.append(self.flags, flags)
            self._dictionary.widen(len(names))

    def add_codes(self, codes: Sequence[tuple[int, int, str]]) -> None:
        """Add a presence column for each list's column, code's value and code's text."""
        names: list[str] = []
        for column, value, text in codes:
            self.presence[len(self.names) + len(names)] = (column, value)
            name = f"{self.names[column]}={text}"
            while name in self.index or name in names:
                name += "'"
            names.append(name)
        self.add(names)

    def leave_out(self, reasons: Mapping[str, str]) -> None:
        for name, reason in reasons.items():
            self._set(name, Field.left_out_as(reason))

    def _set(self, name: str, field: Field) -> None:
        self.schema[name] = field
        if name in self.index:
            self.flags[self.index[name]], self._batch_names = field.flags, None

    def dump(self, out: Dump) -> None:
        if (width := out.since("names", len(self.names))) < len(self.names):
            out.chunk["names"] = self.names[width:]
            out.chunk["presence"] = [(c, *code) for c, code in self.presence.items() if c >= width]
        if (before := out.since("schema", dict(self.schema), {})) != self.schema:
            out.chunk["schema"] = {n: f for n, f in self.schema.items() if before.get(n) != f}

    def load(self, stored: Stored) -> None:
        """The stored schema stands, except that the settings may now exclude more."""
        self.presence |= {c: (owner, value) for c, owner, value in stored.get("presence", ())}
        self.add(stored.get("names", ()))
        for name, field in stored.get("schema", {}).items():
            if self.schema.get(name) != Field(kind="excluded"):
                self._set(name, Field(*field))
            else:
                self._stored_as[name] = Field(*field)
