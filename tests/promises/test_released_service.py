"""The Kafka options, messages and metrics that release 0.1.0 documents."""

import signal
import subprocess

import pytest
from kafka import TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from stream_fs import KafkaConfig, subscribe
from tests.broker import PASSWORD, USER
from tests.commands import stream_fs
from tests.programs import require
from tests.promises import released
from tests.promises.released import lacking
from tests.service.ward import COMMAND, Ward, get, until
from tests.sources.wire import Registry, envelopes
from tests.store.fixture import stays, write_lines


@pytest.fixture
def ward(broker, topic, tmp_path):
    ward = Ward(broker, topic, tmp_path)
    ward.create()
    return ward


@pytest.fixture
def registry():
    with Registry() as running:
        yield running


@pytest.fixture
def secure(broker, tmp_path):
    """The settings of a connection with SASL, TLS and a private key that has a password."""
    password, key = tmp_path / "password", tmp_path / "key.pem"
    password.write_text(PASSWORD)
    encrypt = ["pkey", "-aes256", "-passout", f"file:{password}", "-out", key]
    subprocess.run(
        [require("openssl", "OpenSSL"), *encrypt, "-in", broker.home / "key.pem"], check=True
    )
    return {
        "brokers": [broker.secure_address],
        "security-protocol": "SASL_SSL",
        "sasl-mechanism": "SCRAM-SHA-512",
        "sasl-username": USER,
        "sasl-password-file": password,
        "ssl-cafile": broker.certificate,
        "ssl-certfile": broker.certificate,
        "ssl-keyfile": key,
        "ssl-password-file": password,
    }


def run_settings(ward):
    return {
        "target": "readmitted",
        "state": ward.state,
        "topic": ward.topic,
        "changes-topic": ward.changes,
        "rejects-topic": ward.rejects,
        "reevaluations-topic": ward.reevaluations,
    }


def scrape(port):
    families = text_string_to_metric_families(get(port, "/metrics")[1])
    return [sample for family in families for sample in family.samples]


def assert_released_metrics(samples):
    found = {(sample.name, frozenset(sample.labels)) for sample in samples}
    for labels, metrics in released.METRICS.items():
        for metric in metrics.split():
            assert (f"stream_fs_{metric}", frozenset(["name", *labels.split()])) in found
    for (metric, label), values in released.LABEL_VALUES.items():
        shown = [sample.labels[label] for sample in samples if sample.name == f"stream_fs_{metric}"]
        assert not lacking(shown, values)
    assert any(sample.name.startswith("process_") for sample in samples)


def assert_released_messages(ward):
    stream = ward.topic
    change, (reject,) = ward.values(ward.changes)[-1], ward.values(ward.rejects)
    assert not lacking(change, released.EVENT)
    assert not lacking(change["features"][0], released.FEATURE)
    assert not lacking(reject, released.REJECT)
    for opinion in ward.values(ward.reevaluations):
        assert not lacking(opinion, released.REEVALUATION)
        assert not lacking(opinion["features"][0], "name score")
    topics = (ward.changes, ward.rejects, ward.reevaluations)
    assert {message.key.decode() for topic in topics for message in ward.messages(topic)} == {
        f"{stream}/readmitted",
        f"{stream}/readmitted/su-msu",
        f"{stream}/readmitted/bn-rough",
        f"{stream}/{stream}/0/600",
    }


