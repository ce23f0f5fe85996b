"""A tally's parts as bytes. Everything is msgpack; an array is its type, shape and bytes."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import lz4.frame
import msgpack
import numpy as np
from numpy.typing import NDArray

from stream_fs.codebook import rules
from stream_fs.ledger.dictionary import MISSING
from stream_fs.ledger.dump import Dump, Part
from stream_fs.model.schema import Field
from stream_fs.tally.tally import Tally

_MOST_CHUNKS = 2000
_LZ4_MAGIC = b"\x04\x22\x4d\x18"


def pack(content: Any) -> bytes:
    def array(value: NDArray[Any]) -> msgpack.ExtType:
        return msgpack.ExtType(0, msgpack.packb([value.dtype.str, value.shape, value.tobytes()]))

    return msgpack.packb(content, default=array, unicode_errors="surrogatepass")


def unpack(data: bytes) -> Any:
    def array(_: int, packed: bytes) -> NDArray[Any]:
        dtype, shape, content = msgpack.unpackb(packed)
        return np.frombuffer(content, dtype).reshape(shape)

    return msgpack.unpackb(data, ext_hook=array, unicode_errors="surrogatepass")


class Saver:
    """Remembers how much of a tally is stored."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._parts: list[Part] = [tally.columns, tally.codebook, *tally.records.parts, tally]
        self._saved: dict[str, Any] = {}
        self._chunk_count = 0

    def changes(self) -> tuple[bool, Iterator[bytes], dict[str, Any]]:
        """Whether the chunks replace all earlier ones, the chunks, and the head."""
        self._tally.update()
        if replace := self._must_replace():
            self._saved, self._chunk_count = {}, 0
        out = self._dump()
        return replace, self._packed(out), out.head

    def load(self, head: dict[str, Any], chunks: Iterable[bytes]) -> None:
        self._tally.records.reserve(head.get("rows", 0))
        read = partial(_from_format_1, head) if _is_format_1(head) else unpack
        for stored in chain(map(read, chunks), [head]):
            self._chunk_count += stored is not head
            self._tally.words.load(stored)
            for part in self._parts:
                part.load(stored)
        self._saved["texts"] = set(self._tally.words.spellings)
        self._dump()  # This notes all that was loaded as saved.
        if _is_format_1(head):
            self._saved["generation"] = None

    def _dump(self) -> Dump:
        tally, out = self._tally, Dump(self._saved)
        out.saved["generation"] = tally.records.cursor.generation
        for part in self._parts:
            part.dump(out)
        tally.words.dump(out, tally.codebook.named_words())
        return out

    def _must_replace(self) -> bool:
        """Whether rows have moved, chunks have piled up, or a stored word must be erased."""
        cursor, kinds = self._tally.records.cursor, self._tally.codebook.rules["kind"]
        private = set(np.flatnonzero((kinds == rules.IDENTIFIER) | (kinds == rules.TEXT)).tolist())
        return (
            self._saved.get("generation") != cursor.generation
            or self._chunk_count > _MOST_CHUNKS + cursor.rows // 200
            or any(column in private for column, _ in self._saved["texts"])
        )

    def _packed(self, out: Dump) -> Iterator[bytes]:
        rows = iter(out.rows)
        for chunk in filter(None, chain([out.chunk | next(rows, {})], rows)):
            self._chunk_count += 1
            yield pack(chunk)


def _is_format_1(head: dict[str, Any]) -> bool:
    return "begun" in head


def _from_format_1(head: dict[str, Any], data: bytes) -> dict[str, Any]:
    """A chunk in today's format. The next save writes them all anew.

    Format 1 had a second symbol for a missing value, and rules with a level for it, so those are
    derived again. It had times only with a window, and no schema but the fields that are left
    out. A coordinator had one compressed chunk.
    """
    chunk = unpack(lz4.frame.decompress(data) if data.startswith(_LZ4_MAGIC) else data)
    chunk.pop("rules", None)
    chunk.pop("tidy_rows", None)
    head["tidy_rows"] = 0
    if "left_out" in chunk:
        chunk["schema"] = {name: Field.left_out_as(why) for name, why in chunk["left_out"].items()}
    if "low" in chunk:
        other_missing = chunk["low"] == 1
        other_missing[:, chunk["wide"]] &= chunk["high"] == 0
        chunk["low"] = np.where(other_missing, MISSING, chunk["low"])
        if "stamps" in chunk["rows"]:
            chunk["rows"]["times"] = chunk["rows"]["stamps"]
            head["arrivals"] = int(max(head["newest"], 0)) + 1
    return chunk
