import json
import os
import pty
import re
import subprocess
import sys
import threading
from contextlib import suppress
from importlib.resources import files
from typing import get_args

import jsonschema
import pytest
import typer.main

import stream_fs as package
from stream_fs import patients
from stream_fs.cli import views
from stream_fs.cli.app import app
from stream_fs.cli.failures import reported
from stream_fs.engine import Engine
from stream_fs.model.results import Effect, Reason, Verdict
from tests import returning
from tests.commands import spawned, stream_fs

SCHEMA = json.loads(files("stream_fs").joinpath("event.schema.json").read_text(encoding="utf-8"))
TARGET = ("--target", patients.OUTCOME)
RECORDS = 6_000


@pytest.fixture(scope="module")
def stays(tmp_path_factory):
    return patients.write_csv(tmp_path_factory.mktemp("in") / "stays.csv", RECORDS, late_from=0)


@pytest.fixture(scope="module")
def streamed(stays, tmp_path_factory):
    """A state directory, and the events that were printed on the way to it."""
    state = tmp_path_factory.mktemp("out") / "state"
    options = ("--batch-size", 500, "--reevaluate-every", RECORDS, "--reevaluator", "su-msu")
    return state, stream_fs("run", stays, *TARGET, "--state", state, *options).lines


def names(event):
    return {feature["name"] for feature in event["features"]}


def test_select_prints_one_event_for_each_outcome(stays):
    first, second = stream_fs("select", stays, *TARGET, "--target", "diuretic", "--json").lines
    assert (first["name"], first["target"], first["records"]) == ("stays", "readmitted", RECORDS)
    assert names(first) == set(patients.KEY_FEATURES)
    assert names(second) == {"heart_failure"}
    jsonschema.validate(first, SCHEMA)


def test_select_obeys_its_options(stays):
    options = ("--exclude", "case_*", "--max-features", 3, "--selector", "g2-classic", "--json")
    (event,) = stream_fs("select", stays, *TARGET, *options).lines
    assert (event["selector"], names(event)) == ("g2-classic", set(patients.STRONG_CAUSES))


def test_select_shows_the_selectors_alone_or_side_by_side(tmp_path):
    few = patients.write_csv(tmp_path / "few.csv", 1_000)
    results = stream_fs("select", few, *TARGET, "--selector", "all", "--json").lines
    assert [result["selector"] for result in results] == ["g2", "su-msu", "bn-rough"]

    table = stream_fs("select", few, *TARGET, "--selector", "all").out
    assert re.search(r"feature +g2 +su-msu +bn-rough", table)
    assert re.search(r"heart_failure +yes +yes +yes", table)

    alone = stream_fs("select", few, *TARGET, "--selector", "su-msu", "--max-features", 2).out
    assert "SU/MSU chose 2 features from 1,000 records" in alone


def test_a_leak_is_pointed_out_with_the_set_without_it(tmp_path):
    file = tmp_path / "leaky.jsonl"
    records = (r | {"came_back": r[patients.OUTCOME]} for r in patients.patients(3_000))
    file.write_text("\n".join(map(json.dumps, records)))
    out = stream_fs("select", file, *TARGET).out
    assert re.search(r"came_back .* suspected leak", out)
    assert re.search(r"Without the suspects, the set is .*heart_failure", out)


def test_a_leak_outside_the_set_is_named_too(tmp_path):
    file = tmp_path / "twins.jsonl"
    twins = ("came_back", "billed_again")
    records = [r | dict.fromkeys(twins, r[patients.OUTCOME]) for r in patients.patients(3_000)]
    for record in records[::100]:
        record["billed_again"] = None
    file.write_text("\n".join(map(json.dumps, records)))
    (event,) = stream_fs("select", file, *TARGET, "--json").lines
    jsonschema.validate(event, SCHEMA)
    assert event["suspected_leaks"] == sorted(twins)
    (outside,) = set(twins) - names(event)
    advice = re.search("Suspected leak: (.*)", stream_fs("select", file, *TARGET).out)[1]
    assert all(twin in advice for twin in twins)
    assert re.search(rf"{outside} .* suspected leak", stream_fs("explain", file, *TARGET).out)


def test_the_patient_column_the_test_and_the_intervals_are_shown(tmp_path):
    returning.table().to_csv(file := tmp_path / "returning.csv", index=False)
    assert re.search(r"patient_id +patient .* one patient's", stream_fs("inspect", file).out)
    out = stream_fs("select", file, "--target", "y").out
    assert re.search(r"lab .* adjusted\n", out)
    assert "Left out: patient_id (patient)" in out

    out = stream_fs("explain", file, "--target", "y").out
    assert re.search(r"proxy .* explained away by lab +\d\.\d to \d\.\d\n", out)
    reasons = stream_fs("explain", file, "--target", "y", "--feature", "proxy", "--json").lines
    assert reasons[0]["effect"]["low"] < 1 < reasons[0]["effect"]["high"]


