"""Parquet files."""

from collections.abc import Iterator
from typing import IO, Any

import polars as pl

from stream_fs.cells.batch import Batch
from stream_fs.cells.builder import Builder
from stream_fs.cells.names import clean_text
from stream_fs.cells.rules import table_rules
from stream_fs.cells.values import simplified
from stream_fs.model.errors import InputError
from stream_fs.model.settings import Reading
from stream_fs.sources.files.source import RowSource
from stream_fs.sources.frames.polars_frames import read_frame, unnested

_WINDOW_CELLS = 1 << 24


class _Rows:
    """The file as a sequence of rows, of which only a window is in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._scan = pl.scan_parquet(file)
        self._length: int = _collected(self._scan.select(pl.len())).item()
        self._start, self._window = 0, _collected(self._scan.head(0))
        self.width = self._window.width

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, rows: slice) -> pl.DataFrame:
        count = rows.stop - rows.start
        if not self._start <= rows.start <= rows.stop <= self._start + self._window.height:
            length = max(count, _WINDOW_CELLS // max(self.width, 1))
            self._start, self._window = rows.start, _collected(self._scan.slice(rows.start, length))
        return self._window.slice(rows.start - self._start, count)


def _collected(query: pl.LazyFrame) -> pl.DataFrame:
    try:
        return query.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise InputError("It is a Parquet file that is damaged or cut short.") from None


class Parquet(RowSource):
    def __init__(self, name: str, file: IO[bytes], reading: Reading) -> None:
        rows = _Rows(file)
        super().__init__(name, rows, rows.width)
        self._reading = reading

    def read(self, count: int, wait: float | None) -> Batch:
        frame = unnested(self._take(count))
        names = list(map(clean_text, frame.columns))
        builder = Builder(names, table_rules(names, self._reading), frame.height)
        return builder.finish(read_frame(builder, frame))

    def records(self) -> Iterator[dict[str, Any]]:
        while not self.exhausted:
            frame = unnested(self._take(self._most))
            # By way of text, a float32's 0.1 stays 0.1.
            frame = frame.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))
            for row in frame.iter_rows(named=True):
                yield {name: simplified(value) for name, value in row.items()}

    def _spelled(self, rows: pl.DataFrame) -> bytes:
        if any(dtype.is_nested() or dtype in (pl.Binary, pl.Duration) for dtype in rows.dtypes):
            return super()._spelled(rows.iter_rows())
        return rows.write_csv(include_header=False).encode()
