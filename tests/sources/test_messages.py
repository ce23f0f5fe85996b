import json
import struct
from base64 import b64encode

import msgpack
import pytest

from stream_fs.cells.batch import BOX, FIRST_WORD
from stream_fs.cells.limits import MAX_MESSAGE_BYTES
from stream_fs.model.errors import SettingsError
from stream_fs.model.settings import Reading
from stream_fs.sources.messages import collector
from stream_fs.sources.messages.decoder import Decoder, RegistryUnavailable
from tests.batches import TIMESTAMP, records_of
from tests.sources.wire import DECIMAL, ENVELOPES, STAY, Registry, change, dumps, envelopes


def decode(*values, keys=None, registry=None, **settings):
    values = [v if isinstance(v, bytes | None) else dumps(v) for v in values]
    batch, rejects = Decoder(Reading(**settings), registry=registry).decode(values, keys, None)
    assert batch.rejected == len(rejects)
    return batch, dict(rejects)


def test_bad_messages_are_rejected_with_reasons_that_quote_nothing(caplog):
    batch, rejects = decode({"y": 1}, b'{"y": "MARKER', b'{"MARKER": "\xff"}', b"7", {"y": 2})
    assert records_of(batch) == [{"y": 1}, {"y": 2}]
    assert rejects == {
        1: "not valid JSON at character 7",
        2: "not valid UTF-8",
        3: "neither a record nor a list of records",
    }
    assert not caplog.text


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b"", "empty"),
        (b"null", "no key"),
        (b"{}", "no fields"),
        (b'[{"new": 1}, 7]', "neither a record"),
        (b"\x81\xa1y", "not valid msgpack"),
        (b"\x81\xa1y\xd4\x05\x00", "extension"),
        (b"\0\0\0\0\1\2", "--registry"),
        (b" " * MAX_MESSAGE_BYTES + b"{}", "larger than 16 MiB"),
        (b'{"a":' * 33 + b"1" + b"}" * 33, "32 levels"),
        (b'{"a":' + b"[" * 5000 + b"]" * 5000 + b"}", "32 levels"),
        (b"\x81\xa1a" * 5000 + b"\1", "32 levels"),
        ({"n" * 1001: 1}, "name is longer"),
        (dict.fromkeys(range(100_001), 1), "limit of 100,000"),
        ([{"new": 1}, dict.fromkeys(range(100_001), 1)], "limit of 100,000"),
    ],
    ids=range(14),
)
def test_a_rejected_message_leaves_no_trace(message, reason):
    batch, rejects = decode(message, {"y": 1})
    assert reason in rejects[0]
    assert (batch.names, len(batch)) == (("y",), 1)


def test_messages_that_keep_inventing_fields_cannot_exhaust_memory(monkeypatch):
    monkeypatch.setattr(collector, "MAX_CELLS", 1000)
    batch, rejects = decode(*({f"f{n}": 1} for n in range(100)))
    assert (len(batch), len(rejects)) == (10, 90)


def test_a_senders_nan_cannot_pass_for_a_word():
    forged = b"\x81\xa1y\xcb" + struct.pack(">q", BOX | FIRST_WORD)
    assert records_of(decode(forged)[0]) == [{"y": None}]


def test_fields_may_come_in_any_order_or_not_at_all():
    batch, _ = decode(
        {"a": 1, "b": "x"}, msgpack.packb({"b": None, " a": 2.5}), [{"c": 3}, {"a": 4}]
    )
    assert records_of(batch) == [{"a": 1, "b": "x"}, {"a": 2.5, "b": None}, {"c": 3}, {"a": 4}]


def test_each_record_keeps_its_messages_source():
    values = [dumps([{"a": 1}, {"a": 2}]), b"bad", b"[]", dumps({"y": 1})]
    batch, _ = Decoder(Reading()).decode(values, [None] * 4, [2, 0, 0, 1])
    assert batch.sources.tolist() == [2, 2, 1]


