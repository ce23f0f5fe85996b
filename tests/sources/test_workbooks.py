"""Workbooks: their sheets, merged cells and stray cells."""

from datetime import date
from zipfile import ZipFile

import pytest
import xlsxwriter

from stream_fs.model.errors import InputError
from tests.batches import TIMESTAMP, file_records


@pytest.fixture
def book(tmp_path):
    return xlsxwriter.Workbook(tmp_path / "book.xlsx")


def read(book, **settings):
    if not book.fileclosed:
        book.close()
    return file_records(book.filename, **settings)


def add_sheet(book, cells, name=None):
    """`cells` maps a range to its merged value, or a cell to the row that starts there."""
    sheet = book.add_worksheet(name)
    for place, value in cells.items():
        if ":" in place:
            sheet.merge_range(place, value)
        else:
            sheet.write_row(place, value)
    return sheet


def test_a_workbook_with_notes_a_title_and_typed_cells(book):
    book.add_worksheet("Notes").write_column(0, 0, ["A long note"] * 99)
    sheet = add_sheet(book, {"B2": ["Ward report"], "B4": ["seen", 2024, "lab", "y"]})
    sheet.write_datetime(4, 1, date(2024, 3, 1), book.add_format({"num_format": "d/m/yy"}))
    sheet.write_row(4, 2, [True, "5 %", "yes"])
    sheet.write_formula(6, 3, "=1/0", value="#DIV/0!")
    sheet.write(6, 4, "no")
    assert read(book, targets=("y",)) == [
        {"seen": TIMESTAMP, "2024": 1, "lab": 5, "y": "yes"},
        {"seen": None, "2024": None, "lab": None, "y": "no"},
    ]


NAMES = ["arm", "high", "low", "y"]
HEADERS = {
    "plain": {"B5": NAMES},
    "a merged title": {"B2:E3": "Trial", "B5": NAMES},
    "groups above the names": {"C4:D4": "Pressure", "B5": NAMES},
    "names beside a group": {"B4:B5": "arm", "C4:D4": "Pressure", "C5": NAMES[1:3], "E4:E5": "y"},
    "names beside units": {"B4:B5": "arm", "C4": NAMES[1:3], "C5": ["mmHg"] * 2, "E4:E5": "y"},
    "tall names": {
        f"{column}4:{column}5": name for column, name in zip("BCDE", NAMES, strict=True)
    },
}


@pytest.mark.parametrize("header", HEADERS)
def test_a_merged_value_is_in_each_of_its_rows(book, header):
    body = {"B6:B7": "drug", "C6": [120, 80, 1], "C7": [130, 85, 0], "C8": [140, 90, 1]}
    add_sheet(book, HEADERS[header] | body | {"B9": ["placebo", 150, 95, 0]})
    assert read(book) == [
        {"arm": "drug", "high": 120, "low": 80, "y": 1},
        {"arm": "drug", "high": 130, "low": 85, "y": 0},
        {"arm": None, "high": 140, "low": 90, "y": 1},
        {"arm": "placebo", "high": 150, "low": 95, "y": 0},
    ]


def test_merged_cells_in_opendocument(tmp_path):
    def row(*cells):
        """A row that begins in the third column. None is a cell that a merged one covers."""
        written = (
            f'<table:table-cell office:value-type="string" table:number-rows-spanned="{len(cell)}">'
            f"<text:p>{cell[0]}</text:p></table:table-cell>"
            if cell
            else "<table:covered-table-cell/>"
            for cell in cells
        )
        margin = '<table:table-cell table:number-columns-repeated="2"/>'
        return f"<table:table-row>{margin}{''.join(written)}</table:table-row>"

    gap = '<table:table-row table:number-rows-repeated="3"><table:table-cell/></table:table-row>'
    head = gap + row(["arm"], ["y"])
    sheets = {
        "Other": head + row(["drug"] * 3, [1]),
        "Trial": head + row(["drug"] * 2, [1]) + row(None, [0]) + row([""], [1]),
    }
    tables = "".join(f'<table:table table:name="{n}">{t}</table:table>' for n, t in sheets.items())
    prefixes = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with ZipFile(path := tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {prefixes}><office:body><office:spreadsheet>{tables}"
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert [record["arm"] for record in file_records(path, sheet="Trial")] == ["drug", "drug", None]


def test_a_record_that_is_two_rows_tall_counts_once(book):
    add_sheet(book, {"A1": ["a", "y"], "A2:A3": 5, "B2:B3": 1, "A4": [6, 0]})
    assert read(book) == [{"a": 5, "y": 1}, {"a": 6, "y": 0}]


def test_choosing_a_sheet(book, caplog):
    for name, rows in (("Small", 1), ("Large", 3), ("1", 2)):
        add_sheet(book, {"A1": ["a", "y"]} | {f"A{n + 2}": [n, 1] for n in range(rows)}, name)
    assert [len(read(book, sheet=sheet)) for sheet in ("Small", "small", "2", "1")] == [1, 1, 3, 2]
    assert not caplog.records
    assert len(read(book, targets=("y",))) == 3
    assert "'Small', 'Large', '1'" in caplog.text and "--sheet" in caplog.text
    with pytest.raises(InputError, match=r"--sheet '4' is not.*1 'Small', 2 'Large', 3 '1'"):
        read(book, sheet="4")


@pytest.mark.parametrize(("column", "row"), [("XFD", 5000), ("XFD", 1048576), ("Z", 1000000)])
def test_a_far_stray_cell_is_refused_by_its_place(book, column, row):
    add_sheet(book, {"A1": ["a", "y"], "A2": [1, 1], f"{column}{row}": ["x"]})
    with pytest.raises(InputError, match=f"column {column} and row {row}"):
        read(book)


def test_a_far_cell_that_is_only_formatted_does_no_harm(book):
    sheet = add_sheet(book, {"A1": ["a", "y"], "A2": [1, 1]})
    sheet.write_blank("XFD5000", None, book.add_format({"bold": True}))
    assert read(book) == [{"a": 1, "y": 1}]
