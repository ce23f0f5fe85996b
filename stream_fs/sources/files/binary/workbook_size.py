"""Refuses a small workbook that would take gigabytes to open, before it is opened."""

import re
from functools import partial
from typing import IO
from zipfile import ZipFile, ZipInfo, is_zipfile

from stream_fs.cells.limits import MAX_DOCUMENT_BYTES
from stream_fs.model.errors import InputError
from stream_fs.sources.files.open_file import refuse_if_inflated

_MARKUP = 4
"""About how many times larger a sheet's XML is than the same table as text."""
_MODEST_CELLS = 4_000_000
_CELLS_PER_VALUE = 200
_DIMENSION = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,7})"')
_CELL_WITH_VALUE = re.compile(rb'c r="([A-Z]{1,3})(\d{1,7})"[^>/]*>')


def refuse_if_huge(content: IO[bytes]) -> None:
    if is_zipfile(content):
        archive, limit = ZipFile(content), _MARKUP * MAX_DOCUMENT_BYTES
        parts = archive.infolist()
        if (unpacked := sum(part.file_size for part in parts)) > limit:
            raise InputError(f"A workbook may unpack to at most {limit >> 30} GiB. Save it as CSV.")
        refuse_if_inflated(sum(part.compress_size for part in parts), unpacked)
        for part in parts:
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part.filename):
                _refuse_if_scattered(archive, part)


def _refuse_if_scattered(archive: ZipFile, sheet: ZipInfo) -> None:
    """calamine makes room for every cell up to the farthest value, however few are filled."""
    stated = _DIMENSION.search(archive.open(sheet).read(4096))
    if stated and _area(stated[1], int(stated[2])) <= max(_MODEST_CELLS, sheet.file_size // 10):
        return
    # The stated size also counts cells that are only formatted, which cost nothing.
    columns, last_row, values = {b"A"}, 0, 0
    for block in iter(partial(archive.open(sheet).read, 1 << 22), b""):
        cells = _CELL_WITH_VALUE.findall(block)
        columns.update(column for column, _ in cells)
        last_row, values = int(cells[-1][1]) if cells else last_row, values + len(cells)
    last_column = max(columns, key=lambda letters: (len(letters), letters))
    if _area(last_column, last_row) > max(_MODEST_CELLS, _CELLS_PER_VALUE * values):
        raise InputError(
            f"A sheet reaches column {last_column.decode()} and row {last_row}, but is nearly "
            "empty. Delete the stray cells there, or save the table as CSV."
        )


def _area(column: bytes, row: int) -> int:
    """The number of cells from A1 to this one."""
    return row * sum((letter - ord("A") + 1) * 26**at for at, letter in enumerate(column[::-1]))
