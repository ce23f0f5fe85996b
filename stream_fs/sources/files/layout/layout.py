"""Where the table is among a sheet's or a file's first rows, and what its columns are called."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from stream_fs.cells.names import clean_text
from stream_fs.cells.numerals import decimal_mark, read_number
from stream_fs.cells.table import RawColumn, RawTable
from stream_fs.cells.times import shows_day_first
from stream_fs.cells.values import Rule
from stream_fs.model.errors import InputError
from stream_fs.sources.files.layout.fields import (
    Row,
    is_blank,
    is_marker,
    is_number,
    joined,
    number_in,
)
from stream_fs.sources.files.layout.header import column_names, distinct, numbered

log = logging.getLogger(__name__)

TOTALS = ("Total", "TOTAL", "total", "Totals", "Grand Total", "Grand total", "Sum")
SUMMARIES = TOTALS + tuple(
    spelling
    for word in (
        "Mean",
        "Average",
        "Median",
        "SD",
        "Std",
        "Min",
        "Max",
        "Minimum",
        "Maximum",
        "Count",
    )
    for spelling in (word, word.lower(), word.upper())
)
TITLE_ROWS = 50
_FEWEST_TO_COMPARE = 10
"""It takes this many records to tell that a row is unlike them."""
_FEWEST_LABELS = 2
_FEW_VALUES = 12
_MANY_SHORT_ROWS = 3
"""With this many short rows among the first, the writer is taken to leave off empty fields."""
_COMMA_IN_NUMBER = re.compile(r",\d")
_WITH_UNIT = re.compile(r"^[\d.,]+ [^\d\s]{1,8}$", re.MULTILINE)


@dataclass(frozen=True)
class Layout:
    start: int
    """How many rows come before the first record."""
    width: int
    columns: list[int]
    """The columns that have a name or a value."""
    names: list[str]
    header: Row
    sample: list[Row]
    """The first records."""
    comma_by_default: bool
    trimmed: bool
    """Whether the file's writer leaves off the empty fields at the end of a row."""
    labelled: bool
    """Whether the row before `start` describes the columns, as a survey's questions do."""

    def table(self, columns: Sequence[RawColumn], length: int, rejected: int = 0) -> RawTable:
        """The table of these columns, of which there are `width`."""
        return RawTable(
            self.names,
            [columns[column] for column in self.columns],
            length,
            decimal_commas=self.decimal_commas,
            day_first=self.day_first,
            rejected=rejected,
        )

    def table_of_rows(self, rows: Sequence[Row], rejected: int = 0) -> RawTable:
        return self.table(list(zip(*rows, strict=True)) or [()] * self.width, len(rows), rejected)

    def warn_of_units(self, rules: Sequence[Rule | str]) -> None:
        if not any(_WITH_UNIT.search(joined(row)) for row in self.sample[:3]):
            return
        for name, column, rule in zip(self.names, self.columns, rules, strict=True):
            if isinstance(rule, str) or rule.role is not None:
                continue
            texts = filter(_WITH_UNIT.match, {str(row[column]) for row in self.sample})
            words = [text for text in texts if read_number(text, unit=rule.unit) is None]
            if len(words) > _FEW_VALUES:
                log.warning(
                    "Column %r holds numbers with units, which are read as words. If the unit is "
                    'always the same, set the column\'s kind to "number".',
                    name,
                )

    def day_first(self, name: str) -> bool | None:
        column = self.columns[self.names.index(name)]
        return shows_day_first(str(row[column]) for row in self.sample)

    def fits(self, row: Row) -> bool:
        """Whether a row has all its fields. Unused columns at the end may come and go."""
        return len(row) == self.width or (
            len(row) > (1 if self.trimmed else self.columns[-1])
            and all(map(is_blank, row[self.width :]))
        )

    def is_filler(self, row: Row) -> bool:
        """Whether a row is no record: it is empty, repeats the header, or holds the totals."""
        first = row[0] if row else ""
        if first in TOTALS and self._holds_sums(row):
            return True
        if is_blank(first) and all(map(is_blank, row)):
            return True
        return row == self.header and not is_number(first)

    def is_summary(self, row: Row) -> bool:
        """Whether a row holds the columns' means or the like. `Average` can also be an answer."""
        if not row or row[0] not in SUMMARIES or not self._begins_with_digits:
            return False
        filled = [cell for cell in row[1:] if not is_marker(cell)]
        return bool(filled) and all(map(is_number, filled))

    @cached_property
    def _begins_with_digits(self) -> bool:
        """Whether the first column holds numbers, dates or identifiers, and no plain words."""
        firsts = [row[0] for row in self.sample if row[0] not in SUMMARIES]
        firsts = [str(cell) for cell in firsts if not is_marker(cell)]
        worded = sum(not any(map(str.isdecimal, cell)) for cell in firsts)
        return len(firsts) >= _FEWEST_TO_COMPARE * max(worded, 1)

    def _holds_sums(self, row: Row) -> bool:
        """Whether a `Total` row sums the others. `Total` can also be an answer, as in surgery."""
        records = self.sample[:-1]
        sums = {at: number_in(cell) for at, cell in enumerate(row) if at and not is_blank(cell)}
        if None in sums.values() or any(record[0] in TOTALS for record in records):
            return False
        return any(
            total and all(total > (number_in(record[at]) or 0) for record in records)
            for at, total in sums.items()
            if at < self.width
        )

    @cached_property
    def decimal_commas(self) -> set[str]:
        """Which columns have decimal commas. Where the numbers do not show, the others decide."""
        if not any(_COMMA_IN_NUMBER.search(joined(row)) for row in self.sample):
            return set()
        marks = [
            Counter(decimal_mark(clean_text(cell)) for cell in set(cells) if isinstance(cell, str))
            for cells in ([row[column] for row in self.sample] for column in self.columns)
        ]
        votes = [(count[","] > count["."]) - (count[","] < count["."]) for count in marks]
        usual = sum(votes) or (1 if self.comma_by_default else -1)
        if not any(votes) and any(count["?"] for count in marks):
            meaning = "a decimal mark" if usual > 0 else "marking thousands"
            log.warning(
                "Numbers like 1,234 could be read two ways. The comma is taken as %s.", meaning
            )
        return {name for name, own in zip(self.names, votes, strict=True) if (own or usual) > 0}


