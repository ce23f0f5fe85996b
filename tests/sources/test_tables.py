"""CSV, TSV and workbooks as people save them."""

import bz2
import gzip
import lzma

import pytest

from stream_fs.model.errors import InputError
from stream_fs.model.settings import Reading
from stream_fs.sources.files.reader import read_files
from tests.batches import file_records, records_of, saved

CLEAN = "age,ward,dose,y\n61,Süd,1.5,yes\n72,North,1200.25,no\n55,North,,no\n"
RECORDS = [
    {"age": 61, "ward": "Süd", "dose": 1.5, "y": "yes"},
    {"age": 72, "ward": "North", "dose": 1200.25, "y": "no"},
    {"age": 55, "ward": "North", "dose": None, "y": "no"},
]
HEADER, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";")

SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "  "),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "separator hint": f"sep=;\n{SEMICOLONS}",
    "padded": CLEAN.replace(",", " , "),
    "quoted after a space": CLEAN.replace(",North", ', "North"'),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "title": f"Ward report,,,\n,,,\n{CLEAN}",
    "bare title": f"Ward report, March\n\n{CLEAN}",
    "comments": f"# exported\n# by, the, ward\n{CLEAN}",
    "groups above names": f"Patient,,Care,\n{CLEAN}",
    "units below names": f"{HEADER}\nyears,,mg,\n{BODY}",
    "empty rows": CLEAN.replace("\n7", "\n\n  \n,,,\n7") + ",,,\n\n",
    "header again": CLEAN.replace("\n7", f"\n{HEADER}\n7"),
    "totals": f"{CLEAN}Total,,1201.75,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator in header": f"{HEADER},\n{BODY}",
    "row names": "\n".join([HEADER, *(f"{n + 1},{row}" for n, row in enumerate(BODY.split()))]),
    "titled row names": "\n".join(f'"{n or ""}",{row}' for n, row in enumerate(CLEAN.split())),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, caplog, way):
    assert file_records(saved(tmp_path, SAVED_AS[way])) == RECORDS
    assert not caplog.records


def test_a_table_without_a_header(tmp_path):
    path = saved(tmp_path, "1.5,f,f,f,0\n,t,,,1\n")
    assert [list(r.values()) for r in file_records(path, header=False)] == [
        [1.5, "f", "f", "f", 0],
        [None, "t", None, None, 1],
    ]
    assert list(file_records(path, header=False)[0]) == [f"column_{n}" for n in range(1, 6)]
    with pytest.raises(InputError, match="--no-header"):
        file_records(path)


def test_decimal_commas_without_a_header(tmp_path):
    records = file_records(saved(tmp_path, "1,5;2,5\n3,5;4,5\n"), header=False)
    assert records[0] == {"column_1": 1.5, "column_2": 2.5}


def test_one_column_and_names_that_repeat_or_lack(tmp_path):
    assert file_records(saved(tmp_path, "y\n1\n0\n")) == [{"y": 1}, {"y": 0}]
    records = file_records(saved(tmp_path, "a,dose,dose,,b,c,d,e\n1,2,3,4,5,6,7,8\n"))
    assert list(records[0])[:4] == ["a", "dose", "dose_2", "column_4"]


def test_other_columns_settle_what_a_comma_means(tmp_path, caplog):
    path = saved(
        tmp_path, "gravity\tdose\tph\n1,025\t2,5\t7.4\n1,010\t3,5\t7.125\n".replace("7.", "7,")
    )
    assert [record["gravity"] for record in file_records(path)] == [1.025, 1.01]
    path = saved(tmp_path, "cost;dose\n1,025;2.5\n950;3.5\n")
    assert [record["cost"] for record in file_records(path)] == [1025, 950]
    assert not caplog.records
    assert file_records(saved(tmp_path, "gravity;y\n1,025;1\n"))[0]["gravity"] == 1.025
    assert "could be read two ways" in caplog.text


def test_numbers_with_units_are_pointed_out(tmp_path, caplog):
    file_records(saved(tmp_path, "weight,y\n" + "".join(f"{n} kg,1\n" for n in range(50, 90))))
    assert "'weight' holds numbers with units" in caplog.text


def test_the_first_rows_settle_whether_the_time_column_has_the_day_first(tmp_path):
    def times(*days):
        path = saved(tmp_path, "t,y\n" + "".join(f"{day},1\n" for day in days))
        return (next(read_files([path], Reading(time_column="t"))).times / 86_400).tolist()

    assert times("02/01/1970", "13/01/1970 12:00") == [1, 12.5]
    assert times("2/1/70", "1/13/70 12:00 PM") == [31, 12.5]
    with pytest.raises(InputError, match="either way round"):
        times("02/01/1970", "03/01/1970")


def test_a_record_may_equal_a_header_of_numbers(tmp_path):
    assert file_records(saved(tmp_path, "0,1,2\n0,1,2\n")) == [{"0": 0, "1": 1, "2": 2}]


