"""The same records give the same cells, whatever the format, the route and the batches."""

import csv
import json
import random

import polars as pl
import pytest

from stream_fs.model.errors import InputError
from stream_fs.model.settings import Column, Reading
from stream_fs.sources.files.reader import FileReader, raw_records, read_files
from stream_fs.sources.files.text import blocks, delimited
from stream_fs.sources.messages.decoder import Decoder, from_records
from tests.batches import file_records, records_of, saved

READING = Reading(targets=("y",), key="k", columns={"own": Column(missing=("9",))})
POOLS = {
    "flag": ["0", "1"],
    "count": ["1", "2", "3"] * 30 + ["300", "2.5", "", "NA", "seven"],
    "lab": ["0.5", "12.25", "1e-3", " 7 ", "", "?"] * 10 + ["<0.01", "NEG", "nan", "inf", "1,200"],
    "word": ["None", "Mask", "", "N/A", "two words", "a,b", 'say "ah"', "line\nbreak", "Süd"],
    "diag_1": ["250.83", "038", "38", "V57", "428.0", "?"],
    "own": ["1", "9", "NA"],
    "seen": ["2024-03-01", ""],
    "codes": ['["I10", "E11"]', "[]", ""],
    "y": ["<30", "NO", "1", ""],
}


def messy(count, seed):
    pick = random.Random(seed).choice
    return [
        {"k": str(row), **{name: pick(pool) for name, pool in POOLS.items()}}
        for row in range(count)
    ]


def write(records, path, **dialect):
    if path.suffix == ".csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, records[0], **dialect)
            writer.writeheader()
            writer.writerows(records)
    else:
        writer = {".jsonl": "ndjson", ".xlsx": "excel"}.get(path.suffix, path.suffix[1:])
        getattr(pl.DataFrame(records), f"write_{writer}")(path)
    return path


def in_batches(path, size, reading=READING):
    batches = list(FileReader(path, reading).batches(size, None))
    assert max(map(len, batches)) <= size
    return records_of(*batches), [key for batch in batches for key in batch.keys or ()]


@pytest.fixture
def short_head(monkeypatch):
    """Leaves most of a small file unseen when its layout and types are guessed."""
    monkeypatch.setattr(delimited, "HEAD_LINES", 20)


@pytest.fixture
def by_polars(monkeypatch, short_head):
    """Makes even a small block take the fast route, and counts those that stay on it."""
    monkeypatch.setattr(delimited, "POLARS_FROM_BYTES", 1)
    monkeypatch.setattr(delimited, "_SMALLEST_BLOCK", 1)
    taken, read = [], blocks.Blocks.table
    monkeypatch.setattr(
        blocks.Blocks, "table", lambda *block: taken.append(read(*block)) or taken[-1]
    )
    return lambda: sum(batch is not None for batch in taken)


@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "json", "parquet", "xlsx"])
def test_formats_and_batch_sizes_agree(tmp_path, suffix, size):
    records = messy(120, seed=size)
    expected = from_records(records, READING)
    path = write(records, tmp_path / f"records.{suffix}")
    assert in_batches(path, size) == (records_of(expected), expected.keys)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "json", "parquet", "xlsx"])
def test_records_sent_as_messages_give_the_cells_of_their_file(tmp_path, suffix):
    path = write(messy(200, seed=1), tmp_path / f"records.{suffix}")
    batch, rejects = Decoder(READING).decode([json.dumps(r).encode() for r in raw_records(path)])
    assert (records_of(batch), batch.keys) == in_batches(path, 1000) and not rejects


def test_decimal_commas_survive_being_sent_as_messages(tmp_path):
    path = saved(tmp_path, "a;diag_1;b\n1,025;250,83;1.200,5\n2,5;038,9;<1,025\n1.200;V57;3,5\n")
    assert records_of(from_records(raw_records(path), Reading())) == file_records(path)


@pytest.mark.parametrize("seed", range(6))
def test_polars_finds_the_cells_that_the_csv_module_does(tmp_path, by_polars, seed):
    records = messy(400, seed)
    reading = READING if seed % 3 else Reading(targets=("y",), positive=("<30",))
    quoting = csv.QUOTE_ALL if seed % 2 else csv.QUOTE_MINIMAL
    path = write(records, tmp_path / "records.csv", quoting=quoting, delimiter=",;\t"[seed % 3])
    assert in_batches(path, 25, reading)[0] == records_of(from_records(records, reading))
    assert by_polars() > 10


