"""Nested objects become dotted names."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from stream_fs.cells.limits import MAX_NAME_LENGTH, MAX_NESTING, Unreadable
from stream_fs.cells.names import clean_text
from stream_fs.cells.values import UNAVAILABLE

NESTED = frozenset((dict, OrderedDict, defaultdict, list, tuple))
TOO_DEEP = f"nested more than {MAX_NESTING} levels deep"


def field_name(key: object) -> str:
    name = clean_text(key.decode(errors="replace") if isinstance(key, bytes) else str(key))
    if len(name) > MAX_NAME_LENGTH:
        raise Unreadable(f"a field's name is longer than {MAX_NAME_LENGTH:,} characters")
    return name


def flattened(record: Mapping[Any, Any], prefix: str = "", depth: int = 1) -> dict[str, Any]:
    """A record with no object inside it, and with each list as a tuple of plain values.

    A list of objects gives one list for each of their fields:

    >>> flattened({"bp": {"high": 120}, "dx": [{"code": "I10"}, {"code": "E11"}]})
    {'bp.high': 120, 'dx.code': ('I10', 'E11')}
    """
    if depth > MAX_NESTING:
        raise Unreadable(TOO_DEEP)
    flat: dict[str, Any] = {}
    for key, value in record.items():
        name = prefix + (key if type(key) is str else field_name(key))
        if type(value) not in NESTED:
            flat[name] = value
        elif not isinstance(value, dict):
            lists: dict[str, list[Any]] = {}
            _gather(value, field_name(name), depth + 1, lists)
            flat.update({field: tuple(items) for field, items in lists.items()} or {name: ()})
        elif UNAVAILABLE[0] not in value:
            flat.update(flattened(value, f"{field_name(name)}.", depth + 1))
    return flat


def spread(name: str, values: Iterable[Any], fields: Iterable[str] = ()) -> dict[str, list[Any]]:
    """A column of objects as a column for each field: for `fields`, or else for those it has."""
    rows = [flattened({name: value}) for value in values]
    fields = list(fields) or dict.fromkeys(field for row in rows for field in row if field != name)
    # A null, or an empty list, stands for every field that it could hold.
    return {field: [row.get(field, row.get(name)) for row in rows] for field in fields or [name]}


def _gather(items: Any, name: str, depth: int, lists: dict[str, list[Any]]) -> None:
    if depth > MAX_NESTING:
        raise Unreadable(TOO_DEEP)
    for item in items:
        if type(item) not in NESTED:
            lists.setdefault(name, []).append(item)
        elif not isinstance(item, dict):
            _gather(item, name, depth + 1, lists)
        else:
            for field, value in flattened(item, f"{name}.", depth + 1).items():
                lists.setdefault(field, []).extend(value if type(value) is tuple else (value,))