@pytest.mark.parametrize("verdict", sorted(set(get_args(Verdict)) - {"selected"}))
def test_every_verdict_has_its_words(verdict, capsys):
    views.reasons("y", [Reason("age", verdict, effect=Effect("odds_ratio", 1.3, 0.91, 1.86))])
    assert re.search(r"age +[a-z ,:]+ +0\.9 to 1\.9", capsys.readouterr().out)


def test_run_prints_gapless_events_and_a_restart_repeats_none(stays, streamed):
    state, events = streamed
    assert [event["revision"] for event in events] == list(range(1, len(events) + 1))
    assert names(events[-1]) == set(patients.KEY_FEATURES)
    for event in events:
        jsonschema.validate(event, SCHEMA)
    assert stream_fs("run", stays, *TARGET, "--state", state).lines == []


def test_status_gives_the_last_event_with_current_totals(streamed):
    state, events = streamed
    (status,) = stream_fs("status", "--state", state, "--json").lines
    jsonschema.validate(status, SCHEMA)
    assert (status["revision"], status["records"]) == (events[-1]["revision"], RECORDS)
    assert status["totals"]["counted"] == RECORDS
    assert [given["selector"] for given in status["reevaluations"]] == ["su-msu"]

    out = stream_fs("status", "--state", state).out
    assert "readmitted: 6 key features from 6,000 records" in out
    assert "SU/MSU chose" in out


def test_a_backup_is_a_state_directory(streamed, tmp_path):
    assert stream_fs("backup", "--state", streamed[0], "--output", tmp_path / "copy").code == 0
    original, copy = (
        stream_fs("status", "--state", state, "--json").lines
        for state in (streamed[0], tmp_path / "copy")
    )
    assert copy == original


def test_explain_says_the_same_of_a_file_and_of_its_state(stays, streamed):
    for source in ((stays, *TARGET), ("--state", streamed[0])):
        reasons = {line["name"]: line for line in stream_fs("explain", *source, "--json").lines}
        assert reasons["age"]["verdict"] == "selected"
        assert reasons["blood_group"]["verdict"] == "independent"
        assert reasons["encounter_id"]["left_out_as"] == "identifier"

        out = stream_fs("explain", *source, "--feature", "diuretic").out
        assert "explained away by heart_failure" in out
        assert "blood_group" not in out


def test_inspect_needs_no_outcome_and_shows_no_identifier(stays):
    columns = {line["name"]: line for line in stream_fs("inspect", stays, "--json").lines}
    kinds = [columns[name]["kind"] for name in ("encounter_id", "age", "ward")]
    assert kinds == ["identifier", "number", "category"]

    out = stream_fs("inspect", stays, "--kind", "ward=text").out
    assert re.search(r"ward +text +left out", out)
    assert "E0-" not in out


def test_one_file_of_settings_serves_every_command(stays, streamed, tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text(f"state = '{streamed[0]}'\ntarget = 'readmitted'\nexclude = ['age']")
    (event,) = stream_fs("select", stays, "--config", config, "--json").lines
    assert "age" not in names(event)
    assert stream_fs("status", "--config", config, "--json").lines[0]["records"] == RECORDS
    for source, verdict in (((stays,), "left_out"), ((), "selected")):
        result = stream_fs("explain", *source, "--config", config, "--feature", "age", "--json")
        assert result.lines[0]["verdict"] == verdict


def test_records_go_through_kafka_and_their_changes_can_be_watched(stays, broker, topic, tmp_path):
    kafka, changes = ("--brokers", broker.address), ("--changes-topic", f"{topic}-changes")
    sent = stream_fs("produce", stays, *kafka, "--topic", topic, "--limit", 2_000)
    assert sent.out == f"Sent 2,000 records to {topic}.\n"
    assert stream_fs("produce", "--generated", *kafka, "--topic", topic, "--limit", 500).code == 0
    assert re.search(r"age +number", stream_fs("inspect", *kafka, "--topic", topic).out)

    state = ("--state", tmp_path / "state")
    events = stream_fs("run", *kafka, "--topic", topic, *TARGET, *state, *changes, "--until-end")
    assert stream_fs("status", *state, "--json").lines[0]["records"] == 2_500
    watch = ("watch", *kafka, *changes, "--once")
    assert stream_fs(*watch, "--history", "--json").lines == events.lines
    assert re.search(r"now: .*heart_failure", stream_fs(*watch).out)
    assert stream_fs(*watch, "--target", "other").out == ""

    absent = stream_fs("inspect", *kafka, "--topic", f"{topic}x")
    assert absent.code == 5


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ("select {stays} --target readmited", 3, "Did you mean readmitted"),
        ("run {stays} --target readmited --state {new}", 3, "Did you mean readmitted"),
        ("select {stays}", 2, "--target"),
        ("select --target y", 2, "FILE"),
        ("select {new} --target y", 3, "new"),
        ("select {stays} --target readmitted --alpha 2", 2, "between 0 and 1"),
        ("select {stays} --target readmitted --selector best", 2, "su-msu"),
        ("status --state {new}", 4, "new"),
        ("run {stays} --target sex --state {state}", 4, "target"),
        ("explain --state {state} --feature diuretics", 2, "Did you mean diuretic?"),
        ("explain --state {state} --target sex", 2, "It has: readmitted"),
        ("explain --state {state} diuretic", 2, "not both"),
        ("report --state {state} --exclude age", 2, "--exclude applies to a FILE"),
        ("report {stays} --target readmitted --output {stays}", 2, ".html"),
        ("report --state {state} --output {new}/page.html", 2, "no directory"),
        ("produce {stays} --topic t", 2, "--brokers"),
        ("inspect", 2, "FILE"),
    ],
)
def test_a_mistake_gets_its_exit_code_and_the_way_out(
    arguments, code, said, stays, streamed, tmp_path
):
    places = {"stays": stays, "state": streamed[0], "new": tmp_path / "new"}
    result = stream_fs(*(word.format(**places) for word in arguments.split()))
    assert (result.code, result.out) == (code, "")
    assert said in result.err
    assert "Traceback" not in result.err


