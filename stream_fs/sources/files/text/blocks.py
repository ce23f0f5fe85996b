"""Parses a large block of CSV with polars, if the csv module would find the same rows in it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from stream_fs.cells.numerals import PLAIN
from stream_fs.cells.table import RawTable
from stream_fs.cells.values import Rule, is_missing
from stream_fs.sources.files.layout.layout import SUMMARIES, Layout
from stream_fs.sources.frames.polars_frames import coded_columns, new_categories

_QUOTE, _LINE_END = b'"\n'


class Blocks:
    """Columns are coded text, with two exceptions for speed: those left out stay plain text, and
    those whose first rows are plain numbers, under a rule that ignores spelling, are parsed.
    """

    def __init__(self, layout: Layout, rules: Sequence[Rule | str], separator: str) -> None:
        self._layout, self._separator = layout, separator
        self._types: dict[str, Any] = {}
        self._markers: dict[str, str] = {}
        for name, column, rule in zip(layout.names, layout.columns, rules, strict=False):
            if not isinstance(rule, Rule):
                self._types[str(column)] = pl.String()
            elif rule.reads_plain_numerals and name not in layout.decimal_commas:
                texts = {row[column] for row in layout.sample} - {""}
                words = [text for text in texts if not PLAIN.fullmatch(text)]
                if len(words) < min(2, len(texts)) and all(map(is_missing, words)):
                    self._types[str(column)] = pl.Float64()
                    self._markers.update((str(column), word) for word in words)

    def table(self, block: bytes) -> RawTable | None:
        """None if any row is irregular or is no record."""
        data = _outside_quotes(block, separator := ord(self._separator))
        rows = int(np.count_nonzero(data == _LINE_END))
        # polars refuses a long row, so a right total shows that no row is short.
        if rows and np.count_nonzero(data == separator) == rows * (self._layout.width - 1):
            for types, markers in ((self._types, self._markers), ({}, {})):
                with suppress(pl.exceptions.PolarsError):
                    return self._parsed(block, rows, types, markers)
        return None

    def _parsed(self, block: bytes, rows: int, types: Any, markers: Any) -> RawTable | None:
        layout, text = self._layout, new_categories()
        names = list(map(str, range(layout.width)))
        frame = pl.read_csv(
            block,
            has_header=False,
            separator=self._separator,
            schema={name: types.get(name, text) for name in names},
            null_values=markers or None,
        )
        first = frame.to_series(0).cast(pl.String).fill_null("").str.strip_chars_start(" ")
        suspect = first.is_in(["", *SUMMARIES, *layout.header[:1]])
        for row in frame.filter(suspect).iter_rows() if suspect.any() else ():
            cells = ["" if cell is None else str(cell).lstrip(" ") for cell in row]
            if layout.is_filler(cells) or layout.is_summary(cells):
                return None
        columns: list[Any] = [c.to_numpy() if c.dtype.is_float() else c for c in frame]
        coded = frame.drop(types)
        for name, column in zip(coded.columns, coded_columns(coded, text), strict=True):
            columns[int(name)] = column
        return layout.table(columns, rows) if frame.height == rows else None


def _outside_quotes(block: bytes, separator: int) -> np.ndarray:
    """The bytes that are not quoted. None of them, unless quotes only enclose whole fields."""
    data = np.frombuffer(block, np.uint8)
    if _QUOTE not in block:
        return data
    quotes = np.flatnonzero(is_quote := data == _QUOTE)
    neighbours = data[np.append(quotes[::2] - 1, quotes[1::2] + 1)]
    if len(quotes) % 2 or not np.isin(neighbours, (separator, _LINE_END, _QUOTE)).all():
        return data[:0]
    return data * ~np.logical_xor.accumulate(is_quote)
