"""The commands, options and exit codes that release 0.1.0 documents, on files."""

import json
import re
import signal
import socket
import sqlite3
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.commands import spawned, stream_fs
from tests.promises import released
from tests.promises.released import lacking
from tests.promises.writers import FILES
from tests.store.fixture import stays, write_lines

STAYS = stays(0, 600)
SELECT = ("stays.jsonl", "--target", "readmitted")


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines(Path("stays.jsonl"), STAYS)
    write_lines(Path("labels.jsonl"), [*STAYS, STAYS[0] | {"readmitted": "yes|no"}])
    Path("bare.csv").write_text("".join(f"{s['heart_failure']},{s['readmitted']}\n" for s in STAYS))


def names(event):
    return [feature["name"] for feature in event["features"]]


@pytest.mark.parametrize("command", released.OPTIONS)
def test_help_lists_each_option(command):
    result = stream_fs(*command.split(), "--help")
    assert not lacking(re.findall(r"--([\w-]+)", result.out), released.OPTIONS[command])


# Settings of `run`, and what then holds of its last status, its totals and its features' verdicts.
EFFECTS = [
    ({}, {"name": "stays", "selector": "g2", "counted": 600, "names": ["heart_failure"]}),
    ({"name": "ward"}, {"name": "ward"}),
    ({"target": ["readmitted", "destination"]}, {"target": "destination", "names": ["lab"]}),
    ({"positive": ["yes", "no"]}, {"status": "constant_outcome"}),
    ({"exclude": ["heart_*", "lab"]}, {"status": "nothing_found", "lab": "left_out"}),
    ({"include": ["heart_*", "age"]}, {"names": ["heart_failure"], "ward": "left_out"}),
    ({"kind": ["ward=identifier", "age=text"]}, {"ward": "left_out", "age": "left_out"}),
    ({"categorical": True}, {"lab": "left_out"}),
    ({"key": "stay", "files": ["stays.jsonl", "labels.jsonl"]}, {"replaced": 601}),
    ({"window": 250}, {"counted": 250, "expired": 350}),
    ({"window": "4w", "time-column": "admitted"}, {"counted": 280, "expired": 320}),
    ({"label-separator": "|", "files": ["labels.jsonl"]}, {"counted": 600, "ambiguous": 1}),
    ({"no-header": True, "files": ["bare.csv"], "target": "column_2"}, {"names": ["column_1"]}),
    ({"selector": "g2-classic", "alpha": 0.99, "max-features": 2}, {"size": 2}),
    ({"selector": "g2-classic"}, {"selector": "g2-classic"}),
    ({"alpha": 1e-200}, {"status": "nothing_found"}),
    ({"min-information": 0.9}, {"status": "nothing_found"}),
    ({"batch-size": 10, "batch-seconds": 60, "memory": "512MB"}, {"first": "too_few_records"}),
    ({"reevaluate-every": 500, "reevaluator": "su-msu"}, {"opinions": ["su-msu"]}),
    ({"reevaluate-every": "never"}, {"opinions": []}),
]


@pytest.mark.parametrize(("settings", "expected"), EFFECTS, ids=[" ".join(s) for s, _ in EFFECTS])
def test_each_setting_of_run_has_its_effect(given_as, settings, expected):
    usual = {"files": ["stays.jsonl"], "target": "readmitted", "state": "state"}
    first, *_ = stream_fs("run", *given_as(usual | settings)).lines
    found = stream_fs("status", "--state", "state", "--json").lines[-1]
    found |= found["totals"] | {"first": first["status"], "names": names(found)}
    found["size"] = len(found["features"])
    found["opinions"] = [opinion["selector"] for opinion in found["reevaluations"]]
    if expected.keys() - found.keys():
        reasons = stream_fs("explain", "--state", "state", "--json").lines
        found |= {reason["name"]: reason["verdict"] for reason in reasons}
    assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize(
    "settings",
    [{"memory": "lots"}, {"batch-seconds": -1}, {"workers": 2}, {"ray-address": "auto"}],
    ids=" ".join,
)
def test_settings_that_show_no_effect_on_a_file_are_still_read(given_as, settings):
    result = stream_fs("run", *SELECT, "--state", "state", *given_as(settings))
    assert result.code == 2
    assert f"--{next(iter(settings))}" in result.err


def test_logs_have_a_format_and_a_level(given_as):
    def logs(level):
        arguments = given_as({"log-format": "json", "log-level": level})
        result = stream_fs("run", *SELECT, "--state", level, *arguments)
        assert len(result.lines) == 1
        return [json.loads(line) for line in result.err.splitlines()]

    (change,) = (line for line in logs("debug") if "revision" in line)
    assert not lacking(change, "time level message target revision status")
    assert logs("error") == []


def test_the_command_line_wins_over_the_environment_and_that_over_the_file(monkeypatch):
    def target(*more):
        return stream_fs("select", "stays.jsonl", "--json", *more).lines[0]["target"]

    Path("settings.toml").write_text('target = "ward"\nstate = "unused"')
    monkeypatch.setenv("STREAM_FS_CONFIG", "settings.toml")
    assert target() == "ward"
    monkeypatch.setenv("STREAM_FS_TARGET", "smoker")
    assert target() == "smoker"
    assert target("--target", "readmitted") == "readmitted"


