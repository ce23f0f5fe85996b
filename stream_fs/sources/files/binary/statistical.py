"""The data files of SPSS, Stata and SAS, with their value labels and declared missing codes."""

from collections.abc import Iterator
from functools import partial
from typing import IO, Any

from stream_fs.cells.names import clean_text
from stream_fs.cells.table import RawTable
from stream_fs.cells.values import spell
from stream_fs.model.errors import InputError
from stream_fs.model.names import matched
from stream_fs.model.settings import Column, Reading
from stream_fs.sources.files.open_file import OpenFile, Rows
from stream_fs.sources.files.text.encodings import ASK_FOR_ENCODING
from stream_fs.sources.files.windowed import Windowed

_WINDOW_CELLS = 1 << 22


def _tables(kind: str, file: OpenFile, content: IO[bytes]) -> Iterator[RawTable]:
    read = partial(_read, kind, content, file.reading.encoding)
    _, about = read(metadataonly=True)
    names, length = about.column_names, about.number_rows
    if not names:
        raise InputError("It holds no table.")
    if not length or length < 0:  # Not every format states it.
        length = len(read(usecols=names[:1])[0][names[0]])

    def load(start: int, count: int) -> list[tuple[Any, ...]]:
        return list(zip(*read(row_offset=start, row_limit=count)[0].values(), strict=True))

    labels = [_labels(n, about.variable_value_labels.get(n, {}), file.reading) for n in names]
    rows = Rows(Windowed(length, _WINDOW_CELLS // len(names), load), len(names))
    for records in file.slices(rows):
        columns = [
            list(map(label_of.get, values, values)) if label_of else values
            for label_of, values in zip(labels, zip(*records, strict=True), strict=True)
        ]
        yield RawTable(list(map(clean_text, names)), columns, len(records))


sav_tables = partial(_tables, "sav")
por_tables = partial(_tables, "por")
dta_tables = partial(_tables, "dta")
sas7bdat_tables = partial(_tables, "sas7bdat")
xport_tables = partial(_tables, "xport")


def _read(kind: str, content: IO[bytes], encoding: str | None, **options: Any) -> Any:
    """The columns by name, with None for a declared missing code, and the file's metadata."""
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            "It is an SPSS, Stata or SAS file, which needs: pip install 'stream-fs[stats]'"
        ) from None
    if encoding and kind != "por":
        options["encoding"] = encoding
    content.seek(0)
    try:
        return getattr(pyreadstat, f"read_{kind}")(content, output_format="dict", **options)
    except UnicodeError:
        raise InputError(f"Its text is not UTF-8, so {ASK_FOR_ENCODING}.") from None
    except OverflowError:
        raise InputError("It holds a date outside the years 1 to 9999.") from None
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        hint = f" If it is whole, {ASK_FOR_ENCODING}." * ("encoding" in str(error))
        raise InputError(f"This SPSS, Stata or SAS file cannot be read: {error}.{hint}") from None


def _labels(name: str, labels: dict[Any, str], reading: Reading) -> dict[Any, str]:
    """The labels that replace their codes. A value without one stays a number.

    A code that a setting names is kept, so that `--positive 1` works as `--positive Dead` does.
    """
    name = matched([name], reading.named_columns)[0]
    column = reading.columns.get(name, Column())
    if name in (reading.key, reading.time_column) or column.kind == "number" or column.cuts:
        return {}
    positive = (column.positive or reading.positive) if name in reading.targets else ()
    named = set(map(spell, (*positive, *(column.missing or ()))))
    return {code: text for code, text in labels.items() if text and spell(code) not in named}
