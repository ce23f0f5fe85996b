"""Tells a file's format by what it holds, not by its name. Only the reader it needs is imported."""

import importlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedReader, BytesIO, RawIOBase
from typing import Any

from stream_fs.model.errors import InputError
from stream_fs.model.settings import Reading
from stream_fs.sources.files.lines import Lines, text_blocks
from stream_fs.sources.files.source import Source

HEAD_SECONDS = 0.5
"""How long a pipe's first lines are waited for, before its layout is judged from fewer."""

_COMPRESSIONS = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "bz2": re.compile(rb"BZh\d1AY&SY"),
    "lzma": re.compile(rb"\xfd7zXZ\x00"),
}
_PARQUET = re.compile(rb"PAR1[\x00-\x08\x15]")
_WORKBOOK = re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'\s*(\{\s*("|\}|$)|\[\s*([\[{\]]|$))|(.*\n){1,3}\{".*\}[ \t]*\n')
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_CONTROLS = bytes((*range(9), *range(14, 27)))
_HEAD_LINES = 1_000
_HEAD_BYTES = 1 << 17


class _Borrowed(RawIOBase):
    """Lets a buffer read a file without closing it when the buffer goes."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> Any:
        return self._file.readinto(buffer)


class _NotText(Exception):
    """The stream turns out to hold a Parquet file or a workbook."""

    def __init__(self, file: Any, *, parquet: bool) -> None:
        self.file, self.parquet = file, parquet


@dataclass(frozen=True)
class Opener:
    name: str
    suffixes: list[str]
    reading: Reading
    header: bool
    live: bool

    def open(self, file: Any, wait: float | None) -> Iterator[Source | None]:
        """None every `wait` seconds until a pipe shows what it holds. Then the source, if any."""
        lines = Lines(self._blocks(file), live=self.live)
        wait = wait and min(wait, HEAD_SECONDS)
        try:
            while not self._tells_format(head := lines.peek(_HEAD_LINES, _HEAD_BYTES, wait), lines):
                yield None
        except _NotText as found:
            yield self._binary(found)
            return
        if head.strip():
            yield self._text(head, lines)
        elif not self.live:
            raise InputError("It is empty.")

    def _blocks(self, file: Any) -> Iterator[bytes]:
        stream: Any = BufferedReader(_Borrowed(file))
        for module, magic in _COMPRESSIONS.items():
            if magic.match(stream.peek(16)):
                stream = importlib.import_module(module).open(stream)
                break
        start = stream.peek(16)
        if _PARQUET.match(start) or _WORKBOOK.match(start):
            as_it_is = isinstance(stream, BufferedReader) and not self.live
            whole = file if as_it_is else BytesIO(stream.read())
            whole.seek(0)
            raise _NotText(whole, parquet=start.startswith(b"PAR"))
        yield from text_blocks(stream, live=self.live)

    def _tells_format(self, head: bytes, lines: Lines) -> bool:
        """A table needs its header and a record, and JSON only a line."""
        enough = head.strip().count(b"\n") >= (0 if head.strip() and _JSON.match(head) else 1)
        return enough or lines.ended or not self.live or len(head) >= _HEAD_BYTES

    def _binary(self, found: _NotText) -> Source:
        if found.parquet:
            from stream_fs.sources.files.parquet import Parquet

            return Parquet(self.name, found.file, self.reading)
        from stream_fs.sources.files.workbooks import Workbook

        return Workbook(self.name, found.file, self.reading, header=self.header)

    def _text(self, head: bytes, lines: Lines) -> Source:
        suffix = next((s.lower() for s in self.suffixes[-2:] if s.lower() in _JSON_SUFFIXES), "")
        if suffix or _JSON.match(head):
            from stream_fs.sources.files.documents import open_json

            return open_json(self.name, lines, self.reading, suffix)
        if len(head.translate(None, _CONTROLS)) < 0.95 * len(head) - 1:
            raise InputError("It is not CSV, TSV, JSON, JSON Lines, Parquet or Excel.")
        from stream_fs.sources.files.delimited import Delimited

        return Delimited(self.name, lines, self.reading, header=self.header)
