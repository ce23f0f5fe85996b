"""CSV and TSV. The csv module reads any row; polars reads large blocks of regular ones, faster."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from stream_fs.cells.batch import MAX_FEATURES
from stream_fs.cells.limits import MAX_FIELD_LINES, MAX_MESSAGE_BYTES
from stream_fs.cells.rules import table_rules
from stream_fs.cells.table import RawTable
from stream_fs.model.errors import InputError
from stream_fs.sources.files.layout.fields import Row
from stream_fs.sources.files.layout.layout import find_layout, padded
from stream_fs.sources.files.open_file import OpenFile
from stream_fs.sources.files.text.encodings import Transcoder
from stream_fs.sources.files.text.lines import (
    EVERYTHING,
    HEAD_BYTES,
    HEAD_LINES,
    TABLE_BYTES,
    Lines,
)

POLARS_FROM_BYTES = 1 << 20
"""Below this, a file is read in less time than it takes to import polars."""

_SEPARATORS = "\t,;|^ "
_SMALLEST_BLOCK = 1 << 16
_BYTES_PER_COLUMN = 2_000
_FEWEST_HEAD_LINES = 20
_SNIFFED_LINES = 50
_reader = partial(csv.reader, skipinitialspace=True)


class Delimited:
    def __init__(self, file: OpenFile, lines: Lines) -> None:
        self._file, self._lines = file, lines
        csv.field_size_limit(max(csv.field_size_limit(), MAX_MESSAGE_BYTES))
        self._utf8 = Transcoder(file.name, lines, file.reading.encoding).utf8
        self._held: list[str] = []
        """From a pipe: the lines since a quote opened, until it is known to close or not."""
        self._out_of_lines = False
        """Whether a quoted field has run past the last line that is there yet."""
        head = max(
            lines.peek(HEAD_LINES, HEAD_BYTES, wait=0),
            lines.peek(_FEWEST_HEAD_LINES, MAX_MESSAGE_BYTES, wait=0),
            key=len,
        )
        texts = self._texts(head)
        self._separator = _separator(texts)
        ends, rows = self._first_rows(texts, whole=lines.peek(EVERYTHING, len(head) + 1, 0) == head)
        semicolons = self._separator == ";"
        self._layout = find_layout(rows, header=file.header, comma_by_default=semicolons)
        self._refuse_if_ragged(rows, ends)
        self._rules = table_rules(self._layout.names, file.reading)
        self._layout.warn_of_units(self._rules)
        lines.take(ends[self._layout.start])

    def tables(self) -> Iterator[RawTable]:
        file, lines, layout = self._file, self._lines, self._layout
        seen = len(lines.peek(EVERYTHING, POLARS_FROM_BYTES, wait=0))
        most_bytes = max(TABLE_BYTES, layout.width * _BYTES_PER_COLUMN)
        blocks = None
        file.resume(lines)
        while self._held or not lines.exhausted:
            block, table = lines.take(file.size, most_bytes, file.wait), None
            large = seen >= POLARS_FROM_BYTES and len(block) >= _SMALLEST_BLOCK
            seen += len(block)
            if large and not self._held and self._separator != " ":
                from stream_fs.sources.files.text.blocks import Blocks

                rules = () if file.verbatim else self._rules
                blocks = blocks or Blocks(layout, rules, self._separator)
                table = blocks.table(self._utf8(block))
            yield table or self._table(block)

    def _texts(self, block: bytes) -> list[str]:
        if len(block) > MAX_MESSAGE_BYTES < max(map(len, block.split(b"\n"))):
            raise InputError(f"A line is longer than the limit of {MAX_MESSAGE_BYTES >> 20} MiB.")
        return [f"{line}\n" for line in self._utf8(block).decode().split("\n")[:-1]]

    def _table(self, block: bytes) -> RawTable:
        """The records that begin in a block."""
        layout, texts = self._layout, self._held + self._texts(block)
        self._held, self._out_of_lines = [], False
        before = self._lines.taken - len(texts)
        rows, rejected = [], 0
        for start, _, row in self._split(texts, self._next_text):
            if self._out_of_lines:
                self._held = texts[start:]
                break
            if row is None:
                fault = "a quote is out of place or never closed"
            elif layout.is_filler(row) or layout.is_summary(row):
                continue
            elif layout.fits(row):
                rows.append(row if len(row) == layout.width else padded(row, layout.width))
                continue
            else:
                fields = "field" if len(row) == 1 else "fields"
                fault = f"it has {len(row):,} {fields}, not {layout.width:,}"
            rejected += 1
            self._file.reject(before + start + 1, fault)
        return layout.table_of_rows(rows, rejected)

    def _next_text(self) -> str | None:
        line = self._lines.take(1, wait=0)
        self._out_of_lines = not line and not self._lines.ended
        return self._texts(line)[0] if line else None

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
            offset = start
            reader = _reader(feed(start), delimiter=self._separator, strict=True)
            try:
                while start < len(texts):
                    row = next(reader)
                    yield start, (start := offset + reader.line_num), row
            except csv.Error:
                yield start, (start := start + 1), None

    def _first_rows(self, texts: list[str], *, whole: bool) -> tuple[list[int], list[Row]]:
        """Where each row starts and the last ends, and the rows. An unfinished one is left out."""

        def run_out() -> None:
            self._out_of_lines = not (whole and self._lines.ended)

        ends = [0]
        rows: list[Row] = []
        for _, end, row in self._split(texts, run_out):
            if self._out_of_lines and rows:
                break
            if row and len(row) > MAX_FEATURES:
                raise InputError(
                    f"A row has {len(row):,} fields, and the limit is {MAX_FEATURES:,}."
                )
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


def _separator(texts: list[str]) -> str:
    """The separator that cuts the most lines into the same number of fields, the header's too.

    `csv.Sniffer` is misled by titles and comments, and CleverCSV is slow to import.
    """
    hint = texts[0].strip('"\n')
    if hint.lower().startswith("sep=") and len(hint) == len("sep=,") and hint[-1] in _SEPARATORS:
        return hint[-1]
    lines = [text.strip(" \n") for text in texts[:_SNIFFED_LINES] if text.strip()]

    def fit(separator: str) -> tuple[int, bool, int]:
        widths = [len(row) for row in _reader(lines, delimiter=separator)]
        width, count = Counter(widths).most_common(1)[0]
        titled = widths[0] == width - 1 > 1
        rank = separator not in ",^"  # These two are also common inside values.
        return (count + titled, rank, width) if width > 1 else (0, separator == ",", 0)

    best = max(_SEPARATORS[:-1], key=fit)
    return " " if not fit(best)[0] and fit(" ")[0] == len(lines) else best
