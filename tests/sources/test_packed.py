"""Zip archives, formats that are not read, and small files that unpack to a great size."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import tarfile
import tracemalloc
import zipfile

import numpy as np
import polars as pl
import pytest
import scipy.io

from stream_fs.model.errors import InputError
from stream_fs.model.settings import Reading
from stream_fs.sources.files.reader import FileReader
from tests.batches import file_records, records_of, saved

TABLE, RECORDS = b"a,y\n1,2\n", [{"a": 1, "y": 2}]
MIB = 1 << 20


def zipped(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def test_a_zip_of_one_table_among_other_things(tmp_path):
    others = ["data/", "__MACOSX/data/._t.csv", "data/.DS_Store", "README.txt", "codebook.pdf"]
    content = zipped(dict.fromkeys(others, "") | {"data/t.csv.gz": gzip.compress(TABLE)})
    assert file_records(saved(tmp_path, content)) == RECORDS


def test_a_zipped_table_that_has_grown_gives_its_new_rows(tmp_path):
    first = FileReader(saved(tmp_path, zipped({"t.csv": TABLE})), Reading())
    assert records_of(*first.batches(9, None)) == RECORDS
    path = saved(tmp_path, zipped({"t.csv": TABLE + b"3,4\n"}))
    rest = FileReader(path, Reading(), position=first.position)
    assert records_of(*rest.batches(9, None)) == [{"a": 3, "y": 4}]


def with_password(archive):
    flags = archive.index(b"PK\x01\x02") + 8
    return archive[:flags] + b"\x01" + archive[flags + 1 :]


ARCHIVES = {
    "2 files: a.csv, b.xlsx": zipped({"a.csv": TABLE, "b.xlsx": ""}),
    "holds no table": zipped({}),
    "inside another": zipped({"inner.zip": zipped({"t.csv": TABLE})}),
    "password": with_password(zipped({"t.csv": TABLE})),
    "damaged": zipped({"t.csv": TABLE})[:-9],
}


@pytest.mark.parametrize("complaint", ARCHIVES)
def test_other_archives_are_refused(tmp_path, complaint):
    with pytest.raises(InputError, match=complaint):
        file_records(saved(tmp_path, ARCHIVES[complaint]))


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table stays (y)")
    content = connection.serialize()
    connection.close()
    return content


UNREAD = [
    ("ARFF", b"% A long comment.\n" * 900 + b"\n@RELATION s\n@attribute y real\n@data\n1\n"),
    ("MATLAB", written(lambda file: scipy.io.savemat(file, {"y": [1]}))),
    ("R data", gzip.compress(b"X\n\0\0\0\3\0\4\3\1")),
    ("R data", lzma.compress(b"RDX3\nX\n\0\0\0\3")),
    ("HDF5", b"\x89HDF\r\n\x1a\n" + bytes(9)),
    ("Feather", written(pl.DataFrame(RECORDS).write_ipc)),
    ("Arrow", written(pl.DataFrame(RECORDS).write_ipc_stream)),
    ("Avro", written(pl.DataFrame(RECORDS).write_avro)),
    ("NumPy", written(lambda file: np.save(file, [1]))),
    ("pickle", pickle.dumps(RECORDS)),
    ("database", database()),
    ("PDF", b"%PDF-1.7\n1 0 obj\n"),
    ("Word", zipped({"[Content_Types].xml": "", "word/document.xml": ""})),
    ("office", zipped({"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": ""})),
    ("office", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)),
    ("XML", '<?xml version="1.0"?>\n<rows/>'.encode("utf-16")),
    ("XML", b"<rows>\n <row><y>1</y></row>\n</rows>"),
    ("HL7", b"MSH|^~\\&|A|B\rPID|1\r"),
    ("tar", gzip.compress(tarfile.TarInfo("t.csv").tobuf() + TABLE)),
]


@pytest.mark.parametrize(("name", "content"), UNREAD, ids=[name for name, _ in UNREAD])
def test_a_format_that_is_not_read_is_named(tmp_path, name, content):
    with pytest.raises(InputError, match=f"{name}.*a format that is not read"):
        file_records(saved(tmp_path, content))


@pytest.mark.parametrize("name", ["<5 years", "% change", "ORC", "CDF", "<b>", "RDX3", "MATLAB"])
def test_a_header_is_not_taken_for_another_format(tmp_path, name):
    assert file_records(saved(tmp_path, f"{name},y\n1,2\n")) == [{name: 1, "y": 2}]


@pytest.fixture
def little_memory():
    """Less than any of these files would take if it were held and parsed whole."""
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150 * MIB


def huge(start, filler, end, compress=gzip.compress):
    """These three formats unpack streams that follow one another as one."""
    return compress(start) + compress(filler * (MIB // len(filler))) * 192 + compress(end)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize(
    ("start", "filler", "complaint"),
    [
        (b"a", b",", "longer than the limit of 16 MiB"),
        (TABLE, b"x", "longer than the limit of 16 MiB"),
        (b"[", b"{},", "over 250 times its size"),
        (b"[\n", b" \n", "over 250 times its size"),
        (b"PAR1\x15", b"\0", "over 250 times its size"),
    ],
)
def test_what_cannot_be_held_is_refused(
    tmp_path, little_memory, compress, start, filler, complaint
):
    with pytest.raises(InputError, match=complaint):
        file_records(saved(tmp_path, huge(start, filler, b"\n", compress)))


@pytest.mark.parametrize("name", ["t.json", "xl/workbook.xml"])
def test_a_zip_that_cannot_be_held_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="over 250 times its size"):
        file_records(saved(tmp_path, zipped({name: b"[" + b"{}," * 7 * MIB})))


@pytest.mark.parametrize("before", [b"", b'{"y": 1}\n'])
def test_a_huge_json_line_is_rejected_without_being_held(tmp_path, little_memory, caplog, before):
    content = huge(before + b'{"a": "', b"x", b'"}\n{"y": 2}\n')
    first = FileReader(path := saved(tmp_path, content, "t.jsonl.gz"), Reading())
    assert records_of(*first.batches(9, None)) == [{"y": 1}] * bool(before) + [{"y": 2}]
    assert f"line {1 + bool(before)} is rejected: larger than 16 MiB" in caplog.text
    assert not list(FileReader(path, Reading(), position=first.position).batches(9, None))


def test_a_json_list_is_not_parsed_all_at_once(tmp_path, little_memory):
    record = json.dumps({"y": 1, "a": [{}] * 100}, separators=(",", ":")).encode()
    path = saved(tmp_path, b"[" + b",".join([record] * 40_000) + b"]", "t.json")
    assert len(next(FileReader(path, Reading()).batches(9, None))) == 9


def test_a_json_document_may_be_one_long_line(tmp_path):
    record = b'{"y": 1}' + b" " * MIB
    path = saved(tmp_path, b"[" + b",".join([record] * 20) + b"]", "t.json")
    assert file_records(path) == [{"y": 1}] * 20
