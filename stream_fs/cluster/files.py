"""`select --workers`: each file is a shard."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import repeat
from pathlib import Path

from stream_fs.cells.names import Spellings
from stream_fs.cluster.records import ShardedRecords
from stream_fs.cluster.settings import KEYS_IN_FILES, check_select
from stream_fs.cluster.shard import Report, Shard
from stream_fs.cluster.workers import started
from stream_fs.engine import Engine
from stream_fs.model.errors import InputError, SettingsError
from stream_fs.model.settings import Cluster, Reading, Search
from stream_fs.service.config import name_of
from stream_fs.sources.files.reader import distinct, read_files
from stream_fs.tally.local import LocalRecords


@contextmanager
def shared_out(
    files: Sequence[str], reading: Reading, search: Search, cluster: Cluster, *, header: bool = True
) -> Iterator[Engine]:
    """An engine over these files, for as long as its workers live."""
    check_select(files, reading)
    records = ShardedRecords(reading)
    with started(cluster) as workers:
        workers.open(
            partial(_read, Path(f).absolute(), reading, records.words.secret, header)
            for f in distinct(files)
        )
        reports = workers.each("report", repeat(()))
        if any(report.keyed for report in reports):
            raise SettingsError(KEYS_IN_FILES)
        _check_spellings(reports)
        records.shards = workers
        records.take(reports)
        yield Engine(reading, search, name_of(files[0]), records)


def _check_spellings(reports: Sequence[Report]) -> None:
    """Workers read their files at once, so none can follow another's spelling."""
    spellings = Spellings()
    for report in reports:
        names = [name for name in (*report.columns, *report.left_out) if isinstance(name, str)]
        for name, earlier in spellings.earlier(names).items():
            raise InputError(
                f"One file has the column {earlier!r} and another {name!r}. "
                "Give them the same names, or leave out --workers."
            )
        spellings.add(names)


def _read(file: Path, reading: Reading, secret: bytes, header: bool) -> Shard:
    engine = Engine(reading, records=LocalRecords(reading, secret))
    for batch in read_files([file], reading, header=header):
        engine.add(batch)
    return Shard(engine)
