"""The merged cells of an OpenDocument sheet, which calamine does not report."""

from collections.abc import Iterator
from typing import IO
from xml.etree.ElementTree import Element, ParseError, iterparse
from zipfile import ZipFile, is_zipfile

from stream_fs.model.errors import InputError

Range = tuple[tuple[int, int], tuple[int, int]]
"""The row and column of the first cell, and those of the last."""

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def merged_ranges(content: IO[bytes], sheet: str) -> list[Range]:
    """Empty for a workbook of any other format."""
    if not is_zipfile(content) or "content.xml" not in (archive := ZipFile(content)).namelist():
        return []
    ranges, top = [], 0
    try:
        for row in _rows(archive.open("content.xml"), sheet):
            left = 0
            for cell in row:
                height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
                if height > 1 or width > 1:
                    ranges.append(((top, left), (top + height - 1, left + width - 1)))
                left += _count(cell, "columns-repeated")
            top += _count(row, "rows-repeated")
    except (ParseError, ValueError):
        raise InputError("It is an OpenDocument workbook that is damaged.") from None
    return ranges


def _rows(xml: IO[bytes], sheet: str) -> Iterator[Element]:
    name = None
    for event, element in iterparse(xml, ("start", "end")):
        if event == "start" and element.tag == f"{_TABLE}table":
            name = element.get(f"{_TABLE}name")
        elif event == "end" and element.tag == f"{_TABLE}table-row":
            if name == sheet:
                yield element
            element.clear()


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))
