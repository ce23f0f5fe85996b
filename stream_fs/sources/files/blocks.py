"""Reads a large block of CSV with polars, if the csv module would find the same rows in it."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stream_fs.cells.batch import Batch
from stream_fs.cells.builder import Builder
from stream_fs.cells.numerals import PLAIN
from stream_fs.cells.values import Rule, is_missing
from stream_fs.sources.files.layout import TOTALS, Layout
from stream_fs.sources.frames.polars_frames import own_categories, read_frame

_QUOTE, _LINE_END = b'"\n'
_SAMPLED_CELLS = 50_000
_FEW = 40
"""The most distinct values in a column's first rows that suggest it has few in all."""


class Blocks:
    """Types are guessed from the first rows. A block that does not fit them gets wider ones."""

    def __init__(self, layout: Layout, rules: Sequence[Rule | str], separator: str) -> None:
        self._layout, self._rules, self._separator = layout, rules, separator
        self._nulls: set[str] = set()
        self._guesses = self._guess()

    def read(self, block: bytes) -> Batch | None:
        layout = self._layout
        records = self._regular_rows(block)
        frame, dtypes = (None, []) if records is None else self._frame(block)
        if frame is None or frame.height != records or self._holds_filler(frame):
            return None
        builder = Builder(layout.names, self._rules, frame.height, layout.day_first)
        if len(layout.columns) < layout.width:
            frame, dtypes = frame[:, layout.columns], [dtypes[at] for at in layout.columns]
        return builder.finish(read_frame(builder, frame, dtypes))

    def _regular_rows(self, block: bytes) -> int | None:
        """How many rows there are, if quotes only enclose fields and no row is short."""
        if self._separator == " ":
            return None
        separators, rows = _outside_quotes(block, ord(self._separator)) or (-1, 0)
        # polars refuses a long row, so a short one cannot be made up for.
        return rows if separators == rows * (self._layout.width - 1) else None

    def _frame(self, block: bytes) -> tuple[pl.DataFrame | None, list[Any]]:
        for attempt, guess in enumerate(self._guesses):
            kinds = {id(kind): kind for kind in guess}
            types = {k: own_categories() if isinstance(v, Rule) else v() for k, v in kinds.items()}
            dtypes = [types[id(kind)] for kind in guess]
            with suppress(pl.exceptions.PolarsError):
                frame = pl.read_csv(
                    block,
                    has_header=False,
                    separator=self._separator,
                    schema={f"column_{at}": dtype for at, dtype in enumerate(dtypes)},
                    null_values=sorted(self._nulls - {""}) or None,
                    truncate_ragged_lines=False,
                )
                del self._guesses[:attempt]
                return frame, dtypes
        return None, []

    def _holds_filler(self, frame: pl.DataFrame) -> bool:
        first = frame.to_series(0)
        if first.has_nulls() and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item():
            return True
        if first.dtype.is_numeric():
            return False
        dtype, starts = first.dtype, {"", *TOTALS, *self._layout.header[:1]}
        if isinstance(dtype, pl.Categorical) and starts.isdisjoint(dtype.categories.to_series()):
            return False
        suspects = first.cast(pl.String).is_in(starts)
        if not suspects.any():
            return False
        rows = frame.filter(suspects).cast(pl.String).fill_null("").iter_rows()
        return any(self._layout.is_filler(list(row)) for row in rows)

    def _guess(self) -> list[list[Any]]:
        """Each column's type, from the narrowest guess to the widest. A rule means categories."""
        layout = self._layout
        guesses: list[tuple[Any, Any, Any]] = [(pl.String,) * 3] * layout.width
        own_markers = any(isinstance(r, Rule) and r.missing is not None for r in self._rules)
        sample = layout.sample[: 2 + _SAMPLED_CELLS // layout.width]
        columns = list(zip(*sample, strict=True))
        seen = set(chain.from_iterable(sample))
        words = {value for value in seen if not PLAIN.fullmatch(value)}
        markers = {""} if own_markers else {word for word in words if is_missing(word)}
        digits = set("0123456789")
        for column, rule in zip(layout.columns, self._rules if columns else (), strict=False):
            if not isinstance(rule, Rule):
                continue
            values = set(columns[column]) - markers
            worded = len(values & words)
            if rule.reads_plain_numerals and values and not worded:
                self._nulls |= markers.intersection(columns[column])
                narrowest = pl.UInt8 if values <= digits else pl.Float64
                guesses[column] = (narrowest, pl.Float64, pl.String)
            elif len(values) <= _FEW or not rule.reads_plain_numerals or 2 * worded > len(values):
                guesses[column] = (rule,) * 3
        widening = [list(guess) for guess in zip(*guesses, strict=True)]
        return [guess for at, guess in enumerate(widening) if guess not in widening[:at]]


def _outside_quotes(block: bytes, separator: int) -> tuple[int, int] | None:
    """How many separators and line ends lie outside quotes. None if a quote is out of place."""
    data = np.frombuffer(block, np.uint8)
    if _QUOTE not in block:
        return int(np.count_nonzero(data == separator)), int(np.count_nonzero(data == _LINE_END))
    # One bit for each byte, 64 to a word.
    data = np.pad(data, (0, -len(data) % 64))
    quotes, separators, line_ends = (
        np.packbits(data == byte, bitorder="little").view("<u8")
        for byte in (_QUOTE, separator, _LINE_END)
    )
    inside = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << shift
    inside[1:] ^= -np.bitwise_xor.accumulate(inside >> 63)[:-1]
    plain = ~(quotes | separators | line_ends)
    opened_late = quotes & inside & _moved_on(plain)
    closed_early = _moved_on(quotes & ~inside) & plain
    if inside[-1] >> 63 or opened_late.any() or closed_early.any():
        return None
    counts = (int(np.bitwise_count(bits & ~inside).sum()) for bits in (separators, line_ends))
    return next(counts), next(counts)


def _moved_on(bits: NDArray[Any]) -> NDArray[Any]:
    """Each byte's bit, in the place of the next byte's."""
    moved = bits << 1
    moved[1:] |= bits[:-1] >> 63
    return moved
