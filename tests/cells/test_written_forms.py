"""Pressures, lists, bands, times and names, as hospitals write them."""

import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

import pandas as pd
import polars as pl
import pytest

from stream_fs.cells.bands import band_of
from stream_fs.model.settings import Column, Reading
from stream_fs.sources.frames.arrays import from_frame
from stream_fs.sources.messages.decoder import from_records
from tests.batches import TIMESTAMP, column, file_records, records_of, saved


def every_way(tmp_path, rows, **settings):
    """The filled cells of these records, which must be the same however they come."""
    reading, frame = Reading(**settings), pd.DataFrame(rows)
    ways = [
        records_of(from_records(rows, reading)),
        records_of(*(from_records([row], reading) for row in rows)),
        records_of(from_frame(frame, reading)),
        records_of(from_frame(pl.DataFrame(rows), reading)),
        file_records(saved(tmp_path, frame.to_csv(index=False)), **settings),
    ]
    filled = [[{k: v for k, v in row.items() if v is not None} for row in way] for way in ways]
    assert all(way == filled[0] for way in filled)
    return filled[0]


@pytest.mark.parametrize("name", ["bp", "BP (mmHg)", "blood_pressure", "NIBP", "bp_sys_dia"])
def test_a_blood_pressure_is_two_numbers(tmp_path, name):
    written = ["120/80", "120 / 80", "120/80 mmHg", "120/80 (93)", "120/80 (MAP 93) mm Hg"]
    rows = [{"n": 1, name: value} for value in [*written, None, "refused"]]
    both = {"n": 1, f"{name}.systolic": 120, f"{name}.diastolic": 80}
    assert every_way(tmp_path, rows) == [both] * 5 + [{"n": 1}, {"n": 1, name: "refused"}]


def test_other_pairs_are_left_whole():
    row = {"acuity": "20/40", "apgar": "9/10", "titre": "1/160", "dose": "100/50", "bp": "1/2"}
    assert records_of(from_records([row], Reading())) == [row]
    assert column(["12/10/2026"], "bp") == [TIMESTAMP]


def test_settings_for_a_pressure_reach_its_two_numbers():
    row, parts = {"cuff": "120/80", "bp": "120/80"}, ("bp.systolic", "bp.diastolic")
    assert from_records([row], Reading(include=("bp",))).names == parts
    stated = Reading(exclude=("bp",), columns={"cuff": Column(kind="number")})
    assert from_records([row], stated).names == ("cuff", "cuff.systolic", "cuff.diastolic")


@pytest.mark.parametrize("name", ["dx", "reason"])
def test_codes_in_one_cell_are_a_list(tmp_path, name):
    written = ["{I10,E11.9}", '{"I10","E11.9",NULL}', "I10;E11.9", "I10 | E11.9", "I10, E11.9,"]
    rows = [{"n": 1, name: value} for value in [*written, "{}", "I10"]]
    found = [row[name] for row in every_way(tmp_path, rows)]
    assert found == [{"I10", "E11.9"}] * 5 + [set(), "I10"]


def test_a_name_vouches_for_other_items():
    assert column(["401.9;250.01", "4019,25001"], "icd_codes") == [
        {"401.9", "250.01"},
        {"4019", "25001"},
    ]
    assert column(["aspirin; folic acid"], "medications") == [{"aspirin", "folic acid"}]
    assert column(["I10;E11"], columns={"x": Column(kind="category")}) == ["I10;E11"]


@pytest.mark.parametrize("name", ["x", "diagnosis"])
@pytest.mark.parametrize(
    "word",
    ["Black, non-Hispanic", "Diabetes, type 2", "pain; fever", "A|G", "0|1", "T1,N0", '{"a": 1}'],
)
def test_words_with_separators_are_no_list(name, word):
    assert column([word], name) == [word]


@pytest.mark.parametrize(
    "rising",
    [
        "<=20; 20-50; >50",
        "[0-10); [10-20); [100-110)",
        "(-Inf,-5]; (-5,10]; (10, 20.5]; (1e+03,Inf]",
        "under 18; 18 to 64 years; 65+",
        "5 or less; 6\N{EN DASH}9; 10 years and over",
        "less than $10,000; $10,000-$24,999; $25,000 or more",
        "<18.5; 18.5 to <25; ≥25 kg/m2",
    ],
)
def test_bands_have_an_order(rising):
    bands = [band_of(text) for text in rising.split("; ")]
    assert None not in bands and bands == sorted(set(bands))


@pytest.mark.parametrize("word", ["20/40", "50-20", "T1-2", "covid-19", "A+", "5 mg", "over"])
def test_what_is_no_band(word):
    assert band_of(word) is None


def test_compact_times():
    moment = datetime(2027, 1, 4, 14, 30, tzinfo=UTC).timestamp()
    forms = [202701041430, "202701041430", 202701041430.0, "20270104143000", "20270104T1430"]
    forms += ["202701041530+0100", "20270104093000.000-0500", "20270104143000000"]
    others = ["20270104143000.5", "2027010415+0100", "2099010414", 1799073000]
    times = from_records([{"t": t} for t in forms + others], Reading(time_column="t")).times
    far = datetime(2099, 1, 4, 14, tzinfo=UTC).timestamp()
    assert times.tolist() == [moment] * len(forms) + [moment + 0.5, moment - 1800, far, moment]
    assert column(["202701041530+0100"]) == [TIMESTAMP]


