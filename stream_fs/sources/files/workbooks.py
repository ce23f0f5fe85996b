"""Excel and OpenDocument workbooks."""

import logging
from collections.abc import Iterator
from typing import IO, Any
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from stream_fs.cells.batch import Batch
from stream_fs.cells.limits import MAX_DOCUMENT_BYTES
from stream_fs.cells.names import clean_text
from stream_fs.model.errors import InputError
from stream_fs.model.settings import Reading
from stream_fs.sources.files.layout import TITLE_ROWS, find_layout
from stream_fs.sources.files.rows import read_rows, row_record
from stream_fs.sources.files.source import RowSource

log = logging.getLogger(__name__)

_HEAD_ROWS = 1_000
_MARKUP = 4
"""About how many times larger a sheet's XML is than the same table as text."""


class Workbook(RowSource):
    def __init__(self, name: str, file: IO[bytes], reading: Reading, *, header: bool) -> None:
        try:
            _refuse_if_huge(file)
            rows = _data_sheet(name, CalamineWorkbook.from_filelike(file), reading).to_python()
        except (CalamineError, BadZipFile):
            raise InputError(
                "It is not a workbook that can be opened: it is damaged, has a password, or is "
                "a zip archive that must be unpacked first."
            ) from None
        layout = self._layout = find_layout(rows[:_HEAD_ROWS], header=header)
        self._rules = layout.rules(reading)
        records = [row for row in rows[layout.start :] if not layout.is_filler(row)]
        super().__init__(name, records, layout.width)

    def read(self, count: int, wait: float | None) -> Batch:
        return read_rows(self._take(count), self._layout, self._rules)

    def records(self) -> Iterator[dict[str, Any]]:
        return (row_record(row, self._layout) for row in self._all)


def _refuse_if_huge(file: IO[bytes]) -> None:
    if is_zipfile(file):
        limit = _MARKUP * MAX_DOCUMENT_BYTES
        if sum(part.file_size for part in ZipFile(file).infolist()) > limit:
            raise InputError(f"A workbook may unpack to at most {limit >> 30} GiB. Save it as CSV.")
    file.seek(0)


def _data_sheet(name: str, workbook: CalamineWorkbook, reading: Reading) -> CalamineSheet:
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
        return any(clean_text(str(cell)) in reading.targets for cell in cells)

    sheets = list(filter(names_outcome, sheets)) or sheets
    chosen = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if sum(sheet.width > 1 and sheet.height > 1 for sheet in sheets) > 1:
        log.warning("%s has several tables. Only the largest, %r, is read.", name, chosen.name)
    return chosen
