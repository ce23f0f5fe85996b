"""Which records have left the window. A row's stamp is its time, or its record's arrival number."""

import time
from datetime import timedelta

import numpy as np

from stream_fs.kernels.arrays import Bools, Floats, Ints
from stream_fs.ledger.dump import Dump, Stored
from stream_fs.ledger.ledger import DEAD, Ledger

_RECENT = 21
"""How many of the latest records vouch for a time in the future."""
_DAY = 86_400


class Window:
    def __init__(self, ledger: Ledger, extent: int | timedelta) -> None:
        self._ledger = ledger
        self._timed = isinstance(extent, timedelta)
        self._span = extent.total_seconds() if isinstance(extent, timedelta) else extent
        self.newest = -np.inf if self._timed else 0.0

    def stamp(self, first: int, previous: Ints, deletes: Bools, times: Floats | None) -> None:
        """Stamp the rows from `first`. An update without a time keeps its record's place."""
        ledger = self._ledger
        stamps = ledger.array("stamps", np.float64)
        new = stamps[first : ledger.rows]
        if not self._timed:
            arrived = (previous < 0) & ~deletes
            new[:] = np.where(arrived, self.newest + np.cumsum(arrived), np.nan)
            self.newest += int(arrived.sum())
        else:
            new[:] = np.nan if times is None else times
            self._advance(new, stamps[max(0, min(first, ledger.rows - _RECENT)) : ledger.rows])
        for i in np.flatnonzero(np.isnan(new) & (previous >= 0)):
            new[i] = stamps[previous[i]]
        if np.isfinite(self.newest):
            new[np.isnan(new)] = self.newest

    def expired(self) -> Ints:
        ledger = self._ledger
        stamps = ledger.array("stamps", np.float64)[: ledger.rows]
        if self._timed and np.isfinite(self.newest):
            stamps[np.isnan(stamps)] = self.newest
        old = stamps <= self.newest - self._span
        return np.flatnonzero(old & (ledger.state[: ledger.rows] < DEAD))

    def dump(self, out: Dump) -> None:
        out.head["newest"] = self.newest

    def load(self, stored: Stored) -> None:
        self.newest = stored.get("newest", self.newest)

    def _advance(self, times: Floats, recent: Floats) -> None:
        """Move to the newest time, but let no mistyped year empty the window.

        A time in the future counts only if most recent records are as late, or if it follows
        on from the others with no gap longer than the window.
        """
        recent = np.sort(recent[np.isfinite(recent)])
        if len(recent) > _RECENT // 2:
            self.newest = max(self.newest, float(recent[(len(recent) - 1) // 2]))
        past = times[times <= time.time() + _DAY]
        self.newest = float(past.max(initial=self.newest))
        steps = np.concatenate([[self.newest], np.sort(times[times > self.newest])])
        self.newest = float(steps[np.argmax(np.diff(steps, append=np.inf) > self._span)])
