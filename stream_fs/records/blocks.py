"""Reads a large block of CSV with polars, if the csv module would find the same rows in it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from stream_fs.records.batch import Batch
from stream_fs.records.builder import Builder
from stream_fs.records.layout import TOTALS, Layout
from stream_fs.records.numerals import PLAIN
from stream_fs.records.polars_frames import own_categories, read_frame
from stream_fs.records.values import Rule, is_missing

_QUOTE, _LINE_END = b'"\n'
_FEW = 40
"""The most distinct values in a column's first rows that suggest it has few in all."""


class Blocks:
    """Types are guessed from the first rows. A block that does not fit them gets wider ones."""

    def __init__(self, layout: Layout, rules: Sequence[Rule | str], separator: str) -> None:
        self._layout, self._rules, self._separator = layout, rules, separator
        self._nulls = {""}
        self._guesses = self._guess()

    def read(self, block: bytes) -> Batch | None:
        layout = self._layout
        records = self._regular_rows(block)
        frame = None if records is None else self._frame(block)
        if frame is None or frame.height != records or self._holds_filler(frame):
            return None
        builder = Builder(layout.names, self._rules, frame.height)
        if len(layout.columns) < layout.width:
            frame = frame[:, layout.columns]
        return builder.finish(read_frame(builder, frame))

    def _regular_rows(self, block: bytes) -> int | None:
        """How many rows there are, if quotes only enclose fields and no row is short."""
        if self._separator == " ":
            return None
        data = np.frombuffer(block, np.uint8)
        separator = ord(self._separator)
        separators, line_ends = data == separator, data == _LINE_END
        if b'"' in block:
            quotes = data == _QUOTE
            inside = np.bitwise_xor.accumulate(quotes.view(np.uint8)).view(np.bool_)
            within_field = ~(quotes | separators | line_ends)
            opened_late = quotes[1:] & inside[1:] & within_field[:-1]
            closed_early = quotes[:-1] & ~inside[:-1] & within_field[1:]
            if inside[-1] or opened_late.any() or closed_early.any():
                return None
            separators, line_ends = separators & ~inside, line_ends & ~inside
        rows = int(np.count_nonzero(line_ends))
        # polars refuses a long row, so a short one cannot be made up for.
        return rows if np.count_nonzero(separators) == rows * (self._layout.width - 1) else None

    def _frame(self, block: bytes) -> pl.DataFrame | None:
        for attempt, guess in enumerate(self._guesses):
            fresh = {rule: own_categories() for rule in set(guess) if isinstance(rule, Rule)}
            try:
                frame = pl.read_csv(
                    block,
                    has_header=False,
                    separator=self._separator,
                    schema={
                        f"column_{column}": fresh[kind] if isinstance(kind, Rule) else kind
                        for column, kind in enumerate(guess)
                    },
                    null_values=sorted(self._nulls),
                    truncate_ragged_lines=False,
                )
            except pl.exceptions.PolarsError:
                continue
            del self._guesses[:attempt]
            return frame
        return None

    def _holds_filler(self, frame: pl.DataFrame) -> bool:
        first = frame.to_series(0)
        if first.has_nulls() and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item():
            return True
        if first.dtype.is_numeric():
            return False
        suspects = first.cast(pl.String).is_in([*TOTALS, *self._layout.header[:1]])
        rows = frame.filter(suspects).cast(pl.String).fill_null("").iter_rows()
        return suspects.any() and any(self._layout.is_filler(list(row)) for row in rows)

    def _guess(self) -> list[list[Any]]:
        """Each column's type, from the narrowest guess to the widest. A rule means categories."""
        layout = self._layout
        guesses: list[tuple[Any, Any, Any]] = [(pl.String,) * 3] * layout.width
        own_markers = any(isinstance(r, Rule) and r.missing is not None for r in self._rules)
        columns = list(zip(*layout.sample, strict=True))
        for column, rule in zip(layout.columns, self._rules if columns else (), strict=False):
            if not isinstance(rule, Rule):
                continue
            values = set(columns[column]) - {""}
            others = [value for value in values if not PLAIN.fullmatch(value)]
            plain = rule.keeps_numbers and not rule.decimal_comma and not rule.label_separator
            if plain and values and not (others and own_markers) and all(map(is_missing, others)):
                self._nulls.update(others)
                small = all(len(value) == 1 for value in values)
                guesses[column] = (pl.Int8 if small else pl.Float64, pl.Float64, pl.String)
            elif len(values) <= _FEW or not plain or len(others) > len(values) / 2:
                guesses[column] = (rule,) * 3
        widening = [list(guess) for guess in zip(*guesses, strict=True)]
        return [guess for at, guess in enumerate(widening) if guess not in widening[:at]]
