"""Marker trajectories from OpenCap, Pose2Sim and optical capture.

Read by column: readers that split on white space move every marker that follows an empty cell.
"""

import re
from functools import partial
from itertools import pairwise
from pathlib import Path

from poseda.errors import DataError
from poseda.io.motion import headings
from poseda.io.motion.rows import Grid, head_of, with_cause
from poseda.io.motion.sheet import Point, Sheet, read_sheet
from poseda.io.table import cells_of, plain
from poseda.prepare.capture import ONLY_2D, Capture

_CLOCKS = ["Frame#", "Time"]
_MAX_HEADER_LINES = 50


def read_trc(path: Path) -> list[Capture]:
    lines = head_of(path)
    names_at = [index for index, line in enumerate(lines[:_MAX_HEADER_LINES]) if plain(line).startswith("frametime")]
    if not names_at:
        raise with_cause(lines, "it has no 'Frame# Time ...' row, so it is not a TRC file")
    start = names_at[0]
    separator = next((mark for mark in "\t;," if mark in lines[start]), "\t")
    facts = _facts(lines[:start], separator)
    names = _names(lines[start], separator)
    first = start + 1
    while first < len(lines) and not re.match(r"[\s\"]*\d", lines[first]):
        axes = "".join(re.findall(r"\b([XYZ])\d*\b", lines[first].upper()))
        if axes.startswith("XYXY"):
            raise DataError(ONLY_2D)
        if not axes and plain(lines[first]):
            break
        first += 1
    header = _CLOCKS + [f"{name} {axis}" for name in names for axis in "XYZ"]
    grid = Grid(header, separator, first + 1, tidy=partial(_tidy, separator=separator, width=len(header)))
    starts = range(len(_CLOCKS), len(header), 3)
    points = [Point(name, (x, x + 1, x + 2), facts.get("units", "")) for name, x in zip(names, starts, strict=True)]
    return [read_sheet(path, Sheet(grid, points, headings.positive_number(facts.get("datarate", ""))))]


def _words(line: str, separator: str) -> list[str]:
    return [word for cell in cells_of(line, separator) for word in cell.split()]


def _facts(lines: list[str], separator: str) -> dict[str, str]:
    """DataRate, Units and the like, whose values may be padded with tabs and spaces."""
    rows = [line for line in lines if plain(line)]
    for keys, values in pairwise([*rows, ""]):
        if "datarate" in plain(keys):
            words = _words(keys, separator), _words(values, separator)
            if any(map(headings.is_number, words[0])):
                # Each value follows its key.
                words = words[0][::2], words[0][1::2]
            if len(words[0]) != len(words[1]):
                # A value is missing, or a key has a space in it: only the columns can pair them.
                words = cells_of(keys, separator), cells_of(values, separator)
            return dict(zip(map(plain, words[0]), words[1], strict=False))
    raise DataError("its header has no row of DataRate, Units, ...")


def _names(line: str, separator: str) -> list[str]:
    cells = cells_of(line, separator) if separator in line else line.split()
    time = next((column for column, cell in enumerate(cells) if "time" in plain(cell)), len(cells))
    cells = cells[time + 1 :]
    names = [cell for cell in cells if cell]
    if not names:
        raise DataError("its header names no markers")
    if len(names) % 3 == 0 and "".join(name[-1] for name in names).lower() == "xyz" * (len(names) // 3):
        return [re.sub(r"[\s_.:-]*[xX]$", "", name) for name in names[::3]]
    if names[::3] == names[1::3] == names[2::3]:
        return names[::3]
    # Where names head every third column, an empty one is an unlabelled marker.
    columns = [column for column, cell in enumerate(cells) if cell]
    if len(columns) > columns[-1] / 4 and all(column % 3 == 0 for column in columns):
        return cells[: columns[-1] + 1 : 3]
    return names


def _tidy(line: str, separator: str, width: int) -> str:
    """Drop unlabelled markers after the last named one, and close up a whole row that is padded with tabs or spaces."""
    cells = line.rstrip(separator + " ").split(separator)
    if len(cells) == width or '"' in line:
        return line
    if len(cells) > width and _holds_whole_markers(cells):
        return separator.join(cells[:width])
    words = line.replace(separator, " ").split()
    return separator.join(words) if len(words) == width else line


def _holds_whole_markers(cells: list[str]) -> bool:
    filled = [bool(cell.strip()) for cell in cells[len(_CLOCKS) :]]
    return filled[::3] == filled[1::3] == filled[2::3]
