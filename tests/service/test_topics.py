"""The service on real topics, when nothing goes wrong."""

import json
import subprocess
from importlib.resources import files

import jsonschema
import msgpack
import pytest
from kafka import TopicPartition
from kafka.admin import ConfigResource

from stream_fs.model.errors import BrokerError, InputError
from stream_fs.model.settings import Reading
from stream_fs.patients import IDENTIFIER, OUTCOME, STRONG_CAUSES, patients, write_csv
from stream_fs.store.backup import backup
from stream_fs.store.status import read_status
from tests.service.ward import COMMAND, until

SCHEMA = json.loads(files("stream_fs").joinpath("event.schema.json").read_text())


def test_events_reach_a_plain_consumer_and_fit_the_schema(ward):
    ward.send(patients(6_000))
    status = ward.run(batch_size=500)
    messages = ward.messages(ward.changes)
    assert {message.key for message in messages} == {f"{ward.topic}/{OUTCOME}".encode()}
    events = ward.values(ward.changes)
    assert [event["revision"] for event in events] == list(range(1, len(events) + 1))
    assert 1 < len(events) < 12
    for event in events:
        jsonschema.Draft202012Validator(SCHEMA).validate(event)
        assert event.keys() == SCHEMA["properties"].keys()
    assert events[-1]["features"][0].keys() == SCHEMA["$defs"]["feature"]["properties"].keys()
    assert {feature["name"] for feature in events[-1]["features"]} >= set(STRONG_CAUSES)
    assert status.totals.counted == status.events[0].records == 6_000

    with ward.broker.admin() as admin:
        settings = admin.describe_configs([ConfigResource("TOPIC", ward.changes)])
        group = admin.list_group_offsets(f"stream-fs-{ward.topic}")[f"stream-fs-{ward.topic}"]
    assert settings["topic"][ward.changes]["cleanup.policy"]["value"] == "compact"
    assert group[TopicPartition(ward.topic, 0)].offset == 6_000

    assert ward.run().totals == status.totals
    assert ward.values(ward.changes) == events


def test_the_diabetes_data_through_the_commands(ward, data):
    file = data / "diabetes130" / "diabetic_data.csv.gz"
    produce = ["produce", str(file), "--brokers", ward.broker.address, "--topic", ward.topic]
    subprocess.run([*COMMAND, *produce], check=True)
    subprocess.run([*COMMAND, *ward.arguments("--until-end")], check=True)
    assert read_status(ward.state).events[0].records == 101_766
    chosen = {feature["name"] for feature in ward.values(ward.changes)[-1]["features"]}
    assert chosen >= {"number_inpatient", "discharge_disposition_id"}
    assert not chosen & {"encounter_id", "patient_nbr"}


def test_one_record_at_offset_zero_is_counted_once(ward):
    ward.send(patients(1))
    assert ward.run().totals.counted == ward.run().totals.counted == 1
    assert ward.revisions() == [1]


def test_an_empty_topic_ends_at_once(ward):
    assert ward.run().read == 0
    assert ward.revisions() == []


def test_offsets_with_gaps_and_aborted_records(ward):
    records = [json.dumps(record).encode() for record in patients(4)]
    ward.send(records[:2])
    with ward.producer(transactional_id=ward.topic) as producer:
        producer.init_transactions()
        ends = (producer.abort_transaction, producer.commit_transaction)
        for value, end in zip(records[2:], ends, strict=True):
            producer.begin_transaction()
            producer.send(ward.topic, value).get()
            end()
    until(lambda: [message.offset for message in ward.messages(ward.topic)] == [0, 1, 4])
    status = ward.run()
    assert status.totals.counted == 3
    assert status.positions["topics"][ward.topic]["offsets"] == {0: 6}


def test_a_partial_batch_closes_on_its_timer(ward):
    records = list(patients(4))
    ward.send(records[:3])
    with ward.running():
        assert ward.await_read(3).totals.counted == 3
        ward.send(records[3:])
        assert ward.await_read(4).totals.counted == 4


def test_bad_messages_are_reported_by_position_and_the_stream_goes_on(ward, caplog):
    good = list(patients(2))
    ward.send([good[0], b'{"age": 7', b'{"age": "\xff\xfe"}', b"42", good[1]])
    totals = ward.run().totals
    assert (totals.counted, totals.rejected) == (2, 3)
    rejects = ward.values(ward.rejects)
    assert [(r["topic"], r["partition"], r["offset"]) for r in rejects] == [
        (ward.topic, 0, offset) for offset in (1, 2, 3)
    ]
    assert all(reject["reason"] for reject in rejects)
    assert f"Rejected 3 messages, first offset 1 of {ward.topic} partition 0" in caplog.text


def test_lists_and_msgpack(ward):
    records = list(patients(900))
    ward.send([records[:300], msgpack.packb(records[300:899]), msgpack.packb(records[899])])
    assert ward.run().totals.counted == 900


