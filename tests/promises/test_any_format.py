"""The same records give the same counts, and the right ones, in every format and envelope."""

import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings

from stream_fs.engine import Engine
from stream_fs.model.settings import Reading
from stream_fs.sources.files.reader import read_files
from stream_fs.sources.frames.arrays import from_frame
from stream_fs.sources.messages.decoder import Decoder, from_records
from tests.promises.tables import KEY, OUTCOME, nested, tables
from tests.promises.writers import COMPRESSIONS, FILES, FRAMES
from tests.sources.wire import ENVELOPES, Registry, envelopes

READING = Reading((OUTCOME,))
MISSING = "(missing)"
SCHEMALESS = ("json", "json list", "msgpack", "debezium without schema", "flattened")
"""The other envelopes' builders describe only flat records."""

seeded = settings(max_examples=8, derandomize=True, database=None, deadline=None)


def recount(table):
    """Each feature's value in each row, with None for a gap."""
    features = {}
    for name, kind in table.kinds.items():
        values = [row[name] for row in table.rows]
        if kind == "list":
            for code in {code for codes in values for code in codes or ()}:
                features[f"{name}={code}"] = [_presence(code, codes) for codes in values]
        elif kind == "number":
            features[name] = [None if value is None else f"{value:g}" for value in values]
        else:
            features[name] = values
    return features


def _presence(code, codes):
    if codes is None:
        return None
    return "present" if code in codes else "absent"


def counted(engine, name):
    """A feature's labels in order, and the records for each pair of its label and the outcome's."""
    counts = engine.counts(OUTCOME)
    columns = [list(counts.names).index(column) for column in (name, OUTCOME)]
    labels, classes = map(engine.labels, columns)
    cells = Counter()
    for (level, outcome), records in zip(*counts.table(columns), strict=True):
        cells[labels[level], classes[outcome]] += int(records)
    return labels, +cells


def in_bins(values, labels, cells):
    """Each value's bin. Only the bins' sizes are trusted: the least values fill the first."""
    bins = [label for label in labels if label != MISSING]
    assert len(bins) > 1
    sizes = {label: sum(n for (at, _), n in cells.items() if at == label) for label in bins}
    by_rank = [label for label in bins for _ in range(sizes[label])]
    ordered = sorted(value for value in values if value is not None)
    bin_of = dict(zip(ordered, by_rank, strict=True))
    return [bin_of.get(value) for value in values]


def check(table, batches_of):
    engine = Engine(READING)
    for rows in (table.rows[: table.split], table.rows[table.split :]):
        for batch in batches_of(rows):
            engine.add(batch)
    engine.select()
    assert (engine.totals.counted, engine.totals.rejected) == (len(table.rows), 0)

    features = recount(table)
    assert {column.name for column in engine.columns() if column.used} == {*features, OUTCOME}
    outcomes = [row[OUTCOME] for row in table.rows]
    for name, values in features.items():
        labels, cells = counted(engine, name)
        is_binned = table.kinds.get(name) == "measurement"
        levels = in_bins(values, labels, cells) if is_binned else values
        expected = Counter(zip((level or MISSING for level in levels), outcomes, strict=True))
        assert cells == expected, name


def check_file(table, name, compression=None):
    def batches_of(rows):
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, name)
            FILES[name](path, rows)
            if compression:
                packed = COMPRESSIONS[compression](path.read_bytes())
                path = Path(f"{path}.{compression}")
                path.write_bytes(packed)
            return list(read_files([path], READING))

    check(table, batches_of)


@pytest.mark.parametrize("name", FILES)
@given(tables())
@seeded
def test_a_file_counts_as_its_rows_do(name, table):
    check_file(table, name)


@pytest.mark.parametrize("compression", COMPRESSIONS)
@given(tables())
@settings(seeded, max_examples=2)
def test_a_file_of_any_format_may_be_compressed(compression, table):
    for name in FILES:
        check_file(table, name, compression)


@pytest.mark.parametrize("name", FRAMES)
@given(tables())
@seeded
def test_a_frame_counts_as_its_rows_do(name, table):
    check(table, lambda rows: [from_frame(FRAMES[name](rows), READING)])


@given(tables())
@seeded
def test_dicts_count_as_their_rows_do(table):
    check(table, lambda rows: [from_records(list(map(nested, rows)), READING)])


@pytest.mark.parametrize("name", ENVELOPES)
@given(tables())
@seeded
def test_messages_count_as_their_rows_do(name, table):
    with Registry() as registry:
        wrap, decoder = envelopes(registry)[name], Decoder(READING, registry=registry.url)
        shape = nested if name in SCHEMALESS else dict

        def batches_of(rows):
            values, keys = zip(*(wrap(shape(row), {KEY: row[KEY]}) for row in rows), strict=True)
            return [decoder.decode(values, keys)[0]]

        check(table, batches_of)
