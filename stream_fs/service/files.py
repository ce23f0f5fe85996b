"""Files and standard input as the loop's input."""

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from crc32c import crc32c

from stream_fs.model.errors import InputError
from stream_fs.service.config import RunConfig
from stream_fs.service.source import NOTHING, Step
from stream_fs.sources.files.reader import STDIN, FileReader

log = logging.getLogger(__name__)

OPENING_BYTES = 1 << 16


class FileSource:
    """A file is known by its path or, if it was moved or copied, by how it begins."""

    def __init__(
        self, config: RunConfig, positions: Mapping[str, Any], stop: threading.Event
    ) -> None:
        self._config, self._stop = config, stop
        paths = {
            path if path == STDIN else str(Path(path).resolve()): path for path in config.files
        }
        known = self._files = positions.get("files", {})
        elsewhere = {place: known[place] for place in known.keys() - paths.keys()}
        self._readers = {
            place: self._reader(path, known[place]["position"])
            if place in known
            else self._new_reader(path, elsewhere)
            for place, path in paths.items()
        }
        self.replayable = all(reader.total is not None for reader in self._readers.values())

    def _reader(self, path: str, position: Mapping[str, int] | None = None) -> FileReader:
        return FileReader(
            path, self._config.reading, header=not self._config.no_header, position=position
        )

    def _new_reader(self, path: str, elsewhere: Mapping[str, Any]) -> FileReader:
        reader = self._reader(path)
        if reader.total is None or not elsewhere:
            return reader
        opening = _opening(path)
        for place, seen in sorted(elsewhere.items(), key=lambda item: -item[1]["position"]["read"]):
            if crc32c(opening[: seen["opening_bytes"]]) == seen["opening_crc"]:
                with suppress(InputError):  # It only begins alike.
                    next(self._reader(path, seen["position"]).batches(1, None), None)
                    log.warning("%s was read before as %s. Only new rows count.", path, place)
                    return self._reader(path, seen["position"])
        return reader

    def steps(self) -> Iterator[Step]:
        config, readers = self._config, self._readers.values()
        total = sum(reader.total or 0 for reader in readers) if self.replayable else None
        for place, reader in self._readers.items():
            is_file = reader.total is not None
            opening = _opening(place) if is_file else b""
            mark = {"opening_bytes": len(opening), "opening_crc": crc32c(opening)}
            for batch in reader.batches(config.records_per_batch, config.batch_seconds):
                if is_file:
                    self._files = {**self._files, place: {"position": reader.position, **mark}}
                done = sum(each.done for each in readers)
                yield Step(batch, {"files": self._files}, (), done, total, behind=is_file)
                if self._stop.is_set():
                    return
        yield Step(NOTHING, done=total or 0, total=total, last=True)

    def stored(self, *, closing: bool = False) -> None:
        """The store's positions are all that a file needs."""


def _opening(path: str) -> bytes:
    with suppress(OSError), Path(path).open("rb") as file:  # The reader says what is wrong.
        return file.read(OPENING_BYTES)
    return b""