@pytest.mark.parametrize("envelope", ENVELOPES)
def test_every_envelope_gives_the_same_cells(registry, envelope):
    value, key = envelopes(registry)[envelope](STAY, {"encounter_id": 7})
    batch, rejects = decode(value, keys=[key], registry=registry.url)
    expected = STAY | {"dose": -1.35, "admitted": TIMESTAMP, "codes": {"I10", "E11"}}
    del expected["encounter_id"]
    assert (records_of(batch), rejects) == ([expected], {})
    assert batch.keys == (None if key is None else ["7"])
    timed, _ = decode(value, keys=[key], registry=registry.url, time_column="admitted")
    assert timed.times.tolist() == [1_709_251_200]


def connect_field(value, **schema):
    return {
        "schema": {"type": "struct", "fields": [{"field": "x", **schema}]},
        "payload": {"x": value},
    }


@pytest.mark.parametrize(
    ("value", "name", "cell"),
    [
        ("AIc=", DECIMAL, 1.35),
        (1.35, DECIMAL, 1.35),
        (None, DECIMAL, None),
        ({"scale": 1, "value": "/w=="}, "io.debezium.data.VariableScaleDecimal", -0.1),
        (5, "org.apache.kafka.connect.data.Date", TIMESTAMP),
        (5, "org.apache.kafka.connect.data.Time", TIMESTAMP),
        (5, "io.debezium.time.NanoTimestamp", TIMESTAMP),
        (2**63 - 1, "io.debezium.time.MicroTimestamp", None),
        (1_500_000, "io.debezium.time.MicroDuration", 1.5),
    ],
)
def test_connect_types(value, name, cell):
    batch, _ = decode(connect_field(value, name=name, parameters={"scale": "2"}))
    assert records_of(batch) == [{"x": cell}]


def test_a_payload_that_contradicts_its_schema_is_rejected():
    _, rejects = decode(connect_field("not base64", name=DECIMAL))
    assert rejects == {0: "the payload does not fit its Connect schema"}


def test_a_record_that_only_resembles_an_envelope_is_a_record():
    records = [{"op": "c", "before": 3, "after": 5}, {"payload": 1, "schema": "public"}]
    assert records_of(decode(*records)[0]) == records


def test_create_delete_and_tombstone():
    events = [change("c", {"y": 0}), change("d", before={"y": 0}), None]
    events += [{"y": None, "__deleted": "true"}, {"schema": None, "payload": None}]
    batch, rejects = decode(*events, keys=[b'{"id": 7}'] * 5)
    assert (records_of(batch), rejects) == ([{"y": 0}, {}, {}, {}, {}], {})
    assert (batch.keys, batch.deletes.tolist()) == (["7"] * 5, [False] + [True] * 4)


def test_an_unavailable_value_leaves_its_field_as_it_was():
    mark = "__debezium_unavailable_value"
    row = {"a": mark, "b": b64encode(mark.encode()).decode(), "c": [mark], "d": {mark: mark}}
    batch, _ = decode(change("u", row | {"e": None}), keys=[b"7"])
    assert records_of(batch) == [{"e": None}]


def test_the_key_column_goes_before_a_change_events_own_key():
    events = [
        change("c", {"k": "a"}),
        change("u", {"k": "b"}, {"k": "a"}),
        change("d", None, {"k": "b"}),
    ]
    batch, _ = decode(*events, keys=[b'{"id": 7}'] * 3, key="k")
    assert (batch.keys, batch.deletes.tolist()) == ([*"aabb"], [False, True, False, True])


def test_the_tombstone_after_a_delete_need_not_tell_the_key_column():
    events = [change("c", {"k": "a"}), change("d", None, {"k": "a"}), None]
    batch, rejects = decode(*events, keys=[b'{"id": 7}'] * 3, key="k")
    assert (batch.keys, rejects) == (["a", "a"], {})


def test_deletes_among_records_without_keys_are_pointed_out(caplog):
    decode({"y": 1}, None, keys=[b"7"] * 2)
    assert "--message-key" in caplog.text


def test_changes_that_cannot_be_applied_are_rejected():
    batch, rejects = decode(change("u", {"y": 1}), change("d"), None, change("t"), change("m"))
    assert len(batch) == 0 and list(rejects) == [0, 1, 2, 3]
    assert "--key" in rejects[0] and "truncation" in rejects[3]


