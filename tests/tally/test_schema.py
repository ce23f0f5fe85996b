from dataclasses import replace

import pytest

from stream_fs.model import schema
from stream_fs.model.schema import Field, describe
from stream_fs.model.settings import Column, Reading
from tests.engines import Disk, engine_of

COLUMNS = {"age": Column(cuts=(40,)), "mrn": Column(kind="number"), "note": Column(kind="text")}
READING = Reading(("y",), key="stay", time_column="at", exclude=("bill*",), columns=COLUMNS)


@pytest.mark.parametrize(
    ("name", "role", "kind", "left_out"),
    [
        ("y", "outcome", None, None),
        ("stay", "key", None, "key"),
        ("at", "time", None, "time"),
        ("lab", "feature", None, None),
        ("age", "feature", "cut", None),
        ("mrn", "feature", "number", None),
        ("note", "feature", "text", "text"),
        ("patient_id", "feature", "identifier", "identifier"),
        ("billing", "feature", "excluded", "excluded"),
    ],
)
def test_a_field_has_one_role_and_one_kind(name, role, kind, left_out):
    field = describe(name, READING)
    assert (field.role, field.kind, field.left_out) == (role, kind, left_out)


def test_a_code_follows_its_list_and_its_text_suggests_nothing():
    assert describe("tasks=check patient id", READING, code_of="tasks") == Field()
    assert describe("dx=I21", replace(READING, exclude=("dx",)), code_of="dx").kind == "excluded"


def test_the_stored_schema_outlasts_a_change_in_what_names_suggest(monkeypatch):
    columns = {"stay": range(100), "ssn": range(100), "a": [0, 1] * 50, "y": [0, 1] * 50}
    engine = engine_of(columns, key="stay")
    monkeypatch.setattr(schema, "hint_of", lambda name: "identifier")
    reopened = Disk().reopen(engine)
    assert reopened.tally.columns.schema == engine.tally.columns.schema
    assert reopened.tally.columns.left_out == {"stay": "key", "ssn": "identifier"}
    assert reopened.select()[0].names == ("a",)
