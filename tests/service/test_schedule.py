import subprocess
import sys
import threading
from dataclasses import replace
from datetime import timedelta

import pytest

from stream_fs.model.settings import Reading
from stream_fs.opinions import opinions
from stream_fs.patients import OUTCOME, STRONG_CAUSES, patients, write_csv
from stream_fs.service.config import RunConfig
from stream_fs.service.loop import run
from stream_fs.store import status as stored
from tests.service.ward import until


def test_batches_flow_during_a_long_reevaluation_and_all_three_find_the_causes(ward, monkeypatch):
    real, begun, go_on = opinions.Comparison.opinion, threading.Event(), threading.Event()

    def held_up(*arguments):
        begun.set()
        go_on.wait(120)
        return real(*arguments)

    monkeypatch.setattr(opinions.Comparison, "opinion", held_up)
    records = list(patients(5_000, late_from=0))
    ward.send([records[:2_000], records[2_000:4_000]])
    with ward.running(reevaluate_every=4_000, batch_seconds=0.5):
        assert begun.wait(120)
        for end in (4_500, 5_000):
            ward.send(records[end - 500 : end])
            assert ward.await_read(end).opinions == ()
        go_on.set()
        until(lambda: stored.read_status(ward.state).reevaluated)
        status = ward.await_read(5_000)
        assert 0 < ward.metrics()["reevaluation_agreement_ratio", "su-msu", OUTCOME] <= 1

    keys = [message.key.decode() for message in ward.messages(ward.reevaluations)]
    assert keys == [f"{ward.topic}/{OUTCOME}/{selector}" for selector in ("su-msu", "bn-rough")]
    published = ward.values(ward.reevaluations)
    assert tuple(map(stored.Reevaluation.from_dict, published)) == status.opinions
    for opinion in published:
        assert opinion["records"] == 4_000
        assert {pick["name"] for pick in opinion["features"]} >= set(STRONG_CAUSES)
        assert min(opinion["score"], opinion["g2_score"]) > 0.6
    assert set(status.events[0].names) >= set(STRONG_CAUSES)


def test_a_failure_is_logged_and_counted_and_the_stream_goes_on(ward, monkeypatch, caplog):
    value = "Jane Roe"
    monkeypatch.setattr(opinions.Comparison, "opinion", lambda *_: float(value))
    ward.send([list(patients(100))])
    with ward.running(reevaluate_every=100, reevaluators=("su-msu",)):
        until(lambda: ward.metrics().get(("reevaluation_failures_total", "su-msu", OUTCOME)))
        ward.send(patients(5, seed=1))
        ward.await_read(105)
    assert "su-msu failed on readmitted" in caplog.text
    assert "ValueError" in caplog.text
    assert value not in caplog.text


@pytest.fixture
def config(tmp_path):
    file = str(write_csv(tmp_path / "stays.csv", 300))
    reading = Reading((OUTCOME,))
    return RunConfig(tmp_path / "state", reading, files=(file,), reevaluators=("su-msu",))


def test_a_schedule_in_records_survives_restarts(config, tmp_path):
    seen = []
    for rows in (300, 600, 900, 1_200):
        write_csv(tmp_path / "stays.csv", rows)
        status = run(replace(config, reevaluate_every=500))
        seen.append([given.opinion.records for given in status.opinions])
    assert seen == [[], [600], [600], [1_200]]


def test_a_schedule_in_time_survives_restarts(config):
    assert run(config).opinions == ()
    first = run(replace(config, reevaluate_every=timedelta(microseconds=1))).opinions
    assert len(first) == 1
    assert run(config).opinions == first


def test_the_service_starts_without_scikit_learn():
    script = "import sys, stream_fs.service.loop;"
    script += "print({'sklearn', 'scipy.stats'} & set(sys.modules))"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "set()\n"
