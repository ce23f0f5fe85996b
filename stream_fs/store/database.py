"""The SQLite file: its format, its permissions, its lock, and its failures in plain words."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from crc32c import crc32c

from stream_fs.model.errors import StateError

FORMAT = 2
"""Raise this whenever an earlier release would misread what is stored."""

FILE = "state.db"
LOCK = "lock"
PARTITIONS = "partitions"
"""Of a sharded state: the directory of each partition's own state directory."""
APPLICATION = int.from_bytes(b"stfs")

SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = FULL;
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {FORMAT};
BEGIN;
CREATE TABLE parts (name TEXT PRIMARY KEY, crc INT, data BLOB);
CREATE TABLE chunks (id INTEGER PRIMARY KEY, crc INT, data BLOB);
CREATE TABLE outbox (id INTEGER PRIMARY KEY, crc INT, data BLOB);
CREATE TABLE history (id INTEGER PRIMARY KEY, target TEXT, revision INT, crc INT, data BLOB);
COMMIT;
"""


def damaged(directory: Path) -> StateError:
    return StateError(
        f"The state in {directory} is damaged, and was left as it is. Put a backup in its place, "
        "or give a new --state directory to read the input again."
    )


@contextlib.contextmanager
def as_state_errors(directory: Path) -> Iterator[None]:
    """Turn what the disk or SQLite raises into a `StateError`."""
    try:
        yield
    except OSError as error:
        raise StateError(f"{directory} cannot be used for state: {error.strerror}.") from None
    except sqlite3.DatabaseError as error:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                raise StateError(
                    f"The disk that holds {directory} is full or failing. What was stored before "
                    "is intact: make room, then run the same command again."
                ) from None
            case sqlite3.SQLITE_BUSY:
                raise StateError(
                    f"Another process is using the state in {directory}. "
                    "Stop it, or give another --state directory."
                ) from None
            case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
                raise StateError(
                    f"The state in {directory} cannot be opened for writing. "
                    "Run as the user who owns it, on a writable disk."
                ) from None
        raise damaged(directory) from None


def with_checksum(data: bytes) -> tuple[int, bytes]:
    return crc32c(data), data


def verified(directory: Path, crc: int, data: bytes) -> bytes:
    if not isinstance(data, bytes) or crc32c(data) != crc:
        raise damaged(directory)
    return data


def connect(directory: Path) -> sqlite3.Connection:
    """Open the state that is there, if this release can read it."""
    path = directory / FILE
    if not path.is_file():
        raise StateError(f"There is no state in {directory}. `stream-fs run` makes it.")
    connection = sqlite3.connect(
        f"{path.resolve().as_uri()}?mode=rw",
        uri=True,
        isolation_level=None,
        check_same_thread=False,
    )
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(connection.close)
        if connection.execute("PRAGMA application_id").fetchone() != (APPLICATION,):
            raise damaged(directory)
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise StateError(
                f"The state in {directory} has format {version}, from a newer stream-fs; this one "
                f"reads up to format {FORMAT}. Upgrade, or give a new --state directory."
            )
        on_failure.pop_all()
    return connection


def stamp(connection: sqlite3.Connection) -> None:
    """Mark an older state as this format, in the transaction that first adds to it."""
    if connection.execute("PRAGMA user_version").fetchone() != (FORMAT,):
        connection.execute(f"PRAGMA user_version = {FORMAT}")


def make_private(directory: Path) -> None:
    """Make the directory, for its owner only. One that holds other files keeps its mode."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if all(path.name.startswith((FILE, LOCK, "lost+found")) for path in directory.iterdir()):
        with contextlib.suppress(PermissionError):  # A volume's root may belong to someone else.
            directory.chmod(0o700)


def lock(directory: Path, seconds: float = 0) -> sqlite3.Connection:
    """Become the only writer, until the result is closed or the process dies."""
    path = directory / LOCK
    if not path.exists():
        path.touch(0o600)
    connection = sqlite3.connect(path, seconds, isolation_level=None, check_same_thread=False)
    try:
        connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


@contextlib.contextmanager
def new_file(directory: Path) -> Iterator[Path]:
    """An empty, private file that becomes the directory's state only once it is whole."""
    draft = directory / f"{FILE}.new"
    draft.unlink(missing_ok=True)
    draft.touch(0o600)
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(directory / FILE)
    finally:
        draft.unlink(missing_ok=True)


def create(directory: Path) -> None:
    with new_file(directory) as draft, contextlib.closing(sqlite3.connect(draft)) as connection:
        connection.executescript(SCHEMA)


def partitions(directory: Path) -> list[Path]:
    return sorted(path.parent for path in directory.glob(f"{PARTITIONS}/*/{FILE}"))


def disk_bytes(directory: Path) -> int:
    total = sum(map(disk_bytes, partitions(directory)))
    for name in (FILE, f"{FILE}-wal"):
        with contextlib.suppress(FileNotFoundError):
            total += (directory / name).stat().st_size
    return total
