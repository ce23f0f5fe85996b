"""The same facts, written in several ways, give the same result."""

import subprocess
import sys
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest

from stream_fs import Stream
from stream_fs.model.errors import InputError
from stream_fs.model.settings import Reading
from stream_fs.sources.messages.decoder import from_records
from tests.batches import records_of, saved
from tests.engines import chance, engine_of, records

RANDOM, N = np.random.default_rng(0), 600
RISK = RANDOM.integers(2, size=N)
DIED = chance(RANDOM, 2.0 * RISK - 1).astype(int)
SERIALS = 45292 + np.arange(N) / 2


def levels(values, name="v"):
    return engine_of({name: values, "y": DIED[: len(values)]}).columns()[0].levels


def evidence(stream):
    return [(feature.name, pytest.approx(feature.g2)) for feature in stream.events["y"].features]


@pytest.mark.parametrize("name", ["admitted", "visit_date", "ADMDTE"])
def test_serial_dates_under_a_name_for_a_date_are_dates(name):
    columns = {name: SERIALS, "risk": RISK, "y": DIED}
    assert engine_of(columns).columns()[0].kind == "timestamp"
    assert engine_of(columns, window=timedelta(90), time_column=name).totals.counted == 180


def test_a_count_of_the_admitted_is_a_number():
    assert len(levels(RANDOM.integers(100, size=N), "admitted")) == 4


def test_serial_dates_among_written_ones_are_refused():
    columns = {"admitted": ["2024-01-01", "45293"] * (N // 2), "risk": RISK, "y": DIED}
    with pytest.raises(InputError, match="serial dates among written ones"):
        engine_of(columns, window=timedelta(90), time_column="admitted")


def test_days_under_another_name_are_refused_and_seconds_are_not():
    with pytest.raises(InputError, match="may count days"):
        engine_of({"t": SERIALS, "risk": RISK, "y": DIED}, window=timedelta(90), time_column="t")
    with Stream("y", key="id", window=timedelta(1), time_column="t") as stream:
        for hour in range(30):
            stream.add(
                {"t": 3600 * hour, "id": hour, "risk": 1, "y": hour % 2 if hour > 4 else None}
            )
        assert stream.totals.counted == 24


@pytest.mark.parametrize(
    "forms", [[("No", "Yes"), ("N", "y"), ("false", "true")], [(0, 1), (0, 1), ("n", "YES")]]
)
def test_every_spelling_of_an_answer_is_one_level(forms, tmp_path):
    clean = records({"risk": RISK, "y": DIED})
    mixed = [{k: forms[i // 200][int(v)] for k, v in row.items()} for i, row in enumerate(clean)]
    for part in (mixed[:200], mixed[200:450], mixed[450:]):
        with Stream("y", state=tmp_path) as stream, Stream("y") as expected:
            stream.add(part)
            expected.add(clean[: stream.totals.counted])
            assert evidence(stream) == evidence(expected) != []


def test_answers_take_their_commonest_spelling_and_leave_other_values_apart():
    written = ["Yes", "Yes", "Y", "No", "No", "N", "Unknown"] * 20
    assert set(levels(written)) == {"Yes", "No", "Unknown"}
    assert len(levels([1, 2, "Yes", "No"] * 20)) == 4


def test_an_arrow_table_is_read():
    with Stream("y") as stream, Stream("y") as expected:
        stream.add(pa.table({"risk": RISK, "y": DIED}))
        expected.add(records({"risk": RISK, "y": DIED}))
        assert evidence(stream) == evidence(expected) != []


@pytest.mark.parametrize(
    ("high", "last"),
    [([">60", ">=60"], ("≥ 60",)), (["60", ">60", ">=60"], ("53 to ≤ 60", "> 60"))],
)
def test_two_ways_to_write_a_bound_share_a_bin(high, last):
    found = levels([str(15 + i % 45) for i in range(180)] + high * 140)
    assert found[-len(last) :] == last


def test_respelled_columns_in_a_later_run_and_with_workers(tmp_path):
    def run(*words):
        command = [sys.executable, "-m", "stream_fs", *words, "--target", "y"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    body = "".join(f"{risk},{died}\n" for risk, died in zip(RISK, DIED, strict=True))
    files = [saved(tmp_path, f"{n},y\n{body}", f"{i}.csv") for i, n in enumerate(["hf", "HF"])]
    for file in files:
        assert run("run", file, "--state", tmp_path / "state").returncode == 0
    with Stream("y", state=tmp_path / "state") as stream, Stream("y") as expected:
        expected.add(records({"hf": RISK, "y": DIED}) * 2)
        assert evidence(stream) == evidence(expected) != []
    assert "'hf' and another 'HF'" in run("select", *files, "--workers", "2").stderr


def test_positive_yes_takes_every_spelling_of_yes():
    rows = [{"y": value} for value in ("Y", "TRUE", 1, "N", False)]
    batch = from_records(rows, Reading(("y",), positive=("yes",)))
    assert [row["y"] for row in records_of(batch)] == ["yes"] * 3 + ["no"] * 2
