"""The state directory: what it keeps, whom it refuses, and what a fault leaves behind."""

import contextlib
import resource
import sqlite3
import stat
import struct
import subprocess
import sys
from datetime import timedelta
from itertools import islice

import pytest

from stream_fs.model.errors import StateError
from stream_fs.model.settings import Column
from stream_fs.patients import IDENTIFIER, OUTCOME, patients
from stream_fs.store import database, state
from stream_fs.store.backup import backup
from stream_fs.store.state import load_engine
from stream_fs.store.status import read_history, read_status
from stream_fs.store.store import Store
from stream_fs.stream import Stream


@pytest.fixture
def home(tmp_path):
    with Stream(OUTCOME, state=tmp_path / "state") as stream:
        for seed in range(3):
            stream.add(patients(1_000, seed=seed))
    return tmp_path / "state"


def contents(home):
    return {path.name: path.read_bytes() for path in home.iterdir()}


def alter(home, statement):
    with contextlib.closing(sqlite3.connect(home / database.FILE)) as connection, connection:
        connection.execute(statement)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_the_directory_and_its_files_are_for_the_owner_only(tmp_path):
    (tmp_path / "made").mkdir(0o755)
    for home in (tmp_path / "made", tmp_path / "new" / "deep"):
        with Stream(OUTCOME, state=home) as stream:
            stream.add(patients(10))
            assert mode(home) == 0o700
            assert {mode(path) for path in home.iterdir()} == {0o600}


def test_a_directory_with_other_files_keeps_its_mode(tmp_path):
    (tmp_path / "notes.txt").touch()
    tmp_path.chmod(0o755)
    Stream(OUTCOME, state=tmp_path).close()
    assert (mode(tmp_path), mode(tmp_path / database.FILE)) == (0o755, 0o600)


def test_paths_that_hold_no_state(tmp_path):
    with pytest.raises(StateError, match="no state in"):
        read_status(tmp_path / "absent")
    assert not (tmp_path / "absent").exists()
    (tmp_path / "file").touch()
    with pytest.raises(StateError, match="cannot be used for state"):
        Stream(OUTCOME, state=tmp_path / "file")


def test_every_setting_is_read_back(tmp_path):
    settings = {"key": "id", "window": timedelta(days=2), "time_column": "at", "positive": ["1"]}
    settings |= {"columns": {"age": Column("number", (1.0, 2.5), ("-",))}, "exclude": ["x*"]}
    with Stream("y", state=tmp_path / "a b#c?", **settings, alpha=0.01) as stream:
        status = read_status(tmp_path / "a b#c?")
        assert (status.reading, status.search) == (stream._engine.reading, stream._engine.search)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"target": "sex"}, "target was readmitted"),
        ({"key": IDENTIFIER}, "key was not given"),
        ({"window": 10}, "window was not given"),
        ({"name": "west"}, "name was records"),
        ({"columns": {"age": Column("category")}}, "column age were different"),
    ],
)
def test_settings_that_contradict_the_state_are_refused(home, settings, said):
    before = contents(home)
    with pytest.raises(StateError, match=f"{said}.*new state"):
        Stream(**{"target": OUTCOME, **settings}, state=home)
    assert contents(home) == before


def test_the_search_may_change_and_exclusions_may_only_grow(home):
    with Stream(OUTCOME, state=home, exclude="heart_failure", max_features=2) as stream:
        stream.add(patients(10, seed=9))
        assert len(stream.features()) == 2
        assert "heart_failure" not in stream.features()
    with pytest.raises(StateError, match="exclude was heart_failure"):
        Stream(OUTCOME, state=home)


def test_a_second_writer_is_refused_until_the_first_is_gone(home):
    with Stream(OUTCOME, state=home), pytest.raises(StateError, match="Another process"):
        Stream(OUTCOME, state=home)
    Stream(OUTCOME, state=home).close()


def test_a_newer_format_is_refused(home):
    alter(home, f"PRAGMA user_version = {database.FORMAT + 1}")
    before = contents(home)
    for use in (read_status, lambda home: Stream(OUTCOME, state=home)):
        with pytest.raises(StateError, match=r"newer stream-fs.*Upgrade"):
            use(home)
    assert contents(home) == before


def test_an_older_format_is_raised_by_writing_and_not_by_reading(home):
    def stored_format():
        with contextlib.closing(sqlite3.connect(home / database.FILE)) as connection:
            return connection.execute("PRAGMA user_version").fetchone()[0]

    alter(home, "PRAGMA user_version = 1")
    load_engine(home)
    with pytest.raises(StateError, match="contradict"):
        Stream("sex", state=home)
    assert stored_format() == 1
    Stream(OUTCOME, state=home).close()
    assert stored_format() == database.FORMAT


