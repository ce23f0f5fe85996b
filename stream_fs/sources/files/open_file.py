"""What the reader of each format is handed: its options, and a way to resume and to reject."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from io import BytesIO
from typing import Any

from crc32c import crc32c

from stream_fs.cells.limits import MAX_MESSAGE_BYTES
from stream_fs.model.errors import InputError
from stream_fs.model.settings import Reading
from stream_fs.sources.files.text.lines import EVERYTHING, Lines

log = logging.getLogger(__name__)

_MOST_WARNINGS = 10
_BATCH_CELLS = 2 << 20
_MOST_INFLATION = 250
"""How many times its packed size a file may take, if it is large and has to be held whole."""


def refuse_if_inflated(packed: int, unpacked: int) -> None:
    if unpacked > max(MAX_MESSAGE_BYTES, _MOST_INFLATION * packed):
        raise InputError(
            f"It unpacks to over {_MOST_INFLATION} times its size, and would have to be held in "
            "memory. Unpack it first, or save it as CSV or JSON Lines."
        )


def rows_as_bytes(rows: Any) -> bytes:
    """The same however the rows are cut up. Stored checksums depend on this spelling."""
    return "".join(map(ascii, rows)).encode()


class Rows:
    """The rows of a file that is written anew when it grows, so its bytes cannot be compared."""

    def __init__(self, rows: Any, width: int, as_bytes: Callable[[Any], bytes] = rows_as_bytes):
        self.all, self.taken = rows, 0
        self._as_bytes, self._most = as_bytes, max(1_000, _BATCH_CELLS // max(width, 1))
        self._position = (0, 0)

    @property
    def position(self) -> tuple[int, int]:
        """How many rows are taken, and their checksum."""
        summed, checksum = self._position
        for start in range(summed, self.taken, self._most):
            piece = self.all[start : min(start + self._most, self.taken)]
            checksum = crc32c(self._as_bytes(piece), checksum)
        self._position = (self.taken, checksum)
        return self._position

    def skip_to(self, row: int) -> None:
        self.taken = min(row, len(self.all))

    def take(self, count: int) -> Any:
        start = self.taken
        self.skip_to(start + min(count, self._most))
        return self.all[start : self.taken]


@dataclass
class OpenFile:
    name: str
    reading: Reading
    header: bool
    size: int
    """The most lines or rows in one table."""
    wait: float | None
    """How many seconds to wait for a pipe to fill a table."""
    start: Mapping[str, int] | None
    """The position that an earlier run reached."""
    verbatim: bool
    """Whether records are to be sent on: no number is respelled, and no envelope is opened."""
    bytes_read: Callable[[], int] | None = None
    """How much of the file on disk has been read. None for a pipe."""
    member: str = ""
    """The table's name inside a zip archive."""
    cursor: Lines | Rows | None = None
    _warnings: int = 0

    def whole(self, blocks: Iterable[bytes], limit: int = EVERYTHING) -> bytes:
        """The blocks joined, ending with the one that passes `limit` bytes."""
        held = BytesIO()
        for block in blocks:
            held.write(block)
            if self.bytes_read:
                refuse_if_inflated(self.bytes_read(), held.tell())
            if held.tell() > limit:
                break
        return held.getvalue()

    def resume(self, cursor: Lines | Rows) -> None:
        """Pass over what an earlier run has read, and check that it has not changed."""
        if self.start is not None:
            cursor.skip_to(self.start["read"])
            if cursor.position != (self.start["read"], self.start["checksum"]):
                raise InputError(
                    "It no longer begins with what was read from it before, so it has been "
                    "changed or replaced. If its records are all new, give it another name; to "
                    "count it afresh, use a new --state directory."
                )
        self.cursor = cursor

    def slices(self, rows: Rows) -> Iterator[Any]:
        """The rows that are new, a table's worth at a time."""
        self.resume(rows)
        while rows.taken < len(rows.all):
            yield rows.take(self.size)

    def reject(self, number: int, reason: str) -> None:
        """Report a line, or a row of a file that has no lines."""
        if isinstance(self.cursor, Lines):
            self.cursor.leave_if_unfinished(number)
        self._warnings += 1
        if self._warnings <= _MOST_WARNINGS:
            unit = "line" if isinstance(self.cursor, Lines) else "record"
            more = " Later ones are only counted." * (self._warnings == _MOST_WARNINGS)
            log.warning(
                "%s, %s %s is rejected: %s.%s", self.name, unit, f"{number:,}", reason, more
            )
