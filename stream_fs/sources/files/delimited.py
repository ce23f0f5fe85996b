"""CSV and TSV. The csv module reads any row; polars reads large blocks of regular ones, faster."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from stream_fs.cells.batch import Batch
from stream_fs.cells.builder import Builder
from stream_fs.cells.limits import MAX_FIELD_LINES, MAX_MESSAGE_BYTES
from stream_fs.model.errors import InputError
from stream_fs.model.settings import Reading
from stream_fs.sources.files.digits import digit_grid
from stream_fs.sources.files.fields import Row
from stream_fs.sources.files.layout import find_layout
from stream_fs.sources.files.lines import EVERYTHING, Lines
from stream_fs.sources.files.rows import read_rows, row_record
from stream_fs.sources.files.source import LineSource
from stream_fs.sources.frames.arrays import read_array

if TYPE_CHECKING:
    from stream_fs.sources.files.blocks import Blocks

POLARS_FROM_BYTES = 1 << 20
"""Below this, a file is read in less time than it takes to import polars."""

_SEPARATORS = "\t,;| "
_SMALLEST_BLOCK = 1 << 16
_BYTES_PER_COLUMN = 2_000
_HEAD_LINES = 1_000
_HEAD_BYTES = 1 << 17
_FEWEST_HEAD_LINES = 20
_SNIFFED_LINES = 50


class Delimited(LineSource):
    def __init__(self, name: str, lines: Lines, reading: Reading, *, header: bool) -> None:
        super().__init__(name, lines)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_MESSAGE_BYTES))
        self._encoding: str | None = None
        self._held: list[str] = []
        """From a pipe: the lines since a quote opened, until it is known to close or not."""
        self._starved = False
        head = max(
            lines.peek(_HEAD_LINES, _HEAD_BYTES, wait=0),
            lines.peek(_FEWEST_HEAD_LINES, wait=0),
            key=len,
        )
        texts = self._texts(head)
        self._separator = _separator(texts)
        ends, rows = self._first_rows(texts, whole=lines.peek(len(texts) + 1, wait=0) == head)
        self._layout = find_layout(rows, header=header, comma_by_default=self._separator == ";")
        self._refuse_if_ragged(rows, ends)
        self._rules = self._layout.rules(reading)
        self._bytes_seen = len(lines.peek(EVERYTHING, POLARS_FROM_BYTES, wait=0))
        self.block_bytes = max(self.block_bytes, self._layout.width * _BYTES_PER_COLUMN)
        lines.take(ends[self._layout.start])

    @property
    def exhausted(self) -> bool:
        return super().exhausted and not self._held

    def read(self, count: int, wait: float | None) -> Batch:
        block = self._lines.take(count, self.block_bytes, wait)
        large = self._bytes_seen >= POLARS_FROM_BYTES and len(block) >= _SMALLEST_BLOCK
        self._bytes_seen += len(block)
        if large and not self._held and (batch := self._read_large(block)) is not None:
            return batch
        rows, rejected = self._rows(block)
        return replace(read_rows(rows, self._layout, self._rules), rejected=rejected)

    def records(self) -> Iterator[dict[str, Any]]:
        for block in self._small_blocks():
            yield from (row_record(row, self._layout) for row in self._rows(block)[0])

    def _read_large(self, block: bytes) -> Batch | None:
        layout = self._layout
        grid = digit_grid(block, layout.width, self._separator)
        if grid is None or len(layout.columns) < layout.width:
            return self._blocks.read(self._utf8(block))
        builder = Builder(layout.names, self._rules, len(grid))
        return builder.finish(read_array(builder, grid))

    @cached_property
    def _blocks(self) -> "Blocks":
        from stream_fs.sources.files.blocks import Blocks

        return Blocks(self._layout, self._rules, self._separator)

    def _utf8(self, block: bytes) -> bytes:
        if block.isascii():
            return block
        if self._encoding is None:
            import chardet

            lines = (block + self._lines.peek(EVERYTHING, _HEAD_BYTES, wait=0)).splitlines()
            sample = b"\n".join(lines[:5] + [line for line in lines[5:] if not line.isascii()])
            era = chardet.EncodingEra.MODERN_WEB
            guess = chardet.detect(sample, encoding_era=era, prefer_superset=True)
            self._encoding = guess["encoding"] or "utf-8"
        return block.decode(self._encoding, "replace").encode()

    def _texts(self, block: bytes) -> list[str]:
        return [f"{line}\n" for line in self._utf8(block).decode().split("\n")[:-1]]

    def _rows(self, block: bytes) -> tuple[list[Row], int]:
        """The records that begin in a block, and how many of its lines are rejected."""
        layout, texts = self._layout, self._held + self._texts(block)
        self._held, self._starved = [], False
        before = self._lines.taken - len(texts)
        rows, rejected = [], 0
        for start, _, row in self._split(texts, self._next_text):
            if self._starved:
                self._held = texts[start:]
                break
            if row is not None and layout.is_filler(row):
                continue
            if row is not None and layout.fits(row):
                rows.append(layout.fitted(row))
                continue
            rejected += 1
            self._reject(before + start + 1, self._fault(row))
        return rows, rejected

    def _next_text(self) -> str | None:
        line = self._lines.take(1, wait=0)
        self._starved = not line and not self._lines.ended
        return self._texts(line)[0] if line else None

    def _fault(self, row: Row | None) -> str:
        if row is None:
            return "a quote is out of place or never closed"
        return f"it has {len(row):,} fields, not {self._layout.width:,}"

    def _split(
        self, texts: list[str], more: Callable[[], str | None]
    ) -> Iterator[tuple[int, int, Row | None]]:
        """Each row with its span of lines. A quoted field that runs on takes `more` of them.

        A line with a misplaced quote gives None, and spoils none of the lines after it.
        """

        def feed(index: int) -> Iterator[str]:
            while index < start + MAX_FIELD_LINES:
                if index == len(texts):
                    if (text := more()) is None:
                        return
                    texts.append(text)
                yield texts[index].strip(" ") if self._separator == " " else texts[index]
                index += 1

        start = 0
        while start < len(texts):
            offset, reader = start, _reader(feed(start), self._separator)
            try:
                while start < len(texts):
                    row = next(reader)
                    yield start, (start := offset + reader.line_num), row
            except csv.Error:
                yield start, (start := start + 1), None

    def _first_rows(self, texts: list[str], *, whole: bool) -> tuple[list[int], list[Row]]:
        """The lines at which rows end, from 0, and the rows. One that is cut off is left out."""

        def run_out() -> None:
            self._starved = not (whole and self._lines.ended)

        ends = [0]
        rows: list[Row] = []
        for _, end, row in self._split(texts, run_out):
            if self._starved and rows:
                break
            ends.append(end)
            rows.append(["?"] if row is None else row)
        if texts[0].strip('"').lower().startswith("sep="):
            rows[0] = []
        return ends, rows

    def _refuse_if_ragged(self, rows: list[Any], ends: list[int]) -> None:
        layout = self._layout
        body = range(layout.start, len(rows))
        ragged = [at for at in body if not (layout.fits(rows[at]) or layout.is_filler(rows[at]))]
        if len(ragged) > max(2, len(body) // 10):
            raise InputError(
                f"Its rows differ in length: line {ends[ragged[0]] + 1} is the first of many "
                f"that do not have {layout.width:,} fields. Is a separator or a quote missing?"
            )


def _reader(texts: Any, separator: str) -> Any:
    return csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True)


def _separator(texts: list[str]) -> str:
    """The separator that cuts the most lines into the same number of fields, the header's too.

    `csv.Sniffer` takes decimal commas for separators, and is misled by titles.
    """
    hint = texts[0].strip('"\n')
    if hint.lower().startswith("sep=") and len(hint) == len("sep=,") and hint[-1] in _SEPARATORS:
        return hint[-1]
    lines = [text.strip(" \n") for text in texts[:_SNIFFED_LINES] if text.strip()]

    def fit(separator: str) -> tuple[int, bool, int]:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        widths = [len(row) for row in rows]
        width, count = Counter(widths).most_common(1)[0]
        titled = widths[0] == width - 1 > 1
        return (count + titled, separator != ",", width) if width > 1 else (0, separator == ",", 0)

    best = max(_SEPARATORS[:-1], key=fit)
    return " " if not fit(best)[0] and fit(" ")[0] == len(lines) else best
