"""What Kafka can do to a service. The store's own faults are in tests/store."""

import time

import pytest
from kafka import KafkaProducer, TopicPartition, errors

from stream_fs.kafka import publisher
from stream_fs.kafka.config import KafkaConfig
from stream_fs.model.errors import BrokerError, StateError
from stream_fs.patients import patients
from stream_fs.store.status import read_status
from tests.programs import free_port
from tests.service.processes import finish, start
from tests.service.ward import get, running, until


def stored(ward):
    return (ward.state / "state.db").read_bytes()


def expire(ward, before):
    with ward.broker.admin() as admin:
        admin.delete_records({TopicPartition(ward.topic, 0): before})


def recreate(ward):
    with ward.broker.admin() as admin:
        admin.delete_topics([ward.topic])
    ward.create()


def test_an_outage_is_waited_out_said_and_survived_in_mid_publish(ward, caplog, monkeypatch):
    send = publisher.Publisher.send

    def lose_the_broker_then_send(self, messages):
        monkeypatch.undo()
        ward.broker.stop()
        send(self, messages)

    records = list(patients(4_000))
    ward.send(records[:10])
    with ward.running():
        ward.await_read(10)
        assert get(ward.port, "/readyz")[0] == 200
        monkeypatch.setattr(publisher.Publisher, "send", lose_the_broker_then_send)
        ward.send([records[10:3_000]])
        try:
            until(lambda: ward.metrics()["broker_reachable",] == 0)
            assert ward.metrics()["outbox_messages",] == read_status(ward.state).unpublished == 1
            assert (get(ward.port, "/readyz")[0], get(ward.port, "/healthz")[0]) == (503, 200)
            assert f"Waiting for Kafka at {ward.broker.address}" in caplog.text
        finally:
            ward.broker.process.wait()
            ward.broker.start()
        ward.send(records[3_000:])
        status = ward.await_read(4_000)
        assert get(ward.port, "/readyz")[0] == 200
    assert "Done waiting for Kafka" in caplog.text
    assert status.totals.counted == 4_000
    assert ward.revisions() == list(range(1, status.events[0].revision + 1))


@pytest.mark.parametrize("committed", [True, False])
def test_a_commit_whose_answer_is_lost_publishes_once(ward, monkeypatch, committed):
    commit = KafkaProducer.commit_transaction

    def unanswered(producer):
        monkeypatch.undo()
        if committed:
            commit(producer)
        raise errors.RequestTimedOutError

    monkeypatch.setattr(KafkaProducer, "commit_transaction", unanswered)
    ward.send([*patients(5), b"{"])
    with ward.running():
        ward.await_read(5)
        assert ward.metrics()["publish_failures_total",] == 1
    assert (ward.revisions(), len(ward.values(ward.rejects))) == ([1], 1)


def test_a_reconnecting_publisher_yields_to_one_that_took_over_meanwhile(
    ward, tmp_path, monkeypatch
):
    def overtaken(producer):
        monkeypatch.undo()
        ward.run(state=tmp_path / "second")
        raise errors.RequestTimedOutError

    monkeypatch.setattr(KafkaProducer, "commit_transaction", overtaken)
    ward.send(patients(10))
    with pytest.raises(BrokerError, match="is fenced"):
        ward.run(batch_size=5)
    assert [(e["revision"], e["records"]) for e in ward.values(ward.changes)] == [(1, 10)]
    ward.send(patients(3_000, seed=1))
    ward.run()
    assert ward.revisions() == [1, 2]


def test_a_changes_topic_that_was_deleted_gets_the_history_again(ward):
    ward.send(patients(2_000))
    ward.run(batch_size=200)
    events = ward.values(ward.changes)
    with ward.broker.admin() as admin:
        admin.delete_topics([ward.changes])
        until(lambda: ward.changes not in admin.list_topics())
    ward.run()
    assert ward.values(ward.changes) == events


def test_a_broker_that_was_never_there(ward, caplog):
    nowhere = KafkaConfig((f"127.0.0.1:{free_port()}",))
    with pytest.raises(BrokerError, match="cannot be reached: connection refused"):
        ward.run(kafka=nowhere)
    with ward.running(kafka=nowhere):
        until(lambda: "Waiting for Kafka" in caplog.text)
        assert get(ward.port, "/readyz")[0] == 503


def test_sigterm_finishes_the_batch(ward, tmp_path):
    ward.send(patients(30))
    arguments = ward.arguments("--batch-size", "20", "--batch-seconds", "600")
    service = start(arguments, tmp_path / "log")
    ward.await_read(20)  # The other ten came in the same fetch, and wait for the batch to fill.
    until(lambda: ward.metrics()["lag_messages", ward.topic] == 10)
    time.sleep(0.3)
    service.terminate()
    assert finish(service) == 0
    assert read_status(ward.state).totals.counted == 30


