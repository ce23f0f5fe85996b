"""Lists that are written in one cell: `["I10", "E11"]`, `{I10,E11}` or `I10;E11`."""

import ast
import re
from contextlib import suppress
from typing import Any, Literal, TypeAlias

Separated: TypeAlias = Literal["icd", "codes", "words"]
"""What may be the items of a list that has no brackets. Each allows more than the one before."""

_ITEM = r""" *("[^"\\]*"|'[^'\\]*'|-?(0|[1-9]\d*)(\.\d+)?) *"""
_LITERAL = re.compile(rf"\[({_ITEM}(,{_ITEM})*)?\]", re.ASCII)
_ELEMENT = re.compile(r' *(?:"((?:[^"\\]|\\.)*)"|([^\s{}",:\'\\]+)) *')
_ARRAY = re.compile(rf"\{{({_ELEMENT.pattern}(,{_ELEMENT.pattern})*)?\}}")
_ESCAPE = re.compile(r"\\(.)")
_SEPARATOR = re.compile(r"[;|,]")
_ICD_OR_ATC = re.compile(r"[A-Z]\d\d\.?[0-9A-Z]{0,4}")
_CODE = re.compile(r"[A-Za-z]{0,3}\d[\w.-]{1,17}")
_ONE_NUMBER = re.compile(r"\d+,\d{1,2}")
_MOST_WORDS = 4


def written_list(text: str, separated: Separated | None) -> tuple[Any, ...] | None:
    if text[:1] == "[":
        return _literal(text)
    if text[:1] == "{":
        return _array(text)
    if separated and (";" in text or "|" in text or "," in text):
        return _separated(text, separated)
    return None


def _literal(text: str) -> tuple[Any, ...] | None:
    """As JSON or Python writes a list. `[10,20]` is taken for one of R's intervals."""
    if _LITERAL.fullmatch(text):
        with suppress(SyntaxError, ValueError):
            items = tuple(ast.literal_eval(text))
            numbers = not any(isinstance(item, str) for item in items)
            return None if numbers and len(items) == 2 and items[0] < items[1] else items
    return None


def _array(text: str) -> tuple[str, ...] | None:
    """As PostgreSQL writes an array."""
    if not _ARRAY.fullmatch(text):
        return None
    return tuple(bare or _ESCAPE.sub(r"\1", quoted) for quoted, bare in _ELEMENT.findall(text))


def _separated(text: str, separated: Separated) -> tuple[str, ...] | None:
    """Commas part only codes, since they also occur inside names and numbers."""
    items = _items(_SEPARATOR.split(text))
    code = _ICD_OR_ATC if separated == "icd" else _CODE
    if items and all(map(code.fullmatch, items)) and not _ONE_NUMBER.fullmatch(text):
        return items
    if separated == "words" and (";" in text or "|" in text):
        items = _items(text.replace("|", ";").split(";"))
        return items if all(item.count(" ") < _MOST_WORDS for item in items) else None
    return None


def _items(parts: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, parts))))