def find_layout(rows: Sequence[Row], *, header: bool, comma_by_default: bool = False) -> Layout:
    start = header_row(rows, header=header)
    titles = rows[start] if header else ()
    start += header
    lengths = Counter(len(row) for row in rows[start:] if not all(map(is_blank, row)))
    width = max(lengths, key=lambda n: (lengths[n], n == len(titles)), default=len(titles))
    short = sum(count for length, count in lengths.items() if 1 < length < len(titles))
    trimmed = short >= _MANY_SHORT_ROWS and len(lengths) > 1 and max(lengths) == len(titles)
    if trimmed:
        log.warning("Some rows are shorter than the header. Their last fields are taken as empty.")
        rows = [padded(row, len(titles)) if len(row) > 1 else row for row in rows]
    if trimmed or (abs(width - len(titles)) > 1 and len(titles) in lengths):
        width = len(titles)
    sample = [row for row in rows[start:] if len(row) == width and not all(map(is_blank, row))]
    if header and len(sample) > 1 and sample[0] is rows[start] and _holds_units(sample):
        start, sample = start + 1, sample[1:]
    labelled = header and bool(sample) and sample[0] is rows[start] and _holds_labels(sample)
    if labelled:
        start, sample = start + 1, sample[1:]
    names = column_names(titles, width, sample) if header else list(map(numbered, range(width)))
    columns = [column for column, name in enumerate(names) if name]
    names = distinct([names[column] for column in columns])
    return Layout(start, width, columns, names, titles, sample, comma_by_default, trimmed, labelled)


def header_row(rows: Sequence[Row], *, header: bool) -> int:
    """The index of the header: the first nearly full row. Titles and notes fill few cells."""
    filled = [len(row) - row.count("") for row in rows[:TITLE_ROWS]]
    if not any(filled):
        raise InputError("It holds no table.")
    used = [count for count in filled if count]
    fullest = sorted(used)[len(used) * 3 // 4]
    usual_length = Counter(len(row) for row in rows[:TITLE_ROWS] if row).most_common(1)[0][0]
    for index, (row, count) in enumerate(zip(rows, filled, strict=False)):
        if not count or (str(row[0]).startswith(("#", "```")) and len(row) != usual_length):
            continue
        if not header and len(row) == usual_length and count > 1:
            return index
        if count >= 0.75 * fullest or (count == fullest - 1 > 1 and _lacks_only_first(row, count)):
            return index
    return next(index for index, count in enumerate(filled) if count)


def _lacks_only_first(row: Row, filled: int) -> bool:
    """R and pandas give no title to the column of row names."""
    return filled == len(row) or (filled == len(row) - 1 and is_blank(row[0]))


def _holds_units(sample: list[Row]) -> bool:
    """Whether the first row has words above the columns of numbers, and nothing elsewhere."""
    first, rest = sample[0], sample[1:]
    worded = (column for column, cell in enumerate(first) if not is_marker(cell))
    return not all(map(is_marker, first)) and all(
        not is_number(first[column])
        and any(is_number(row[column]) for row in rest)
        and all(is_number(row[column]) or is_marker(row[column]) for row in rest)
        for column in worded
    )


def _holds_labels(sample: list[Row]) -> bool:
    """Whether the first row has different words above each column, even above those of numbers."""
    first, rest = sample[0], [row for row in sample[1:] if row[0] not in SUMMARIES]
    labels = {column: cell for column, cell in enumerate(first) if not is_blank(cell)}
    if len(rest) < _FEWEST_TO_COMPARE or len(set(labels.values())) < len(labels):
        return False
    if any(not isinstance(cell, str) or is_number(cell) for cell in labels.values()):
        return False
    above_numbers = 0
    for column, label in labels.items():
        below = {row[column] for row in rest}
        if label in below or is_marker(label):
            return False
        values = [cell for cell in below if not is_marker(cell)]
        above_numbers += bool(values) and all(map(is_number, values))
    return above_numbers >= _FEWEST_LABELS


def padded(row: Row, width: int) -> Row:
    return [*row, *[""] * (width - len(row))][:width]