def flip_a_stored_bit(home):
    with Store(home) as store:
        middle = max(store.chunks(), key=len)[2_000:2_100]
    data = bytearray((home / database.FILE).read_bytes())
    data[data.index(middle) + 50] ^= 1
    (home / database.FILE).write_bytes(data)


def cut_to(size):
    return lambda home: (home / database.FILE).write_bytes(contents(home)[database.FILE][:size])


DAMAGE = {
    "a flipped bit": flip_a_stored_bit,
    "cut short": cut_to(100_000),
    "emptied": cut_to(0),
    "overwritten": lambda home: (home / database.FILE).write_bytes(b"not a database" * 99),
    "a lost chunk": lambda home: alter(home, "DELETE FROM chunks WHERE id = 1"),
    "a lost table": lambda home: alter(home, "DROP TABLE outbox"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_store_is_refused_and_left_as_it_is(home, tmp_path, damage):
    DAMAGE[damage](home)
    before = contents(home)
    with pytest.raises(StateError, match=r"is damaged.*backup"):
        Stream(OUTCOME, state=home)
    with pytest.raises(StateError, match="is damaged"):
        backup(home, tmp_path / "copy")
    assert contents(home) == before


@contextlib.contextmanager
def no_more_pages(stream):
    stream._state.store._db.execute("PRAGMA max_page_count = 1")
    yield


@contextlib.contextmanager
def no_longer_files(stream):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("full_disk", [no_more_pages, no_longer_files])
def test_a_full_disk_stops_it_and_the_batch_can_be_added_again(home, full_disk):
    records = list(patients(20_000, seed=5))
    with Stream(OUTCOME, state=home) as stream:
        before = read_status(home)
        with pytest.raises(StateError, match=r"is full.*make room"), full_disk(stream):
            stream.add(records)
        with pytest.raises(StateError, match="closed"):
            stream.add(records[:1])
    assert (read_status(home).totals, read_status(home).events) == (before.totals, before.events)
    with Stream(OUTCOME, state=home) as stream:
        stream.add(records)
        assert stream.totals.counted == 23_000


def test_readers_and_backups_see_whole_batches_while_it_is_written(home, tmp_path):
    with Stream(OUTCOME, state=home) as stream, Store(home) as reader:
        chunks = list(reader.chunks())
        stream.add(patients(500, seed=7))
        assert list(reader.chunks()) == chunks
        assert read_status(home).totals.counted == load_engine(home).totals.counted == 3_500
        backup(home, tmp_path / "copy")
        stream.add(patients(500, seed=8))
        with pytest.raises(StateError, match="already holds state"):
            backup(home, tmp_path / "copy")
    assert (mode(tmp_path / "copy"), mode(tmp_path / "copy" / database.FILE)) == (0o700, 0o600)
    with Stream(OUTCOME, state=tmp_path / "copy") as restored:
        restored.add(patients(500, seed=8))
        assert restored.totals == stream.totals
        assert restored.features() == stream.features()
    assert len(read_history(tmp_path / "copy")) == len(stream.history)


def test_status_loads_no_kernels(home):
    script = "import sys; from stream_fs.store.status import read_status as read;"
    script += "print(read(sys.argv[1]).read, {'numba', 'kafka', 'polars'} & set(sys.modules))"
    result = subprocess.run([sys.executable, "-c", script, home], capture_output=True, text=True)
    assert result.stdout == "3000 set()\n"


@pytest.mark.parametrize("key", [None, IDENTIFIER])
def test_disk_stays_flat_over_twenty_windows(tmp_path, key):
    records, peaks = patients(late_from=0), []
    with Stream(OUTCOME, state=tmp_path, window=2_000, key=key) as stream:
        for _ in range(20):
            sizes = []
            for _ in range(4):
                stream.add(islice(records, 500))
                sizes.append(read_status(tmp_path).disk_bytes)
            peaks.append(max(sizes))
    assert stream.totals.expired == 38_000
    assert max(peaks[12:]) <= 1.1 * max(peaks[:6])


def test_a_deleted_record_leaves_the_disk_within_a_day(tmp_path, monkeypatch):
    dose = 123.4375

    def holds_the_value():
        return any(struct.pack("<d", dose) in data for data in contents(tmp_path).values())

    records = [{**record, "dose": index + 0.5} for index, record in enumerate(patients(500))]
    records[7]["dose"] = dose
    with Stream(OUTCOME, state=tmp_path, key=IDENTIFIER) as stream:
        stream.add(records)
        stream.delete(records[7][IDENTIFIER])
        assert holds_the_value()
        monkeypatch.setattr(state, "ERASE_SECONDS", 0)
        stream.add(records[0])
        assert not holds_the_value()
