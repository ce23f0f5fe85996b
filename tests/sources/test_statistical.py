"""The files of SPSS, Stata and SAS."""

import sys
from datetime import date

import pandas as pd
import pyreadstat
import pytest

from stream_fs.model.errors import InputError
from stream_fs.model.settings import Column, Reading
from stream_fs.sources.files.binary import statistical
from stream_fs.sources.files.reader import FileReader, read_files
from tests.batches import TIMESTAMP, file_records, records_of

WRITERS = [pyreadstat.write_sav, pyreadstat.write_dta, pyreadstat.write_xport, pyreadstat.write_por]
LABELS = {"died": {0: "Alive", 1: "Dead"}, "weight": {999: "unknown"}}


@pytest.fixture(params=["sav", "dta"])
def labelled(request, tmp_path):
    """The third outcome is a declared missing code that has a label."""
    path, columns = tmp_path / "trial", {"weight": [71.5, 999, 80]}
    if request.param == "sav":
        write, code, missing = pyreadstat.write_sav, 9, "missing_ranges"
    else:
        write, code, missing = pyreadstat.write_dta, "a", "missing_user_values"
    labels = LABELS | {"died": LABELS["died"] | {code: "Lost"}}
    frame = pd.DataFrame(columns | {"died": [0, 1, code]})
    write(frame, path, variable_value_labels=labels, **{missing: {"died": [code]}})
    return path


def test_labels_replace_their_codes_and_declared_codes_are_missing(labelled):
    assert file_records(labelled) == [
        {"weight": 71.5, "died": "Alive"},
        {"weight": "unknown", "died": "Dead"},
        {"weight": 80, "died": None},
    ]


@pytest.mark.parametrize("positive", ["1", "1.0", "Dead", "dead"])
def test_positive_takes_a_code_or_a_label(labelled, positive):
    records = file_records(labelled, targets=("died",), positive=(positive,))
    assert [record["died"] for record in records] == ["no", "yes", None]


def test_settings_that_speak_of_codes_get_them(labelled):
    columns = {"weight": Column(missing=("999",)), "died": Column(kind="number")}
    assert file_records(labelled, columns=columns)[1] == {"weight": None, "died": 1}
    assert next(read_files([labelled], Reading(key="weight"))).keys == ["71.5", "999", "80"]


@pytest.mark.parametrize("write", WRITERS)
def test_dates_are_dates(tmp_path, write):
    write(pd.DataFrame({"T": [date(1970, 1, 3), None], "Y": [1, 2]}), path := tmp_path / "t")
    assert file_records(path) == [{"T": TIMESTAMP, "Y": 1}, {"T": None, "Y": 2}]
    assert next(read_files([path], Reading(time_column="T"))).times[0] == 2 * 86_400


@pytest.mark.parametrize("write", WRITERS)
def test_a_grown_file_gives_its_new_rows_and_a_changed_one_is_noticed(tmp_path, monkeypatch, write):
    monkeypatch.setattr(statistical, "_WINDOW_CELLS", 10)

    def rest(values, position):
        write(pd.DataFrame({"Y": values}), path := tmp_path / "t")
        reader = FileReader(path, Reading(), position=position)
        steps = [(batch, reader.position) for batch in reader.batches(7, None)]
        return [record["Y"] for batch, _ in steps for record in records_of(batch)], steps[-1][1]

    values, position = rest(range(1, 26), None)
    assert values == list(range(1, 26))
    assert rest(range(1, 41), position)[0] == list(range(26, 41))
    with pytest.raises(InputError, match="changed or replaced"):
        rest(range(2, 41), position)


def test_text_in_a_code_page_needs_its_encoding(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"ward": ["S_d", "North"]}), path := tmp_path / "t")
    path.write_bytes(path.read_bytes().replace(b"S_d", b"S\xfcd"))
    with pytest.raises(InputError, match="--encoding"):
        file_records(path)
    assert file_records(path, encoding="cp1252")[0] == {"ward": "Süd"}


def test_a_file_that_is_cut_short_is_refused(labelled):
    labelled.write_bytes(labelled.read_bytes()[:200])
    with pytest.raises(InputError, match="cannot be read"):
        file_records(labelled)


def test_without_the_extra_the_message_names_it(labelled, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"stream-fs\[stats\]"):
        file_records(labelled)
