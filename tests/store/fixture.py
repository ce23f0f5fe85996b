"""Stored state that every later release must open.

`python -m tests.store.fixture` writes the one for the current format. Run it when the format
number rises, and keep the earlier files.
"""

import lzma
import tempfile
from pathlib import Path

from stream_fs.patients import IDENTIFIER, OUTCOME, patients
from stream_fs.store import database
from stream_fs.stream import Stream

FIXTURES = Path(__file__).parent / "fixtures"
SETTINGS = {"target": OUTCOME, "key": IDENTIFIER, "window": 10_000}


def history(stream: Stream) -> None:
    """Numbers, words, lists, a late field, corrections, deletes and records that wait."""
    records = list(patients(600, late_from=200))
    for index, record in enumerate(records):
        record["codes"] = ["I50", "E11"][: index % 3]
    for record in records[590:]:
        del record[OUTCOME]
    stream.add(records[:300])
    stream.add(records[300:])
    stream.add({IDENTIFIER: record[IDENTIFIER], "age": 50} for record in records[:20])
    stream.delete(record[IDENTIFIER] for record in records[20:30])


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        with Stream(state=home, **SETTINGS) as stream:
            history(stream)
        FIXTURES.mkdir(exist_ok=True)
        packed = lzma.compress(Path(home, database.FILE).read_bytes())
        (FIXTURES / f"format-{database.FORMAT}.db.xz").write_bytes(packed)


if __name__ == "__main__":
    main()
