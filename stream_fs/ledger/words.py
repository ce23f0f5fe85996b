"""Words and keys as keyed hashes, so that their text need not be kept."""

import os
from collections.abc import Iterable, Sequence
from hashlib import blake2b

import numpy as np

from stream_fs.cells.batch import BOX, FIRST_WORD, PAYLOAD
from stream_fs.kernels.arrays import Ints
from stream_fs.ledger.dump import Dump, Stored

COMMON = 11
"""So many records must share a value before it is named anywhere."""
PROSE = 1
"""The bit that marks the hash of four words or more."""
_REMEMBERED = 200_000


class Words:
    def __init__(self, secret: bytes | None = None) -> None:
        self.secret = secret or os.urandom(32)
        self.texts: dict[int, str] = {}
        """Recent words by value, as first spelled. In memory only."""
        self.respelled: set[int] = set()
        """The values that have been spelled in more than one way."""
        self.spellings: dict[tuple[int, int], str] = {}
        """By column and value, in place of `texts`."""
        self._values: dict[str, int] = {}

    def values(self, words: Sequence[str]) -> Ints:
        """Each word's value: its hash, boxed in the bits of a NaN so that it is no number's."""
        known = self._values
        return np.array([known.get(word) or self._learn(word) for word in words], np.int64)

    def text(self, column: int, value: int) -> str | None:
        return self.spellings.get((column, value)) or self.texts.get(value)

    def keys(self, keys: Sequence[str | None]) -> Ints:
        """Each key's hash, or 0 for none."""
        digests = [bytes(8) if key is None else self._digest(key) for key in keys]
        return np.frombuffer(b"".join(digests), "<i8")

    @property
    def crowded(self) -> bool:
        return len(self._values) > _REMEMBERED

    def keep_only(self, values: Iterable[int]) -> None:
        self.texts = {value: self.texts[value] for value in values if value in self.texts}
        self.spellings = {key: text for key, text in self.spellings.items() if key[1] in self.texts}
        self._values, self.respelled = {}, self.respelled & self.texts.keys()

    def dump(self, out: Dump, named: Iterable[tuple[int, int]]) -> None:
        """Only the texts of the `named` words, given by column and value, may be stored."""
        saved = out.saved.setdefault("texts", set())
        if new := [
            (*word, text) for word in named if word not in saved and (text := self.text(*word))
        ]:
            out.chunk["texts"] = new
            saved.update(word[:2] for word in new)
        out.head["secret"] = self.secret

    def load(self, stored: Stored) -> None:
        self.secret = stored.get("secret", self.secret)
        for column, value, text in stored.get("texts", ()):
            self.texts[value] = self.spellings[column, value] = text

    def value(self, word: str) -> int:
        """One word's value. Its spelling is not remembered."""
        digest = int.from_bytes(self._digest(word.casefold()), "little")
        return BOX | FIRST_WORD | (digest & PAYLOAD & ~PROSE) | (word.count(" ") >= 3) * PROSE

    def _learn(self, word: str) -> int:
        value = self._values[word] = self.value(word)
        if self.texts.setdefault(value, word) != word:
            self.respelled.add(value)
        return value

    def _digest(self, text: str) -> bytes:
        return blake2b(text.encode(errors="surrogatepass"), key=self.secret, digest_size=8).digest()
