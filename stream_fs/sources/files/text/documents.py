"""JSON Lines, and JSON files that are one document."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from stream_fs.cells.limits import MAX_DOCUMENT_BYTES, MAX_MESSAGE_BYTES, Unreadable
from stream_fs.cells.table import RawTable
from stream_fs.model.errors import InputError
from stream_fs.model.settings import Reading
from stream_fs.sources.files.open_file import OpenFile, Rows
from stream_fs.sources.files.text.encodings import ASK_FOR_ENCODING, Transcoder, code_page
from stream_fs.sources.files.text.lines import TABLE_BYTES, Lines
from stream_fs.sources.files.windowed import Windowed
from stream_fs.sources.messages.decoder import Decoder
from stream_fs.sources.messages.parsing import NOT_UTF8, parse_json

_RECORD_LINE = re.compile(rb"^\{.*\}[ \t]*$", re.MULTILINE)
_OPENING_LINE = re.compile(rb"\s*(\[.*[^\]\s]|\[|\{|\{.*[\[{,])[ \t]*\n")
_SNIFFED_LINES = 20
_TYPICAL_WIDTH = 100
_MOST_WRAPPERS = 4


def json_tables(file: OpenFile, lines: Lines, suffix: str) -> Iterator[RawTable]:
    """Each line, or each record of a document, is read as a Kafka message would be."""
    head = lines.peek(_SNIFFED_LINES, MAX_MESSAGE_BYTES, wait=0).lstrip()
    if head.rstrip().count(b"\n") == 0 and (lines.ended or len(head) > MAX_MESSAGE_BYTES):
        whole = suffix == ".json" or (head.startswith(b"[") and suffix not in (".jsonl", ".ndjson"))
    else:
        listed = head.startswith(b"[") or not _RECORD_LINE.search(head)
        whole = listed and _OPENING_LINE.match(head) is not None
    decoder = Decoder(file.reading, verbatim=file.verbatim)
    for numbered in (_document_records if whole else _lines)(file, lines):
        table, rejects = decoder.table(list(numbered.values()), parsed=whole)
        numbers = list(numbered)
        for reject in rejects:
            file.reject(numbers[reject.index], _with_advice(reject.reason))
        yield table


def _lines(file: OpenFile, lines: Lines) -> Iterator[dict[int, Any]]:
    """A table's worth of lines at a time, by their numbers."""
    file.resume(lines)
    while not lines.exhausted:
        first, block = lines.taken + 1, lines.take(file.size, TABLE_BYTES, file.wait)
        texts = _utf8(file, lines, block).split(b"\n")
        yield {at: line for at, line in enumerate(texts, first) if line.strip()}


def _document_records(file: OpenFile, lines: Lines) -> Iterator[dict[int, Any]]:
    text = file.whole(lines.rest(), MAX_DOCUMENT_BYTES)
    if len(text) > MAX_DOCUMENT_BYTES:
        raise InputError(
            f"A JSON document may be at most {MAX_DOCUMENT_BYTES >> 20} MiB. Save it as JSON "
            "Lines, which has no limit."
        )
    rows = Rows(_records(_utf8(file, lines, text), file.reading), _TYPICAL_WIDTH)
    del text
    for records in file.slices(rows):
        yield dict(enumerate(records, rows.taken - len(records) + 1))


def _records(text: bytes, reading: Reading) -> Any:
    """A list is parsed a part at a time, since Python's objects take ten times their text."""
    try:
        items = msgspec.json.decode(text, type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError):  # Not a list, or it holds NaN, or it is broken.
        return _records_in(_parsed(text), reading)

    def load(start: int, count: int) -> list[Any]:
        return _parsed(b"[%b]" % b",".join(items[start : start + count]))

    return Windowed(len(items), 1, load)


def _parsed(text: bytes) -> Any:
    try:
        return parse_json(text)
    except Unreadable as error:
        raise InputError(f"It is {_with_advice(str(error))}.") from None


def _utf8(file: OpenFile, lines: Lines, text: bytes) -> bytes:
    """JSON is UTF-8 unless the user says otherwise, so nothing is guessed."""
    stated = code_page(file.reading.encoding)
    return Transcoder(file.name, lines, stated).utf8(text) if stated else text


def _with_advice(reason: str) -> str:
    return f"{reason}; correct it, or {ASK_FOR_ENCODING}" if reason == NOT_UTF8 else reason


def _records_in(document: Any, reading: Reading) -> list[Any]:
    """The records of a list, of an object around one, or of a table as pandas or R write it."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if {"columns", "data"} <= document.keys() <= {"columns", "index", "data"}:
        with suppress(TypeError, ValueError):
            return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
    with_outcome = list(_tables_with_outcome(document, reading))
    if len(with_outcome) > 1:
        raise InputError(
            f"It holds {len(with_outcome):,} lists of records that have the outcome. Join them "
            "into one list, or save each in a file of its own."
        )
    tables = with_outcome or list(filter(_is_table, values))
    if len(tables) == 1 and not reading.has_target_among(document):
        return tables[0]
    if len(values) > 1 and all(type(v) is list and len(v) == len(values[0]) for v in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if len(values) > 1 and all(type(value) is dict for value in values):
        if reading.has_target_among(values[0]) or "".join(document).isdecimal():
            return values
        if all(value.keys() == values[0].keys() for value in values):
            return [{name: document[name][row] for name in document} for row in values[0]]
    return [document]


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(type(item) is dict for item in value)


def _tables_with_outcome(value: Any, reading: Reading, depth: int = 0) -> Iterator[list[Any]]:
    """The lists of records that name an outcome, inside objects that do not."""
    if _is_table(value):
        if reading.has_target_among({name for record in value for name in record}):
            yield value
    elif type(value) is dict and depth < _MOST_WRAPPERS and not reading.has_target_among(value):
        for inner in value.values():
            yield from _tables_with_outcome(inner, reading, depth + 1)
