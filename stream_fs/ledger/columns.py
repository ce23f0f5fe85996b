"""The ledger's columns: their names, and what the settings say of each."""

import numpy as np

from stream_fs.cells.batch import MAX_FEATURES, Batch
from stream_fs.codebook import rules
from stream_fs.kernels.arrays import Ints, Levels
from stream_fs.ledger.dictionary import LEADING, Dictionary
from stream_fs.ledger.ledger import COUNTED, Ledger
from stream_fs.model.errors import InputError
from stream_fs.model.settings import Column, Reading


class Columns:
    def __init__(self, reading: Reading, ledger: Ledger, dictionary: Dictionary) -> None:
        self._reading, self._ledger, self._dictionary = reading, ledger, dictionary
        self.names: list[str] = []
        self.index: dict[str, int] = {}
        self.left_out: dict[str, str] = {}
        """The fields whose values are not kept, each with its `ColumnReading.kind`."""
        self.flags: Levels = np.zeros(0, np.uint8)
        self.owners: Levels = np.zeros(0, np.uint8)
        """For each column, a bit for each source topic that supplies it."""
        self.cuts = {name: column.cuts for name, column in reading.columns.items() if column.cuts}
        self.outcomes_in_batch: list[int] = []
        self._batch_names: tuple[str, ...] | None = None
        self._in_batch: Ints = np.zeros(0, np.int64)

    @property
    def outcomes(self) -> list[int]:
        return [self.index[name] for name in self._reading.targets if name in self.index]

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
            self.make_room()
            columns = np.array([self.index[name] for name in batch.names], np.int64)
            self._in_batch = np.where(self.flags[columns] & rules.IS_OUT, -1, columns)
            self._batch_names = batch.names
            self.outcomes_in_batch = np.flatnonzero(self.flags[columns] & rules.IS_OUTCOME).tolist()
        for name, kind in batch.left_out.items():
            if name not in self.index:
                self.left_out[name] = kind
        return self._in_batch

    def add(self, names: list[str]) -> None:
        """New columns cannot be used until `make_room` is called."""
        for name in names:
            self.index[name] = len(self.names)
            self.names.append(name)
            self.left_out.pop(name, None)

    def add_code(self, column: int, code: str) -> int:
        name = f"{self.names[column]}={code}"
        while name in self.index:
            name += "'"
        self.add([name])
        return self.index[name]

    def make_room(self) -> None:
        first = len(self.flags)
        if added := len(self.names) - first:
            flags = np.array([self._flags(name) for name in self.names[first:]], np.uint8)
            self.flags = np.concatenate([self.flags, flags])
            self.owners = np.pad(self.owners, (0, added))
            self._ledger.array("symbols", np.uint16, len(self.names))
            dictionary = self._dictionary
            counted = len(self._ledger.where(COUNTED))
            dictionary.widen(added)
            dictionary.counts[dictionary.start[first:-1] + LEADING] = counted

    def leave_out(self, column: int, kind: str) -> None:
        self.left_out[self.names[column]] = kind
        self.flags[column] |= rules.IS_OUT
        self._batch_names = None

    def _flags(self, name: str) -> int:
        reading = self._reading
        column = reading.columns.get(name) or _PLAIN
        flags = rules.IS_OUTCOME * (name in reading.targets)
        if column.kind == "category" or (reading.categorical and not (column.kind or column.cuts)):
            flags |= rules.IS_CATEGORY
        if column.cuts:
            flags |= rules.IS_CUT
        if column.kind in ("number", "category"):
            flags |= rules.IS_WANTED
        elif column.kind and name not in reading.targets:
            self.left_out[name] = column.kind
        if reading.exclude or reading.include:
            field = name.partition("=")[0]
            is_code = field != name and field in self.index
            if reading.excludes(name, field if is_code else name):
                self.left_out[name] = "excluded"
        return flags | rules.IS_OUT * (name in self.left_out)


_PLAIN = Column()
