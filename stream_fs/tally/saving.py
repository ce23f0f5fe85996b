"""The tally as bytes: chunks that only ever grow the ledger, a small head, and the tree's cache.

Everything is msgpack. An array is its type, its shape and its bytes.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import lz4.frame
import msgpack
import numpy as np
from numpy.typing import NDArray

from stream_fs.codebook import rules
from stream_fs.kernels.arrays import Ints, grown
from stream_fs.ledger.dictionary import FIRST
from stream_fs.ledger.ledger import Cursor
from stream_fs.ledger.words import COMMON
from stream_fs.model.settings import Reading
from stream_fs.tally.tally import Tally
from stream_fs.tree.branch import Address, Branch
from stream_fs.tree.strata import LINKS, STRATA, TABLES, Nodes

_CELLS_IN_CHUNK = 1 << 23
_MOST_CHUNKS = 2000
_LEDGER_TO_BRANCH = 8
"""A branch is stored only if the ledger is so many times larger."""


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
        self._tidyings = -1
        self._start_over()

    def changes(self) -> tuple[bool, Iterator[bytes], dict[str, Any]]:
        """Whether the chunks replace all earlier ones, the chunks, and the head."""
        tally, intake = self._tally, self._tally.intake
        tally.settle()
        replace = self._tidyings != intake.tidyings or self._splintered or self._texts_outdated()
        if replace:
            self._start_over()
        self._tidyings = intake.tidyings
        chunks = self._chunks(self._cursor.rows, self._news())
        head = {
            "secret": intake.words.secret,
            "rows": tally.ledger.rows,
            "tidy_rows": tally.tidy_rows,
            "epoch": tally.epoch,
            "fates": dict(intake.fates),
            "newest": None if intake.window is None else intake.window.newest,
            "begun": intake.dictionary.begun,
            "begun_on": intake.begun_on,
            "owners": tally.columns.owners,
        }
        return replace, chunks, head

    @classmethod
    def restore(cls, reading: Reading, head: dict[str, Any], chunks: Iterable[bytes]) -> "Saver":
        tally = Tally(reading, head["secret"])
        intake, saver = tally.intake, cls(tally)
        tally.ledger.reserve(head["rows"])
        stored, entries = np.zeros(0, rules.RULE), []
        for chunk in map(unpack, chunks):
            saver._read(chunk)
            if "rules" in chunk:
                stored = np.frombuffer(lz4.frame.decompress(chunk["rules"]), rules.RULE)
            if "entries" in chunk:
                entries.append(chunk["entries"])
        saver._load_dictionary(entries)
        intake.dictionary.begun, tally.columns.owners = head["begun"].copy(), head["owners"].copy()
        intake.begun_on = head["begun_on"]
        intake.fates.update(head["fates"])
        if intake.window is not None:
            intake.window.newest = head["newest"]
        intake.lists.mark(np.arange(saver._narrow_rows))
        intake.count()
        tally.adopt(np.arange(len(stored)), stored)
        saver._texts = set(intake.words.spellings)
        saver._news()
        saver._tidyings, tally.tidy_rows = intake.tidyings, head["tidy_rows"]
        saver._epoch = tally.epoch = head["epoch"]
        if (intake.dictionary.begun & (tally.columns.flags & rules.IS_OUT > 0)).any():
            tally.revise()
        return saver

    @property
    def tally(self) -> Tally:
        return self._tally

    @property
    def _splintered(self) -> bool:
        return self._chunk_count > _MOST_CHUNKS + self._tally.ledger.rows // 200

    def _start_over(self) -> None:
        self._chunk_count = 0
        self._cursor, self._epoch, self._pool, self._narrow_rows = Cursor(), b"", 0, 0
        self._size: Ints = np.zeros(0, np.int64)
        self._left_out: dict[str, str] = {}
        self._lists = 0
        self._texts: set[tuple[int, int]] = set()
        self._unwritten: tuple[Ints, Ints] = (self._size, self._size)

    def _texts_outdated(self) -> bool:
        """Whether a stored word's column has turned out to be an identifier or free text."""
        if self._epoch == self._tally.epoch:
            return False
        kinds = self._tally.codebook.rules["kind"].tolist()
        return any(kinds[column] in (rules.IDENTIFIER, rules.TEXT) for column, _ in self._texts)

    def _news(self) -> dict[str, Any]:
        """All but the rows. From here on it counts as stored."""
        tally, intake, news = self._tally, self._tally.intake, dict[str, Any]()
        ledger, dictionary, lists = tally.ledger, intake.dictionary, intake.lists
        width = len(self._size)
        if len(dictionary.size) > width:
            news["names"] = tally.columns.names[width:]
            news["presence"] = [(c, *code) for c, code in lists.presence.items() if c >= width]
            self._size = np.pad(self._size, (0, len(news["names"])), constant_values=FIRST)
        if (dictionary.size != self._size).any():
            values = dictionary.values[dictionary.entries(self._size)]
            news["entries"] = [(dictionary.size - self._size).astype(np.uint16), values]
            self._size = dictionary.size.copy()
        if tally.columns.left_out != self._left_out:
            news["left_out"] = self._left_out = dict(tally.columns.left_out)
        if tally.epoch != self._epoch:
            news["rules"] = lz4.frame.compress(tally.codebook.rules.tobytes())
            news["dropped"] = dictionary.dropped.astype(np.uint8)
            self._epoch, self._unwritten = tally.epoch, tally.codebook.named_words()
        if texts := self._new_texts():
            news["texts"] = texts
        if lists.size > self._pool or len(lists.columns) > self._lists:
            news["lists"] = [lists.columns, lists.pool[self._pool : lists.size]]
        if ledger.dead_rows > self._cursor.kills:
            news["kills"] = ledger.kills[self._cursor.kills : ledger.dead_rows]
        self._cursor, self._pool, self._lists = ledger.cursor, lists.size, len(lists.columns)
        return news

    def _new_texts(self) -> list[tuple[int, int, str]]:
        """A word's text is stored once it has a level of its own and enough records share it."""
        (columns, symbols), intake = self._unwritten, self._tally.intake
        if len(columns) == 0:
            return []
        entries, new = intake.dictionary.start[columns] + symbols, []
        waiting = np.ones(len(entries), bool)
        for i in np.flatnonzero(intake.dictionary.counts[entries] >= COMMON):
            word = int(columns[i]), int(intake.dictionary.values[entries[i]])
            if text := intake.words.text(*word):
                waiting[i] = False
                if word not in self._texts:
                    self._texts.add(word)
                    new.append((*word, text))
        self._unwritten = columns[waiting], symbols[waiting]
        return new

    def _chunks(self, first: int, news: dict[str, Any]) -> Iterator[bytes]:
        """A chunk's kills may be of its own rows or earlier ones, so they go in the last."""
        ledger, size = self._tally.ledger, self._size
        kills = {"kills": news.pop("kills")} if "kills" in news else {}
        step, wide = max(_CELLS_IN_CHUNK // max(len(size), 1), 1), np.flatnonzero(size > 256)
        for start in range(first, max(ledger.rows, first + bool(news or kills)), step):
            end = min(start + step, ledger.rows)
            rows = {name: array[start:end] for name, array in ledger.arrays.items()}
            symbols, _ = rows.pop("symbols")[:, : len(size)], rows.pop("levels")
            high = (symbols[:, wide] >> 8).astype(np.uint8)
            cells = {"low": symbols.astype(np.uint8), "wide": wide, "high": high, "rows": rows}
            yield pack({**news, **cells, **(kills if end == ledger.rows else {})})
            news, self._chunk_count = {}, self._chunk_count + 1

    def _read(self, chunk: dict[str, Any]) -> None:
        tally, intake = self._tally, self._tally.intake
        ledger, columns, lists = tally.ledger, tally.columns, intake.lists
        if "names" in chunk:
            columns.add(chunk["names"])
            lists.presence.update({c: (owner, value) for c, owner, value in chunk["presence"]})
            self._narrow_rows = ledger.rows if chunk["presence"] else self._narrow_rows
            ledger.array("symbols", np.uint16, len(columns.names))
        if "left_out" in chunk:
            columns.left_out = chunk["left_out"]
        if "dropped" in chunk:
            self._dropped = chunk["dropped"]
        for column, value, text in chunk.get("texts", ()):
            intake.words.texts[value] = intake.words.spellings[column, value] = text
        if "lists" in chunk:
            lists.columns, items = chunk["lists"]
            lists.pool = grown(lists.pool, lists.size + len(items))
            lists.pool[lists.size : lists.size + len(items)] = items
            lists.size += len(items)
        low, self._chunk_count = chunk["low"], self._chunk_count + 1
        rows = slice(ledger.rows, ledger.rows + len(low))
        ledger.symbols[rows, : low.shape[1]] = low
        ledger.symbols.view(np.uint8)[rows, 2 * chunk["wide"] + np.little_endian] = chunk["high"]
        for name, part in chunk["rows"].items():
            array = ledger.array(name, part.dtype, *part.shape[1:])
            array[(rows, *map(slice, part.shape[1:]))] = part
        ledger.rows = rows.stop
        if "kills" in chunk:
            ledger.kill(chunk["kills"])

    def _load_dictionary(self, entries: list[list[NDArray[Any]]]) -> None:
        self._tally.columns.make_room()
        dictionary = self._tally.intake.dictionary
        owners = [np.repeat(np.arange(len(added)), added) for added, _ in entries]
        if entries:
            values = np.concatenate([values for _, values in entries])
            dictionary.intern(values, np.concatenate(owners))
        dictionary.counts[:] = 0
        if len(dictionary.size):
            dictionary.dropped = self._dropped.astype(np.int64)


def pack_branches(tally: Tally) -> bytes:
    room, stored = tally.ledger.nbytes // _LEDGER_TO_BRANCH, []
    for address, branch in reversed(tally.tree.branches.items()):
        if branch.cursor == tally.ledger.cursor and branch.nbytes <= room:
            room -= branch.nbytes
            nodes = branch.nodes
            count, tables, links = nodes.used[[STRATA, TABLES, LINKS]]
            trimmed = nodes._replace(
                slots=nodes.slots[:0],
                keys=nodes.keys[:count],
                strata=nodes.strata[:count],
                tables=branch.tables().ravel(),
                examples=nodes.examples[: tables + 1],
                links=nodes.links[: links + 1],
            )
            stored.append((address, trimmed))
    return pack({"epoch": tally.epoch, "cursor": tally.ledger.cursor, "branches": stored})


def restore_branches(tally: Tally, data: bytes) -> None:
    """Branches from another epoch, or from rows that were never stored, are passed over."""
    stored = unpack(data)
    cursor, now = Cursor(*stored["cursor"]), tally.ledger.cursor
    if stored["epoch"] == tally.epoch and cursor.rows <= now.rows and cursor.kills <= now.kills:
        for (outcome, target, given, feature), arrays in stored["branches"]:
            address = Address(outcome, target, tuple(given), feature)
            branch = Branch(address, tally.tree.shape)
            branch.nodes, branch.cursor = Nodes(*(array.copy() for array in arrays)), cursor
            branch.reserve_strata(len(branch.nodes.keys) + 1)
            tally.tree.keep(address, branch)
