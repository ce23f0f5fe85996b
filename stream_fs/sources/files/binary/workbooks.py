"""Excel and OpenDocument workbooks."""

import logging
from collections.abc import Iterator
from typing import IO
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from stream_fs.cells.limits import MAX_DOCUMENT_BYTES
from stream_fs.cells.names import clean_text
from stream_fs.cells.rules import table_rules
from stream_fs.cells.table import RawTable
from stream_fs.model.errors import InputError
from stream_fs.sources.files.layout.layout import TITLE_ROWS, find_layout
from stream_fs.sources.files.open_file import OpenFile, Rows
from stream_fs.sources.files.text.lines import HEAD_LINES

log = logging.getLogger(__name__)

_MARKUP = 4
"""About how many times larger a sheet's XML is than the same table as text."""


def workbook_tables(file: OpenFile, content: IO[bytes]) -> Iterator[RawTable]:
    try:
        _refuse_if_huge(content)
        rows = _data_sheet(file, CalamineWorkbook.from_filelike(content)).to_python()
    except (CalamineError, BadZipFile):
        raise InputError(
            "It is not a workbook that can be opened: it is damaged, has a password, or is "
            "a zip archive that must be unpacked first."
        ) from None
    layout = find_layout(rows[:HEAD_LINES], header=file.header)
    layout.warn_of_units(table_rules(layout.names, file.reading))
    records = [row for row in rows[layout.start :] if not layout.is_filler(row)]
    return map(layout.table_of_rows, file.slices(Rows(records, layout.width)))


def _refuse_if_huge(file: IO[bytes]) -> None:
    if is_zipfile(file):
        limit = _MARKUP * MAX_DOCUMENT_BYTES
        if sum(part.file_size for part in ZipFile(file).infolist()) > limit:
            raise InputError(f"A workbook may unpack to at most {limit >> 30} GiB. Save it as CSV.")
    file.seek(0)


def _data_sheet(file: OpenFile, workbook: CalamineWorkbook) -> CalamineSheet:
    """The largest sheet, among those that name an outcome if any does."""
    sheets = [
        workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if not sheets:
        raise InputError("It holds no table.")

    def names_outcome(sheet: CalamineSheet) -> bool:
        cells = (cell for row in sheet.to_python(nrows=TITLE_ROWS) for cell in row)
        return any(clean_text(str(cell)) in file.reading.targets for cell in cells)

    sheets = list(filter(names_outcome, sheets)) or sheets
    chosen = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if sum(sheet.width > 1 and sheet.height > 1 for sheet in sheets) > 1:
        log.warning("%s has several tables. Only the largest, %r, is read.", file.name, chosen.name)
    return chosen
