"""Files and standard input as the loop's input."""

import logging
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from stream_fs.cells.names import Spellings
from stream_fs.model.errors import InputError
from stream_fs.service.config import RunConfig
from stream_fs.service.source import NOTHING, Step
from stream_fs.sources.files.reader import STDIN, FileReader

log = logging.getLogger(__name__)


class FileSource:
    """A file is known by its path or, if it was moved or copied, by the checksum of its rows."""

    def __init__(
        self,
        config: RunConfig,
        positions: Mapping[str, Any],
        stop: threading.Event,
        fields: Iterable[str] = (),
    ) -> None:
        self._config, self._stop = config, stop
        self._spellings = Spellings(fields)
        paths = {
            path if path == STDIN else str(Path(path).resolve()): path for path in config.files
        }
        known = self._files = positions.get("files", {})
        elsewhere = {place: known[place]["position"] for place in known.keys() - paths.keys()}
        self._readers = {
            place: self._reader(path, known[place]["position"])
            if place in known
            else self._new_reader(path, elsewhere)
            for place, path in paths.items()
        }
        self.replayable = all(reader.total is not None for reader in self._readers.values())

    def _reader(self, path: str, position: Mapping[str, int] | None = None) -> FileReader:
        return FileReader(
            path,
            self._config.reading,
            header=not self._config.no_header,
            position=position,
            spellings=self._spellings,
        )

    def _new_reader(self, path: str, elsewhere: Mapping[str, Any]) -> FileReader:
        reader = self._reader(path)
        if reader.total is None:
            return reader
        for place, position in sorted(elsewhere.items(), key=lambda item: -item[1]["read"]):
            with suppress(InputError):  # Raised if the file differs from the one read there.
                next(self._reader(path, position).batches(1, None), None)
                log.warning("%s was read before as %s. Only new rows count.", path, place)
                return self._reader(path, position)
        return reader

    def steps(self) -> Iterator[Step]:
        config, readers = self._config, self._readers.values()
        total = sum(reader.total or 0 for reader in readers) if self.replayable else None
        for place, reader in self._readers.items():
            is_file = reader.total is not None
            for batch in reader.batches(config.records_per_batch, config.batch_seconds):
                if is_file:
                    self._files = {**self._files, place: {"position": reader.position}}
                done = sum(each.done for each in readers)
                yield Step(batch, {"files": self._files}, (), done, total, behind=is_file)
                if self._stop.is_set():
                    return
        yield Step(NOTHING, done=total or 0, total=total, last=True)

    def stored(self, *, closing: bool = False) -> None:
        """There is nobody to tell: a file's position is kept in the store alone."""
