"""A marker planted wherever a patient could be named is found in no output or stored file."""

import json
import logging

import msgpack
import pytest

from stream_fs.patients import IDENTIFIER, OUTCOME, patients
from stream_fs.service import logs
from tests.service.processes import finish, start
from tests.service.ward import get, until

MARKER = "ZQXMARK"


def marked_records():
    return [
        {
            **record,
            IDENTIFIER: f"{MARKER}-{index}",
            "surname": f"{MARKER}son{index // 3}",
            "note": f"Seen by Dr {MARKER} in bed {index}, and will be seen again tomorrow.",
            "contact": {"email": f"{MARKER}{index}@example.org"},
            "codes": ["I50", f"{MARKER}.{index}"],
            "ward": f"{MARKER}-wing" if index < 10 else record["ward"],
            OUTCOME: MARKER if index == 0 else record[OUTCOME],
        }
        for index, record in enumerate(patients(1_500))
    ]


MALFORMED = [
    f'{{"surname": "{MARKER}'.encode(),
    f'{{"{MARKER}": '.encode(),
    f'"{MARKER}"'.encode(),
    f'["{MARKER}"]'.encode(),
    MARKER.encode() + b"\xff\xfe",
    b"\x00\x00\x00\x00\x01" + MARKER.encode(),
    msgpack.packb({"surname": MARKER})[:-1] + b"\xff\xff",
    (f'{{"{MARKER}":' * 200 + "1" + "}" * 200).encode(),
]


def assert_unmarked(outputs):
    for name, data in outputs.items():
        assert MARKER.lower().encode() not in data.lower(), name


def files_in(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def commands_on(state, tmp_path):
    for command in (["status"], ["status", "--json"], ["explain"]):
        assert finish(start([*command, "--state", str(state)], tmp_path / "log")) == 0
    return {"standard output and error": (tmp_path / "log").read_bytes()}


@pytest.mark.parametrize("keyed", [["--message-key"], ["--key", IDENTIFIER], []])
def test_through_kafka(ward, tmp_path, keyed):
    records = marked_records()
    values = [*records[:5], *MALFORMED, *records[5:]]
    ward.send(values, keys=[f"{MARKER}:{index}".encode() for index in range(len(values))])
    options = ["--log-level", "debug", "--batch-size", "200", "--reevaluator", "su-msu"]
    options += ["--reevaluate-every", "1h" if keyed else "1500"]
    service = start(ward.arguments(*keyed, *options), tmp_path / "log")
    try:
        assert ward.await_read(1_500).totals.rejected == len(MALFORMED)
        until(lambda: keyed or ward.values(ward.reevaluations))
        assert_unmarked({"metrics": get(ward.port, "/metrics")[1].encode(), **files_in(ward.state)})
    finally:
        service.terminate()
    assert finish(service) == 0
    assert len(ward.values(ward.rejects)) == len(MALFORMED)
    for topic in (ward.changes, ward.rejects, ward.reevaluations):
        assert_unmarked({topic: repr(ward.messages(topic)).encode()})
    assert_unmarked(files_in(ward.state) | commands_on(ward.state, tmp_path))


def test_through_a_file(tmp_path):
    lines = [json.dumps(record).encode() for record in marked_records()]
    (tmp_path / "stays.jsonl").write_bytes(b"\n".join([*lines[:900], *MALFORMED[:4], *lines[900:]]))
    arguments = ["run", str(tmp_path / "stays.jsonl"), "--target", OUTCOME, "--key", IDENTIFIER]
    state = tmp_path / "state"
    assert finish(start([*arguments, "--state", str(state)], tmp_path / "log")) == 0
    assert_unmarked(files_in(state) | commands_on(state, tmp_path))


def test_a_traceback_says_where_and_not_what():
    try:
        try:
            {}[MARKER]
        except KeyError:
            float(MARKER)
    except ValueError as error:
        described = logs.describe(error)
    assert "test_privacy.py" in described
    assert "ValueError" in described
    assert "ZQX" not in described


def test_a_field_name_cannot_drive_the_terminal():
    record = logging.makeLogRecord({"msg": "dose\x1b[2Jµ", "levelname": "INFO"})
    assert logs.Formatter(json=False).format(record).endswith(r"info dose\x1b[2Jµ")
    assert json.loads(logs.Formatter(json=True).format(record))["message"] == "dose\x1b[2Jµ"
