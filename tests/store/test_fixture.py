"""States that earlier releases stored open whole. Only documented interfaces are used here."""

import json
import lzma
import shutil
import tarfile
from datetime import timedelta

import pytest

from stream_fs import Column, Stream
from stream_fs.patients import patients
from tests.broker import Broker
from tests.commands import spawned, stream_fs
from tests.promises.plain import g2
from tests.store import fixture
from tests.store.fixture import FIXTURES, returning_stays, stays, write_lines

CLASSIC = ("--selector", "g2-classic", "--max-features", 1)
"""Its G² can be recounted by hand, and with one feature selected the conditioning set is known."""
PLAIN = ("heart_failure", "ward", "smoker", "billing_class")


def archives(scenario):
    paths = sorted(FIXTURES.glob(f"format-*-{scenario}.tar.xz"))
    assert paths
    return pytest.mark.parametrize("stored", paths, ids=lambda path: path.name, indirect=True)


class Stored:
    """An unpacked archive, and what the release that wrote it printed."""

    def __init__(self, home, format):
        self.home, self.state, self.format = home, home / "state", format
        self.options = ("--config", home / "settings.toml", "--state", self.state)
        printed = json.loads((home / "printed.json").read_text())
        self.old_history, self.old_status = printed["history"], printed["status"]

    def lines(self, command, *arguments):
        return stream_fs(command, *self.options, *arguments).lines

    def totals(self):
        totals = self.lines("status", "--json")[0]["totals"]
        return {fate: number for fate, number in totals.items() if number}


