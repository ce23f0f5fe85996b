"""A large file's rows, of which only some are in memory."""

from collections.abc import Callable
from typing import Any


class Windowed:
    """A sequence to take slices of. `load(start, count)` reads at least `size` rows at a time."""

    def __init__(self, length: int, size: int, load: Callable[[int, int], Any]) -> None:
        self._length, self._size, self._load = length, size, load
        self._start = 0
        self._window: Any = ()

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, rows: slice) -> Any:
        if not self._start <= rows.start <= rows.stop <= self._start + len(self._window):
            count = max(rows.stop - rows.start, self._size)
            self._start, self._window = rows.start, self._load(rows.start, count)
        return self._window[rows.start - self._start : rows.stop - self._start]
