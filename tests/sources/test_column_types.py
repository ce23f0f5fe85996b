"""The rarer types of Parquet files and of frames."""

import struct
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_fs.model.settings import Reading
from stream_fs.sources.files.reader import FileReader, raw_records, read_files
from stream_fs.sources.frames.arrays import from_frame
from stream_fs.sources.messages.decoder import from_records
from tests.batches import TIMESTAMP, file_records, records_of

INFINITY = 2**63 - 1
MAP = pa.map_(pa.string(), pa.int64())
OBJECTS = [{"c.a": 1, "c.b": 2}, {"c.a": None, "c.b": None}]
DATES = [{"c": TIMESTAMP}, {"c": None}]
COLUMNS = {
    "map": (pa.array([{"a": 1, "b": 2}, None], MAP), OBJECTS),
    "map by number": (
        pa.array([{7: 1}, {}], pa.map_(pa.int8(), pa.int8())),
        [{"c.7": 1}, {"c.7": None}],
    ),
    "maps in a list": (pa.array([[{"a": 1}], []], pa.list_(MAP)), [{"c.a": {"1"}}, {"c.a": set()}]),
    "json": (pa.array(['{"a": 1, "b": 2}', None], pa.json_()), OBJECTS),
    "json as bytes": (pa.array([b'{"a": 1, "b": 2}', None]), OBJECTS),
    "offset zone": (pa.array([0, None], pa.timestamp("s", "+05:30")), DATES),
    "unknown zone": (pa.array([0, None], pa.timestamp("s", "UTC+1")), DATES),
    "infinite time": (pa.array([0, INFINITY], pa.timestamp("us")), DATES),
    "infinite past": (pa.array([0, -INFINITY], pa.timestamp("ms", "UTC")), DATES),
    "infinite date": (pa.array([0, 2**31 - 1], pa.date32()), DATES),
    "infinite duration": (pa.array([1000, INFINITY], pa.duration("ms")), [{"c": 1}, {"c": None}]),
    "infinity inside": (
        pa.array([[{"t": 0}], [{"t": INFINITY}]], pa.list_(pa.struct({"t": pa.timestamp("us")}))),
        [{"c.t": TIMESTAMP}, {"c.t": set()}],
    ),
    "decimal256": (
        pa.array([Decimal("1.5"), None], pa.decimal256(9, 2)),
        [{"c": 1.5}, {"c": None}],
    ),
}


def parquet(directory, column):
    pq.write_table(pa.table({"c": column, "y": [1, 2]}), path := directory / "t.parquet")
    return path


def without_outcome(records):
    assert [record.pop("y") for record in records] == [1, 2]
    return records


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_rare_type_is_read_resumed_and_sent_on(tmp_path, capfd, kind):
    column, expected = COLUMNS[kind]
    reader = FileReader(path := parquet(tmp_path, column), Reading())
    assert without_outcome(records_of(*reader.batches(9, None))) == expected
    assert not list(FileReader(path, Reading(), position=reader.position).batches(9, None))
    assert without_outcome(records_of(from_records(raw_records(path), Reading()))) == expected
    assert without_outcome(records_of(from_frame(pl.read_parquet(path), Reading()))) == expected
    assert not capfd.readouterr().err


@pytest.mark.parametrize("types", [None, pd.ArrowDtype])
@pytest.mark.parametrize(
    "kind", ["map", "map by number", "offset zone", "decimal256", "infinite duration"]
)
def test_a_rare_type_in_a_pandas_frame(kind, types):
    column, expected = COLUMNS[kind]
    frame = pa.table({"c": column, "y": [1, 2]}).to_pandas(types_mapper=types)
    assert without_outcome(records_of(from_frame(frame, Reading()))) == expected


def test_an_offset_zone_and_infinity_in_the_time_column(tmp_path):
    path = parquet(tmp_path, pa.array([60_000, INFINITY], pa.timestamp("ms", "+05:30")))
    assert str(next(read_files([path], Reading(time_column="c"))).times.tolist()) == "[60.0, nan]"


@pytest.mark.parametrize("closed", ["left", "right"])
def test_intervals_read_as_they_do_in_their_frame(tmp_path, closed):
    frame = pd.DataFrame({"c": pd.interval_range(0, 20, 2, closed=closed)})
    frame.to_parquet(path := tmp_path / "t.parquet")
    assert file_records(path) == records_of(from_frame(frame, Reading()))


def test_a_parquet_interval_is_left_out_by_name(tmp_path, caplog):
    """pyarrow cannot write the type, so the footer of a 12-byte column is given its annotation."""
    cells = [struct.pack("<3I", 1, 2, 3_000), None]
    path, table = (
        tmp_path / "t.parquet",
        pa.table({"c": pa.array(cells, pa.binary(12)), "y": [1, 2]}),
    )
    pq.write_table(table, path, store_schema=False)
    content = path.read_bytes()
    body = content[:-8].replace(b"\x18\x01c\x00", b"\x18\x01c\x25\x2a\x00")
    footer = int.from_bytes(content[-8:-4], "little") + 2
    path.write_bytes(body + struct.pack("<I", footer) + b"PAR1")
    assert file_records(path) == [{"y": 1}, {"y": 2}]
    assert "Column 'c' is left out" in caplog.text


@pytest.mark.parametrize(
    "column",
    [
        pa.array([Decimal(1), None], pa.decimal256(50, 2)),
        pa.array([[Decimal(1)], None], pa.list_(pa.decimal256(50, 2))),
        pa.array(pd.period_range("2027-01", periods=2, freq="M").array),
    ],
    ids=lambda column: str(column.type),
)
def test_a_type_that_is_not_read_is_left_out_by_name(tmp_path, caplog, column):
    assert file_records(parquet(tmp_path, column)) == [{"y": 1}, {"y": 2}]
    assert "Column 'c' is left out" in caplog.text


def test_the_columns_that_partition_a_folder_are_read_from_its_paths(tmp_path):
    table = pa.table({"n": [1, 2], "site": ["St Mary/2", None], "year": [2025, 2026]})
    pq.write_to_dataset(table, tmp_path, ["site", "year"])
    found = records_of(*read_files(sorted(tmp_path.rglob("*.parquet")), Reading()))
    assert found == table.to_pylist()