@pytest.mark.parametrize("command", ["select", "run"])
def test_a_traceback_holds_no_value(command, stays, tmp_path, monkeypatch):
    def fail(self, batch):
        try:
            float(batch.words[0])
        except ValueError as error:
            raise RuntimeError(batch.words) from error

    monkeypatch.setattr(Engine, "add", fail)
    state = ("--state", tmp_path / "state", "--log-format", "json") if command == "run" else ()
    result = stream_fs(command, stays, *TARGET, *state)
    assert result.code == 1
    assert "RuntimeError" in result.err and "in fail" in result.err
    assert not re.search("E0-|female|north", result.err + result.out)
    if state:
        assert [json.loads(line)["level"] for line in result.err.splitlines()][-1] == "error"


def test_a_failure_in_a_thread_holds_no_value_either():
    told, value = [], "Jane Roe"
    with reported(told.append):
        thread = threading.Thread(target=lambda: float(value))
        thread.start()
        thread.join()
    assert "ValueError" in told[0] and value not in told[0]


@pytest.mark.parametrize("command", typer.main.get_command(app).commands)
def test_help_has_examples(command):
    out = stream_fs(command, "--help").out
    assert f"stream-fs {command}" in out.partition("Examples")[2]


@pytest.mark.parametrize("arguments", ["--help", "--version", "run --help", "status --state {}"])
def test_quick_commands_load_no_kernels(arguments, streamed):
    result = spawned(*arguments.format(streamed[0]).split(), python=("-X", "importtime"))
    assert result.code == 0 and result.out
    loaded = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numba", "llvmlite", "polars", "scipy", "sklearn", "kafka", "matplotlib"}


def test_version():
    assert stream_fs("--version").out == f"stream-fs {package.__version__}\n"


def test_the_shell_completes_options():
    asked = {
        "_STREAM_FS_COMPLETE": "complete_bash",
        "COMP_WORDS": "stream-fs run --unt",
        "COMP_CWORD": "2",
    }
    assert spawned(env=os.environ | asked).out.split() == ["--until-end"]


def test_standard_input_is_a_file(stays):
    (event,) = spawned("select", "-", *TARGET, "--json", input=stays.read_text()).lines
    assert (event["name"], event["records"]) == ("stdin", RECORDS)


def test_a_terminal_gets_colour_and_a_progress_bar_and_a_pipe_neither(stays, tmp_path):
    piped = stream_fs("select", stays, *TARGET)
    assert "\x1b" not in piped.out + piped.err

    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "stream_fs", "run", stays, *TARGET, "--state", tmp_path / "s"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(4096):
                shown += chunk
        assert json.loads(process.stdout.read())["records"] == RECORDS
    assert re.search(rb"\x1b\[.*6,000 records, [\d,]+ a second.*\d:\d\d", shown)


def test_a_setting_that_matches_nothing_is_pointed_out(stays):
    mistakes = ("--exclude", "Case_reveiw", "--exclude", "war*", "--positive", "1")
    warnings = stream_fs("select", stays, *TARGET, *mistakes).err.splitlines()
    assert len(warnings) == 2
    assert "Case_reveiw matches no column. Did you mean case_review?" in warnings[0]
    assert "Check --positive" in warnings[1]


def test_the_left_out_columns_are_named_in_one_line(tmp_path):
    file = tmp_path / "stays.jsonl"
    records = (r | {"site": "A", "dx": ["I10"]} for r in patients.patients(1_000, late_from=0))
    file.write_text("\n".join(map(json.dumps, records)))
    for command, *options in [
        ("select",),
        ("select", "--json"),
        ("report", "--output", tmp_path / "page.html"),
        ("run", "--state", tmp_path / "state", "--batch-size", 300),
    ]:
        result = stream_fs(command, file, *TARGET, "--exclude", "ward", *options)
        (line,) = re.findall("Left out: (.*)", result.out + result.err)
        assert set(line.split("; ")) == {
            "encounter_id (identifier)",
            "ward (excluded)",
            "site (constant)",
        }