def test_outcomes_come_on_a_second_topic_which_owns_only_its_fields(ward):
    outcomes = f"{ward.topic}-outcomes"
    ward.create(outcomes)
    records = list(patients(3_000))
    keys = [record.pop(IDENTIFIER) for record in records]
    labels = [{OUTCOME: record.pop(OUTCOME)} for record in records]
    reading = Reading((OUTCOME,), message_key=True)

    ward.send(records[:2_000], keys=keys)
    ward.send(labels[1_000:], keys=keys[1_000:], topic=outcomes)
    totals = ward.run(reading=reading, topics=(ward.topic, outcomes)).totals
    assert (totals.counted, totals.waiting) == (1_000, 2_000)

    ward.send(records[2_000:], keys=keys[2_000:])
    ward.send([*labels[:1_000], None], keys=[*keys[:1_000], keys[-1]], topic=outcomes)
    status = ward.run(reading=reading, topics=(outcomes, ward.topic))
    assert (status.totals.counted, status.totals.waiting) == (2_999, 1)
    assert status.name == ward.topic
    assert set(status.events[0].names) & set(STRONG_CAUSES)


def test_a_late_feature_does_not_stand_in_for_time_when_partitions_come_in_turn(ward):
    topic = f"{ward.topic}-three"
    ward.create(topic, partitions=3)
    for partition in range(3):
        early = [{"ward": i % 2, OUTCOME: int(i % 10 == 1)} for i in range(1_000)]
        late = [{"ward": i % 2, "noise": i % 3, OUTCOME: int(i % 10 < 7)} for i in range(1_000)]
        ward.send(early + late, topic=topic, partition=partition)
        assert "noise" not in ward.run(topics=(topic,)).events[0].names


def test_each_outcome_has_its_own_key_and_revisions(ward):
    ward.send(patients(3_000))
    ward.run(reading=Reading((OUTCOME, "diuretic")), batch_size=500, name="east")
    by_key = {}
    for message in ward.messages(ward.changes):
        by_key.setdefault(message.key, []).append(json.loads(message.value)["revision"])
    assert by_key.keys() == {b"east/readmitted", b"east/diuretic"}
    assert all(found == list(range(1, len(found) + 1)) for found in by_key.values())


def test_a_missing_outcome_field_is_said_loudly_and_binds_no_state(ward, caplog):
    ward.send(patients(200))
    misspelt = Reading(("readmited",))
    with pytest.raises(InputError, match="Did you mean readmitted"):
        ward.run(reading=misspelt)
    assert ward.revisions() == []
    with ward.running(reading=misspelt):
        assert ward.await_read(200).missing_targets == ("readmited",)
        assert ward.metrics()["outcome_missing", "readmited"] == 1
    assert "None of 200 records has the outcome field readmited" in caplog.text
    assert ward.run().totals.counted == 200


def test_a_topic_that_is_absent_is_refused_or_awaited(ward, caplog):
    later = f"{ward.topic}x"
    with pytest.raises(BrokerError, match=f"no topic {later}. Did you mean {ward.topic}"):
        ward.run(topics=(later,))
    with ward.running(topics=(later,)):
        until(lambda: f"Waiting for the topic {later}" in caplog.text)
        ward.create(later)
        ward.send(patients(5), topic=later)
        ward.await_read(5)


def test_a_file_can_be_published_and_then_followed_by_a_topic(ward, tmp_path):
    file = str(write_csv(tmp_path / "past.csv", 2_000))
    offline = ward.run(files=(file,), topics=(), kafka=None, batch_size=250)
    ward.run(files=(file,), topics=())
    assert ward.revisions() == list(range(1, offline.events[0].revision + 1))
    ward.send(patients(10, seed=1))
    status = ward.run()
    assert (status.name, status.totals.counted) == ("past", 2_010)


def test_a_rebuilt_state_carries_on_without_replaying_its_youth(ward, tmp_path):
    ward.send(patients(6_000, late_from=6_000))
    before = ward.run(batch_size=300).events[0]
    ward.send(patients(6_000, seed=1, late_from=0))
    after = ward.run(state=tmp_path / "rebuilt", batch_size=300).events[0]
    assert after.revision == before.revision + 1
    assert (after.records, "frailty" in after.added) == (12_000, True)
    assert ward.revisions() == list(range(1, after.revision + 1))


def test_an_old_backup_reuses_no_revision(ward, tmp_path):
    records = list(patients(6_000))
    ward.send(records[:100])
    early = ward.run().events[0]
    backup(ward.state, tmp_path / "backup")
    ward.send(records[100:])
    late = ward.run(batch_size=500).events[0]
    assert late.revision > early.revision
    restored = ward.run(state=tmp_path / "backup", batch_size=700).events[0]
    assert restored.records == 6_000
    assert restored.revision >= late.revision
    assert ward.revisions() == list(range(1, restored.revision + 1))
