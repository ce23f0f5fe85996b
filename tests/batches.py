"""Batches as plain values, so that tests can say what they expect."""

from datetime import date

import numpy as np

from stream_fs.cells import batch as cell
from stream_fs.model.settings import Reading
from stream_fs.sources.files.reader import read_files
from stream_fs.sources.messages.decoder import from_records

TIMESTAMP = date.min


def records_of(*batches):
    """The cells that each record carries, by name: a number, a word, a set, TIMESTAMP or None."""
    return [record for batch in batches for record in _records(batch)]


def _records(batch):
    cells = np.ascontiguousarray(batch.cells, np.float64)
    boxed = cell.payloads(cells).tolist()

    def plain(number, payload):
        if payload >= cell.FIRST_WORD:
            return batch.words[payload - cell.FIRST_WORD]
        if payload:
            return {cell.TIMESTAMP: TIMESTAMP, cell.LISTED: set()}[payload]
        return number if number == number else None

    records = [
        {
            name: plain(number, payload)
            for name, number, payload in zip(batch.names, numbers, payloads, strict=True)
            if payload != cell.ABSENT
        }
        for numbers, payloads in zip(cells.tolist(), boxed, strict=True)
    ]
    if (items := batch.items) is not None:
        assert (np.diff(items.rows) >= 0).all()
        values = map(plain, items.cells.tolist(), cell.payloads(items.cells).tolist())
        for row, column, value in zip(items.rows, items.columns, values, strict=True):
            assert value not in records[row][batch.names[column]]
            records[row][batch.names[column]].add(value)
    return records


def column(values, name="x", **settings):
    """How these values of one column are read."""
    batch = from_records([{name: value} for value in values], Reading(**settings))
    return [record[name] for record in records_of(batch)]


def file_records(path, header=True, **settings):
    return records_of(*read_files([path], Reading(**settings), header=header))


def saved(directory, content, name="table.csv"):
    path = directory / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
