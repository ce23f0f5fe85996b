"""Whose each record is, and when it is from. The adjusted test needs both."""

import numpy as np

from stream_fs.kernels.arrays import Floats, Ints
from stream_fs.ledger.dump import Dump, Stored, is_head
from stream_fs.ledger.ledger import Ledger


class Origins:
    """Keeps the ledger's `patients` and `times`. Each is made only once a batch needs it.

    Without `times`, the order of the rows is the order of arrival.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._arrivals = 0
        """Numbers the records that come with no time of arrival."""
        self._untimed = 0
        """How many rows were stored before `times` was made."""

    def note_patients(self, first: int, previous: Ints, hashes: Ints | None) -> None:
        """For the rows from `first`. An update that names no patient keeps its record's."""
        if hashes is not None or "patients" in self._ledger.arrays:
            patients = self._ledger.array("patients", np.int64)
            new = patients[first : self._ledger.rows]
            new[:] = 0 if hashes is None else hashes
            _inherit(patients, first, previous, new == 0)

    def note_times(self, first: int, previous: Ints, times: Floats) -> None:
        """Those of the time column. An update that has none keeps its record's."""
        if "times" not in self._ledger.arrays:
            self._number_rows(first)
        every = self._ledger.arrays["times"]
        every[first : self._ledger.rows] = times
        _inherit(every, first, previous, np.isnan(times))

    def note_arrivals(self, first: int, previous: Ints, sent: Floats | None) -> None:
        """In place of a time column. An update always keeps its record's place."""
        ledger = self._ledger
        if "times" not in ledger.arrays:
            if sent is None and "keys" not in ledger.arrays:
                return
            self._arrivals = first
        if sent is None:
            sent = self._arrivals + np.arange(len(previous), dtype=np.float64)
        self._arrivals = max(self._arrivals, int(np.nanmax(sent, initial=0)) + 1)
        self.note_times(first, previous, np.where(previous < 0, sent, np.nan))

    def dump(self, out: Dump) -> None:
        out.head["arrivals"] = self._arrivals

    def load(self, stored: Stored) -> None:
        self._arrivals = stored.get("arrivals", self._arrivals)
        if "times" not in self._ledger.arrays:
            self._untimed = self._ledger.rows
        elif is_head(stored):
            self._number_rows(self._untimed)

    def _number_rows(self, rows: int) -> None:
        """The rows from before there were times keep their order."""
        self._ledger.array("times", np.float64)[:rows] = np.arange(rows)


def _inherit(values: Ints | Floats, first: int, previous: Ints, lacking: np.ndarray) -> None:
    """A row may follow another of the same batch, so those are taken one by one."""
    rows = np.flatnonzero(lacking & (previous >= 0))
    values[first + rows] = values[previous[rows]]
    for row in rows[previous[rows] >= first].tolist():
        values[first + row] = values[previous[row]]