def test_the_service_publishes_and_exposes_what_it_did(given_as, ward, secure, registry):
    records = stays(0, 600)
    correction, _ = envelopes(registry)["avro"]({"ward": "east"}, None)
    ward.send([*records, b"{cut short", correction], keys=[*range(601), 0])
    settings = {"message-key": True, "registry": registry.url, "reevaluate-every": 601}
    settings |= {"metrics-host": "127.0.0.1", "metrics-port": ward.port}
    arguments = given_as(run_settings(ward) | secure | settings)

    def has_both_opinions():
        assert service.poll() is None
        return sum(s.name == "stream_fs_reevaluation_score" for s in scrape(ward.port)) == 2

    with subprocess.Popen([*COMMAND, "run", *arguments]) as service:
        try:
            until(has_both_opinions)
            assert [get(ward.port, path)[0] for path in ("/healthz", "/readyz")] == [200, 200]
            assert_released_metrics(scrape(ward.port))
        finally:
            service.send_signal(signal.SIGTERM)
    assert service.returncode == 0
    assert_released_messages(ward)
    totals = stream_fs("status", "--state", ward.state, "--json").lines[0]["totals"]
    assert (totals["counted"], totals["replaced"], totals["rejected"]) == (600, 1, 1)


def test_a_run_stops_at_the_end_and_may_accept_a_gap(given_as, ward, broker, registry, tmp_path):
    (tmp_path / "url").write_text(registry.url)
    settings = run_settings(ward) | {"brokers": broker.address, "until-end": True}
    settings["registry-file"] = tmp_path / "url"
    avro = envelopes(registry)["avro"]
    messages = [avro(record, None)[0] for record in stays(0, 300)]

    ward.send(messages[:100])
    assert stream_fs("run", *given_as(settings)).code == 0
    ward.send(messages[100:])
    with broker.admin() as admin:
        admin.delete_records({TopicPartition(ward.topic, 0): 150})
    assert stream_fs("run", *given_as(settings)).code == 5
    assert stream_fs("run", *given_as(settings | {"accept-gap": True})).code == 0
    assert stream_fs("status", "--state", ward.state, "--json").lines[0]["records"] == 250


def test_produce_inspect_watch_and_subscribe(ward, broker, secure, tmp_path, monkeypatch):
    for secret in ("sasl-password", "ssl-password"):
        monkeypatch.setenv(f"STREAM_FS_{secret.upper().replace('-', '_')}", PASSWORD)
        del secure[f"{secret}-file"]
    secure["brokers"] = broker.secure_address
    connection = [text for name, value in secure.items() for text in (f"--{name}", value)]

    def call(command, *arguments):
        result = stream_fs(command, *connection, *arguments)
        assert result.code == 0, result.err
        return result

    path = write_lines(tmp_path / "stays.jsonl", stays(0, 700))
    call("produce", path, "--topic", ward.topic, "--key", "stay", "--limit", 600, "--rate", 1e6)
    assert [message.key for message in ward.messages(ward.topic)] == [
        b"s%d" % number for number in range(600)
    ]
    call("produce", "--generated", "--topic", f"{ward.topic}-generated", "--limit", 5)
    assert len(ward.values(f"{ward.topic}-generated")) == 5
    columns = call("inspect", "--topic", ward.topic, "--sample", 100, "--json").lines
    assert {column["name"]: column["kind"] for column in columns}["lab"] == "number"

    run = ("--target", "readmitted", "--target", "destination", "--state", ward.state)
    events = call("run", path, *run, "--name", ward.topic, "--batch-size", 15).lines
    events = [event for event in events if event["target"] == "readmitted"]
    assert len(events) > 1
    watch = ("--name", ward.topic, "--target", "readmitted", "--once", "--json")
    assert call("watch", *watch, "--history").lines == events
    assert call("watch", *watch).lines == events[-1:]

    config = KafkaConfig(
        (broker.secure_address,),
        security_protocol="SASL_SSL",
        sasl_mechanism="SCRAM-SHA-512",
        sasl_username=USER,
        sasl_password=PASSWORD,
        ssl_cafile=broker.certificate,
    )
    only = {"name": ward.topic, "target": "readmitted", "follow": False}
    (current,) = subscribe(broker.address, **only)
    assert (current.revision, current.names) == (len(events), ("heart_failure",))
    history = subscribe(config, topic="feature-changes", history=True, **only)
    assert [event.revision for event in history] == [event["revision"] for event in events]
