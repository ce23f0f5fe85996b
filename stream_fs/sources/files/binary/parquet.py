"""Parquet files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import polars as pl

from stream_fs.cells.table import RawTable
from stream_fs.model.errors import InputError
from stream_fs.sources.files.open_file import OpenFile, Rows, rows_as_bytes
from stream_fs.sources.files.windowed import Windowed
from stream_fs.sources.frames.polars_frames import polars_table
from stream_fs.sources.frames.polars_types import readable, unreadable_columns

_WINDOW_CELLS = 1 << 24

# Without these, polars opens no file that has an INTERVAL column or a zone such as +05:30.
os.environ.update(POLARS_IMPORT_INTERVAL_AS_STRUCT="1", POLARS_IGNORE_TIMEZONE_PARSE_ERROR="1")
pl.Config.reload_env_vars()


def parquet_tables(file: OpenFile, content: IO[bytes]) -> Iterator[RawTable]:
    with _explaining_failure():
        scan = pl.scan_parquet(content)
        length, schema = scan.select(pl.len()).collect().item(), scan.collect_schema()
    scan = scan.drop(unreadable_columns(schema))

    def load(start: int, count: int) -> pl.DataFrame:
        with _explaining_failure():
            return readable(scan.slice(start, count).collect())

    rows = Windowed(length, _WINDOW_CELLS // max(len(schema), 1), load)
    constants = [
        pl.lit(value, pl.String).alias(name)
        for name, value in _partition(Path(file.name)).items()
        if name not in schema
    ]
    frames = file.slices(Rows(rows, len(schema), _as_bytes))
    return (polars_table(frame.with_columns(constants)) for frame in frames)


def _partition(path: Path) -> dict[str, str | None]:
    """Spark, Hive and pandas keep some columns only in the path, as in `site=A/part-0.parquet`."""
    values = {}
    for folder in path.absolute().parents:
        name, equals, value = folder.name.partition("=")
        if not (name and equals):
            break
        values[unquote(name)] = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
    return values


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        if "LogicalType" in str(error):
            raise InputError(
                "It is a Parquet file with a type of column that is not read, such as VARIANT. "
                "Save that column as JSON, or leave it out."
            ) from None
        raise InputError("It is a Parquet file that is damaged or cut short.") from None


def _as_bytes(rows: pl.DataFrame) -> bytes:
    if any(map(_has_no_csv_form, rows.dtypes)):
        return rows_as_bytes(rows.iter_rows())
    return rows.write_csv(include_header=False).encode()


def _has_no_csv_form(dtype: Any) -> bool:
    return bool(dtype.is_nested() or dtype in (pl.Binary, pl.Duration))
