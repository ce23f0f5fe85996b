"""The service on files and standard input."""

import json
import subprocess
import threading
from dataclasses import replace

import polars as pl
import pytest

from stream_fs.model.errors import InputError, SettingsError
from stream_fs.model.settings import Reading, Search
from stream_fs.patients import IDENTIFIER, OUTCOME, patients, write_csv
from stream_fs.service.config import KafkaConfig, RunConfig
from stream_fs.service.loop import run
from stream_fs.service.metrics import Metrics
from stream_fs.store.status import read_history, read_status
from tests.service.ward import COMMAND


@pytest.fixture
def config(tmp_path):
    file = write_csv(tmp_path / "stays.csv", 4_000)
    return RunConfig(tmp_path / "state", Reading((OUTCOME,)), files=(str(file),), batch_size=500)


def events_of(config, **changes):
    events = []
    run(replace(config, **changes), on_event=events.append)
    return events


def write_lines(path, records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return str(path)


def test_a_restart_repeats_nothing_and_a_grown_file_gives_its_new_rows(config, tmp_path):
    first = events_of(config)
    assert [event.revision for event in first] == list(range(1, len(first) + 1))
    assert first[0].name == "stays"
    assert events_of(config) == events_of(config, files=(f"{tmp_path}/./stays.csv",)) == []
    write_csv(tmp_path / "stays.csv", 5_000)
    later = events_of(config)
    assert read_status(config.state).totals.counted == 5_000
    assert read_history(config.state) == first + later


def test_a_file_that_was_moved_is_not_counted_again(config, tmp_path):
    run(config)
    moved = write_csv(tmp_path / "moved.csv", 4_100)
    assert run(replace(config, files=(str(moved),))).totals.counted == 4_100


@pytest.mark.parametrize("ending", ["csv", "ndjson", "json", "parquet", "excel"])
def test_a_file_that_grew_and_moved_gives_only_its_new_rows(config, tmp_path, ending):
    def counted_after(name, records):
        path = tmp_path / f"{name}.{ending.replace('excel', 'xlsx')}"
        getattr(pl.DataFrame(list(records)), f"write_{ending}")(path)
        return run(replace(config, files=(str(path),))).totals.counted

    assert counted_after("first", patients(200)) == 200
    assert counted_after("grown", patients(250)) == 250
    assert counted_after("other", patients(300, seed=1)) == 550


def test_the_encoding_may_change_between_runs(config):
    run(config)
    status = run(replace(config, reading=Reading((OUTCOME,), encoding="cp1252")))
    assert (status.totals.counted, read_status(config.state).reading.encoding) == (4_000, "cp1252")


def test_another_file_under_the_same_name_is_refused(config, tmp_path):
    run(config)
    write_csv(tmp_path / "stays.csv", 5_000, seed=1)
    with pytest.raises(InputError):
        run(config)
    assert read_status(config.state).totals.counted == 4_000


def test_files_add_up_and_progress_reaches_its_end(config, tmp_path):
    more = str(write_csv(tmp_path / "more.csv", 1_000, seed=1))
    seen = []
    status = run(replace(config, files=(*config.files, more)), on_progress=seen.append)
    assert status.totals.counted == seen[-1].records == 5_000
    assert seen[-1].done == seen[-1].total > seen[0].done


def test_a_stop_keeps_the_batch_and_the_next_run_takes_the_rest(config):
    stop = threading.Event()
    assert run(config, stop=stop, on_progress=lambda _: stop.set()).totals.counted == 500
    assert run(config).totals.counted == 4_000


def test_an_event_that_could_not_be_printed_is_printed_next_time(config):
    def closed_pipe(event):
        raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        run(config, on_event=closed_pipe)
    assert events_of(config) == read_history(config.state)


def test_new_search_settings_apply_without_new_records(config):
    run(config)
    (event,) = events_of(config, search=Search(max_features=1))
    assert (len(event.features), bool(event.removed)) == (1, True)


@pytest.mark.parametrize(
    "reading",
    [Reading(("Readmited",)), Reading(("readmited",), key=IDENTIFIER), Reading((OUTCOME, "zzz"))],
)
def test_a_wrong_target_is_refused_and_nothing_is_kept(config, reading):
    with pytest.raises(InputError, match="None of 4,000 records has the outcome field"):
        events_of(config, reading=reading)
    assert read_history(config.state) == []
    assert run(config).totals.counted == 4_000


def test_memory_bounds_the_tree_and_changes_no_result(config, tmp_path, monkeypatch):
    sizes = []
    monkeypatch.setattr(
        Metrics, "sizes", property(fset=lambda _, s: sizes.append(s)), raising=False
    )
    ample = events_of(config)
    bound = max(size.get("tree_bytes", 0) for size in sizes) // 4
    sizes.clear()
    tight = events_of(config, state=tmp_path / "tight", memory=bound)
    assert max(size.get("tree_bytes", 0) for size in sizes) <= bound
    assert [event.names for event in tight] == [event.names for event in ample]


def test_an_outcome_field_that_stops_coming_is_warned_of(config, tmp_path, caplog):
    run(config)
    renamed = [{"readmission": r.pop(OUTCOME), **r} for r in patients(600)]
    status = run(replace(config, files=(write_lines(tmp_path / "new.jsonl", renamed),)))
    assert status.totals.unlabelled == 600
    assert caplog.text.count("The last 500 records lack the outcome field readmitted") == 1


def test_an_exclusion_that_matches_nothing_is_warned_of_once(config, caplog):
    run(replace(config, reading=Reading((OUTCOME,), exclude=("case_reveiw",))))
    assert caplog.text.count("case_reveiw matches no column. Did you mean case_review?") == 1


def test_a_file_name_that_is_not_utf8(config, tmp_path):
    file = write_csv(tmp_path / "Spit\udce4ler.csv", 100)
    for _ in range(2):
        status = run(replace(config, files=(str(file),)))
    assert (status.name, status.totals.counted) == ("Spit?ler", 100)


def test_keyed_records_wait_for_a_file_of_outcomes(config, tmp_path, caplog):
    records = list(patients(1_200))
    outcomes = [{IDENTIFIER: r[IDENTIFIER], OUTCOME: r.pop(OUTCOME)} for r in records]
    config = replace(config, reading=Reading((OUTCOME,), key=IDENTIFIER))
    status = run(replace(config, files=(write_lines(tmp_path / "a.jsonl", records),)))
    assert (status.totals.waiting, status.missing_targets) == (1_200, (OUTCOME,))
    assert "has the outcome field readmitted" in caplog.text
    status = run(replace(config, files=(write_lines(tmp_path / "b.jsonl", outcomes),)))
    assert (status.totals.counted, status.missing_targets) == (1_200, ())


def test_standard_input_closes_batches_on_the_timer_and_on_sigterm(tmp_path):
    arguments = ["run", "-", "--target", OUTCOME, "--state", str(tmp_path), "--log-format", "json"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*COMMAND, *arguments, "--batch-seconds", "0.2"]
    with subprocess.Popen(command, text=True, **pipes) as service:
        service.stdin.writelines(f"{json.dumps(record)}\n" for record in patients(3))
        service.stdin.flush()
        event = json.loads(service.stdout.readline())
        service.terminate()
        assert service.wait(60) == 0
        logs = [json.loads(line) for line in service.stderr]
    assert (event["name"], event["records"]) == ("stdin", 3)
    assert any(line.get("revision") == 1 and line["level"] == "info" for line in logs)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"reading": Reading()}, "with target"),
        ({"files": ()}, "either a FILE"),
        ({"files": (), "topics": ("t",)}, "needs brokers"),
        ({"changes_topic": "a b"}, "no topic name"),
        ({"rejects_topic": "feature-changes"}, "must all differ"),
        ({"name": "a/b"}, "slash"),
        ({"batch_seconds": float("nan")}, "^batch_seconds must"),
    ],
)
def test_settings_are_checked_once(config, changes, said):
    with pytest.raises(SettingsError, match=said):
        replace(config, **changes)


def test_security_settings_that_would_be_ignored_are_refused():
    with pytest.raises(SettingsError, match="need security_protocol"):
        KafkaConfig(("127.0.0.1:1",), sasl_password="x")
