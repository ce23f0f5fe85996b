"""A sheet's merged cells, whose value is written only in the first of them."""

from typing import Any, NamedTuple

from stream_fs.sources.files.layout.layout import header_row


class Merge(NamedTuple):
    """Its first and last row, and its first and last column."""

    top: int
    bottom: int
    left: int
    right: int


def filled_down(rows: list[list[Any]], merges: list[Merge]) -> list[list[Any]]:
    """A merged value in each of its rows. It is not spread sideways, as titles and notes are."""
    filled = list(rows)
    for top, bottom, left, _ in merges:
        for at in range(top + 1, min(bottom + 1, len(rows))):
            if filled[at] is rows[at]:
                filled[at] = rows[at].copy()
            filled[at][left] = rows[top][left]
    return filled


def with_one_header_row(rows: list[list[Any]], merges: list[Merge]) -> list[list[Any]]:
    """Where names are merged over several rows, those rows become empty, but for the last.

    It gets the names: its own if there are groups above them, or else those of the first row,
    since what lies below them is units.
    """
    top = header_row(rows, header=True)
    in_header = [merge for merge in merges if merge.top == top]
    bottom = max((merge.bottom for merge in in_header), default=top)
    if not top < bottom < len(rows):
        return rows
    grouped = any(merge.left < merge.right for merge in in_header)
    empty = [[""] * len(rows[top])] * bottom
    return [*empty, rows[bottom if grouped else top], *rows[bottom + 1 :]]
