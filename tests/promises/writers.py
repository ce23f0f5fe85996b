"""Ways to write flat rows as a file or a frame. A new format is one more line in a table."""

import bz2
import csv
import gzip
import json
import lzma
from functools import partial

import pandas as pd
import polars as pl
import pyarrow
import pyarrow.parquet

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
}
"""By file name, what writes the rows to a path."""

COMPRESSIONS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
"""By suffix, what compresses a file's bytes."""

FRAMES = {
    "pandas": pd.DataFrame,
    "pandas with dicts": lambda rows: pd.DataFrame(map(nested, rows)),
    "pandas from arrow": lambda rows: arrow_table(rows).to_pandas(),
    "pandas nullable": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "polars": lambda rows: pl.from_arrow(arrow_table(rows)),
}
