"""Formats that are known and not read, so that a refusal can name them."""

import re

from stream_fs.model.errors import InputError

_BEGINNINGS = {
    "an ARFF file": rb"(?:%[^\n]*\n|\s)*+@(?i:relation)\s",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file|# Created by Octave",
    "an R data file": rb"RD[XAB][23]\n|[XB]\n\x00\x00\x00[\x02\x03]|A\n[23]\n\d{6}\n",
    "an HDF5 or NetCDF file": rb"\x89HDF|CDF[\x01\x02\x05]",
    "an Arrow or Feather file": rb"ARROW1\x00|FEA1\x00|\xff\xff\xff\xff",
    "an Avro file": rb"Obj\x01",
    "an ORC file": rb"ORC[\x00-\x08\x11]",
    "a NumPy file or a pickle": rb"\x93NUMPY|\x80[\x04\x05]\x95",
    "a database": rb"SQLite format 3|.{8}DUCK[\x00\x40]|....Standard (Jet|ACE) DB|PGDMP\x01",
    "a SAS catalog or CPORT file": rb"\x00{12}\xc2\xea\x81\x63|\*\*COMPRESSED\*\*",
    "a PDF document": rb"%PDF-",
    "an RTF document": rb"\{\\rtf",
    "XML or HTML": rb"\s*<(\?xml|!(?i:doctype)|!--|(?i:html|table)[\s>]|\w+( [^>]*)?>\s*<)",
    "an HL7 message": rb"[MFB][SH][HS]\|\^~",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|.{128}DICM\x02",
    "a tar, 7z, RAR, Zstandard or LZ4 archive": (
        rb".{257}ustar[ \x00]|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18"
    ),
}


def not_read(what: str) -> InputError:
    return InputError(
        f"It is {what}, a format that is not read. Save the table as CSV, JSON Lines or Parquet."
    )


def refuse_if_known(start: bytes) -> None:
    for what, pattern in _BEGINNINGS.items():
        if re.match(pattern, start, re.DOTALL):
            raise not_read(what)
