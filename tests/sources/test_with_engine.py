"""From bytes to counts and selections, through the real engine."""

import random
from datetime import date
from decimal import Decimal

import polars as pl
import pytest
from kafka import KafkaProducer

from stream_fs.engine import Engine
from stream_fs.model.settings import Reading
from stream_fs.sources.files.reader import read_files
from stream_fs.sources.messages.decoder import Decoder, from_records
from tests.commands import stream_fs
from tests.sources.wire import ENVELOPES, change, dumps, envelopes

Y = Reading(targets=("y",))


def counted(*batches, reading=Y):
    engine = Engine(reading)
    for batch in batches:
        engine.add(batch)
    return engine


def after(*messages, key=b'{"id": 7}'):
    """An engine that has had each of these messages in a batch of its own."""
    decoder = Decoder(Y)
    values = [None if message is None else dumps(message) for message in messages]
    return counted(*(decoder.decode([value], [key])[0] for value in values))


def selected(records):
    return counted(from_records(records, Y)).select()[0].names


def stays(count=1500):
    rng = random.Random(1)
    for number in range(count):
        ward, dose = rng.choice(["North", "South", "None"]), rng.randrange(1, 900)
        discharge = rng.choice([1, 6, 11, 22])
        risk = 0.05 + 0.3 * (ward == "None") + 0.3 * (dose > 600) + 0.3 * (discharge == 6)
        yield {
            "encounter_id": number,
            "ward": ward,
            "dose": Decimal(dose).scaleb(-2),
            "discharge_id": discharge,
            "lactate": round(rng.uniform(0, 5), 1),
            "admitted": date(2024, 3, 1 + number % 28),
            "note": rng.choice([None, "seen"]),
            "y": "yes" if rng.random() < risk else "no",
        }


def evidence(event):
    assert {f["name"] for f in event["features"]} == {"ward", "dose", "discharge_id"}
    return event["records"], [(f["name"], round(f["g2"], 6)) for f in event["features"]]


def test_every_file_format_gives_the_same_selection(tmp_path):
    frame, results = pl.DataFrame(stays()), []
    for writer, suffix in (
        ("csv", "csv"),
        ("ndjson", "jsonl"),
        ("parquet", "pq"),
        ("excel", "xlsx"),
    ):
        getattr(frame, f"write_{writer}")(path := tmp_path / f"stays.{suffix}")
        results.append(evidence(stream_fs("select", path, "--target", "y", "--json").lines[0]))
    assert results == results[:1] * 4 and results[0][0] == 1500


def test_every_envelope_gives_the_same_selection_through_kafka(broker, topic, registry, tmp_path):
    results, producer = [], KafkaProducer(bootstrap_servers=broker.address, linger_ms=20)
    for number, wrap in enumerate(envelopes(registry).values()):
        for stay in stays(500):
            value, key = wrap(stay, {"encounter_id": stay["encounter_id"]})
            producer.send(f"{topic}-{number}", value, key)
    producer.close()
    for number in range(len(ENVELOPES)):
        state = tmp_path / str(number)
        options = ["--brokers", broker.address, "--topic", f"{topic}-{number}", "--target", "y"]
        options += ["--registry", registry.url, "--changes-topic", f"{topic}-changes"]
        assert stream_fs("run", *options, "--state", state, "--until-end").code == 0
        results.append(evidence(stream_fs("status", "--state", state, "--json").lines[0]))
    assert results == results[:1] * len(ENVELOPES) and results[0][0] == 500


def test_create_delete_and_tombstone_leave_nothing_and_reject_nothing():
    totals = after(change("c", {"a": 1, "y": 0}), change("d"), None).totals
    assert (totals.counted, totals.waiting, totals.deleted, totals.rejected) == (0, 0, 1, 0)


def test_an_update_with_no_before_replaces_the_outcome():
    keys = [dumps({"id": number}) for number in range(20)]
    changes = (dumps(change("c", {"a": 1, "y": 0})), dumps(change("u", {"a": 1, "y": 1})))
    engine = counted(*(Decoder(Y).decode([value] * 20, keys)[0] for value in changes))
    levels = {column.name: column.levels for column in engine.columns()}
    assert (engine.totals.counted, levels["y"]) == (20, ("1",))


def test_a_change_that_is_delivered_again_counts_once():
    assert after(*[change("c", {"a": 1, "y": 0})] * 2).totals.counted == 1


def test_case_and_spaces_make_no_second_value():
    records = [{"sex": sex, "y": 1} for sex in ("Male", "male ", "Female") * 20]
    assert set(counted(from_records(records, Y)).columns()[0].levels) == {"Female", "Male"}


def test_a_lab_that_is_mostly_zero_is_selected():
    rng = random.Random(1)
    labs = [rng.expovariate(1) if rng.random() < 0.1 else 0 for _ in range(2000)]
    assert selected({"lab": lab, "y": rng.random() < 0.2 + 0.4 * (lab > 0)} for lab in labs) == (
        "lab",
    )


def test_a_common_code_in_a_list_is_a_feature():
    rng = random.Random(2)
    lists = [rng.choice([["I21.4", "E11.9"], ["I21.4"], ["E11.9"], [], None]) for _ in range(2000)]
    records = ({"dx": dx, "y": rng.random() < 0.1 + 0.5 * ("I21.4" in (dx or ()))} for dx in lists)
    assert selected(records) == ("dx=I21.4",)


def columns_of(path, target, header=True, **settings):
    reading = Reading(targets=(target,), **settings)
    engine = counted(*read_files([path], reading, header=header), reading=reading)
    assert engine.select()[0].status == "ok" and not engine.totals.rejected
    return engine.totals.counted, {column.name: column for column in engine.columns()}


@pytest.mark.parametrize(
    ("file", "target", "records", "classes"),
    [
        ("physionet2012-a.csv.gz", "In-hospital_death", 4000, 2),
        ("physionet2012-b.csv.gz", "In-hospital_death", 4000, 2),
        ("cervical.csv", "Biopsy", 858, 2),
        ("dermatology.csv", "Classification", 366, 6),
        ("arrhythmia.data", "column_280", 452, 13),
        ("thyroid/thyroid0387.data", "column_30", 9172, 32),
    ],
)
def test_public_tables_run_as_they_are(data, file, target, records, classes):
    count, columns = columns_of(data / file, target, header=not file.endswith(".data"))
    assert (count, len(columns[target].levels)) == (records, classes)


def test_support2_lines_up_with_its_header(data):
    count, columns = columns_of(data / "support2.csv.gz", "hospdead")
    assert (count, columns["row_name"].kind, columns["age"].kind) == (9105, "identifier", "number")
    assert set(columns["sex"].levels) == {"male", "female"}


def test_the_diabetes_columns_are_understood_with_no_flags(data):
    count, columns = columns_of(data / "diabetes130/diabetic_data.csv.gz", "readmitted")
    names = (
        "discharge_disposition_id",
        "diag_1",
        "num_lab_procedures",
        "encounter_id",
        "patient_nbr",
    )
    kinds = ["category", "category", "number", "identifier", "identifier"]
    assert (count, [columns[name].kind for name in names]) == (101_766, kinds)


def test_the_diabetes_file_sent_twice_with_a_key_counts_once(data):
    reading = Reading(targets=("readmitted",), key="encounter_id")
    batches = read_files([data / "diabetes130/diabetic_data.csv.gz"] * 2, reading)
    totals = counted(*batches, reading=reading).totals
    assert (totals.counted, totals.replaced) == (101_766, 101_766)
