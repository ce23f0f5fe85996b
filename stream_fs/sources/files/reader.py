"""Files and standard input, whole or from where an earlier run stopped."""

import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from lzma import LZMAError
from pathlib import Path
from typing import Any

import numpy as np

from stream_fs.cells.batch import Batch
from stream_fs.model.errors import InputError
from stream_fs.model.settings import Reading
from stream_fs.sources.files.ahead import Ahead
from stream_fs.sources.files.formats import HEAD_SECONDS, Opener
from stream_fs.sources.files.lines import EVERYTHING
from stream_fs.sources.files.source import Source

STDIN = "-"

_NOTHING = Batch((), np.zeros((0, 0)))


def read_files(
    paths: Iterable[str | Path],
    reading: Reading,
    *,
    header: bool = True,
    on_progress: Callable[[int, int | None], None] | None = None,
) -> Iterator[Batch]:
    """Every file in turn, in large batches. `on_progress` hears the bytes done and in all.

    Reading begins at once, in a thread, and stays ahead of whoever counts the batches.
    """
    readers = [FileReader(path, reading, header=header) for path in paths]
    sizes = [reader.total for reader in readers]
    total = None if None in sizes else sum(filter(None, sizes))
    steps = Ahead(
        (batch, sum(each.done for each in readers))
        for reader in readers
        for batch in reader.batches(EVERYTHING, None)
    )

    def batches() -> Iterator[Batch]:
        while (step := steps.take()) is not None:
            yield step[0]
            if on_progress:
                on_progress(step[1], total)

    return batches()


def raw_records(path: str | Path, *, header: bool = True) -> Iterator[dict[str, Any]]:
    """A file's records as plain values, to be sent as messages. They give the same cells."""
    return FileReader(path, Reading(), header=header).records()


class FileReader:
    """One file, from its start or from the `position` that an earlier reader reached."""

    def __init__(
        self,
        path: str | Path,
        reading: Reading,
        *,
        header: bool = True,
        position: Mapping[str, int] | None = None,
    ) -> None:
        self._path, self._start = path, position
        self._name = "Standard input" if path == STDIN else str(path)
        self._source: Source | None = None
        self.total: int | None = None
        """The file's size. None for a pipe."""
        self.done = 0
        with self._explained():
            if path != STDIN:
                size = Path(path).stat().st_size
                self.total = size if Path(path).is_file() else None
        self._opener = Opener(self._name, Path(path).suffixes, reading, header, self.total is None)

    @property
    def position(self) -> Mapping[str, int] | None:
        """How far the batches so far reach. None for a pipe, which cannot be read again."""
        if self._source is None or self.total is None:
            return self._start
        read, checksum = self._source.mark
        return {"read": read, "checksum": checksum}

    def batches(self, size: int, wait: float | None) -> Iterator[Batch]:
        """Batches of at most `size` lines or rows. A pipe gives one every `wait` seconds."""
        with self._explained(), ExitStack() as stack:
            file = self._opened(stack)
            for source in self._opener.open(file, wait):
                if source is None:
                    yield _NOTHING
                    continue
                self._resume(source)
                while not source.exhausted:
                    batch = source.read(size, wait)
                    if self.total is not None:
                        share = source.share
                        self.done = file.tell() if share is None else int(share * self.total)
                    if len(batch) or batch.rejected or self.total is None:
                        yield batch
        self.done = self.total or 0

    def records(self) -> Iterator[dict[str, Any]]:
        with self._explained(), ExitStack() as stack:
            for source in filter(None, self._opener.open(self._opened(stack), HEAD_SECONDS)):
                yield from source.records()

    def _opened(self, stack: ExitStack) -> Any:
        """The file, unbuffered. A pipe stays open, since a thread may still be waiting on it."""
        if self._path == STDIN:
            return getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
        file = Path(self._path).open("rb", buffering=0)  # noqa: SIM115
        return file if self.total is None else stack.enter_context(file)

    def _resume(self, source: Source) -> None:
        if self._start is not None and self.total is not None:
            source.skip_to(self._start["read"])
            if source.mark != (self._start["read"], self._start["checksum"]):
                raise InputError(
                    "It no longer begins with what was read from it before, so it has been "
                    "changed or replaced. If its records are all new, give it another name; to "
                    "count it afresh, use a new --state directory."
                )
        self._source = source

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self._name}: {error}") from None
        except (OSError, EOFError, zlib.error, LZMAError) as error:
            cause = (
                getattr(error, "strerror", None) or "Its compressed data is damaged or cut short"
            )
            raise InputError(f"{self._name}: {cause}.") from None
