"""`produce`, `subscribe` and `sample_topic`."""

import time

import pytest

from stream_fs.kafka import clients
from stream_fs.kafka.config import KafkaConfig
from stream_fs.kafka.produce import produce
from stream_fs.kafka.subscribe import subscribe
from stream_fs.model.errors import BrokerError, InputError
from stream_fs.model.settings import Reading, Search
from stream_fs.patients import IDENTIFIER, OUTCOME, patients
from stream_fs.service.topics import sample_topic
from stream_fs.store.status import read_history
from tests.programs import free_port
from tests.service.ward import until


def test_produce_makes_the_topic_and_sends_every_record_with_its_key(ward):
    topic, records, progress = f"{ward.topic}-new", list(patients(2_500)), []
    sent = produce(records, ward.broker.config, topic, key=IDENTIFIER, on_progress=progress.append)
    assert sent == progress[-1] == 2_500
    assert ward.values(topic) == records
    assert ward.messages(topic)[7].key.decode() == records[7][IDENTIFIER]


def test_produce_keeps_to_its_rate(ward):
    began = time.monotonic()
    produce(patients(11), ward.broker.config, ward.topic, rate=20)
    assert time.monotonic() - began >= 0.5


def test_produce_says_what_went_wrong_and_how_far_it_got(ward):
    with pytest.raises(InputError, match="no field id"):
        produce(patients(1), ward.broker.config, ward.topic, key="id")
    with pytest.raises(BrokerError, match=r"too large.*first 3 records arrived"):
        produce([*patients(3), {"note": "x" * 2_000_000}], ward.broker.config, ward.topic)
    with pytest.raises(InputError, match="Record 2 cannot be written"):
        produce([{"x": 1}, {"x": 10**30}], ward.broker.config, ward.topic)
    assert len(ward.messages(ward.topic)) == 4


def test_an_abandoned_producer_fails_what_it_has_not_sent(ward):
    producer = clients.producer(ward.broker.config, linger_ms=5_000)
    producer.partitions_for(ward.topic)
    receipt = producer.send(ward.topic, b"unsent")
    clients.abandon(producer)
    until(lambda: receipt.is_done)
    assert receipt.failed()


def test_subscribe_gives_the_current_event_and_then_each_change(ward, tmp_path):
    ward.send(patients(1_000))
    ward.run(batch_size=100)
    ward.run(state=tmp_path / "west", name="west")
    ward.send(
        [b"not an event", None, {"schema": 1, "name": 7}],
        keys=[b"x", b"y", b"z"],
        topic=ward.changes,
    )
    history = read_history(ward.state)
    assert len(history) > 1

    def now(**options):
        return list(subscribe(ward.broker.address, ward.changes, follow=False, **options))

    assert now(name=ward.topic, history=True) == history
    assert [event.name for event in now(target=OUTCOME)] == [ward.topic, "west"]
    assert now(target="other") == []

    events = subscribe(ward.broker.address, ward.changes, name=ward.topic)
    assert next(events) == history[-1]
    ward.run(search=Search(max_features=1))
    assert read_history(ward.state)[len(history)] == next(events)
    events.close()


def test_subscribe_refuses_a_wrong_address_and_a_newer_schema(ward):
    with pytest.raises(BrokerError, match="cannot be reached"):
        next(subscribe(KafkaConfig((f"127.0.0.1:{free_port()}",))))
    ward.send([{"schema": 2}])
    with pytest.raises(InputError, match="newer stream-fs"):
        next(subscribe(ward.broker.address, ward.topic))


def test_a_sample_changes_nothing(ward):
    config = ward.broker.config
    with pytest.raises(InputError, match="no messages"):
        sample_topic(config, [ward.topic], Reading())
    ward.send(patients(300))
    with ward.broker.admin() as admin:
        before = (admin.list_topics(), admin.list_groups())
        batch = sample_topic(config, [ward.topic], Reading(), most=200)
        with pytest.raises(BrokerError, match="no topic"):
            sample_topic(config, [f"{ward.topic}-absent"], Reading())
        assert (admin.list_topics(), admin.list_groups()) == before
    assert (len(batch), "age" in batch.names) == (200, True)
