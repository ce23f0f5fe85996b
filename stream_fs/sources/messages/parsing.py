"""The bytes of one JSON or msgpack message become Python values."""

import json
from typing import Any

import msgpack
import orjson

from stream_fs.cells.limits import Unreadable
from stream_fs.sources.nesting import TOO_DEEP

NOT_UTF8 = "not valid UTF-8"
MSGPACK_STARTS = frozenset((*range(0x80, 0xA0), *range(0xDC, 0xE0)))
"""The first bytes of a msgpack map or array. No UTF-8 JSON begins with one."""


def parse_json(data: bytes) -> Any:
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        pass
    # orjson refuses the NaN that Python writes, and the byte-order mark that Windows does.
    try:
        return json.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise Unreadable(NOT_UTF8) from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}" if error.lineno > 1 else None
        raise Unreadable(f"not valid JSON at {place or f'character {error.colno}'}") from None
    except RecursionError:
        raise Unreadable(TOO_DEEP) from None
    except ValueError:
        raise Unreadable("a number has too many digits") from None


def parse_msgpack(data: bytes) -> Any:
    try:
        return msgpack.unpackb(data, timestamp=3, ext_hook=_refuse_extension)
    except Unreadable:
        raise
    except msgpack.StackError:
        raise Unreadable(TOO_DEEP) from None
    except (ValueError, TypeError, OverflowError, msgpack.UnpackException):
        raise Unreadable("not valid msgpack") from None


def _refuse_extension(code: int, data: bytes) -> None:
    raise Unreadable("a msgpack extension type other than a timestamp")
