"""JSON Lines, and JSON files that are one document."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from stream_fs.cells.limits import MAX_DOCUMENT_BYTES, Unreadable
from stream_fs.cells.table import RawTable
from stream_fs.model.errors import InputError
from stream_fs.model.settings import Reading
from stream_fs.sources.files.open_file import OpenFile, Rows
from stream_fs.sources.files.text.lines import EVERYTHING, TABLE_BYTES, Lines
from stream_fs.sources.messages.decoder import Decoder
from stream_fs.sources.messages.parsing import parse_json

_RECORD_LINE = re.compile(rb"^\{.*\}[ \t]*$", re.MULTILINE)
_OPENING_LINE = re.compile(rb"\s*(\[.*[^\]\s]|\[|\{|\{.*[\[{,])[ \t]*\n")
_SNIFFED_LINES = 20
_TYPICAL_WIDTH = 100


def json_tables(file: OpenFile, lines: Lines, suffix: str) -> Iterator[RawTable]:
    """Each line, or each record of a document, is read as a Kafka message would be."""
    head = lines.peek(_SNIFFED_LINES, wait=0).lstrip()
    if head.rstrip().count(b"\n") == 0 and lines.ended:
        whole = suffix == ".json" or (head.startswith(b"[") and suffix not in (".jsonl", ".ndjson"))
    else:
        listed = head.startswith(b"[") or not _RECORD_LINE.search(head)
        whole = listed and _OPENING_LINE.match(head) is not None
    decoder = Decoder(file.reading, verbatim=file.verbatim)
    for numbered in (_document_records if whole else _lines)(file, lines):
        table, rejects = decoder.table(list(numbered.values()), parsed=whole)
        numbers = list(numbered)
        for reject in rejects:
            file.reject(numbers[reject.index], reject.reason)
        yield table


def _lines(file: OpenFile, lines: Lines) -> Iterator[dict[int, Any]]:
    """A table's worth of lines at a time, by their numbers."""
    file.resume(lines)
    while not lines.exhausted:
        first, block = lines.taken + 1, lines.take(file.size, TABLE_BYTES, file.wait)
        yield {at: line for at, line in enumerate(block.split(b"\n"), first) if line.strip()}


def _document_records(file: OpenFile, lines: Lines) -> Iterator[dict[int, Any]]:
    text = lines.take(EVERYTHING, MAX_DOCUMENT_BYTES)
    if lines.peek(1):
        raise InputError(
            f"A JSON document may be at most {MAX_DOCUMENT_BYTES >> 20} MiB. Save it as JSON "
            "Lines, which has no limit."
        )
    try:
        rows = Rows(_records_in(parse_json(text), file.reading), _TYPICAL_WIDTH)
    except Unreadable as error:
        raise InputError(f"It is {error}.") from None
    del text
    for records in file.slices(rows):
        yield dict(enumerate(records, rows.taken - len(records) + 1))


def _records_in(document: Any, reading: Reading) -> list[Any]:
    """The records of a list, of an object around one, or of a table as pandas or R write it."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if {"columns", "data"} <= document.keys() <= {"columns", "index", "data"}:
        with suppress(TypeError, ValueError):
            return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
    tables = [v for v in values if isinstance(v, list) and v and all(type(r) is dict for r in v)]
    if len(tables) == 1 and document.keys().isdisjoint(reading.targets):
        return tables[0]
    if len(values) > 1 and all(type(v) is list and len(v) == len(values[0]) for v in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if len(values) > 1 and all(type(value) is dict for value in values):
        if not values[0].keys().isdisjoint(reading.targets) or "".join(document).isdecimal():
            return values
        if all(value.keys() == values[0].keys() for value in values):
            return [{name: document[name][row] for name in document} for row in values[0]]
    return [document]
