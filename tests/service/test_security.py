import os
import subprocess
from dataclasses import replace

import pytest
from kafka import errors
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from stream_fs.kafka import clients
from stream_fs.kafka.config import KafkaConfig
from stream_fs.kafka.produce import produce
from stream_fs.kafka.subscribe import subscribe
from stream_fs.model.errors import BrokerError, SettingsError
from stream_fs.model.settings import Reading
from stream_fs.patients import OUTCOME, patients
from stream_fs.service.topics import sample_topic
from tests.broker import PASSWORD, USER
from tests.service.ward import COMMAND


@pytest.fixture
def secure(broker):
    return KafkaConfig(
        (broker.secure_address,), "SASL_SSL", "SCRAM-SHA-512", USER, PASSWORD, broker.certificate
    )


def test_every_client_works_over_sasl_ssl(ward, secure):
    assert produce(patients(2_000), secure, ward.topic) == 2_000
    assert len(sample_topic(secure, [ward.topic], Reading(), most=50)) == 50
    status = ward.run(kafka=secure)
    assert status.totals.counted == 2_000
    (event,) = subscribe(secure, ward.changes, follow=False)
    assert (event.target, event.names) == (OUTCOME, status.events[0].names)


def test_a_wrong_password_gives_one_line_without_it(ward, broker):
    arguments = ward.arguments("--security-protocol", "SASL_SSL", "--sasl-username", USER)
    arguments += ["--sasl-mechanism", "SCRAM-SHA-512", "--ssl-cafile", str(broker.certificate)]
    arguments[arguments.index(broker.address)] = broker.secure_address
    environment = os.environ | {"STREAM_FS_SASL_PASSWORD": "not-the-password"}
    result = subprocess.run(
        [*COMMAND, *arguments], env=environment, capture_output=True, text=True, timeout=120
    )
    assert result.returncode > 0
    (line,) = result.stderr.splitlines()
    assert "refused the user name or the password" in line
    assert "not-the-password" not in line


def test_a_wrong_password_is_never_taken_for_an_outage(secure):
    """The broker's refusal often arrives together with the end of the connection."""
    for _ in range(20):
        with pytest.raises(errors.SaslAuthenticationFailedError):
            clients.admin(replace(secure, sasl_password="not-the-password"))


def test_an_untrusted_certificate_is_refused(ward, secure):
    with pytest.raises(BrokerError, match=r"not trusted.*--ssl-cafile"):
        ward.run(kafka=replace(secure, ssl_cafile=None))


def test_tls_files_that_are_not_pem(ward, secure, tmp_path):
    (tmp_path / "ca").write_text("no certificate")
    with pytest.raises(SettingsError, match="TLS files cannot be loaded"):
        ward.run(kafka=replace(secure, ssl_cafile=tmp_path / "ca"))


def test_a_topic_that_the_user_may_not_write_stops_it_and_the_event_waits(ward, secure):
    def allow(*operations):
        topic = ResourcePattern(ResourceType.TOPIC, ward.changes)
        with ward.broker.admin() as admin:
            admin.create_acls(
                [ACL(f"User:{USER}", "*", o, ACLPermissionType.ALLOW, topic) for o in operations]
            )

    ward.create(ward.changes)
    allow(ACLOperation.READ)
    ward.send(patients(5))
    with pytest.raises(BrokerError, match=f"does not let this user use the topic {ward.changes}"):
        ward.run(kafka=secure)
    allow(ACLOperation.WRITE)
    assert ward.run(kafka=secure).totals.counted == 5
    assert ward.revisions() == [1]


def test_secrets_stay_out_of_reprs(ward, secure):
    config = ward.config(kafka=secure, registry="https://user:hunter2@127.0.0.1")
    assert PASSWORD not in repr(config)
    assert "hunter2" not in repr(config)
