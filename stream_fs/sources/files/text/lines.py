"""A file or a pipe as lines, with a checksum of those that have been taken."""

import codecs
import json
import queue
import time
from collections.abc import Iterator
from io import BufferedIOBase

import numpy as np
from crc32c import crc32c

from stream_fs.cells.limits import MAX_DOCUMENT_BYTES
from stream_fs.model.errors import InputError
from stream_fs.sources.files.prefetch import Prefetcher

EVERYTHING = 1 << 62
HEAD_LINES, HEAD_BYTES = 1_000, 1 << 17
"""How much of a file's start shows its format and its layout."""
TABLE_BYTES = 4 << 20
"""About the most that is read for one table."""

_BLOCK = 1 << 20


def text_blocks(stream: BufferedIOBase, *, live: bool) -> Iterator[bytes]:
    """The stream's bytes with `\\n` ending each line, and with UTF-16 and UTF-32 as UTF-8."""
    read = stream.read1 if live else stream.read
    block = stream.read(4)
    encoding = json.detect_encoding(block)
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    block = block.removeprefix(codecs.BOM_UTF8) + (b"" if live else read(_BLOCK))
    after_return = False
    while block := block or read(_BLOCK):
        if not encoding.startswith("utf-8"):
            block = decoder.decode(block).encode()
        if block:
            split_pair, after_return = after_return, block.endswith(b"\r")
            block = block.removeprefix(b"\n") if split_pair else block
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if block:
            yield block
        block = b""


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

        From a live stream, only those that have arrived within `wait` seconds.
        """
        deadline = None if wait is None else time.monotonic() + wait
        while not self.ended and len(self._ends) < count and self._whole_bytes() < size:
            if not self._receive(deadline):
                break
        reaching = int(np.searchsorted(self._ends, self._start + size)) + 1
        count = min(count, reaching, len(self._ends))
        length = int(self._ends[count - 1]) - self._start if count else 0
        return bytes(memoryview(self._buffer)[:length])

    def take(self, count: int, size: int = EVERYTHING, wait: float | None = None) -> bytes:
        block = self.peek(count, size, wait)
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

    def skip_to(self, line: int) -> None:
        while self.taken < line and self.take(line - self.taken, TABLE_BYTES):
            pass

    def leave_if_unfinished(self, line: int) -> None:
        """A bad last line with no line end may be half written, so the next run reads it again."""
        if self._no_last_line_end and self.exhausted and line == self.taken:
            self.position = self._before_last_line

    def _whole_bytes(self) -> int:
        return int(self._ends[-1]) - self._start if len(self._ends) else 0

    def _receive(self, deadline: float | None) -> bool:
        """Add the next block to the buffer. False if the deadline comes first."""
        wait = None if deadline is None else max(0, deadline - time.monotonic())
        try:
            block = self._arrivals.take(wait) if self._arrivals else next(self._blocks, None)
        except queue.Empty:
            return False
        if not block:
            self.ended = True
            self._no_last_line_end = len(self._buffer) > self._whole_bytes()
            block = b"\n" * self._no_last_line_end
        ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
        self._ends = np.append(self._ends, ends + (self._start + len(self._buffer) + 1))
        self._buffer += block
        if len(self._buffer) - self._whole_bytes() > MAX_DOCUMENT_BYTES:
            raise InputError(f"A line is longer than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB.")
        return True