def test_offsets_lost_to_retention_stop_it_until_the_gap_is_accepted(ward, caplog):
    records = list(patients(100))
    ward.send(records[:50])
    ward.run()
    ward.send(records[50:])
    expire(ward, before=80)
    before = stored(ward)
    with pytest.raises(BrokerError, match=r"Offsets 50 to 79 of .* retains is 80.*--accept-gap"):
        ward.run()
    assert stored(ward) == before
    assert ward.run(accept_gap=True).totals.counted == 70
    assert "Offsets 50 to 79" in caplog.text
    assert ward.run().totals.counted == 70


def test_retention_that_overtakes_a_running_service_stops_it(ward):
    def overtake(event):
        ward.send(patients(5_000, seed=1))
        expire(ward, before=5_000)

    ward.send(patients(10))
    with running(ward.config(metrics_port=ward.port), on_event=overtake) as service:
        error = service.exception(120)
    assert "were removed before they were read" in str(error)


def test_a_first_start_takes_what_the_topic_still_has(ward):
    ward.send(patients(100))
    expire(ward, before=80)
    assert ward.run().totals.counted == 20


def test_a_recreated_topic_stops_it_although_the_offsets_fit(ward):
    ward.send(patients(20))
    with ward.running() as service:
        ward.await_read(20)
        recreate(ward)
        ward.send(patients(50, seed=1))
        assert "deleted and made again" in str(service.exception(120))
    assert read_status(ward.state).totals.counted == 20
    before = stored(ward)
    with pytest.raises(BrokerError, match=r"deleted and made again.*--accept-gap"):
        ward.run()
    assert stored(ward) == before
    assert ward.run(accept_gap=True).totals.counted == 70


def test_another_topic_contradicts_the_state(ward):
    ward.send(patients(5))
    ward.run()
    ward.create(f"{ward.topic}-west")
    with pytest.raises(StateError, match=f"holds records of the topic {ward.topic}"):
        ward.run(topics=(f"{ward.topic}-west",))


def test_new_partitions_are_picked_up_running_or_not(ward):
    def grow(to):
        with ward.broker.admin() as admin:
            admin.create_partitions({ward.topic: to})
            until(lambda: len(admin.describe_topics([ward.topic])[0]["partitions"]) == to)
        ward.send(patients(5, seed=to), partition=to - 1)

    ward.send(patients(5))
    with ward.running():
        ward.await_read(5)
        grow(2)
        ward.await_read(10)
    grow(3)
    assert ward.run().totals.counted == 15


def test_a_second_process_on_the_same_state_is_refused(ward, tmp_path):
    ward.send(patients(5))
    with ward.running():
        ward.await_read(5)
        assert finish(start(ward.arguments(), tmp_path / "log")) > 0
        ward.send(patients(3_000, seed=1))
        ward.await_read(3_005)
    assert "Another process is using the state" in (tmp_path / "log").read_text()


@pytest.mark.parametrize("noticed", ["when idle", "when publishing"])
def test_a_second_publisher_fences_the_first(ward, tmp_path, monkeypatch, noticed):
    monkeypatch.setattr(publisher, "FENCE_CHECK_SECONDS", 0 if noticed == "when idle" else 600)
    ward.send(patients(5))
    second = {"state": tmp_path / "second"}
    with ward.running() as first:
        ward.await_read(5)
        ward.run(**second, name="west")
        ward.send(patients(5, seed=2))
        ward.await_read(10)
        second["state"] /= "again"
        ward.run(**second)
        if noticed == "when publishing":
            ward.send(patients(3_000, seed=1))
        assert "is fenced" in str(first.exception(120))
    ward.run(**second)
    ours = [e["revision"] for e in ward.values(ward.changes) if e["name"] == ward.topic]
    assert ours == list(range(1, len(ours) + 1))


def test_another_streams_open_transaction_hides_no_revision(ward, tmp_path):
    ward.send(patients(5))
    with ward.producer(transactional_id=ward.topic) as other:
        other.init_transactions()
        with ward.running():
            ward.await_read(5)
            other.begin_transaction()
            other.send(ward.changes, b"{}", b"west/readmitted").get()
            ward.send([list(patients(3_000, seed=1))])
            assert ward.await_read(3_005).events[0].revision == 2
        with ward.running(state=tmp_path / "rebuilt"):
            time.sleep(1)
            other.abort_transaction()
            until(lambda: ward.metrics().get(("records_read_total",)) == 3_005)
    assert read_status(tmp_path / "rebuilt").events[0].revision == 2
    assert ward.revisions() == [1, 2]
