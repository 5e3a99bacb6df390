"""Rows of numbers that all have the same count of decimals, as Human3.6M's text does.

Without their points they are integers, which NumPy parses in a third of the time and beside other threads. Dividing
two exact floats rounds as parsing does, so the values are the same.
"""

import numpy as np

_DIGITS = b"0123456789"
_COMMA, _POINT, _MINUS = b",.-"
# Up to this length, a number's digits make an integer that a float holds exactly.
_MOST_CHARACTERS = 16


def fixed_point_rows(lines: list[str], width: int) -> np.ndarray | None:
    """None unless every line is `width` such numbers between commas."""
    if lines[0].count(",") != width - 1:
        return None
    text = ",".join([*lines, ""]).encode()
    if text.translate(None, _DIGITS + b",.-"):
        return None
    characters = np.frombuffer(text, np.uint8)
    ends, points = np.flatnonzero(characters == _COMMA), np.flatnonzero(characters == _POINT)
    if not len(ends) == len(points) == width * len(lines):
        return None
    decimals, starts = ends[0] - points[0] - 1, np.append(0, ends[:-1] + 1)
    is_negative = characters[starts] == _MINUS
    is_regular = (
        decimals > 0
        and (ends - points == decimals + 1).all()
        and (points >= starts).all()
        and (ends - starts).max() <= _MOST_CHARACTERS
        and is_negative.sum() == np.count_nonzero(characters == _MINUS)
        and np.array_equal(ends[width - 1 :: width] + 1, np.cumsum([len(line) + 1 for line in lines]))
    )
    if not is_regular:
        return None
    values = np.fromstring(text.translate(None, b".-"), np.int64, len(ends), sep=",") / 10.0**decimals
    return np.negative(values, out=values, where=is_negative).reshape(len(lines), width)
