"""Parquet files."""

from collections.abc import Iterator
from typing import IO

import polars as pl

from stream_fs.cells.table import RawTable
from stream_fs.model.errors import InputError
from stream_fs.sources.files.open_file import OpenFile, Rows, rows_as_bytes
from stream_fs.sources.frames.arrays import frame_table

_WINDOW_CELLS = 1 << 24


def parquet_tables(file: OpenFile, content: IO[bytes]) -> Iterator[RawTable]:
    rows = _Windowed(content)
    return map(frame_table, file.slices(Rows(rows, rows.width, _as_bytes)))


class _Windowed:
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


def _as_bytes(rows: pl.DataFrame) -> bytes:
    if any(dtype.is_nested() or dtype in (pl.Binary, pl.Duration) for dtype in rows.dtypes):
        return rows_as_bytes(rows.iter_rows())
    return rows.write_csv(include_header=False).encode()
