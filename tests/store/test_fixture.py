import lzma

import pytest

from stream_fs.patients import IDENTIFIER, OUTCOME, patients
from stream_fs.store import database
from stream_fs.store.state import load_engine
from stream_fs.store.status import read_status
from stream_fs.stream import Stream
from tests.service.recount import stored_table
from tests.store.fixture import FIXTURES, SETTINGS, history


@pytest.mark.parametrize("version", range(1, database.FORMAT + 1))
def test_state_from_each_earlier_format_opens_and_carries_on(tmp_path, version):
    old, new = tmp_path / "old", tmp_path / "new"
    old.mkdir()
    packed = (FIXTURES / f"format-{version}.db.xz").read_bytes()
    (old / database.FILE).write_bytes(lzma.decompress(packed))
    totals = read_status(old).totals
    assert (totals.counted, totals.waiting, totals.replaced, totals.deleted) == (580, 10, 20, 10)

    with Stream(state=new, **SETTINGS) as stream:
        history(stream)
    late = [{IDENTIFIER: record[IDENTIFIER], OUTCOME: "yes"} for record in patients(600)][590:]
    for home in (old, new):
        with Stream(state=home, **SETTINGS) as stream:
            stream.add(late)
            assert (stream.totals.counted, stream.totals.waiting) == (590, 0)
    fields = ("heart_failure", "ward", "codes=E11", OUTCOME)
    assert stored_table(load_engine(old), fields) == stored_table(load_engine(new), fields)
