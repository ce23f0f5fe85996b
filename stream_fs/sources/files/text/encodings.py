"""A file's text as UTF-8. A byte that does not fit the encoding is never replaced."""

import codecs
import json
import logging
import re
from collections.abc import Iterator
from io import BufferedIOBase

from stream_fs.model.errors import InputError
from stream_fs.sources.files.text.lines import EVERYTHING, HEAD_BYTES, Lines

log = logging.getLogger(__name__)

ASK_FOR_ENCODING = "give the file's encoding with --encoding"

_BLOCK = 1 << 20
_WESTERN = "Windows-1252"
"""The commonest code page, which is taken unless another is clearly likelier."""
_WEAK_GUESS = 0.02


def text_blocks(stream: BufferedIOBase, stated: str | None, *, live: bool) -> Iterator[bytes]:
    """The stream's bytes with `\\n` ending each line, and with UTF-16 and UTF-32 as UTF-8.

    Code pages are left to `Transcoder`, so that a position's checksum does not depend on them.
    """
    read = stream.read1 if live else stream.read
    block = stream.read(4)
    encoding: str = json.detect_encoding(block)
    if encoding == "utf-8" and stated and not _extends_ascii(stated):
        encoding = stated
    elif encoding != "utf-8" and code_page(stated):
        raise InputError(f"It is in {encoding.removesuffix('-sig')}, so leave out --encoding.")
    decoder = codecs.getincrementaldecoder(encoding)()
    block = block.removeprefix(codecs.BOM_UTF8) + (b"" if live else read(_BLOCK))
    after_return = False
    while block := block or read(_BLOCK):
        if not _extends_ascii(encoding):
            try:
                block = decoder.decode(block).encode()
            except UnicodeError:
                raise InputError(
                    f"It is not valid {encoding}. It is damaged, or in a format that is not read, "
                    f"or you must {ASK_FOR_ENCODING}."
                ) from None
        if block:
            split_pair, after_return = after_return, block.endswith(b"\r")
            block = block.removeprefix(b"\n") if split_pair else block
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if block:
            yield block
        block = b""


def code_page(stated: str | None) -> str | None:
    """The stated encoding, unless the bytes from `text_blocks` are UTF-8 already."""
    is_page = stated and _extends_ascii(stated) and not codecs.lookup(stated).name.startswith("utf")
    return stated if is_page else None


def _extends_ascii(encoding: str) -> bool:
    return "\n".encode(encoding).removeprefix(codecs.BOM_UTF8) == b"\n"


class Transcoder:
    """Lines in the stated encoding, or else in the one that their first accents show."""

    def __init__(self, name: str, lines: Lines, stated: str | None) -> None:
        self._name, self._lines, self._stated = name, lines, stated
        self._encoding = stated and (code_page(stated) or "utf-8")
        self._utf8_lead = 0

    def utf8(self, block: bytes) -> bytes:
        """`block` is the file's head, or the lines that were taken last."""
        if not self._stated:
            if block.isascii():
                return block
            if self._encoding != "utf-8":
                self._weigh(block)
        try:
            return block.decode(self._encoding or "utf-8").encode()
        except UnicodeDecodeError as error:
            line = (self._lines.taken or block.count(b"\n")) - block.count(b"\n", error.start) + 1
            raise InputError(
                f"Line {line:,} is not valid {self._encoding}. Correct it, or {ASK_FOR_ENCODING}."
            ) from None

    def _weigh(self, block: bytes) -> None:
        """A file is UTF-8 if more of its bytes beyond ASCII are valid as such than are not."""
        if self._encoding is None:
            block += self._lines.peek(EVERYTHING, HEAD_BYTES, wait=0)
        valid = len(block.decode("utf-8", "ignore").encode())
        self._utf8_lead += (valid - len(block.decode("ascii", "ignore"))) - (len(block) - valid)
        if self._encoding is None and self._utf8_lead > 0:
            self._encoding = "utf-8"
        elif self._encoding is None:
            self._encoding = _guess(block)
            log.warning(
                "%s is not UTF-8, and is read as %s. If that is wrong, %s.",
                *(self._name, self._encoding, ASK_FOR_ENCODING),
            )
        elif self._utf8_lead > 0:
            raise InputError(
                f"It is only partly UTF-8. Save it in one encoding, or {ASK_FOR_ENCODING}."
            )


def _guess(text: bytes) -> str:
    """chardet sees each accented word once, since digits and repeats mislead it."""
    import chardet

    words = dict.fromkeys(re.findall(rb"[\x40-\xff]+", text))
    sample = b" ".join(word for word in words if not word.isascii())
    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
    )
    best = guesses[0]["confidence"]
    close = any(each["encoding"] == _WESTERN and each["confidence"] > best / 2 for each in guesses)
    # Signs such as the one in °C belong to no language. They stand alone, unlike other scripts.
    only_signs = best < _WEAK_GUESS and not re.search(rb"[\x80-\xff]{2}", sample)
    return _WESTERN if close or only_signs else guesses[0]["encoding"] or _WESTERN