def test_total_can_be_an_answer(tmp_path):
    path = saved(tmp_path, "resection,y\nTotal,1\nPartial,0\nTotal,1\n")
    assert [record["resection"] for record in file_records(path)] == ["Total", "Partial", "Total"]


def test_notes_of_many_lines_do_not_make_a_file_look_ragged(tmp_path):
    note = "\n".join(["Seen, stable, and well."] * 300)
    path = saved(tmp_path, "note,y\n" + f'"{note}",1\n' * 20)
    assert file_records(path) == [{"note": note, "y": 1}] * 20


def test_a_writer_that_leaves_off_empty_fields_at_the_end(tmp_path, caplog):
    records = file_records(saved(tmp_path, "y,a,b,c\n" + "1,2\n1,2,3\n1,2,3\n1,2,3,4\n" * 2))
    assert [record["c"] for record in records] == [None, None, None, 4] * 2
    assert "taken as empty" in caplog.text


def test_quotes(tmp_path):
    path = saved(tmp_path, 'a,y\n5\'10",1\n"two\nlines, ""quoted""",2\n')
    assert [record["a"] for record in file_records(path)] == ["5'10\"", 'two\nlines, "quoted"']


@pytest.mark.parametrize("bad", ["MARKER,1", "MARKER,1,2,3", '"MARKER,1,2', '"MARKER"x,1,2'])
def test_a_bad_line_is_rejected_by_number_and_spoils_no_other(tmp_path, caplog, bad):
    path = saved(tmp_path, f'a,b,y\n1,1,1\n{bad}\n2,2,2\n"3",3,3\n')
    (batch,) = read_files([path], Reading())
    assert ([record["y"] for record in records_of(batch)], batch.rejected) == ([1, 2, 3], 1)
    assert "line 3 is rejected" in caplog.text and "MARKER" not in caplog.text


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "It is empty"),
        (",,\n,,\n", "no table"),
        ("a,b,c\n" + "1,2,3\n1,2,3\n1,2,3,4\n" * 5, "line 4 is the first of many"),
        ("a,b\n" + "1,2,3\n" * 5, "one field more"),
        ("a,b,c\n" + "1,2\n" * 5, "3 names, but its rows have 2"),
        (bytes(range(1, 256)), "a format that is not read"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged or cut short"),
        (b"PAR1\x15\x00 cut short", "Parquet file that is damaged"),
        (b"PK\x03\x04 cut short", "zip archive that is damaged"),
        (",".join(f"c{n}" for n in range(100_001)), "limit is 100,000"),
    ],
    ids=range(10),
)
def test_refusals_name_the_file_and_the_cause(tmp_path, content, complaint):
    with pytest.raises(InputError, match=rf"table\.csv: .*{complaint}"):
        file_records(saved(tmp_path, content))


def test_a_wrong_path_or_key_is_refused_before_any_record(tmp_path):
    path = saved(tmp_path, CLEAN)
    with pytest.raises(InputError, match="No such file"):
        next(read_files([path, tmp_path / "absent.csv"], Reading()))
    with pytest.raises(InputError, match=r"directory\. Name the files"):
        file_records(tmp_path)
    with pytest.raises(InputError, match=r"--key 'Wards' is not a column\. Did you mean .?ward"):
        file_records(path, key="Wards")


def test_several_files_may_differ_in_format_and_columns(tmp_path):
    paths = [saved(tmp_path, CLEAN), saved(tmp_path, '{"y": "no", "new": 1}\n', "more.jsonl")]
    heard = []
    batches = read_files(paths, Reading(), on_progress=lambda *progress: heard.append(progress))
    assert records_of(*batches) == [*RECORDS, {"y": "no", "new": 1}]
    assert heard[-1] == (sum(path.stat().st_size for path in paths),) * 2


def test_a_repeated_file_is_read_once(tmp_path):
    path = saved(tmp_path, CLEAN)
    assert records_of(*read_files([path, f"{tmp_path}/./{path.name}"], Reading())) == RECORDS


def test_a_later_file_continues_columns_that_it_spells_otherwise(tmp_path):
    first = saved(tmp_path, "heart_rate,t,T\n1,2,3\n")
    later = saved(tmp_path, "Heart Rate;T\n1,5;4\n", "b.csv")
    assert records_of(*read_files([first, later], Reading()))[1] == {"heart_rate": 1.5, "T": 4}
    with pytest.raises(InputError, match="unclear whether 't_'"):
        list(read_files([first, saved(tmp_path, "t_,y\n1,2\n", "c.csv")], Reading()))


def test_carets_separate_fields(tmp_path):
    assert file_records(saved(tmp_path, CLEAN.replace(",", "^"))) == RECORDS
    assert file_records(saved(tmp_path, "wbc 10^9\n4\n5\n")) == [{"wbc 10^9": 4}, {"wbc 10^9": 5}]
    assert file_records(saved(tmp_path, "a^b,y\nc^d,1\n")) == [{"a^b": "c^d", "y": 1}]
