"""A state directory's summary. Reading it loads no kernels, and works while a service runs."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

import msgpack
import msgspec

from stream_fs.model.errors import StateError
from stream_fs.model.opinion import Opinion
from stream_fs.model.results import Event, Totals
from stream_fs.model.settings import Reading, Search
from stream_fs.store.database import damaged, disk_bytes
from stream_fs.store.store import Store

ANY_PATH = "surrogatepass"
"""A file's path need not be valid UTF-8."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def seconds_since(time: str) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds()


@dataclass(frozen=True)
class Reevaluation:
    """A second opinion, with the stream that it is about and when it was given."""

    name: str
    time: str
    opinion: Opinion

    @property
    def key(self) -> str:
        return f"{self.name}/{self.opinion.target}/{self.opinion.selector}"

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "time": self.time, **self.opinion.to_dict()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        return cls(data["name"], data["time"], Opinion.from_dict(data))


@dataclass(frozen=True)
class Status:
    """A stream as of its last stored batch. Times are ISO 8601, UTC."""

    name: str
    reading: Reading
    search: Search
    events: tuple[Event, ...] = ()
    """Each outcome's latest revision, with its current record count and evidence."""
    totals: Totals = field(default_factory=Totals)
    read: int = 0
    """How many records came in, corrections and deletes included."""
    opinions: tuple[Reevaluation, ...] = ()
    """The latest for each outcome and re-evaluator."""
    missing_targets: tuple[str, ...] = ()
    """Outcomes whose field no record has had, although records came in."""
    positions: Mapping[str, Any] = field(default_factory=dict)
    """How far each of the `files` and `topics` has been read."""
    sharded: bool = False
    """Whether the records are in a store for each partition, and this one has only the sets."""
    catching_up: bool = False
    """Whether selection waits for the backlog, because the topic's set rests on more records."""
    created: str = field(default_factory=now)
    updated: str | None = None
    """When the last batch was stored."""
    compacted: str | None = None
    reevaluated: str | None = None
    """When the last finished round of re-evaluations began."""
    reevaluated_read: int = 0
    """What `read` was then."""
    chunks: int = 0
    unpublished: int = 0
    """How many messages wait in the outbox."""
    disk_bytes: int = 0

    @property
    def has_held_records(self) -> bool:
        totals = self.totals
        held = totals.counted + totals.waiting + totals.ambiguous
        return held + totals.deleted + totals.expired > 0

    def pack(self) -> bytes:
        """A window that is a span is stored in seconds, as a float."""
        fields = asdict(self) | {"opinions": [opinion.to_dict() for opinion in self.opinions]}
        return msgpack.packb(fields, default=timedelta.total_seconds, unicode_errors=ANY_PATH)

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        fields = msgpack.unpackb(
            data, use_list=False, strict_map_key=False, unicode_errors=ANY_PATH
        )
        reading = fields["reading"]
        if isinstance(reading["window"], float) and reading["time_column"] is not None:
            reading["window"] = timedelta(seconds=reading["window"])
        fields["reading"], fields["search"] = Reading(**reading), Search(**fields["search"])
        fields["opinions"] = tuple(map(Reevaluation.from_dict, fields["opinions"]))
        return msgspec.convert(fields, cls)


def with_sizes(status: Status, store: Store) -> Status:
    return replace(
        status, unpublished=store.count("outbox"), disk_bytes=disk_bytes(store.directory)
    )


def stored_status(store: Store) -> Status:
    packed = store.part("status")
    if packed is None:
        raise StateError(f"Nothing is stored in {store.directory} yet.")
    status = Status.unpack(packed)
    if store.count("chunks") != status.chunks:
        raise damaged(store.directory)
    return with_sizes(status, store)


def read_status(directory: str | Path) -> Status:
    with Store(directory) as store:
        return stored_status(store)


def read_history(directory: str | Path) -> list[Event]:
    """The events that the stream has made, oldest first."""
    with Store(directory) as store:
        return store.history()
