"""A sharded state directory, opened in one process for `explain` and `report`. It needs no Ray."""

from pathlib import Path

from stream_fs.cluster.partition import Mark, directory
from stream_fs.cluster.records import ShardedRecords, sharded_engine
from stream_fs.cluster.shard import InProcess, Shard
from stream_fs.engine import Engine
from stream_fs.model.errors import StateError
from stream_fs.store.database import FILE
from stream_fs.store.state import load_engine
from stream_fs.store.status import read_status


def load_summed(state: Path) -> Engine:
    """The stored sets, over all that the partitions hold. A service may be running."""
    engine, shards = load_engine(state, sharded_engine), InProcess()
    assert isinstance(engine.records, ShardedRecords)
    for topic in read_status(state).positions.get("topics", {}).values():
        for number, mark in enumerate(Mark(*stored) for stored in topic["marks"]):
            if mark == Mark():
                continue
            path = directory(state, number)
            if not (path / FILE).exists() or Mark.of(read_status(path)).short_of(mark):
                raise StateError(
                    f"The store of partition {number} is missing from {path}, or is out of date. "
                    "Copy it there from its worker's machine, or let `stream-fs run` rebuild it."
                )
            shards.append(Shard(load_engine(path)))
    if shards:
        engine.records.shards = shards
        engine.records.take([shard.report() for shard in shards])
    return engine
