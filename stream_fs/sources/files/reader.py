"""Files and standard input, whole or from where an earlier run stopped."""

import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from lzma import LZMAError
from pathlib import Path
from typing import Any

from stream_fs.cells.batch import Batch
from stream_fs.cells.builder import to_batch
from stream_fs.cells.names import Spellings
from stream_fs.cells.reshaping import renamed
from stream_fs.cells.table import RawTable
from stream_fs.model.errors import InputError
from stream_fs.model.settings import Reading
from stream_fs.sources.files.formats import read_tables
from stream_fs.sources.files.open_file import OpenFile, Rows
from stream_fs.sources.files.prefetch import Prefetcher
from stream_fs.sources.files.records import table_records
from stream_fs.sources.files.text.lines import EVERYTHING

STDIN = "-"


def read_files(
    paths: Iterable[str | Path],
    reading: Reading,
    *,
    header: bool = True,
    on_progress: Callable[[int, int | None], None] = lambda done, total: None,
) -> Iterator[Batch]:
    """Every file in turn, in large batches. `on_progress` is told the bytes done and in all.

    Reading begins at once, in a thread, and stays ahead of whoever counts the batches.
    """
    readers = file_readers(paths, reading, header=header)
    sizes = [reader.total for reader in readers]
    total = None if None in sizes else sum(filter(None, sizes))
    in_turn = (batch for reader in readers for batch in reader.batches(EVERYTHING, None))
    steps = Prefetcher((batch, sum(each.done for each in readers)) for batch in in_turn)

    def batches() -> Iterator[Batch]:
        while (step := steps.take()) is not None:
            yield step[0]
            on_progress(step[1], total)

    return batches()


def distinct(paths: Iterable[str | Path]) -> list[str]:
    """Each file once, however often and by whichever path it is named."""
    by_place = {path if path == STDIN else Path(path).resolve(): str(path) for path in paths}
    return list(by_place.values())


def file_readers(
    paths: Iterable[str | Path], reading: Reading, *, header: bool = True
) -> list["FileReader"]:
    """Readers of files that are to be read in turn, as one table."""
    spellings = Spellings()
    return [
        FileReader(path, reading, header=header, spellings=spellings) for path in distinct(paths)
    ]


def raw_records(
    path: str | Path, reading: Reading | None = None, *, header: bool = True
) -> Iterator[dict[str, Any]]:
    """A file's records as plain values, to be sent as messages. A pipe's are not held for long."""
    tables = FileReader(path, reading or Reading(), header=header).tables(1_000, 0.1, verbatim=True)
    return (record for table in tables for record in table_records(table))


class FileReader:
    """One file, from its start or from the `position` that an earlier reader reached."""

    def __init__(
        self,
        path: str | Path,
        reading: Reading,
        *,
        header: bool = True,
        position: Mapping[str, int] | None = None,
        spellings: Spellings | None = None,
    ) -> None:
        self._spellings = spellings or Spellings()
        self._path, self._reading, self._header, self._start = path, reading, header, position
        self.name = "Standard input" if path == STDIN else str(path)
        self._file: OpenFile | None = None
        self.total: int | None = None
        """The file's size. None for a pipe."""
        self.done = 0
        with self._naming_the_file():
            if path != STDIN:
                if Path(path).is_dir():
                    raise InputError(
                        f"It is a directory. Name the files in it, as in {Path(path, '*.csv')} "
                        f"or {Path(path, '*', '*.parquet')}."
                    )
                size = Path(path).stat().st_size
                self.total = size if Path(path).is_file() else None

    @property
    def position(self) -> Mapping[str, int] | None:
        """How far the batches so far reach. None for a pipe, which cannot be read again."""
        if self._file is None or self._file.cursor is None or self.total is None:
            return self._start
        read, checksum = self._file.cursor.position
        return {"read": read, "checksum": checksum}

    def batches(self, size: int, wait: float | None) -> Iterator[Batch]:
        """Batches of at most `size` lines or rows. A pipe gives one every `wait` seconds."""
        names: set[str] = set()
        for table in self.tables(size, wait):
            with self._naming_the_file():
                if earlier := self._spellings.earlier(table.names):
                    table = renamed(table, earlier)
                batch = to_batch(table, self._reading)
            names.update(table.names)
            yield batch
        self._spellings.add(names)

    def tables(self, size: int, wait: float | None, verbatim: bool = False) -> Iterator[RawTable]:
        """The same before their values are interpreted."""
        live = self.total is None
        start = None if live else self._start
        file = OpenFile(self.name, self._reading, self._header, size, wait, start, verbatim)
        self._file = file
        with self._naming_the_file(), self._opened() as stream:
            file.bytes_read = None if live else stream.raw.tell
            for table in read_tables(file, stream, live=live):
                if self.total is not None and isinstance(rows := file.cursor, Rows):
                    self.done = self.total * rows.taken // len(rows.all)
                elif not live:
                    self.done = stream.raw.tell()
                if table.length or table.rejected or live:
                    yield table
        self.done = self.total or 0

    def _opened(self) -> Any:
        """A pipe is left open, since a thread may still be waiting on it."""
        if self._path == STDIN:
            # Python aborts at exit if a thread is waiting in `sys.stdin`'s own buffer.
            return nullcontext(open(sys.stdin.fileno(), "rb", closefd=False))
        stream = Path(self._path).open("rb")  # noqa: SIM115
        return nullcontext(stream) if self.total is None else stream

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        except (OSError, EOFError, zlib.error, LZMAError) as error:
            damaged = "Its compressed data is damaged or cut short"
            cause = getattr(error, "strerror", None) or damaged
            raise InputError(f"{self.name}: {cause}.") from None
