"""Amounts as people write them: `50000`, `90d`, `512MB`."""

import re
from datetime import timedelta

from stream_fs.model.errors import SettingsError

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_BYTES = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


def records_or_span(text: str, option: str) -> int | timedelta:
    if re.fullmatch(r"\d[\d_]{0,17}", text):
        return int(text.replace("_", ""))
    if span := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([wdhms])", text):
        return timedelta(seconds=float(span[1]) * _SECONDS[span[2]])
    raise SettingsError(
        f"{option} takes a number of records, as in 50000, or a span of time, as in 30s, 10m "
        "(minutes), 12h, 90d or 4w."
    )


def spell(amount: int | timedelta) -> int | str:
    """The inverse of `records_or_span`."""
    if isinstance(amount, int):
        return amount
    seconds = amount.total_seconds()
    unit = next((unit for unit in "dhm" if seconds % _SECONDS[unit] == 0), "s")
    return f"{seconds / _SECONDS[unit]:.12g}{unit}"


def size(text: str, option: str) -> int:
    if amount := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(?:([kmgt])i?)?b?", text.lower()):
        return int(float(amount[1]) * _BYTES[amount[2] or ""])
    raise SettingsError(f"{option} takes a size, as in 512MB or 2GB.")
