"""What the loop asks of its input, and files as such an input."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from stream_fs.records.batch import Batch
from stream_fs.records.files import FileReader
from stream_fs.service.config import RunConfig

NOTHING = Batch((), np.empty((0, 0)))


@dataclass(frozen=True)
class Step:
    """A batch, possibly empty, and where it leaves the input."""

    batch: Batch
    positions: Mapping[str, Any]
    rejects: Sequence[Mapping[str, Any]] = field(default_factory=list)
    """The `topic`, `partition`, `offset` and `reason` of each message that was turned away."""
    done: int = 0
    total: int | None = None
    behind: bool = False
    """Whether some of what the input held at the start is still to come."""
    last: bool = False


class Source(Protocol):
    replayable: bool
    """Whether it ends, and could be read again."""

    def steps(self) -> Iterator[Step]:
        """A step at least every batch's time, until the input ends or a stop is asked for."""

    def stored(self, *, closing: bool = False) -> None:
        """Hear that the last step is stored and published."""


class FileSource:
    def __init__(
        self, config: RunConfig, positions: Mapping[str, Any], stop: threading.Event
    ) -> None:
        self._config = config
        self._positions = positions
        self._stop = stop
        self.replayable = "-" not in config.files
        known = positions.get("files", {})
        self._readers = {
            place: FileReader(path, config.reading, header=config.header, position=known.get(place))
            for path in config.files
            for place in ["-" if path == "-" else str(Path(path).resolve())]
        }

    def steps(self) -> Iterator[Step]:
        config, readers = self._config, self._readers.values()
        done, total = 0, None
        for place, reader in self._readers.items():
            for batch in reader.batches(config.records_per_batch, config.batch_seconds):
                if place != "-":
                    files = {**self._positions.get("files", {}), place: reader.position}
                    self._positions = {**self._positions, "files": files}
                done = sum(each.done for each in readers)
                total = sum(each.total or 0 for each in readers) if self.replayable else None
                yield Step(batch, self._positions, (), done, total, behind=place != "-")
                if self._stop.is_set():
                    return
        yield Step(NOTHING, self._positions, (), total or done, total, last=True)

    def stored(self, *, closing: bool = False) -> None:
        pass
