"""What is kept, and the one transaction that changes it. It knows nothing of counting or Kafka."""

import contextlib
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Literal, Self, get_args

import msgpack
import orjson

from stream_fs.model.results import Event
from stream_fs.store import database
from stream_fs.store.database import as_state_errors, verified, with_checksum

Table = Literal["parts", "chunks", "outbox", "history"]

HISTORY = 10_000
"""How many events are kept."""


@dataclass(frozen=True)
class Message:
    """Something in the outbox: stored with its batch, and kept until it has been published."""

    kind: Literal["change", "reject", "reevaluation"]
    target: str
    """The outcome whose publisher sends it."""
    key: str
    value: bytes
    time_ms: int = field(default_factory=lambda: time.time_ns() // 1_000_000)

    @classmethod
    def change(cls, event: Event) -> Self:
        return cls("change", event.target, event.key, orjson.dumps(event.to_dict()))


def parse_event(data: bytes) -> Event:
    return Event.from_dict(orjson.loads(data))


class Store:
    """A state directory. A reader sees it as it was when opened, whatever the writer does next."""

    def __init__(self, directory: str | Path, *, write: bool = False, wait: float = 0) -> None:
        """A writer waits so many seconds for another to end."""
        self.directory = directory = Path(directory)
        with as_state_errors(directory), contextlib.ExitStack() as opened:
            if write:
                database.make_private(directory)
                opened.callback(database.lock(directory, wait).close)
                if not (directory / database.FILE).exists():
                    database.create(directory)
            self._db = database.connect(directory)
            opened.callback(self._db.close)
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
                "PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 8388608"
                if write
                else "PRAGMA query_only = ON; BEGIN"
            )
            self.close = opened.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self, query: str, *parameters: object) -> Iterator[bytes]:
        with as_state_errors(self.directory):
            for crc, data in self._db.execute(f"SELECT crc, data FROM {query}", parameters):
                yield verified(self.directory, crc, data)

    def part(self, name: str) -> bytes | None:
        found = list(self._read("parts WHERE name = ?", name))
        return found[0] if found else None

    def chunks(self) -> Iterator[bytes]:
        with as_state_errors(self.directory):
            for row, crc in self._db.execute("SELECT id, crc FROM chunks ORDER BY id").fetchall():
                # This takes a quarter of the time that selecting the data would.
                with self._db.blobopen("chunks", "data", row, readonly=True) as blob:
                    data = blob.read()
                yield verified(self.directory, crc, data)

    def count(self, table: Table) -> int:
        with as_state_errors(self.directory):
            return self._db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]

    def history(self) -> list[Event]:
        return [parse_event(data) for data in self._read("history ORDER BY id")]

    def outbox(self) -> list[Message]:
        return [Message(*msgpack.unpackb(data)) for data in self._read("outbox ORDER BY id")]

    def verify(self) -> None:
        """Check every checksum."""
        for table in get_args(Table):
            for _ in self._read(table):
                pass

    def copy_to(self, path: Path) -> None:
        with as_state_errors(path.parent), contextlib.closing(sqlite3.connect(path)) as copy:
            self._db.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Everything written inside reaches the disk together, or none of it does."""
        with as_state_errors(self.directory), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            database.stamp(self._db)
            yield

    def put(self, name: str, data: bytes) -> None:
        self._db.execute("REPLACE INTO parts VALUES (?, ?, ?)", (name, *with_checksum(data)))

    def clear(self, *tables: Table) -> None:
        for table in tables:
            self._db.execute(f"DELETE FROM {table}")

    def add_chunks(self, chunks: Iterable[bytes]) -> int:
        rows = map(with_checksum, chunks)
        return self._db.executemany("INSERT INTO chunks VALUES (NULL, ?, ?)", rows).rowcount

    def add_messages(self, messages: Iterable[Message]) -> None:
        rows = (with_checksum(msgpack.packb(astuple(message))) for message in messages)
        self._db.executemany("INSERT INTO outbox VALUES (NULL, ?, ?)", rows)

    def add_events(self, events: Sequence[Event]) -> None:
        """Each takes the place of any stored event of its outcome at or above its revision."""
        for event in events:
            place = (event.target, event.revision)
            self._db.execute("DELETE FROM history WHERE target = ? AND revision >= ?", place)
            row = (*place, *with_checksum(Message.change(event).value))
            newest = self._db.execute("INSERT INTO history VALUES (NULL, ?, ?, ?, ?)", row)
            self._db.execute("DELETE FROM history WHERE id <= ? - ?", (newest.lastrowid, HISTORY))

    def truncate_log(self) -> None:
        """Empty SQLite's log, which still holds whatever was last deleted."""
        with as_state_errors(self.directory):
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
