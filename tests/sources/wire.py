"""Messages as Kafka Connect and Debezium send them, and a schema registry on loopback."""

import io
import json
import threading
from base64 import b64encode
from datetime import date
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import fastavro
import msgpack

SCALE = 2
DECIMAL = "org.apache.kafka.connect.data.Decimal"
DATE = "io.debezium.time.Date"
SOURCE = {"connector": "postgresql", "table": "stays", "snapshot": "false"}


def dumps(value):
    return json.dumps(value, default=str).encode()


class Registry(HTTPServer):
    """Answers as a Confluent registry does, or with `self.status` if that is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.entries, self.requests, self.status = {}, [], None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def register(self, entry):
        """The header of messages that have this schema."""
        number = next(
            n for n in range(1, 999) if self.entries.get(f"/schemas/ids/{n}", entry) == entry
        )
        self.entries[f"/schemas/ids/{number}"] = entry
        return b"\0" + number.to_bytes(4)

    def encode(self, schema, value):
        fastavro.schemaless_writer(data := io.BytesIO(), schema, value)
        return self.register({"schema": json.dumps(schema)}) + data.getvalue()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.headers.get("Authorization"))
        entry = None if self.server.status else self.server.entries.get(self.path.split("?")[0])
        self.send_response(self.server.status or (200 if entry else 404))
        self.end_headers()
        self.wfile.write(b"<html>" if self.server.status else dumps(entry or {"error_code": 40403}))

    def log_message(self, *_):
        pass


def _days(value):
    return (value - date(1970, 1, 1)).days


def _connect_value(value):
    if isinstance(value, Decimal):
        return b64encode(int(value.scaleb(SCALE)).to_bytes(4, signed=True)).decode()
    return _days(value) if isinstance(value, date) else value


def _connect_schema(record, name):
    types = {
        Decimal: {"type": "bytes", "name": DECIMAL, "parameters": {"scale": str(SCALE)}},
        date: {"type": "int32", "name": DATE},
        int: {"type": "int64"},
        float: {"type": "double"},
        list: {"type": "array", "items": {"type": "string"}},
    }
    fields = [{"field": k, **types.get(type(v), {"type": "string"})} for k, v in record.items()]
    return {"type": "struct", "name": name, "fields": fields}


def _avro_schema(record, name):
    types = {
        Decimal: {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": SCALE},
        date: {"type": "int", "connect.name": DATE},
        int: "long",
        float: "double",
        list: {"type": "array", "items": "string"},
    }
    fields = [
        {"name": k, "type": ["null", types.get(type(v), "string")]} for k, v in record.items()
    ]
    return {"type": "record", "name": name, "fields": fields}


def connect(record, name="stay"):
    payload = {field: _connect_value(value) for field, value in record.items()}
    return {"schema": _connect_schema(record, name), "payload": payload}


def change(op, after=None, before=None):
    return {"before": before, "after": after, "source": SOURCE, "op": op, "ts_ms": 1}


def debezium(record):
    row = connect(record, "db.stays.Value")
    sides = [{**row["schema"], "field": side} for side in ("before", "after")]
    schema = {"type": "struct", "name": "db.stays.Envelope", "fields": sides}
    return {"schema": schema, "payload": change("r", row["payload"])}


def envelopes(registry):
    """For each envelope, what turns a record and its key into a message's value and key."""

    def avro_row(record):
        return {k: _days(v) if isinstance(v, date) else v for k, v in record.items()}

    def avro_change(record, key):
        fields = [
            {"name": "before", "type": ["null", _avro_schema(record, "db.stays.Value")]},
            {"name": "after", "type": ["null", "db.stays.Value"]},
            {"name": "op", "type": "string"},
        ]
        schema = {"type": "record", "name": "db.stays.Envelope", "fields": fields}
        value = registry.encode(schema, change("c", avro_row(record)))
        return value, registry.encode(_avro_schema(key, "db.stays.Key"), key)

    return {
        "json": lambda record, key: (dumps(record), None),
        "json list": lambda record, key: (dumps([record]), None),
        "msgpack": lambda record, key: (msgpack.packb(record, default=str), None),
        "connect": lambda record, key: (dumps(connect(record)), None),
        "debezium": lambda record, key: (dumps(debezium(record)), dumps(connect(key))),
        "debezium without schema": lambda record, key: (dumps(change("c", record)), dumps(key)),
        "flattened": lambda record, key: (
            dumps(record | {"__op": "c", "__deleted": "false", "__source_ts_ms": 1}),
            dumps(key),
        ),
        "flattened with schema": lambda record, key: (
            dumps(connect(record, "db.stays.Value")),
            dumps(connect(key)),
        ),
        "avro": lambda record, key: (
            registry.encode(_avro_schema(record, "stay"), avro_row(record)),
            None,
        ),
        "avro debezium": avro_change,
    }


ENVELOPES = tuple(envelopes(None))
STAY = {
    "encounter_id": 7,
    "age": 61,
    "ward": "North",
    "lactate": 2.5,
    "dose": Decimal("-1.35"),
    "admitted": date(2024, 3, 1),
    "codes": ["I10", "E11"],
    "note": None,
    "y": "yes",
}