def test_a_patients_tombstone_does_not_delete_the_encounter_with_that_number():
    batch, rejects = decode({"visit": 7}, None, keys=[b"3", b"7"], key="visit")
    assert batch.deletes is None and "differ from --key" in rejects[1]
    batch, rejects = decode({"visit": 7}, None, keys=[b"7", b"7"], key="visit")
    assert batch.deletes.tolist() == [False, True] and not rejects


def test_message_keys_are_used_on_request_and_spelled_one_way():
    same = [b"7", b'"7"', b'{"id": 7}', b"Struct{id=7}", (7).to_bytes(8), (7).to_bytes(4)]
    others = [b"07", b"\xff\xfe", b'{"a": 7, "b": 1}', b'{"a": 1, "b": 7}', None]
    records = [{"y": 1}] * len(same + others)
    assert decode(*records, keys=same + others)[0].keys is None
    keys = decode(*records, keys=same + others, message_key=True)[0].keys
    assert keys[:6] == ["7"] * 6 and len(set(keys)) == 6 and keys[-1] is None
    assert "share one" in decode([{"y": 1}] * 2, keys=[b"7"], message_key=True)[1][0]


def test_a_key_that_no_record_has_is_pointed_out(caplog):
    decode({"visit_id": 1}, key="visit")
    assert "--key 'visit'" in caplog.text


def test_an_unreadable_time_rejects_only_its_message():
    batch, rejects = decode({"t": "soon"}, {"t": 5}, time_column="t")
    assert batch.times.tolist() == [5] and list(rejects) == [0]


@pytest.mark.parametrize("status", [500, 401, 404, 200])
def test_a_registry_outage_rejects_nothing(registry, status):
    value, _ = envelopes(registry)["avro"](STAY, None)
    decoder = Decoder(Reading(), registry=registry.url.replace("//", "//ward:p%40ss@"))
    registry.status = status
    with pytest.raises(RegistryUnavailable) as error:
        decoder.decode([dumps(STAY), value])
    assert "ward" not in str(error.value)
    registry.status = None
    batch, rejects = decoder.decode([dumps(STAY), value, value])
    assert (len(batch), rejects) == (3, [])
    assert registry.requests == [f"Basic {b64encode(b'ward:p@ss').decode()}"] * 2


def test_json_from_something_that_is_no_registry_rejects_nothing(registry):
    with pytest.raises(RegistryUnavailable):
        decode(registry.register({"status": "ok"}) + b"\x0a", registry=registry.url)


def test_a_registry_that_is_down_or_misspelt():
    with Registry() as registry:
        value, _ = envelopes(registry)["avro"](STAY, None)
    with pytest.raises(RegistryUnavailable, match="ConnectionRefused"):
        decode(value, registry=registry.url)
    with pytest.raises(SettingsError, match="takes a URL"):
        decode(value, registry="registry:8081")


def test_bad_avro_is_rejected(registry):
    value, _ = envelopes(registry)["avro"](STAY, None)
    protobuf = registry.register({"schema": "", "schemaType": "PROTOBUF"})
    invalid = registry.register({"schema": '{"type": "nonsense"}'})
    bad = [value[:-2], value + b"x", b"\0\0\0\0\x63", b"\0\0", protobuf, invalid]
    batch, rejects = decode(*bad, value, registry=registry.url)
    assert len(batch) == 1 and list(rejects) == list(range(6))
    assert "does not know its schema" in rejects[2]


def test_json_schemas_and_schema_references(registry):
    inner = {"type": "record", "name": "Bp", "fields": [{"name": "high", "type": "int"}]}
    outer = {"type": "record", "name": "Stay", "fields": [{"name": "bp", "type": "Bp"}]}
    registry.entries["/subjects/bp/versions/1"] = {"schema": json.dumps(inner)}
    references = [{"name": "Bp", "subject": "bp", "version": 1}]
    avro = registry.register({"schema": json.dumps(outer), "references": references}) + b"\x0a"
    framed = registry.register({"schema": "{}", "schemaType": "JSON"}) + b'{"bp": {"high": 5}}'
    batch, rejects = decode(avro, framed, registry=registry.url)
    assert (records_of(batch), rejects) == ([{"bp.high": 5}] * 2, {})
