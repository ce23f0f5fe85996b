import math
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pytest

from stream_fs.model.errors import InputError
from stream_fs.model.settings import Column, Reading
from stream_fs.sources.messages.decoder import from_records
from tests.batches import TIMESTAMP, column, records_of


def test_a_lab_holds_numbers_bounds_results_and_blanks():
    values = [0.04, "0.04", "<0.01", 0.01, 50, ">50", "NEG", "___"]
    number, text, below, low, high, above, result, blank = column(values)
    assert number == text == 0.04
    assert 0.0099 < below < np.float32(low) and high < above < 50.01
    assert (result, blank) == ("NEG", None)


def test_each_kind_of_bound_is_a_value_of_its_own_next_to_its_number():
    values = column(["<= 5", "<5", 5, ">5", ">=5", "≤5", "≥ 5"])
    assert values[:5] == sorted(set(values)) and values == pytest.approx([5] * 7)


def test_spellings_of_one_value_agree():
    assert column([1, 1.0, "1", " 1 ", "1.0", "+1e0", True, "TRUE", Decimal("1.00")]) == [1] * 9
    assert column(["Male", " Male ", "Male\0"]) == ["Male"] * 3
    assert column(["caf\u00e9", "cafe\u0301"]) == ["caf\u00e9"] * 2


@pytest.mark.parametrize("answer", ["None", "-", "+", "unknown", "Na", "No", "2+", "2-", "(2)"])
def test_an_answer_is_not_missing(answer):
    assert column([answer, "Mask"]) == [answer, "Mask"]


def test_the_usual_markers_are_missing():
    markers = [None, math.nan, "", " ", "?", "NA", "n/a", "NaN", "NULL", ".", "#DIV/0!", "\\N"]
    assert column(markers) == [None] * len(markers)


def test_a_column_can_have_markers_of_its_own():
    columns = {"x": Column(missing=("-999", "Not done"))}
    values = [-999, -999.0, "-999.0", "not done", "", "NA", 5]
    assert column(values, columns=columns) == [None] * 5 + ["NA", 5]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1\u00a0234,5", 1234.5),
        ("1,234", 1234),
        ("0,234", 0.234),
        ("12,5", 12.5),
        ("\u22122.5", -2.5),
        ("(2.50)", -2.5),
        ("2.5-", -2.5),
        ("\uff11\uff0e\uff15", 1.5),
        ("$1,200", 1200),
        ("12 %", 12),
        ("-Inf", -math.inf),
        (10**400, math.inf),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_numbers_as_people_write_them(text, number):
    assert column([text]) == [number]


@pytest.mark.parametrize(
    "word", ["120/80", "1:40", "9/10/10", "1,2,3", "1_000", "10-20", "[10,20]", "[0-10)", "5 mg"]
)
def test_what_only_resembles_a_number_a_date_or_a_list_is_a_word(word):
    assert column([word]) == [word]


def test_a_unit_is_dropped_only_if_the_name_or_the_settings_vouch_for_it():
    assert column(["72 kg", "160 lb"], "Weight (kg)") == [72, "160 lb"]
    assert column(["90 mg/dL"], "glucose_mg_dl") == [90]
    assert column(["37.2 °C", "1/2"], columns={"x": Column(kind="number")}) == [37.2, "1/2"]


def test_dates_and_times_keep_no_value():
    values = ["2024-03-01", "2024-03-01T10:00:00.5+01:00", "3/1/2024 9:05 PM", "01.03.2024"]
    values += ["1 March 2024", "01MAR2024:10:00:00", "Mar 1, 2024", "08:30", date(2024, 3, 1)]
    values += [datetime(2024, 3, 1), time(8), np.datetime64("2024-03-01T10:00:00", "ns")]
    assert column(values) == [TIMESTAMP] * len(values)
    assert column([timedelta(minutes=2)]) == [120]


def test_a_list_of_codes_is_not_the_same_as_none_or_unknown():
    values = [["I21.4", "E11.9", "e11.9"], [], None, [401, "401.0", None], "['I21.4']", "[]"]
    assert column(values) == [{"I21.4", "E11.9"}, set(), None, {"401"}, {"I21.4"}, set()]


def test_nested_objects_have_dotted_names():
    first = {"bp": {"high": 120, "cuff": {"size": "L"}}, "dx": [{"code": "I10"}, {"code": "E11"}]}
    assert records_of(from_records([first, {"bp": None, "dx": []}], Reading())) == [
        {"bp.high": 120, "bp.cuff.size": "L", "dx.code": {"I10", "E11"}},
        {"bp": None, "bp.high": None, "bp.cuff.size": None, "dx": set(), "dx.code": set()},
    ]


def test_a_null_object_clears_fields_from_before_a_restart():
    batch = from_records(
        [{"k": 1, "bp": None}], Reading(key="k"), fields=["bp.high", "bp.high=x", "age"]
    )
    assert records_of(batch) == [{"bp": None, "bp.high": None}]


def test_an_outcome_keeps_a_bound_as_a_class():
    assert column(["<30", ">30", "NO", "1"], targets=("x",)) == ["<30", ">30", "NO", 1]


def test_positive_turns_an_outcome_into_yes_or_no():
    values = ["<30", ">30", "no", None, 2, "2.0", 3]
    expected = ["yes", "no", "no", None, "yes", "yes", "no"]
    assert column(values, targets=("x",), positive=("<30", "2")) == expected
    own = {"x": Column(positive=("true",))}
    assert column([True, 0], targets=("x",), positive=("0",), columns=own) == ["yes", "no"]


def test_only_several_candidate_labels_make_a_list():
    values = ["C|I", ["C", "I"], "C", ["C"], "C|c", [], "1|2"]
    expected = [{"C", "I"}, {"C", "I"}, "C", "C", "C", None, {1, 2}]
    assert column(values, targets=("x",), label_separator="|") == expected
    settings = {"targets": ("x",), "label_separator": "|", "positive": ("A", "B")}
    assert column(["A|B", "A|C"], **settings) == ["yes", {"yes", "no"}]


def test_keys_are_spelled_one_way_and_stay_exact():
    keys = [7, 7.0, " 7 ", "7.0", "007", "a", "A", 2**63 + 1, "1.10", None, "", "NULL"]
    batch = from_records([{"k": key, "x": 1} for key in keys], Reading(key="k"))
    assert batch.keys == [*"7777", "007", "a", "A", str(2**63 + 1), "1.10", None, None, None]
    assert (batch.names, batch.left_out) == (("x",), {"k": "key"})


def test_the_time_column_is_read_in_any_unambiguous_form():
    noon = datetime(2024, 3, 1, 12, tzinfo=UTC).timestamp()
    forms = ["2024-03-01T13:00:00+01:00", "2024-03-01 12:00", "01.03.2024 12:00", 20240301120000]
    forms += [datetime(2024, 3, 1, 12), noon, str(noon), noon * 1e3, noon * 1e6, int(noon) * 10**9]
    batch = from_records([{"t": form} for form in [*forms, None]], Reading(time_column="t"))
    assert batch.times[:-1].tolist() == [noon] * len(forms) and np.isnan(batch.times[-1])
    days = [{"visit_date": day} for day in (19783, 20240301, "2024-03-01")]
    assert set(from_records(days, Reading(time_column="visit_date")).times) == {noon - 43_200}


def test_a_time_that_could_be_two_days_is_refused():
    with pytest.raises(InputError, match="day and month") as error:
        from_records([{"t": "01/02/2024"}], Reading(time_column="t"))
    assert "01/02" not in str(error.value)