@pytest.fixture
def stored(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return Stored(tmp_path, int(request.param.name.split("-")[1]))


@pytest.fixture
def broker(tmp_path_factory):
    """One for each archive, since they all name the same topics."""
    with Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


def assert_holds(new, old):
    """Everything in `old` is in `new`, whose objects may have gained fields."""
    if isinstance(old, dict):
        for name, value in old.items():
            assert_holds(new[name], value)
    elif isinstance(old, list):
        for new_item, old_item in zip(new, old, strict=True):
            assert_holds(new_item, old_item)
    else:
        assert new == old


def assert_recounts(state, records, target, selected, others):
    """The classic G² of the one selected feature, and of the others given it."""
    lines = stream_fs("explain", "--state", state, "--json").lines
    reasons = {line["name"]: line for line in lines if line["target"] == target}
    assert [name for name in reasons if reasons[name]["verdict"] == "selected"] == [selected]
    for name in {selected, *others}:
        expected = g2(records, name, target, given=() if name == selected else (selected,))
        assert reasons[name]["evidence"]["g2"] == pytest.approx(expected, abs=1e-4), name


@archives("*")
def test_status_explain_report_and_backup_show_what_was_stored(stored):
    assert_holds(stored.lines("status", "--json"), stored.old_status)

    reasons = stored.lines("explain", "--json")
    verdicts = {line["name"]: line["verdict"] for line in reasons if line["target"] == "readmitted"}
    assert verdicts["heart_failure"] == "selected"
    assert verdicts["ward"] in ("independent", "too_little_data")

    page = stored.home / "report.html"
    assert stream_fs("report", *stored.options, "--output", page).code == 0
    for label in ("heart_failure", "present", "absent"):
        assert label in page.read_text(encoding="utf-8")

    assert stream_fs("backup", "--state", stored.state, "--output", stored.home / "copy").code == 0
    copied = stream_fs("status", "--state", stored.home / "copy", "--json").lines
    assert_holds(copied, stored.old_status)


@archives("window")
def test_a_time_window_moves_on_and_its_keys_still_match(stored):
    assert stored.totals() == {"counted": 1000, "expired": 500}
    settings = {"key": "stay", "window": timedelta(days=100), "time_column": "admitted"}
    settings |= {"exclude": "note", "selector": "g2-classic", "max_features": 1}
    with Stream("readmitted", state=stored.state, **settings) as stream:
        assert_holds([event.to_dict() for event in stream.history], stored.old_history)
        stream.add(stays(1500, 1800))
        stream.delete("s1000")
    assert stored.totals() == {"counted": 999, "expired": 800, "deleted": 1}
    live = stays(800, 1000) + stays(1001, 1800)
    assert_recounts(stored.state, live, "readmitted", "heart_failure", PLAIN)


@archives("files")
def test_files_of_each_format_resume_where_they_were_read_to(stored):
    names = list(fixture.FILE_WRITERS)
    paths = [stored.home / name for name in names]
    assert stored.lines("run", *paths) == []
    assert stored.totals() == {"counted": fixture.FILE_ROWS * len(names)}

    shutil.copytree(stored.home / "grown", stored.home, dirs_exist_ok=True)
    stored.lines("run", *paths, *CLASSIC)
    assert stored.totals() == {"counted": fixture.GROWN_ROWS * len(names)}
    records = [r for name in names for r in fixture.file_records(name, fixture.GROWN_ROWS)]
    assert_recounts(stored.state, records, "readmitted", "heart_failure", PLAIN)


@archives("outcomes")
def test_several_outcomes_keep_their_settings_history_and_second_opinions(stored):
    for line in stored.lines("status", "--json"):
        assert (line["records"], line["revision"]) == (6000, 2)
        assert {opinion["selector"] for opinion in line["reevaluations"]} == {"su-msu", "bn-rough"}

    later = write_lines(stored.home / "later.jsonl", stays(6000, 6400))
    refused = stream_fs("run", later, *stored.options, "--kind", "ward=text")
    assert refused.code == 4

    columns = {
        "destination": Column(positive=("nursing", "rehab")),
        "age": Column(cuts=(40, 65)),
        "unit": Column(kind="category"),
        "smoker": Column(missing=("never asked",)),
    }
    targets, exclude = ["readmitted", "destination"], ["note", "billing_*"]
    with Stream(targets, state=stored.state, columns=columns, exclude=exclude) as stream:
        assert_holds([event.to_dict() for event in stream.history], stored.old_history)

    stored.lines("run", later, *CLASSIC)
    assert stored.totals() == {"counted": 6400}
    records = [
        record
        | {
            "destination": record["destination"] != "home",
            "age": (record["age"] >= 40) + (record["age"] >= 65),
            "smoker": record["smoker"] if record["smoker"] != "never asked" else None,
            "lab": len(str(int(record["lab"]))),
        }
        for record in stays(0, 6400)
    ]
    features = ("heart_failure", "ward", "smoker", "age", "unit", "lab")
    assert_recounts(stored.state, records, "readmitted", "heart_failure", features)
    assert_recounts(stored.state, records, "destination", "lab", features)
    tested = {line["name"] for line in stored.lines("explain", "--json") if line["evidence"]}
    assert "billing_class" not in tested


@archives("workers")
def test_workers_carry_on_from_their_partitions(stored, broker):
    """The topic is a new one of the same name, so `--accept-gap` adds it to the stored records."""
    assert stored.totals() == {"counted": 980, "replaced": 30, "deleted": 20}
    messages = [(record["stay"], record) for record in stays(1000, 1200)]
    messages += [(f"s{number}", None) for number in range(50, 60)]
    fixture.send(broker, "stored-stays", messages)

    kafka = ("--brokers", broker.address, "--topic", "stored-stays", "--until-end", "--accept-gap")
    done = spawned("run", *stored.options, *kafka, *CLASSIC)
    assert done.code == 0, done.err
    assert stored.totals() == {"counted": 1170, "replaced": 30, "deleted": 30}
    live = [record | {"ward": "north"} for record in stays(0, 30)] + stays(60, 1200)
    assert_recounts(stored.state, live, "readmitted", "heart_failure", PLAIN)


@archives("patients")
def test_the_adjusted_test_reads_stored_records_as_it_does_new_ones(stored):
    """A corrected record keeps its place in time, over restarts too. Format 1 has no patients."""
    assert stored.totals() == {"counted": 4000}
    old, new = returning_stays(0, 4000), returning_stays(4000, 5000)
    corrections = [{"stay": record["stay"], "ward": record["ward"]} for record in old[:1000]]
    for batch in (corrections, new):
        with Stream("readmitted", key="stay", state=stored.state) as stream:
            stream.add(batch)

    if stored.format == 1:
        old = [record | {"patient_id": None} for record in old]
    with Stream("readmitted", key="stay") as fresh:
        fresh.add(old + new)
    ours, theirs = (each.events["readmitted"].features for each in (stream, fresh))
    assert [(f.name, f.test) for f in ours] == [("lab", "adjusted"), ("heart_failure", "adjusted")]
    assert [f.g2 for f in ours] == pytest.approx([f.g2 for f in theirs], rel=1e-3)


def test_lists_a_late_field_and_waiting_records_carry_on(tmp_path):
    """The state holds 600 of the demo's patients with a list `codes`. `frailty` begins at the
    200th, the last 10 lack their outcome, 20 were corrected and the next 10 deleted."""
    packed = (FIXTURES / "format-1.db.xz").read_bytes()
    (tmp_path / "state.db").write_bytes(lzma.decompress(packed))
    totals = stream_fs("status", "--state", tmp_path, "--json").lines[0]["totals"]
    assert_holds(totals, {"counted": 580, "waiting": 10, "replaced": 20, "deleted": 10})

    records = [
        record | {"codes=I50": number % 3 > 0, "codes=E11": number % 3 > 1}
        for number, record in enumerate(patients(600, late_from=200))
    ]
    settings = {"key": "encounter_id", "window": 10_000, "selector": "g2-classic"}
    with Stream("readmitted", state=tmp_path, max_features=1, **settings) as stream:
        stream.add(
            {name: r[name] for name in ("encounter_id", "readmitted")} for r in records[590:]
        )
        assert (stream.totals.counted, stream.totals.waiting) == (590, 0)
        (selected,) = stream.features()
    others = ("heart_failure", "ward", "codes=I50", "codes=E11")
    assert_recounts(tmp_path, records[:20] + records[30:], "readmitted", selected, others)
