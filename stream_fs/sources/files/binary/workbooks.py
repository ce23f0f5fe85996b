"""Excel and OpenDocument workbooks."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import IO
from zipfile import ZipFile, is_zipfile

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
)

from stream_fs.cells.names import clean_text
from stream_fs.cells.rules import table_rules
from stream_fs.cells.table import RawTable
from stream_fs.model.errors import InputError
from stream_fs.sources.files.binary.opendocument import merged_ranges
from stream_fs.sources.files.binary.workbook_size import refuse_if_huge
from stream_fs.sources.files.layout.layout import TITLE_ROWS, find_layout
from stream_fs.sources.files.layout.merges import Merge, filled_down, with_one_header_row
from stream_fs.sources.files.open_file import OpenFile, Rows, rows_as_bytes
from stream_fs.sources.files.text.lines import HEAD_LINES

log = logging.getLogger(__name__)


def workbook_tables(file: OpenFile, content: IO[bytes]) -> Iterator[RawTable]:
    refuse_if_huge(content)
    merged = _may_have_merges(content)
    content.seek(0)
    try:
        sheet = _data_sheet(file, CalamineWorkbook.from_filelike(content), merged)
    except CalamineError:
        raise InputError(
            "It is not a workbook that can be opened: it is damaged, has a password, or is "
            "another kind of office document, a format that is not read."
        ) from None
    written, merges = sheet.to_python(), _merges(sheet, content) if merged else []
    rows = filled_down(written, merges)
    head = with_one_header_row(rows[:HEAD_LINES], merges) if file.header else rows[:HEAD_LINES]
    layout = find_layout(head, header=file.header)
    layout.warn_of_units(table_rules(layout.names, file.reading))

    # A stored position counts and sums the rows as written, labels and summaries among them.
    def as_bytes(places: list[int]) -> bytes:
        return rows_as_bytes(written[at] for at in places)

    body = range(layout.start - layout.labelled, len(rows))
    counted = [at for at in body if not layout.is_filler(written[at])]
    for places in file.slices(Rows(counted, layout.width, as_bytes)):
        records = (rows[at] for at in places if at >= layout.start)
        yield layout.table_of_rows([row for row in records if not layout.is_summary(row)])


def _may_have_merges(content: IO[bytes]) -> bool:
    """Finding them takes a second parse of the sheet's XML, and a search is far quicker."""
    archive = ZipFile(content) if is_zipfile(content) else None
    if archive is None or not {"xl/workbook.xml", "content.xml"} & set(archive.namelist()):
        return True
    parts = map(archive.open, archive.infolist())
    blocks = (block for part in parts for block in iter(partial(part.read, 1 << 20), b""))
    return any(b"mergeCell" in block or b"-spanned" in block for block in blocks)


def _merges(sheet: CalamineSheet, content: IO[bytes]) -> list[Merge]:
    """Counted from the first row and column that hold anything, as the sheet's rows are."""
    try:
        ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        ranges = merged_ranges(content, sheet.name)
    row, column = sheet.start or (0, 0)
    return [
        Merge(top - row, bottom - row, left - column, right - column)
        for (top, left), (bottom, right) in ranges
        if 0 <= top - row < sheet.height and 0 <= left - column < sheet.width
    ]


def _data_sheet(file: OpenFile, workbook: CalamineWorkbook, merged: bool) -> CalamineSheet:
    """The sheet asked for, or else the largest, among those that name an outcome if any does."""
    names = [each.name for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if not names:
        raise InputError("It holds no table.")
    if file.reading.sheet is not None:
        names = [_sheet_name(file.reading.sheet, names)]
    sheets = [_sheet(workbook, name, merged) for name in names]

    def names_outcome(sheet: CalamineSheet) -> bool:
        cells = (cell for row in sheet.to_python(nrows=TITLE_ROWS) for cell in row)
        return file.reading.has_target_among(clean_text(str(cell)) for cell in cells)

    sheets = list(filter(names_outcome, sheets)) or sheets
    chosen = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if len(tables := [sheet.name for sheet in sheets if sheet.width > 1 and sheet.height > 1]) > 1:
        log.warning(
            "%s has several tables: %s. Only the largest, %r, is read. Choose with --sheet.",
            *(file.name, ", ".join(map(repr, tables)), chosen.name),
        )
    return chosen


def _sheet(workbook: CalamineWorkbook, name: str, merged: bool) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=merged)
    except MergedCellsNotSupported:
        return workbook.get_sheet_by_name(name)


def _sheet_name(wanted: str, names: list[str]) -> str:
    """A name comes before a number, since a sheet may be called 2 or 2024."""
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    by_name = {name.strip().casefold(): name for name in names}
    if found := (by_number | by_name).get(wanted.strip().casefold()):
        return found
    listed = ", ".join(f"{number} {name!r}" for number, name in by_number.items())
    raise InputError(f"--sheet {wanted!r} is not one of its sheets, which are: {listed}.")
