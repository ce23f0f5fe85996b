import gzip
import io
import os
import subprocess
import sys

import polars as pl
import pytest

from stream_fs.model.settings import Reading
from stream_fs.sources.files.reader import FileReader
from tests.batches import file_records, records_of, saved


@pytest.fixture
def pipe(monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield writer
        writer.close()


@pytest.mark.parametrize(("header", "line"), [("a,y\n", "0,%d\r\n"), ("", '{"a":0,"y":%d}\n')])
def test_a_partial_batch_closes_on_its_timer(pipe, header, line):
    reader = FileReader("-", Reading())
    batches = reader.batches(100, 0.02)
    assert len(next(batches)) == 0
    pipe.write((header + "".join(line % y for y in (1, 2, 3)) + line[:2]).encode())
    assert len(next(batch for batch in batches if len(batch))) == 3
    assert len(next(batches)) == 0
    pipe.write((line % 4)[2:].encode())
    pipe.close()
    assert records_of(*batches) == [{"a": 0, "y": 4}]
    assert (reader.position, reader.total) == (None, None)


def test_a_full_batch_does_not_wait(pipe):
    pipe.write(b"a,y\n" + b"0,1\n" * 5)
    batches = FileReader("-", Reading()).batches(2, 3600)
    assert [len(next(batches)), len(next(batches))] == [2, 2]


@pytest.mark.parametrize(("rest", "ys", "rejected"), [(b'shut",2\n', [2], 0), (b"0,3\n", [3], 1)])
def test_an_open_quote_holds_back_only_what_follows_it(pipe, rest, ys, rejected):
    pipe.write(b'a,y\n0,1\n"open\n')
    batches = FileReader("-", Reading()).batches(9, 0.02)
    first = next(batch for batch in batches if len(batch))
    assert (len(first), first.rejected, len(next(batches))) == (1, 0, 0)
    pipe.write(rest)
    pipe.close()
    later = list(batches)
    assert [record["y"] for record in records_of(*later)] == ys
    assert sum(batch.rejected for batch in later) == rejected


def parquet():
    pl.DataFrame({"y": [1]}).write_parquet(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "content", [gzip.compress(b"y\n1\n"), b'[\n{"y": 1}\n]', parquet()], ids=len
)
def test_any_format_can_be_piped(pipe, content):
    pipe.write(content)
    pipe.close()
    assert file_records("-") == [{"y": 1}]


def test_an_empty_pipe_has_no_records(pipe):
    pipe.close()
    assert file_records("-") == []


def test_a_small_file_is_read_without_the_heavy_libraries(tmp_path):
    script = (
        "import sys; from stream_fs.sources.files.reader import read_files, Reading;"
        "assert len(next(read_files(sys.argv[1:], Reading()))) == 1;"
        "print({'polars', 'numba', 'pandas', 'chardet', 'scipy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, saved(tmp_path, "a,y\n1,2\n")]
    assert subprocess.check_output(command, text=True) == "set()\n"
