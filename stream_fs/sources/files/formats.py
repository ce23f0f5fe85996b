"""Tells a file's format by what it holds, and imports only the reader that it needs.

A reader is a function that takes an `OpenFile` and its content, and yields `RawTable`s. A new
binary format is a line in `_BINARY_FORMATS`; a new text format is a branch in `_text_tables`.
"""

import re
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from stream_fs.cells.table import RawTable
from stream_fs.model.errors import InputError
from stream_fs.sources.files.open_file import OpenFile
from stream_fs.sources.files.text.encodings import text_blocks
from stream_fs.sources.files.text.lines import HEAD_BYTES, HEAD_LINES, Lines
from stream_fs.sources.files.unread import not_read, refuse_if_known

_COMPRESSIONS = {
    "gzip:open": rb"\x1f\x8b",
    "bz2:open": rb"BZh\d1AY&SY",
    "lzma:open": rb"\xfd7zXZ\x00",
}
_BINARY_FORMATS = {
    "parquet:parquet_tables": rb"PAR1[\x00-\x08\x15]",
    "workbooks:workbook_tables": rb"\xd0\xcf\x11\xe0",
    "archives:zip_tables": rb"PK\x03\x04|PK\x05\x06",
    "statistical:sav_tables": rb"\$FL[23]",
    "statistical:por_tables": rb".{40}ASCII SPSS PORT FILE",
    "statistical:dta_tables": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "statistical:sas7bdat_tables": rb"\x00{12}\xc2\xea\x81\x60",
    "statistical:xport_tables": rb"HEADER RECORD\*{7}LIB",
}
_MAGIC_BYTES = 512
_JSON = re.compile(rb'\s*(\{\s*("|\}|$)|\[\s*([\[{\]]|$))|(.*\n){1,3}\{".*\}[ \t]*\n')
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_CONTROLS = bytes((*range(9), *range(14, 27)))
_HEAD_SECONDS = 0.5
"""How long a pipe's first lines are waited for, before its layout is judged from fewer."""


class _Binary(Exception):
    """Ends the reading of lines, which for a pipe is in a thread. Holds a reader and its input."""


def read_tables(file: OpenFile, stream: Any, *, live: bool) -> Iterator[RawTable]:
    """The file's tables. Until a pipe shows what it holds, they are empty."""
    lines = Lines(_blocks(file, stream, live), live=live)
    wait = file.wait and min(file.wait, _HEAD_SECONDS)
    try:
        while not _shows_format(head := lines.peek(HEAD_LINES, HEAD_BYTES, wait)):
            if lines.ended or not live:
                break
            yield RawTable((), (), 0, from_messages=True)
    except _Binary as binary:
        read, content = binary.args
        yield from read(file, content)
        return
    if head.strip():
        yield from _text_tables(file, lines, head)
    elif not live:
        raise InputError("It is empty.")


def _matching(functions: dict[str, bytes], stream: Any) -> str | None:
    """The name of the function whose pattern the stream begins with, if any."""
    start = stream.peek(_MAGIC_BYTES)
    return next((name for name, magic in functions.items() if re.match(magic, start)), None)


def _blocks(file: OpenFile, stream: Any, live: bool) -> Iterator[bytes]:
    if compression := _matching(_COMPRESSIONS, stream):
        stream = resolve_name(compression)(stream)
    if reader := _matching(_BINARY_FORMATS, stream):
        if live or compression or file.member:
            content = BytesIO(file.whole(iter(partial(stream.read, 1 << 20), b"")))
        else:
            (content := stream.raw).seek(0)
        raise _Binary(resolve_name(f"stream_fs.sources.files.binary.{reader}"), content)
    refuse_if_known(stream.peek(_MAGIC_BYTES))
    yield from text_blocks(stream, file.reading.encoding, live=live)


def _shows_format(head: bytes) -> bool:
    """A table needs its header and a record, and JSON only a line."""
    text = head.strip()
    return b"\n" in text or bool(text and _JSON.match(head)) or len(head) >= HEAD_BYTES


def _text_tables(file: OpenFile, lines: Lines, head: bytes) -> Iterator[RawTable]:
    refuse_if_known(head)
    suffixes = [s for name in (file.member, file.name) for s in Path(name.lower()).suffixes[-2:]]
    suffix = next((suffix for suffix in suffixes if suffix in _JSON_SUFFIXES), "")
    if suffix or _JSON.match(head):
        from stream_fs.sources.files.text.documents import json_tables

        return json_tables(file, lines, suffix)
    if len(head.translate(None, _CONTROLS)) < 0.95 * len(head) - 1:
        raise not_read("binary data of an unknown kind")
    from stream_fs.sources.files.text.delimited import Delimited

    return Delimited(file, lines).tables()
