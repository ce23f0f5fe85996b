"""What every kind of file offers."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from crc32c import crc32c

from stream_fs.cells.batch import Batch
from stream_fs.sources.files.lines import Lines

log = logging.getLogger(__name__)

Mark = tuple[int, int]
"""How many lines or rows are done with, and their checksum."""

_MOST_WARNINGS = 10
_BATCH_CELLS = 2 << 20


class Source(ABC):
    """An open file. It is read in order, in units that are its lines or its rows."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._warnings = 0

    @property
    @abstractmethod
    def mark(self) -> Mark: ...

    @property
    @abstractmethod
    def exhausted(self) -> bool: ...

    @property
    def share(self) -> float | None:
        """How much is read, if the file's own offset does not tell."""
        return None

    @abstractmethod
    def skip_to(self, unit: int) -> None:
        """Pass over what an earlier run has read, so that `mark` can be compared with its own."""

    @abstractmethod
    def read(self, count: int, wait: float | None) -> Batch:
        """The records of at most `count` more units."""

    @abstractmethod
    def records(self) -> Iterator[Any]:
        """The rest, as messages that would give the same cells."""

    def _warn(self, place: str, reason: str) -> None:
        self._warnings += 1
        if self._warnings <= _MOST_WARNINGS:
            more = " Later ones are only counted." * (self._warnings == _MOST_WARNINGS)
            log.warning("%s, %s is rejected: %s.%s", self._name, place, reason, more)


class LineSource(Source):
    block_bytes = 4 << 20
    """About the most that is read for one batch."""

    def __init__(self, name: str, lines: Lines) -> None:
        super().__init__(name)
        self._lines = lines

    @property
    def mark(self) -> Mark:
        return self._lines.mark

    @property
    def exhausted(self) -> bool:
        return not self._lines.peek(1, wait=0) and self._lines.exhausted

    def skip_to(self, unit: int) -> None:
        lines = self._lines
        while lines.taken < unit and lines.take(unit - lines.taken, self.block_bytes):
            pass

    def _small_blocks(self) -> Iterator[bytes]:
        """The rest, holding back no line of a pipe for long."""
        while not self.exhausted:
            yield self._lines.take(1_000, self.block_bytes, wait=0.1)

    def _reject(self, line: int, reason: str) -> None:
        self._lines.turn_away(line)
        self._warn(f"line {line:,}", reason)


class RowSource(Source):
    """A file that is written anew when it grows, so that only its rows can be compared."""

    def __init__(self, name: str, rows: Any, width: int) -> None:
        super().__init__(name)
        self._all = rows
        self._most = max(1_000, _BATCH_CELLS // max(width, 1))
        self._taken = 0
        self._mark = (0, 0)

    @property
    def mark(self) -> Mark:
        rows, checksum = self._mark
        for start in range(rows, self._taken, self._most):
            piece = self._all[start : min(start + self._most, self._taken)]
            checksum = crc32c(self._spelled(piece), checksum)
        self._mark = (self._taken, checksum)
        return self._mark

    @property
    def exhausted(self) -> bool:
        return self._taken == len(self._all)

    @property
    def share(self) -> float:
        return self._taken / max(len(self._all), 1)

    def skip_to(self, unit: int) -> None:
        self._taken = min(unit, len(self._all))

    def _take(self, count: int) -> Any:
        start, self._taken = self._taken, min(self._taken + min(count, self._most), len(self._all))
        return self._all[start : self._taken]

    def _spelled(self, rows: Any) -> bytes:
        """The rows as bytes, the same however they are cut up."""
        return "".join(map(ascii, rows)).encode()
