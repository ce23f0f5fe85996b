"""Numbers that mean "not known", bands, and outcomes that are not what they seem."""

import numpy as np
import pytest

from stream_fs import Stream
from stream_fs.engine import Engine
from stream_fs.model.settings import Column, Reading
from tests.engines import Disk, array_batch, chance, engine_of, follow, records

RANDOM, N = np.random.default_rng(0), 1800
NOISE = RANDOM.integers(2, size=N)
PH, BMI = RANDOM.normal(7.4, 0.08, N).round(2), RANDOM.normal(28, 4, N).round(1)
AGE, LAB = RANDOM.integers(18, 99, N), RANDOM.lognormal(5.5, 0.8, N).round()
SITE, RISK = RANDOM.integers(2, size=N), RANDOM.integers(2, size=N)
DIED = chance(RANDOM, 2.0 * RISK - 1)
UNRECORDED = RANDOM.random(N) < np.where(SITE, 0.5, 0.02)


def spiked(values, spikes, every=6):
    values = np.array(values, float)
    for first, spike in enumerate(spikes):
        values[first::every] = spike
    return values


def read(values, name="v", **reading):
    """A column's reading, and those of its levels that are in order."""
    engine = engine_of({name: values, "y": NOISE[: len(values)]}, **reading)
    column = engine.columns()[0]
    return column, column.levels[: engine.tally.codebook.shape.ordered[0]]


@pytest.mark.parametrize("every", [6, 100])
@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (PH, [-1]),
        (PH, [0]),
        (PH, [-9, 99.9]),
        (BMI, [999]),
        (BMI, [0, 99]),
        (BMI, [888, 999]),
        (AGE, [-99, 9999]),
        (AGE % 5 + 1, [9]),
        (AGE % 4 + 1, [8, 9]),
    ],
)
def test_a_missing_code_has_a_level_outside_the_order(values, codes, every):
    with_codes = spiked(values, codes, every)
    column, ordered = read(with_codes)
    assert column.levels[len(ordered) :] == tuple(f"{code:g}" for code in codes)
    assert ordered == read(with_codes[~np.isin(with_codes, codes)])[1]


@pytest.mark.parametrize(("values", "code"), [(LAB, 999), (AGE - 18, -1)])
def test_a_heap_of_codes_needs_no_gap(values, code):
    column, ordered = read(spiked(values, [code]))
    assert column.levels[len(ordered) :] == (str(code),)


@pytest.mark.parametrize(
    "values",
    [
        spiked(AGE - 10, [0]),
        np.minimum(AGE + 10, 90),
        np.minimum(AGE + 10, 99),
        100 - RANDOM.geometric(0.3, N) + 1,
        100 - RANDOM.geometric(0.3, N),
        AGE % 10,
        AGE % 3 - 1,
        AGE % 20 - 1,
        2 ** (AGE % 4),
        np.array([-2, -1, 1, 2])[AGE % 4],
    ],
)
def test_a_real_spike_stays_a_number(values):
    column, ordered = read(values)
    assert column.levels == ordered


def test_a_stated_number_has_no_codes():
    column, ordered = read(spiked(BMI, [999]), columns={"v": Column(kind="number")})
    assert column.levels == ordered


def test_a_code_is_no_quantity_even_among_very_many_numbers():
    X, engine = spiked(RANDOM.lognormal(size=30_000), [9999])[:, None], Engine(Reading(("y",)))
    engine.add(array_batch(engine, X, np.arange(len(X)) % 2))
    assert engine.columns()[0].levels[-1] == "9999"
    assert np.array_equal(np.isnan(engine.sample("y").numbers), X == 9999)


@pytest.mark.parametrize(
    "bands",
    [
        ("<=20", "20-50", ">50"),
        ("[0-10)", "[10-20)", "[20-30)", "[100-110)"),
        ("(5,10]", "(10,20]", ">=30"),
        ("under 18", "18-64", "65+"),
        ("0", "1-2", "3+"),
        ("0", ">0"),
    ],
)
def test_bands_are_in_order_and_shown_as_written(bands):
    values = [*bands[::-1], "unknown"] * 30
    column, ordered = read(values)
    assert (column.kind, column.levels, ordered) == ("number", (*bands, "unknown"), bands)


@pytest.mark.parametrize("words", [("<6 months", "1-5 years", ">5 years"), ("1-5", "2-3", "4-9")])
def test_bands_that_overlap_have_no_order(words):
    assert read(words * 30)[1] == ()