ODD_LINES = ["", " ", ",,", "1,2", "1,2,3,4", "a,b,y", "Total,5,", '5",1,1', '"x,1,1', '"x"y,1,1']
ODD_LINES += ['1, "p,q",1', '"",,""', "1,2,3,", "1.0,+2,1e2", "-,0x1,1_0", " 1, 2 ,3 ", "\0,1,1"]
ODD_LINES += ["x,2,3", "/,:,3", "1;2,3", "12,,3"]


@pytest.mark.parametrize("first", ["1", "10", "word"])
@pytest.mark.parametrize("odd", ODD_LINES)
def test_an_odd_line_reads_the_same_on_both_routes(tmp_path, request, short_head, first, odd):
    path = saved(tmp_path, "a,b,y\n" + f"{first},2,3\n" * 30 + f"{odd}\n" + f"{first},2,3\n" * 30)

    def read():
        batches = list(FileReader(path, Reading()).batches(20, None))
        return records_of(*batches), sum(batch.rejected for batch in batches)

    expected = read()
    by_polars = request.getfixturevalue("by_polars")
    assert read() == expected and by_polars()


def test_a_large_file_keeps_its_keys_as_written(tmp_path):
    path = saved(tmp_path, "k,a,b,y\n" + "007,0,007,9\n" * 150_000)
    (batch,) = read_files([path], Reading(key="k"))
    assert batch.cells.mean(axis=0).tolist() == [0, 7, 9] and set(batch.keys) == {"007"}
    (batch,) = read_files([path], Reading(targets=("y",), positive=("9",)))
    assert batch.words == ["yes"]


def test_json_records_are_sent_on_as_they_are(tmp_path):
    records = [{"op": "d", "before": {"k": "7"}}, {"k": " 7", "dx": [{"code": None}]}, {"y": None}]
    path = saved(tmp_path, "\n".join(map(json.dumps, [*records, 7])), "records.jsonl")
    assert list(raw_records(path)) == records


JSON_FORMS = {
    "lines": '{"a": 1, "y": "p"}\n\n{"a": NaN, "y": "q"}',
    "lists on lines": '[{"a": 1, "y": "p"}]\n[{"a": null, "y": "q"}]\n',
    "array": '[{"a": 1, "y": "p"}, {"a": null, "y": "q"}]',
    "array on lines": '[\n{"a": 1, "y": "p"},\n{"a": null, "y": "q"}\n]',
    "array from R": '[{"a": 1, "y": "p"},\n {"a": "NA", "y": "q"}]',
    "indented": json.dumps([{"a": 1, "y": "p"}, {"a": None, "y": "q"}], indent=1),
    "wrapped": '{"count": 2, "rows": [{"a": 1, "y": "p"}, {"a": null, "y": "q"}]}',
    "columns": '{"a": [1, null],\n"y": ["p", "q"]}',
    "pandas columns": '{"a": {"0": 1, "1": null}, "y": {"0": "p", "1": "q"}}',
    "pandas index": '{"0": {"a": 1, "y": "p"}, "1": {"a": null, "y": "q"}}',
    "pandas split": '{"columns": ["a", "y"], "index": [0, 1], "data": [[1, "p"], [null, "q"]]}',
    "beside a list": '{"sites": [{"n": 1}, {"n": 2}],'
    '"rows": [{"a": 1, "y": "p"}, {"a": null, "y": "q"}]}',
    "wrapped twice": '{"result": {"rows": [{"a": 1, "y": "p"}, {"a": null, "y": "q"}]}}',
    "utf-16": '{"a": 1, "y": "p"}\r\n{"a": null, "y": "q"}\r\n'.encode("utf-16"),
}


@pytest.mark.parametrize("form", JSON_FORMS)
def test_json_as_programs_write_it(tmp_path, form):
    path = saved(tmp_path, JSON_FORMS[form], "records.json")
    assert file_records(path, targets=("y",)) == [{"a": 1, "y": "p"}, {"a": None, "y": "q"}]


def test_several_lists_of_records_with_the_outcome_are_refused(tmp_path):
    path = saved(tmp_path, '{"train": [{"y": 1}], "test": [{"y": 0}]}', "records.json")
    with pytest.raises(InputError, match="2 lists of records"):
        file_records(path, targets=("y",))


