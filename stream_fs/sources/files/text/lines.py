"""A file or a pipe as lines, with a checksum of those that have been taken."""

import queue
import time
from collections.abc import Iterator

import numpy as np
from crc32c import crc32c

from stream_fs.cells.limits import MAX_DOCUMENT_BYTES, MAX_MESSAGE_BYTES
from stream_fs.model.errors import InputError
from stream_fs.sources.files.prefetch import Prefetcher

EVERYTHING = 1 << 62
HEAD_LINES, HEAD_BYTES = 1_000, 1 << 17
"""How much of a file's start shows its format and its layout."""
TABLE_BYTES = 4 << 20
"""About the most that is read for one table."""


class Lines:
    """Whole lines. A `live` stream is read in a thread, so that waiting for it can time out."""

    def __init__(self, blocks: Iterator[bytes], *, live: bool) -> None:
        self.taken = 0
        self.position = (0, 0)
        """How many lines are done with, and their checksum."""
        self._blocks = blocks
        self._buffer = bytearray()
        self._start = 0
        self._ends = np.zeros(0, np.int64)
        self.ended = False
        """Whether all that there is has arrived, though it may not all be taken."""
        self._no_last_line_end = False
        self._before_last_line = self.position
        self._arrivals = Prefetcher(blocks) if live else None

    @property
    def exhausted(self) -> bool:
        return not self.peek(1, wait=0) and self.ended

    def peek(self, count: int, size: int = EVERYTHING, wait: float | None = None) -> bytes:
        """Up to `count` lines, ending with the one that reaches `size` bytes.

        From a live stream, only those that have arrived within `wait` seconds. A line that is too
        long to hold comes alone, cut short but still longer than `MAX_MESSAGE_BYTES`.
        """
        deadline = None if wait is None else time.monotonic() + wait
        while not self.ended and len(self._ends) < count and self._whole_bytes() < size:
            if len(self._buffer) - self._whole_bytes() > MAX_MESSAGE_BYTES:
                if count and not len(self._ends):
                    return bytes(self._buffer) + b"\n"
                break
            if not self._receive(deadline):
                break
        reaching = int(np.searchsorted(self._ends, self._start + size)) + 1
        count = min(count, reaching, len(self._ends))
        length = int(self._ends[count - 1]) - self._start if count else 0
        return bytes(memoryview(self._buffer)[:length])

    def take(self, count: int, size: int = EVERYTHING, wait: float | None = None) -> bytes:
        block = self.peek(count, size, wait)
        if block and not len(self._ends):
            self._pass_long_line()
            return block
        del self._buffer[: len(block)]
        self._start += len(block)
        count = int(np.searchsorted(self._ends, self._start, side="right"))
        self._ends = self._ends[count:]
        self.taken += count
        if block:
            if self._no_last_line_end and self.exhausted:
                whole = block[: block.rfind(b"\n", 0, -1) + 1]
                self._before_last_line = (self.taken - 1, crc32c(whole, self.position[1]))
            self.position = (self.taken, crc32c(block, self.position[1]))
        return block

    def rest(self) -> Iterator[bytes]:
        """All that is left, in blocks. No lines can be taken afterwards."""
        yield bytes(self._buffer)
        while not self.ended and (block := self._next_block(None)):
            yield block

    def skip_to(self, line: int) -> None:
        while self.taken < line and self.take(line - self.taken, TABLE_BYTES):
            pass

    def leave_if_unfinished(self, line: int) -> None:
        """A bad last line with no line end may be half written, so the next run reads it again."""
        if self._no_last_line_end and self.exhausted and line == self.taken:
            self.position = self._before_last_line

    def _pass_long_line(self) -> None:
        """Take the next line without holding it."""
        before, start = self.position, self._start
        while not len(self._ends):
            if self._start - start > MAX_DOCUMENT_BYTES:
                raise InputError(
                    f"Line {self.taken + 1:,} is longer than {MAX_DOCUMENT_BYTES >> 20} MiB."
                )
            passed, self._buffer = self._buffer[:-1], self._buffer[-1:]
            self._start += len(passed)
            self.position = (self.taken, crc32c(passed, self.position[1]))
            self._receive(None)
        self.take(1)
        self._before_last_line = before

    def _next_block(self, wait: float | None) -> bytes | None:
        return self._arrivals.take(wait) if self._arrivals else next(self._blocks, None)

    def _whole_bytes(self) -> int:
        return int(self._ends[-1]) - self._start if len(self._ends) else 0

    def _receive(self, deadline: float | None) -> bool:
        """Add the next block to the buffer. False if the deadline comes first."""
        wait = None if deadline is None else max(0, deadline - time.monotonic())
        try:
            block = self._next_block(wait)
        except queue.Empty:
            return False
        if not block:
            self.ended = True
            self._no_last_line_end = len(self._buffer) > self._whole_bytes()
            block = b"\n" * self._no_last_line_end
        ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
        self._ends = np.append(self._ends, ends + (self._start + len(self._buffer) + 1))
        self._buffer += block
        return True
