"""A consistent copy of a state directory, taken while the service runs."""

from pathlib import Path

from stream_fs.model.errors import StateError
from stream_fs.store import database
from stream_fs.store.status import stored_status
from stream_fs.store.store import Store


def backup(directory: str | Path, to: str | Path) -> None:
    """Make `to` a state directory like `directory`. Damage is reported, not copied."""
    to = Path(to)
    with Store(directory) as store, database.as_state_errors(to):
        if (to / database.FILE).exists():
            raise StateError(f"{to} already holds state. Give a new directory for the backup.")
        stored_status(store)
        store.verify()
        database.make_private(to)
        with database.new_file(to) as draft:
            store.copy_to(draft)
    # Copied later, partitions may be ahead of the sets, as they are after any crash.
    for partition in database.partitions(store.directory):
        backup(partition, to / database.PARTITIONS / partition.name)