@pytest.mark.parametrize("name", ["records.jsonl", "records"])
def test_a_bad_json_line_is_rejected_by_number_even_if_it_is_the_first(tmp_path, caplog, name):
    path = saved(tmp_path, b'{"a": "MARKER",\n{"y": 1}\n\n{"a": "\xff"}\n7\n{"y": 2}\n', name)
    (batch,) = read_files([path], Reading())
    assert (records_of(batch), batch.rejected) == ([{"y": 1}, {"y": 2}], 3)
    assert "line 4 is rejected: not valid UTF-8" in caplog.text and "MARKER" not in caplog.text


def test_a_broken_json_document_is_refused_with_the_place(tmp_path):
    with pytest.raises(InputError, match="not valid JSON at line 3"):
        file_records(saved(tmp_path, '[\n{"y": 1},\n{"y" 2}\n]', "records.json"))


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "json", "parquet", "xlsx"])
def test_a_grown_file_gives_only_its_new_rows_and_a_changed_one_is_noticed(tmp_path, suffix):
    records, path = messy(60, seed=2), tmp_path / f"records.{suffix}"

    def rest(position, size=1000):
        reader = FileReader(path, READING, position=position)
        steps = [(batch.keys, reader.position) for batch in reader.batches(size, None)]
        return [key for keys, _ in steps for key in keys], steps, reader.position

    write(records[:40], path)
    keys, steps, end = rest(None, size=7)
    assert end == rest(None)[2] and all(type(value) is int for value in end.values())
    assert steps[0][0] + rest(steps[0][1])[0] == keys
    assert rest(end) == ([], [], end)
    write(records, path)
    assert rest(end)[0] == [record["k"] for record in records[40:]]
    for changed in (records[:39], [*records[:20], records[20] | {"flag": "2"}, *records[21:]]):
        write(changed, path)
        with pytest.raises(InputError, match="changed or replaced"):
            rest(end)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a,b,y\n1,1,1\n2,2", ",2\n3,3,3\n"),
        ("a,b,y\r\n1,1,1\r\n2,2,2", "\r\n3,3,3"),
        ("a,b,y\n", "1,1,1\n2,2,2\n3,3,3\n"),
        ('{"y": 1}\n{"y"', ': 2}\n{"y": 3}\n'),
        ('{"y": 1}', '\n{"y": 2}\n{"y": 3}\n'),
    ],
)
def test_a_file_caught_in_the_middle_of_a_line_loses_nothing(tmp_path, before, after):
    first = FileReader(saved(tmp_path, before, "records"), Reading())
    batches = list(first.batches(10, None))
    path = saved(tmp_path, before + after, "records")
    batches += FileReader(path, Reading(), position=first.position).batches(10, None)
    assert [record["y"] for record in records_of(*batches)] == [1, 2, 3]


@pytest.mark.parametrize("route", ["csv", "polars", "xlsx"])
def test_rows_of_labels_and_of_means_are_no_records(tmp_path, request, route):
    if route == "polars":
        request.getfixturevalue("by_polars")
    records = [{"n": str(n), "ward": "AB"[n % 2], "y": str(n % 2)} for n in range(60)]
    labels = {"n": "Number", "ward": "Which ward?", "y": "Did the patient die?"}
    foot = [{"n": name, "ward": "", "y": "0.5"} for name in ("Total", "Mean", "SD")]
    path = write([labels, *records, *foot], tmp_path / f"t.{route}".replace("polars", "csv"))
    reader = FileReader(path, Reading())
    assert records_of(*reader.batches(25, None)) == records_of(from_records(records, Reading()))
    assert not list(FileReader(path, Reading(), position=reader.position).batches(25, None))


@pytest.mark.parametrize(
    "odd", ["Average,3,4,1", "Good,refused,haemolysed,1", "Fair,ND,ND,ND", "Fair,ND,low,NA"]
)
def test_an_odd_record_is_not_taken_for_labels_or_means(tmp_path, odd):
    body = "".join(f"Good,{n},{n},{n % 2}\n" for n in range(20))
    assert len(file_records(saved(tmp_path, f"health,a,b,y\n{odd}\n{body}{odd[:-1]}0\n"))) == 22
