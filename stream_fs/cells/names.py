"""A name or a word spelled one way, however it was saved."""

import unicodedata
from collections.abc import Iterable, Sequence

from stream_fs.model.errors import InputError
from stream_fs.model.names import loosely


def clean_text(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
        text = text.replace("\ufeff", "").replace("\xa0", " ")
    return text.strip().rstrip("\0 ")


class Spellings:
    """The names of the columns so far, so that a later file's `HF` continues `hf`."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._known: dict[str, set[str]] = {}
        self.add(names)

    def add(self, names: Iterable[str]) -> None:
        for name in names:
            self._known.setdefault(loosely(name), set()).add(name)

    def earlier(self, names: Sequence[str]) -> dict[str, str]:
        """The earlier spelling of each of these names that has another."""
        if not self._known:
            return {}
        found: dict[str, str] = {}
        present = set(names)
        for name in names:
            known = self._known.get(loosely(name), set())
            if name not in known and (lacking := sorted(known - present)):
                if len(lacking) > 1 or lacking[0] in found:
                    raise InputError(
                        f"It is unclear whether {name!r} is the earlier column {lacking[0]!r}, "
                        "since a third name is as near. Give the files the same names."
                    )
                found[lacking[0]] = name
        return {name: earlier for earlier, name in found.items()}
