"""Times as people write them: 83.5, 83,5, 1:23.5 or 00:01:23.500."""

import math
import re
from collections.abc import Iterable

from poseda.errors import DataError

_MISSING = ("", "na", "n/a", "#n/a", "nan", "none", "null", "-")
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,6}):([0-5]?\d(?:[.,]\d+)?)")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.I)
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_SECONDS_SIGN = re.compile(r"(?<=\d) ?(s|sec)$")


def is_time(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell) or _NUMBER.fullmatch(cell))


def has_decimal_points(cells: Iterable[str]) -> bool:
    return any("." in cell for cell in cells)


def read_time(cell: str, unit: float, among_points: bool = False) -> float:
    """A number times `unit`, or a clock's time in seconds. NaN for an empty cell."""
    text = cell.strip().replace("−", "-")
    if text.casefold() in _MISSING:
        return math.nan
    if clock := _CLOCK.fullmatch(text):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
    if unit == 1:
        text = _SECONDS_SIGN.sub("", text)
    if not _NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
        raise DataError(f"{text[:40]!r} is not a time; write seconds, mm:ss or hh:mm:ss.mmm")
    if "," in text and among_points:
        raise DataError(f"{text!r} is ambiguous, as the times use both commas and points; use one decimal mark")
    if unit < 1 and _THOUSANDS.fullmatch(text):
        raise DataError(f"{text!r} is ambiguous; write it without a thousands separator")
    return value * unit


def check_milliseconds(cells: Iterable[str]) -> None:
    """Where every point stands before the last three digits of a short number, it may part thousands."""
    pointed = [cell.strip() for cell in cells if "." in cell]
    if pointed and all(_THOUSANDS.fullmatch(cell.replace(".", ",")) for cell in pointed):
        raise DataError(f"{pointed[0]!r} is ambiguous; write milliseconds without a thousands separator")


def read_frame(cell: str) -> float:
    text = cell.strip()
    if ":" in text or re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        raise DataError(f"{text!r} is not a frame's number; write it without separators")
    return read_time(text, 1)
