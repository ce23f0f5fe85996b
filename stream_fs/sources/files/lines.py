"""A file or a pipe as lines, with a fingerprint of those that have been taken."""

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
from stream_fs.sources.files.ahead import Ahead

EVERYTHING = 1 << 62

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
        self.mark = (0, 0)
        """How many lines are done with, and their checksum."""
        self._blocks = blocks
        self._buffer = bytearray()
        self._start = 0
        self._ends = np.zeros(0, np.int64)
        self._ended = False
        self._cut_short = False
        self._mark_before_last = self.mark
        self._arrivals = Ahead(blocks) if live else None

    @property
    def ended(self) -> bool:
        """Whether all that there is has arrived, though it may not all be taken."""
        return self._ended

    @property
    def exhausted(self) -> bool:
        return self._ended and not self._buffer

    def peek(self, count: int, size: int = EVERYTHING, wait: float | None = None) -> bytes:
        """Up to `count` lines, ending with the one that reaches `size` bytes.

        From a live stream, only those that have arrived within `wait` seconds.
        """
        deadline = None if wait is None else time.monotonic() + wait
        while not self._ended and len(self._ends) < count and self._whole_bytes() < size:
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
            if self._cut_short and self.exhausted:
                whole = block[: block.rfind(b"\n", 0, -1) + 1]
                self._mark_before_last = (self.taken - 1, crc32c(whole, self.mark[1]))
            self.mark = (self.taken, crc32c(block, self.mark[1]))
        return block

    def turn_away(self, line: int) -> None:
        """Note a bad line. A last one with no line end may be half written, so it stays unread."""
        if self._cut_short and self.exhausted and line == self.taken:
            self.mark = self._mark_before_last

    def _whole_bytes(self) -> int:
        return int(self._ends[-1]) - self._start if len(self._ends) else 0

    def _receive(self, deadline: float | None) -> bool:
        block = self._arrival(deadline)
        if block is None:
            return False
        if not block:
            self._ended = True
            self._cut_short = len(self._buffer) > self._whole_bytes()
            block = b"\n" * self._cut_short
        ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
        self._ends = np.append(self._ends, ends + (self._start + len(self._buffer) + 1))
        self._buffer += block
        if len(self._buffer) - self._whole_bytes() > MAX_DOCUMENT_BYTES:
            raise InputError(f"A line is longer than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB.")
        return True

    def _arrival(self, deadline: float | None) -> bytes | None:
        """The next block, which is empty at the end. None if the deadline comes first."""
        if self._arrivals is None:
            return next(self._blocks, b"")
        wait = None if deadline is None else max(0, deadline - time.monotonic())
        try:
            return self._arrivals.take(wait) or b""
        except queue.Empty:
            return None
