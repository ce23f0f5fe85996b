"""What some records hold, without their rows: the columns, and how often each value occurs."""

import numpy as np

from stream_fs.codebook import rules
from stream_fs.kernels.arrays import Ints, Symbols
from stream_fs.ledger.columns import Columns
from stream_fs.ledger.dictionary import Dictionary
from stream_fs.ledger.words import COMMON, Words
from stream_fs.model.schema import IS_CATEGORY, IS_OUT, IS_OUTCOME
from stream_fs.model.settings import Reading

_SURE_SERIALS = 2000
"""So many distinct numbers that look handed out are proof of an identifier."""
_MOST_CODES = 250
_CODE_SHARE = 0.001


class Summary:
    def __init__(self, reading: Reading, secret: bytes | None = None) -> None:
        self.words, self.dictionary = Words(secret), Dictionary()
        self.columns = Columns(reading, self.dictionary)

    def common_codes(self, held: int) -> list[tuple[int, int, str]]:
        """The column, value and text of each code that now deserves a presence column."""
        dictionary, columns, codes = self.dictionary, self.columns, list[tuple[int, int, str]]()
        least = max(COMMON, _CODE_SHARE * held)
        for column in columns.lists:
            if columns.flags[column] & (IS_OUTCOME | IS_OUT):
                continue
            had = {value for owner, value in columns.presence.values() if owner == column}
            place = dictionary.column(column)
            values, counts = dictionary.values[place], dictionary.counts[place]
            common = zip(*(a[counts >= least].tolist() for a in (counts, values)), strict=True)
            texts = self.words.texts
            new = sorted((-n, texts[v], v) for n, v in common if v in texts and v not in had)
            codes += [(column, v, text) for _, text, v in new[: max(0, _MOST_CODES - len(had))]]
        return codes

    def compact(self, held: Ints) -> Symbols | None:
        """Leave out columns of serial numbers, and then do as `Dictionary.compact` does."""
        dictionary, columns = self.dictionary, self.columns
        large = np.flatnonzero((dictionary.size > _SURE_SERIALS) & (dictionary.dropped_bits == 0))
        kinds = rules.derive(dictionary.entries, columns.flags, large)["kind"]
        for column in large[kinds == rules.IDENTIFIER].tolist():
            numbers = ~np.isnan(dictionary.values[dictionary.column(column)].view(np.float64))
            if numbers.sum() > _SURE_SERIALS:
                columns.leave_out({columns.names[column]: "identifier"})
        symbols = dictionary.compact(held, columns.having(IS_CATEGORY), columns.having(IS_OUT))
        dictionary.compacted_size = dictionary.size.copy()
        return symbols
