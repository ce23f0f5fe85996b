import socket
import subprocess
from dataclasses import replace

import pytest
from prometheus_client import generate_latest

from stream_fs.model.errors import SettingsError
from stream_fs.model.results import Event, Feature
from stream_fs.model.settings import Reading, Search
from stream_fs.patients import OUTCOME, patients
from stream_fs.service import endpoints
from stream_fs.service.metrics import METRICS, Metrics
from stream_fs.store.status import Status
from tests.programs import free_port, require
from tests.service.ward import get, samples, until


def status_with(*names):
    features = tuple(Feature(name, 9.0, 1.0, -3.0, 0.01) for name in names)
    event = Event("east", "y", "g2", 1, "", 100, "ok", (), (), features)
    return Status("east", Reading(("y",)), Search(), (event,))


def selected(metrics):
    found = samples(generate_latest(metrics.registry).decode())
    return {key[1:] for key in found if key[0].startswith("feature_")}


def test_a_feature_that_leaves_the_set_leaves_the_next_scrape():
    metrics = Metrics()
    metrics.status = status_with("a", "b")
    assert selected(metrics) == {("b", "y"), ("a", "y")}
    metrics.status = status_with("a", "c")
    assert selected(metrics) == {("c", "y"), ("a", "y")}


def test_two_services_in_one_process_serve_valid_metrics_of_their_own(ward, tmp_path):
    odd = 'dose "µg"\\\n'
    ward.send([[{odd.strip(): r.pop("heart_failure"), **r} for r in patients(3_000)], b"{"])
    other = free_port()
    west = {"state": tmp_path / "west", "name": "west", "metrics_port": other}
    with ward.running(reevaluate_every=1), ward.running(**west):
        until(lambda: ("reevaluation_score", "bn-rough", OUTCOME) in ward.metrics())
        until(lambda: "feature_selected{" in get(other, "/metrics")[1])
        texts = [get(port, "/metrics")[1] for port in (ward.port, other)]
        assert get(ward.port, "/")[0] == 404
    assert 'name="west"' in texts[1] and 'name="west"' not in texts[0]
    found = samples(texts[0])
    assert {key[0] for key in found} >= METRICS.keys()
    assert found["feature_selected", odd.strip(), OUTCOME] == 1
    assert (found["records_held", "counted"], found["records_total", "rejected"]) == (3_000, 1)
    assert found["lag_messages", ward.topic] == 0
    stages = ("decode", "select", "store", "publish")
    assert all(found["batch_seconds_count", stage] >= 1 for stage in stages)
    promtool = require("promtool", "the Debian package prometheus")
    for text in texts:
        subprocess.run([promtool, "check", "metrics"], input=text.encode(), check=True)


def test_a_taken_port_is_an_error_only_if_it_was_asked_for(ward, caplog, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setattr(endpoints, "METRICS_PORT", taken.getsockname()[1])
        config = ward.config()
        with endpoints.serving(Metrics(), config) as address:
            assert (address, "Going on without them" in caplog.text) == (None, True)
        with pytest.raises(SettingsError, match="another --metrics-port"):
            ward.run(metrics_port=endpoints.METRICS_PORT)
    with endpoints.serving(Metrics(), replace(config, metrics_port=0)) as address:
        assert address.startswith("127.0.0.1:")