def test_a_setting_finds_its_column_in_another_case_or_spacing(tmp_path):
    rows = [{"Stay No": 7, "SEEN": "2027-01-04", "DIED": "<30", "x": 1}]
    settings = {"targets": ("died",), "key": "stay_no", "time_column": "seen"}
    assert every_way(tmp_path, rows, **settings) == [{"died": "<30", "x": 1}]
    for batch in (
        from_records(rows, Reading(**settings)),
        from_frame(pd.DataFrame(rows), Reading(**settings)),
    ):
        assert (list(batch.keys), batch.times.tolist()) == (["7"], [1799020800])


def test_an_exact_name_comes_before_a_loose_one(tmp_path):
    row = {"DIED": 1, "died": 0}
    assert every_way(tmp_path, [row], targets=("died",)) == [row]
    mixed = from_records([{"DIED": 1}, {"died": 0}], Reading(("died",)))
    assert records_of(mixed) == [{"died": 1}, {"died": 0}]
    two = pd.DataFrame([{"DIED": 1, "Died": 0}])
    assert from_frame(two, Reading(("died",))).names == ("DIED", "Died")


@pytest.mark.parametrize("mark", ["Y", "x", "2026-03-01", datetime(2026, 3, 1), 20260301])
def test_a_blank_outcome_can_mean_no(tmp_path, mark):
    rows = [{"n": 1, "y": mark}, {"n": 1, "y": None}, {"n": 1}]
    found = every_way(tmp_path, rows, targets=("y",), blank_is_no=("y",))
    assert [row["y"] for row in found] == ["yes", "no", "no"]


def test_an_outcome_that_has_not_arrived_or_is_unknown_is_not_blank():
    rows = [{"k": 1, "x": 1}, {"k": 2, "y": ""}, {"k": 3, "y": "UNK"}, {"k": 4, "y": "N"}]
    batch = from_records(rows, Reading(("y",), key="k", blank_is_no=("y",)))
    assert records_of(batch) == [{"x": 1}, {"y": "no"}, {"y": None}, {"y": "no"}]


LONG_TEXTS = """
from stream_fs.cells import bands, numerals, times
from stream_fs.model.settings import Reading
from stream_fs.sources.frames.arrays import from_frame
import polars as pl

texts = [
    start + run * (300_000 // len(run)) + "!"
    for start in ("", "0.", "[", "{", '{"', "2027-01-04")
    for run in ("1", "0", " ", "_", "1,", "I10;")
]
for text in texts:
    bands.band_of(text), numerals.decimal_mark(text), times.shows_day_first([text])
    assert not numerals.PLAIN.fullmatch(text)
from_frame(pl.DataFrame(dict.fromkeys(["x", "ward", "dx", "bp", "meds"], texts)), Reading())
names = [run * (300_000 // len(run)) + "!" for run in ("_", "a", "A", "a_", "other ", "mother ")]
from_frame(pl.DataFrame(dict.fromkeys(names, [1])), Reading())
"""


def test_long_texts_and_names_are_read_in_linear_time():
    """A pattern that took quadratic time would need hours for these."""
    subprocess.run([sys.executable, "-c", LONG_TEXTS], check=True, timeout=600)


@pytest.mark.parametrize("unmarked", ["0000-00-00", "0000-00-00 00:00:00", "Unchecked", "absent"])
def test_what_a_database_writes_for_a_blank_is_no(tmp_path, unmarked):
    rows = [{"n": 1, "y": "2026-03-01"}, {"n": 1, "y": unmarked}]
    found = every_way(tmp_path, rows, targets=("y",), blank_is_no=("y",))
    assert [row["y"] for row in found] == ["yes", "no"]


@pytest.mark.parametrize(
    ("positive", "expected"),
    [("yes", "yes yes no no"), ("Y", "yes yes no no"), ("no", "no no yes yes")],
)
def test_a_positive_answer_may_be_written_in_full_or_by_its_initial(positive, expected):
    assert column(["Yes", "Y", "No", "n"], targets=("x",), positive=(positive,)) == expected.split()


@pytest.mark.parametrize("today", [1.8e9, 2.1e9])
def test_a_time_of_ten_digits_is_read_the_same_on_any_day(monkeypatch, today):
    monkeypatch.setattr(time, "time", lambda: today)
    times = from_records([{"t": 2027010414}, {"t": 1927010414}], Reading(time_column="t")).times
    assert times.tolist() == [datetime(2027, 1, 4, 14, tzinfo=UTC).timestamp(), 1927010414]


@pytest.mark.parametrize("text", ["31JAN2027:00:00:00", "January 31, 2027", "31-JAN-27"])
def test_dates_as_sas_oracle_and_people_write_them(text):
    times = from_records([{"t": text}], Reading(time_column="t")).times
    assert times.tolist() == [datetime(2027, 1, 31, tzinfo=UTC).timestamp()]


def test_a_duration_is_its_seconds_also_as_text(tmp_path):
    stays = [timedelta(hours=hours) for hours in (0.5, 24, 53.25, -1)]
    found = every_way(tmp_path, [{"stay": stay} for stay in stays])
    assert [row["stay"] for row in found] == [1800, 86_400, 191_700, -3600]
    assert column(["PT30M", "P1D", "P2DT5H15M0.5S"]) == [1800, 86_400, 191_700.5]
    words = ["P", "PT", "PT1", "pT1M", "P1M", "3 days"]
    assert column(words) == words