def test_a_table_for_a_column_sets_how_it_is_read():
    Path("settings.toml").write_text("""
        target = "destination"
        columns.destination.positive = ["nursing", "rehab"]
        columns.age.cuts = [40, 65]
        columns.smoker.missing = ["never asked"]
        columns.unit.kind = "category"
        columns.lab.kind = "timestamp"
        columns.ward.kind = "identifier"
        columns.billing_class.kind = "text"
    """)
    lines = stream_fs("inspect", "stays.jsonl", "--config", "settings.toml", "--json").lines
    columns = {line["name"]: line for line in lines}
    assert set(columns["destination"]["levels"]) == {"yes", "no"}
    assert columns["age"]["levels"] == ["< 40", "40 to < 65", "≥ 65"]
    assert set(columns["smoker"]["levels"]) == {"current", "former", "(missing)"}
    kinds = [columns[name]["kind"] for name in ("unit", "lab", "ward", "billing_class")]
    assert kinds == ["category", "timestamp", "identifier", "text"]


def test_select_and_status_print_events():
    (selected,) = stream_fs("select", *SELECT, "--json").lines
    (published,) = stream_fs("run", *SELECT, "--state", "state").lines
    assert stream_fs("backup", "--state", "state", "--output", "copy").code == 0
    (status,) = stream_fs("status", "--state", "copy", "--json").lines
    for event in (selected, published, status):
        assert not lacking(event, released.EVENT)
        assert not lacking(event["features"][0], released.FEATURE)
        assert (event["schema"], event["revision"], event["added"]) == (1, 1, ["heart_failure"])
    assert not lacking(status["totals"], released.TOTALS)


@pytest.mark.parametrize(
    ("options", "selectors"),
    [
        ("--selector su-msu --redundancy joint --max-features 1", ["su-msu"]),
        ("--selector su-msu --redundancy outcome", ["su-msu"]),
        ("--selector bn-rough", ["bn-rough"]),
        ("--selector all", ["g2", "su-msu", "bn-rough"]),
    ],
)
def test_select_gives_second_opinions(options, selectors):
    lines = stream_fs("select", *SELECT, "--json", *options.split()).lines
    assert [line["selector"] for line in lines] == selectors
    assert {names(line)[0] for line in lines} == {"heart_failure"}


def test_explain_and_report_read_files():
    lines = stream_fs("explain", *SELECT, "--feature", "ward", "--feature", "age", "--json").lines
    assert [(line["name"], line["verdict"]) for line in lines] == [
        ("ward", "too_little_data"),
        ("age", "too_little_data"),
    ]
    assert stream_fs("report", *SELECT).code == 0
    assert "heart_failure" in Path("report.html").read_text(encoding="utf-8")


def test_the_demo_saves_its_records():
    assert stream_fs("demo", "--save-records", "demo.csv").code == 0
    assert "<svg" in Path("stream-fs-demo.html").read_text(encoding="utf-8")
    (event,) = stream_fs("select", "demo.csv", "--target", "readmitted", "--json").lines
    assert (event["records"], len(event["features"])) == (20_000, 6)


@pytest.mark.parametrize("name", FILES)
def test_select_reads_each_format(name):
    FILES[name](Path(name), STAYS)
    (event,) = stream_fs("select", name, "--target", "readmitted", "--json").lines
    assert (event["records"], names(event)) == (600, ["heart_failure"])


def test_a_dash_is_standard_input():
    arguments = ("run", "-", "--target", "readmitted", "--state", "state")
    events = spawned(*arguments, input=Path("stays.jsonl").read_text()).lines
    assert names(events[-1]) == ["heart_failure"]


def test_exit_codes_name_the_kind_of_failure(monkeypatch):
    """Code 6 needs Ray, and is among the cluster's tests."""
    Path("unknown.toml").write_text("colour = 1")
    assert stream_fs("select", "stays.jsonl", "--target", "ward").code == 0
    assert stream_fs("select", *SELECT, "--config", "unknown.toml").code == 2
    assert stream_fs("select", "absent.csv", "--target", "readmitted").code == 3
    assert stream_fs("status", "--state", "absent").code == 4
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        assert stream_fs("watch", "--once", "--brokers", address).code == 5

    def fail(*_, **__):
        raise RuntimeError("a patient's value")

    monkeypatch.setattr(sqlite3, "connect", fail)
    result = stream_fs("run", *SELECT, "--state", "state")
    assert (result.code, "RuntimeError" in result.err) == (1, True)


def test_an_interrupted_command_exits_with_130():
    command = [sys.executable, "-m", "stream_fs", "select", "-", "--target", "readmitted"]
    # A job that a shell runs in the background ignores SIGINT, and so would its children.
    restore = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdin=subprocess.PIPE, preexec_fn=restore) as process:
        # More than a pipe holds, so the write returns only once the command is reading.
        process.stdin.write(Path("stays.jsonl").read_bytes() * 10)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
