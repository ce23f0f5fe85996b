"""Stored states that every later release must open.

`python -m tests.store.fixture FORMAT [CHECKOUT]` writes an archive for each scenario, with the code
in CHECKOUT or else with this code. Run it when the format number rises, and keep the earlier files.

An archive holds the state, the input files, and what the release printed about the state. It is
written through the command alone, so any release can write one.
"""

import csv
import io
import json
import math
import random
import sys
import tarfile
import tempfile
import zipfile
from datetime import date, timedelta
from pathlib import Path

import pyarrow
import pyarrow.parquet
import xlsxwriter
from kafka import KafkaProducer

from tests.broker import Broker
from tests.commands import spawned

FIXTURES = Path(__file__).parent / "fixtures"
ROOT = Path(__file__).parents[2]

WARDS = ("north", "east", "south")
FILE_ROWS, GROWN_ROWS = 600, 700
OPENING_BYTES = 1 << 16
"""Format 1 recognises a moved file by this many of its first bytes."""

SETTINGS = {
    "window": """
        target = "readmitted"
        key = "stay"
        window = "100d"
        time-column = "admitted"
        exclude = ["note"]
    """,
    "files": """
        target = "readmitted"
        exclude = ["note"]
    """,
    "outcomes": """
        target = ["readmitted", "destination"]
        exclude = ["note", "billing_*"]
        reevaluate-every = 5000
        columns.destination = {positive = ["nursing", "rehab"]}
        columns.age = {cuts = [40, 65]}
        columns.unit = {kind = "category"}
        columns.smoker = {missing = ["never asked"]}
    """,
    "workers": """
        target = "readmitted"
        key = "stay"
        exclude = ["note"]
        workers = 1
    """,
    "patients": """
        target = "readmitted"
        key = "stay"
    """,
}


def stays(start, stop):
    """The same on every version of Python, which promises that only of `random()`."""
    return [_stay(number, random.Random(number).random) for number in range(start, stop)]


def _stay(number, draw):
    def pick(*values):
        return values[int(draw() * len(values))]

    failure, quarter = draw() < 0.4, number % 4
    return {
        "stay": f"s{number}",
        "admitted": (date(2020, 1, 1) + timedelta(days=number // 10)).isoformat(),
        "heart_failure": "present" if failure else "absent",
        "ward": pick(*WARDS),
        "smoker": pick("current", "former", "never asked", None),
        "age": pick(*range(20, 90)),
        "unit": pick(*range(1, 16)),
        # Many distinct values, in four clusters of equal size that are therefore its quartiles.
        "lab": round(10**quarter * (2 + draw()), 4),
        "billing_class": pick("a", "b"),
        "note": "Seen on the ward round, and no change was made. " * 3,
        "readmitted": "yes" if draw() < (0.7 if failure else 0.1) else "no",
        "destination": pick("nursing", "rehab") if draw() < 0.1 + 0.25 * quarter else "home",
    }


def returning_stays(start, stop):
    """`proxy` follows `lab`, and `spreads` follows time, as the outcome's rate does."""
    return [_returning_stay(number, random.Random(number).random) for number in range(start, stop)]


def _returning_stay(number, draw):
    patient, failure, lab = int(draw() * 700), draw() < 0.4, 4 * (draw() + draw() - 1)
    own_risk = 3 * random.Random(-patient).random()
    log_odds = lab + 1.5 * failure + own_risk + number / 1500 - 4
    return {
        "stay": f"s{number}",
        "patient_id": f"p{patient}",
        "heart_failure": "present" if failure else "absent",
        "ward": WARDS[int(draw() * len(WARDS))],
        "lab": round(lab, 2),
        "proxy": round(lab + 2 * draw(), 2),
        "spreads": int(draw() < number / 5000),
        "readmitted": "yes" if draw() < 1 / (1 + math.exp(-log_odds)) else "no",
    }


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def _write_csv(path, records):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(records[0]))
        writer.writeheader()
        writer.writerows(records)


def _write_parquet(path, records):
    """Uncompressed and in row groups, so that a file that has grown begins as it did."""
    options = {"compression": "none", "use_dictionary": False, "row_group_size": FILE_ROWS}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path, **options)