def test_bands_keep_their_order_in_a_stream_and_after_a_restart():
    bands, engine, disk = ("<5", "5-9", "10-19", "20+"), Engine(Reading(("y",))), Disk()
    rows = records({"v": [bands[age % 4] for age in AGE], "y": NOISE})
    for first in range(0, N, 300):
        follow(engine, rows[first : first + 300], 10)
        engine = disk.reopen(engine)
    engine.select()
    assert engine.columns()[0].levels == bands
    assert np.array_equal(engine.sample("y").numbers[:, 0], AGE % 4)


def test_a_few_bounds_or_ranges_leave_a_lab_a_number():
    column, ordered = read([*BMI[:900], *["<0.01", "5-10"] * 20])
    assert (column.kind, len(ordered), column.levels[4:]) == ("number", 4, ("5-10",))


def test_diagnosis_codes_in_a_small_file_are_a_category():
    codes = [f"I{10 + code}.9" for code in RANDOM.integers(80, size=100)]
    assert read(codes, "icd10")[0].kind == "category"
    assert engine_of({"icd10": codes, "y": NOISE[:100]}).select()[0].names == ()
    assert read([f"P{i}" for i in range(100)], "study_code")[0].kind == "identifier"


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("classes", [(0, 1), ("N", "Y")])
@pytest.mark.parametrize("unknown", ["UNK", "Not recorded", -9, "9", 99])
def test_an_unknown_outcome_is_no_class(unknown, classes, positive, caplog):
    y = [unknown if lost else classes[died] for died, lost in zip(DIED, UNRECORDED, strict=True)]
    rows = records({"site": SITE, "risk": RISK, "y": y})
    stream = Stream("y", positive=[str(classes[1])] if positive else None)
    for first in range(0, N, 600):
        stream.add(rows[first : first + 600])
    assert {name for event in stream.history for name in event.names} == {"risk"}
    assert stream.events["y"].records == np.sum(~UNRECORDED)
    named = [record for record in caplog.messages if f"{unknown} is taken to mean" in record]
    assert len(named) == (str(unknown)[-1] == "9")


@pytest.mark.parametrize(("grades", "classes"), [(7, 7), (9, 10)])
def test_a_nine_is_unknown_only_beyond_the_end_of_a_scale(grades, classes):
    y = np.resize([*range(grades), 9], N)
    assert engine_of({"v": NOISE, "y": y}).sample("y").labels.any(axis=0).sum() == classes


def test_unknown_outcomes_are_not_sampled():
    sample = engine_of({"risk": RISK, "y": np.where(UNRECORDED, -9, DIED)}).sample("y")
    assert np.array_equal(sample.labels.argmax(axis=1), DIED[~UNRECORDED])


@pytest.mark.parametrize(
    ("classes", "kind"),
    [((0, 1, 2), None), ((-1, 0, 1), None), (("NO", ">30", "<30"), None), ((0, 1, 9), "category")],
)
def test_a_third_class_is_kept(classes, kind):
    engine = engine_of({"v": NOISE, "y": classes * (N // 3)}, columns={"y": Column(kind=kind)})
    assert sorted(engine.sample("y").classes) == sorted(map(str, classes))


@pytest.mark.parametrize(("mark", "cause"), [("Y", "one value"), ("2026-03-01", "a date")])
def test_an_outcome_that_is_a_mark_or_blank(mark, cause, caplog):
    rows = records({"risk": RISK, "y": [mark if died else None for died in DIED]})
    Stream("y").add(rows)
    [warning] = caplog.messages
    assert f"{cause} or blank" in warning and "blank_is_no y" in warning and mark not in warning
    assert Stream("y", blank_is_no="y").add(rows)[0].names == ("risk",)


def test_records_that_wait_for_their_outcomes_cause_no_warning(caplog):
    Stream("y", key="k").add(records({"k": range(N), "risk": RISK, "y": [None] * N}))
    assert not caplog.messages


def test_a_program_is_told_of_keywords_and_not_of_options(caplog):
    Stream("y", key="k").add({"risk": 1, "y": 1})
    assert caplog.messages == ["No record in a batch has a value for key 'k'."]


def test_an_update_that_blanks_a_pressure_clears_both_numbers():
    engine = Engine(Reading(("y",), key="k"))
    follow(engine, [{"k": k, "bp": "120/80", "y": 1} for k in range(4)], 4)
    follow(engine, [{"k": 0, "bp": None}, {"k": 1, "bp": "refused"}, {"k": 2, "y": 0}], 3)
    missing = {column.name: column.missing for column in engine.columns()}
    assert missing["bp.systolic"] == missing["bp.diastolic"] == 0.5
