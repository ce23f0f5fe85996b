"""Ways to write flat rows as a file or a frame. A new format is one more line in a table."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from functools import partial

import pandas as pd
import polars as pl
import pyarrow
import pyarrow.parquet
import pyreadstat

from tests.promises.tables import nested


def lists_as_text(rows):
    """For formats whose cells cannot hold a list."""
    return [{k: json.dumps(v) if isinstance(v, list) else v for k, v in r.items()} for r in rows]


def flat_frame(rows):
    return pd.DataFrame(lists_as_text(rows))


def arrow_table(rows):
    return pyarrow.Table.from_pylist([nested(row) for row in rows])


def _delimited(path, rows, delimiter, encoding="utf-8"):
    with path.open("w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(lists_as_text(rows))


def _json_lines(path, rows):
    path.write_text("".join(json.dumps(nested(row)) + "\n" for row in rows))


def _json_without_nulls(path, rows):
    _json_lines(path, [{k: v for k, v in row.items() if v is not None} for row in rows])


def _with_plain_names(write, path, rows):
    """Stata and SAS allow no dot in a name, so the dots are put back in the written file."""
    write(flat_frame(rows).rename(columns=lambda name: name.replace(".", "_")), path)
    content = path.read_bytes()
    for name in rows[0]:
        content = content.replace(name.replace(".", "_").encode(), name.encode())
    path.write_bytes(content)


def _labelled_sav(path, rows):
    """Each word as a code with a label, and each gap as a declared missing code."""
    frame, labels = flat_frame(rows), {}
    for name in frame.select_dtypes(exclude="number"):
        frame[name], words = frame[name].factorize()
        labels[name] = {-1: "not asked", **dict(enumerate(words))}
    missing = {name: [-1] for name in labels}
    pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges=missing)


def _zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("stays", content)
    return packed.getvalue()


FILES = {
    "commas.csv": partial(_delimited, delimiter=","),
    "semicolons.csv": partial(_delimited, delimiter=";"),
    "tabs.tsv": partial(_delimited, delimiter="\t"),
    "utf-16.tsv": partial(_delimited, delimiter="\t", encoding="utf-16"),
    "lines.jsonl": _json_lines,
    "without-nulls.jsonl": _json_without_nulls,
    "list.json": lambda path, rows: path.write_text(json.dumps(list(map(nested, rows)))),
    "object.json": lambda path, rows: path.write_text(json.dumps({"stays": rows})),
    "columns.json": lambda path, rows: pd.DataFrame(rows).to_json(path),
    "split.json": lambda path, rows: pd.DataFrame(rows).to_json(path, orient="split"),
    "nested.parquet": lambda path, rows: pyarrow.parquet.write_table(arrow_table(rows), path),
    "workbook.xlsx": lambda path, rows: flat_frame(rows).to_excel(path, index=False),
    "spss.sav": lambda path, rows: pyreadstat.write_sav(flat_frame(rows), path),
    "spss.zsav": lambda path, rows: pyreadstat.write_sav(flat_frame(rows), path, compress=True),
    "labelled.sav": _labelled_sav,
    "stata.dta": partial(_with_plain_names, pyreadstat.write_dta),
    "sas.xpt": partial(_with_plain_names, pyreadstat.write_xport),
}
"""By file name, what writes the rows to a path."""

COMPRESSIONS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zip": _zipped}
"""By suffix, what compresses a file's bytes."""

FRAMES = {
    "pandas": pd.DataFrame,
    "pandas with dicts": lambda rows: pd.DataFrame(map(nested, rows)),
    "pandas from arrow": lambda rows: arrow_table(rows).to_pandas(),
    "pandas nullable": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "polars": lambda rows: pl.from_arrow(arrow_table(rows)),
}
