"""The same records through real Kafka in each envelope, and an outage of the schema registry."""

import io
import json
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro
import msgpack
import pytest

from stream_fs.model.errors import SettingsError
from stream_fs.patients import IDENTIFIER, OUTCOME, STRONG_CAUSES, patients
from stream_fs.stream import Stream
from tests.service.ward import get, until

RECORDS = list(patients(3_000, late_from=0))
KEYS = [{IDENTIFIER: record[IDENTIFIER]} for record in RECORDS]
TYPES = {name: type(value) for name, value in RECORDS[0].items()}
SOURCE = {"connector": "postgresql", "name": "ehr", "table": "stays", "snapshot": "true"}

AVRO_TYPES = {str: "string", int: "long", float: "double"}
AVRO = {
    "type": "record",
    "name": "Stay",
    "fields": [{"name": name, "type": ["null", AVRO_TYPES[kind]]} for name, kind in TYPES.items()],
}
PARSED = fastavro.parse_schema(AVRO)

DECIMAL = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal"}
CONNECT_TYPES = {
    str: {"type": "string"},
    int: {"type": "int64"},
    float: {**DECIMAL, "parameters": {"scale": "2"}},
}
CONNECT = {
    "type": "struct",
    "fields": [{"field": n, "optional": True, **CONNECT_TYPES[k]} for n, k in TYPES.items()],
}


def avro(record):
    data = io.BytesIO()
    fastavro.schemaless_writer(data, PARSED, record)
    return b"\0\0\0\0\1" + data.getvalue()


def connect(record):
    def cell(name, value):
        if TYPES[name] is not float or value is None:
            return value
        return b64encode(round(value * 100).to_bytes(4, signed=True)).decode()

    return {"schema": CONNECT, "payload": {name: cell(name, record[name]) for name in record}}


ENVELOPES = {
    "JSON": dict,
    "msgpack": msgpack.packb,
    "Connect": connect,
    "Debezium": lambda r: {"before": None, "after": r, "source": SOURCE, "op": "r", "ts_ms": 1},
    "Debezium, flattened": lambda r: {**r, "__op": "c", "__deleted": "false"},
    "Avro": avro,
}


@pytest.fixture
def registry():
    """Speaks the one request of the registry's protocol that a reader makes."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if server.up and self.path == "/schemas/ids/1" else 503)
            self.end_headers()
            self.wfile.write(json.dumps({"schema": json.dumps(AVRO)}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.up, server.url = True, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("envelope", ENVELOPES)
def test_every_envelope_gives_the_same_result(ward, registry, envelope):
    ward.send(map(ENVELOPES[envelope], RECORDS), keys=KEYS)
    status = ward.run(registry=registry.url, batch_seconds=60)
    (expected,), (event,) = Stream(OUTCOME).add(RECORDS), status.events
    assert (event.records, status.totals.rejected) == (3_000, 0)
    assert event.names == expected.names
    assert set(event.names) >= set(STRONG_CAUSES)
    assert [f.g2 for f in event.features] == pytest.approx([f.g2 for f in expected.features])


def test_change_events_update_and_delete(ward):
    def change(op, before, after):
        return {"before": before, "after": after, "source": SOURCE, "op": op, "ts_ms": 1}

    one, two = ({"id": number, "drug": "a", OUTCOME: 0} for number in (1, 2))
    update = change("u", None, {**two, OUTCOME: 1})
    values = [change("c", None, one), change("d", one, None), None, change("c", None, two)]
    ward.send([*values, update, update], keys=[{"id": 1}] * 3 + [{"id": 2}] * 3)
    totals = ward.run(batch_size=2).totals
    assert (totals.counted, totals.deleted, totals.rejected) == (1, 1, 0)


def test_a_forgotten_registry_stops_it_before_anything_is_lost(ward, registry):
    ward.send(map(avro, RECORDS[:100]))
    with pytest.raises(SettingsError, match="--registry"):
        ward.run()
    totals = ward.run(registry=registry.url).totals
    assert (totals.counted, totals.rejected) == (100, 0)


def test_a_registry_outage_pauses_the_stream_and_rejects_nothing(ward, registry, caplog):
    registry.up = False
    ward.send(map(avro, RECORDS[:100]))
    with ward.running(registry=registry.url):
        until(lambda: ward.metrics().get(("registry_reachable",)) == 0)
    with ward.running(registry=registry.url):
        until(lambda: ward.metrics().get(("registry_reachable",)) == 0)
        metrics = ward.metrics()
        assert (metrics["records_read_total",], metrics["lag_messages", ward.topic]) == (0, 100)
        assert get(ward.port, "/readyz")[0] == 503
        registry.up = True
        totals = ward.await_read(100).totals
        assert get(ward.port, "/readyz")[0] == 200
    assert (totals.counted, totals.rejected) == (100, 0)
    assert "Waiting for the schema registry" in caplog.text
