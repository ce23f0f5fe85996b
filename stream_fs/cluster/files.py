"""`select --workers`: each file is a shard."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import repeat
from pathlib import Path

from stream_fs.cluster.engine import SummedEngine
from stream_fs.cluster.settings import KEYS_IN_FILES, Fleet
from stream_fs.cluster.shard import Shard
from stream_fs.cluster.workers import started
from stream_fs.model.errors import SettingsError
from stream_fs.model.settings import Reading, Search
from stream_fs.service.config import name_of
from stream_fs.sources.files.reader import read_files
from stream_fs.tally.tally import Tally


@contextmanager
def shared_out(
    files: Sequence[str], reading: Reading, search: Search, fleet: Fleet, *, header: bool = True
) -> Iterator[SummedEngine]:
    """An engine over these files, for as long as its workers live."""
    fleet.check_select(files, reading)
    engine = SummedEngine(reading, search, name_of(files[0]))
    with started(fleet) as workers:
        workers.open(
            partial(_read, Path(f).absolute(), reading, engine.secret, header) for f in files
        )
        reports = workers.each("report", repeat(()))
        if any(report.keyed for report in reports):
            raise SettingsError(KEYS_IN_FILES)
        engine.tally.shards, engine.tally.in_sequence = workers, True
        engine.tally.take(reports)
        yield engine


def _read(file: Path, reading: Reading, secret: bytes, header: bool) -> Shard:
    tally = Tally(reading, secret)
    for batch in read_files([file], reading, header=header):
        tally.intake.add(batch)
    return Shard(tally)
