"""A zip archive: a workbook, another office document, or a table that was packed."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo

from stream_fs.cells.table import RawTable
from stream_fs.model.errors import InputError
from stream_fs.sources.files.formats import read_tables
from stream_fs.sources.files.open_file import OpenFile
from stream_fs.sources.files.unread import not_read

_HIDDEN = re.compile(r"(^|/)(\.[^./]|__MACOSX/|~\$|thumbs\.db$|desktop\.ini$)|/$", re.IGNORECASE)
_DOCUMENTATION = re.compile(
    r"(readme|licen[cs]e|sha\d+sums)\b.*|.*\.(md|pdf|docx?|rtf|html?|png|jpe?g|names)",
    re.IGNORECASE,
)
_MOST_LISTED = 10


def zip_tables(file: OpenFile, content: IO[bytes]) -> Iterator[RawTable]:
    try:
        archive = ZipFile(content)
        if _is_workbook(archive):
            from stream_fs.sources.files.binary.workbooks import workbook_tables

            yield from workbook_tables(file, content)
        elif file.member:
            raise not_read("a zip archive inside another")
        else:
            member = _only_table(archive)
            file.member = member.filename
            yield from read_tables(file, _opened(archive, member), live=False)
    except BadZipFile:
        raise InputError(
            "It is a workbook or a zip archive that is damaged or cut short."
        ) from None


def _is_workbook(archive: ZipFile) -> bool:
    names = archive.namelist()
    if "content.xml" in names and "mimetype" in names:
        if b"spreadsheet" in archive.open("mimetype").read(100):
            return True
    elif any(name.lower().startswith(("xl/workbook.", "xl\\workbook.")) for name in names):
        return True
    elif "[Content_Types].xml" not in names:
        return False
    raise not_read("a Word or other office document")


def _only_table(archive: ZipFile) -> ZipInfo:
    tables = [
        member
        for member in archive.infolist()
        if not _HIDDEN.search(member.filename)
        and not _DOCUMENTATION.fullmatch(PurePosixPath(member.filename).name)
    ]
    if not tables:
        raise InputError("It is a zip archive that holds no table.")
    if len(tables) > 1:
        names = ", ".join(member.filename for member in tables[:_MOST_LISTED])
        raise InputError(
            f"It is a zip archive of {len(tables):,} files: {names}"
            f"{' and more' * (len(tables) > _MOST_LISTED)}. Unpack it, and name those to read."
        )
    return tables[0]


def _opened(archive: ZipFile, member: ZipInfo) -> IO[bytes]:
    try:
        return archive.open(member)
    except RuntimeError:
        raise InputError(
            "It is a zip archive with a password, or with a compression that is not read. "
            "Unpack it first."
        ) from None
