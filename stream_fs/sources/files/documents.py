"""JSON Lines, and JSON files that are one document."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from stream_fs.cells.batch import Batch
from stream_fs.cells.limits import MAX_DOCUMENT_BYTES, Unreadable
from stream_fs.model.errors import InputError
from stream_fs.model.settings import Reading
from stream_fs.sources.files.lines import EVERYTHING, Lines
from stream_fs.sources.files.source import LineSource, RowSource, Source
from stream_fs.sources.messages.decoder import Decoder
from stream_fs.sources.messages.parsing import parse_json

_RECORD_LINE = re.compile(rb"^\{.*\}[ \t]*$", re.MULTILINE)
_OPENING_LINE = re.compile(rb"\s*(\[.*[^\]\s]|\[|\{|\{.*[\[{,])[ \t]*\n")
_SNIFFED_LINES = 20
_TYPICAL_WIDTH = 100


def open_json(name: str, lines: Lines, reading: Reading, suffix: str) -> Source:
    head = lines.peek(_SNIFFED_LINES, wait=0).lstrip()
    if head.rstrip().count(b"\n") == 0 and lines.ended:
        whole = suffix == ".json" or (head.startswith(b"[") and suffix not in (".jsonl", ".ndjson"))
    else:
        listed = head.startswith(b"[") or not _RECORD_LINE.search(head)
        whole = listed and _OPENING_LINE.match(head) is not None
    return Document(name, lines, reading) if whole else JsonLines(name, lines, reading)


class JsonLines(LineSource):
    """Each line is read as a Kafka message would be."""

    def __init__(self, name: str, lines: Lines, reading: Reading) -> None:
        super().__init__(name, lines)
        self._decoder = Decoder(reading)

    def read(self, count: int, wait: float | None) -> Batch:
        numbered = self._numbered(self._lines.take(count, self.block_bytes, wait))
        batch, rejects = self._decoder.decode(list(numbered.values()))
        numbers = list(numbered)
        for reject in rejects:
            self._reject(numbers[reject.index], reject.reason)
        return batch

    def records(self) -> Iterator[dict[str, Any]]:
        for block in self._small_blocks():
            for number, line in self._numbered(block).items():
                try:
                    yield from _checked(parse_json(line))
                except Unreadable as error:
                    self._reject(number, str(error))

    def _numbered(self, block: bytes) -> dict[int, bytes]:
        lines = block.split(b"\n")[:-1]
        numbered = enumerate(lines, self._lines.taken - len(lines) + 1)
        return {number: line for number, line in numbered if line.strip()}


class Document(RowSource):
    def __init__(self, name: str, lines: Lines, reading: Reading) -> None:
        text = lines.take(EVERYTHING, MAX_DOCUMENT_BYTES)
        if lines.peek(1):
            raise InputError(
                f"A JSON document may be at most {MAX_DOCUMENT_BYTES >> 20} MiB. Save it as JSON "
                "Lines, which has no limit."
            )
        try:
            records = _records_in(parse_json(text), reading)
        except Unreadable as error:
            raise InputError(f"It is {error}.") from None
        super().__init__(name, records, _TYPICAL_WIDTH)
        self._decoder = Decoder(reading)

    def read(self, count: int, wait: float | None) -> Batch:
        before, records = self._taken, self._take(count)
        batch, rejects = self._decoder.collect(records)
        for reject in rejects:
            self._warn(f"record {before + reject.index + 1:,}", reject.reason)
        return batch

    def records(self) -> Iterator[dict[str, Any]]:
        for number, record in enumerate(self._all, 1):
            try:
                yield from _checked(record)
            except Unreadable as error:
                self._warn(f"record {number:,}", str(error))


def _checked(message: Any) -> list[dict[str, Any]]:
    records = message if isinstance(message, list) else [message]
    if not all(isinstance(record, dict) for record in records):
        raise Unreadable("neither a record nor a list of records")
    return records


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