def _write_workbook(path, records):
    """With a large first member, so that a workbook that has grown begins as it did."""
    plain = io.BytesIO()
    with xlsxwriter.Workbook(plain) as book:
        sheet = book.add_worksheet()
        for row, values in enumerate([records[0].keys(), *(r.values() for r in records)]):
            sheet.write_row(row, 0, list(values))
    with zipfile.ZipFile(plain) as parts, zipfile.ZipFile(path, "w") as padded:
        padded.writestr(zipfile.ZipInfo("xl/media/logo.bmp"), bytes(OPENING_BYTES))
        for name in parts.namelist():
            padded.writestr(name, parts.read(name))


FILE_WRITERS = {
    "stays.csv": _write_csv,
    "stays.jsonl": write_lines,
    "stays.json": lambda path, records: path.write_text(json.dumps(records)),
    "stays.parquet": _write_parquet,
    "stays.xlsx": _write_workbook,
}


def file_records(name, rows):
    start = 1000 * list(FILE_WRITERS).index(name)
    return stays(start, start + rows)


def send(broker, topic, messages):
    """Make the topic with two partitions, and send it pairs of a key and a record or None."""
    with broker.admin() as admin:
        admin.create_topics({topic: {"num_partitions": 2}}, wait_for_metadata=True)
    with KafkaProducer(bootstrap_servers=broker.address) as producer:
        for key, record in messages:
            producer.send(topic, record and json.dumps(record).encode(), key.encode())


def _window(home, run):
    run(write_lines(home / "stays.jsonl", stays(0, 1500)), "--batch-size", 250)


def _files(home, run):
    (home / "grown").mkdir()
    for name, write in FILE_WRITERS.items():
        write(home / name, file_records(name, FILE_ROWS))
        write(home / "grown" / name, file_records(name, GROWN_ROWS))
    run(*(home / name for name in FILE_WRITERS))


def _outcomes(home, run):
    """The first run is too short to find anything, so each outcome gets a second revision."""
    for start, stop in ((0, 12), (12, 6000)):
        path = write_lines(home / f"from-{start}.jsonl", stays(start, stop))
        run(path, "--name", "stays")
        path.unlink()


def _workers(home, run):
    messages = [(record["stay"], record) for record in stays(0, 1000)]
    messages += [(f"s{number}", {"stay": f"s{number}", "ward": "north"}) for number in range(30)]
    messages += [(f"s{number}", None) for number in range(30, 50)]
    with tempfile.TemporaryDirectory() as data, Broker(Path(data)) as broker:
        send(broker, "stored-stays", messages)
        run("--brokers", broker.address, "--topic", "stored-stays", "--until-end")


def _patients(home, run):
    path = write_lines(home / "stays.jsonl", returning_stays(0, 4000))
    run(path, "--batch-size", 1000)
    path.unlink()


SCENARIOS = {
    "window": _window,
    "files": _files,
    "outcomes": _outcomes,
    "workers": _workers,
    "patients": _patients,
}


def write_archive(scenario, version, checkout):
    with tempfile.TemporaryDirectory() as directory:
        home, history = Path(directory), []
        (home / "settings.toml").write_text(SETTINGS[scenario])
        options = ("--config", home / "settings.toml", "--state", home / "state")

        def run(*arguments):
            history.extend(spawned("run", *options, *arguments, cwd=checkout).lines)

        SCENARIOS[scenario](home, run)
        status = spawned("status", *options, "--json", cwd=checkout).lines
        (home / "printed.json").write_text(json.dumps({"history": history, "status": status}))
        with tarfile.open(FIXTURES / f"format-{version}-{scenario}.tar.xz", "w:xz") as archive:
            archive.add(home, ".")


if __name__ == "__main__":
    for scenario in SCENARIOS:
        write_archive(scenario, sys.argv[1], sys.argv[2] if sys.argv[2:] else ROOT)
