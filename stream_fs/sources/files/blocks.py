"""Parses a large block of CSV with polars, if the csv module would find the same rows in it."""

import numpy as np
import polars as pl

from stream_fs.cells.table import RawTable
from stream_fs.sources.files.layout import TOTALS, Layout
from stream_fs.sources.frames.polars_frames import coded_columns, new_categories

_QUOTE, _LINE_END = b'"\n'


def block_table(block: bytes, layout: Layout, separator: str) -> RawTable | None:
    """None if any row is irregular or is no record."""
    data = _outside_quotes(block, ord(separator))
    rows = int(np.count_nonzero(data == _LINE_END))
    # polars refuses a long row, so a right total shows that no row is short.
    if not rows or np.count_nonzero(data == ord(separator)) != rows * (layout.width - 1):
        return None
    dtype = new_categories()
    schema = dict.fromkeys(map(str, range(layout.width)), dtype)
    try:
        frame = pl.read_csv(block, has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    first = frame.to_series(0).cast(pl.String).fill_null("").str.strip_chars_start(" ")
    suspects = frame.filter(first.is_in(["", *TOTALS, *layout.header[:1]])).iter_rows()
    fillers = (layout.is_filler([(text or "").lstrip(" ") for text in row]) for row in suspects)
    if frame.height != rows or any(fillers):
        return None
    return layout.table(coded_columns(frame, dtype), rows)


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
