"""The headers of the makers' exports. Each function gives None for another maker's file."""

import re
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path

from poseda.errors import DataError
from poseda.io.motion import headings
from poseda.io.motion.markers import NOT_POSITIONS
from poseda.io.motion.rows import Grid, text_lines
from poseda.io.motion.sheet import Point, Sheet
from poseda.io.table import cells_of, find_header, plain
from poseda.prepare.capture import ONLY_2D

_LOCAL_BONES = "its bones are given relative to their parents; export it again in global coordinates"
# Best first: solved bones are never hidden, and markers are nearer the body than the rigid bodies that they form.
_MOTIVE_TYPES = ("bone", "marker", "bonemarker", "rigidbody")
_MIN_BONES = 5
_VICON_POSITIONS = ("trajectories", "segments", "objects", "modeloutputs")
_VICON_BLOCKS = (*_VICON_POSITIONS, "devices", "joints", "events", "analog", "forceplates", "gaitcycleparameters")
_TITLE = re.compile(r'\s*"?[A-Za-z][A-Za-z ]*"?[\s,;"]*')
_VICON_HEADER_LINES, _CAPTURY_TITLE_LINES = 40, 5


def qualisys(lines: list[str]) -> Sheet | None:
    """Lines of KEY and values, perhaps a row of headings, and the frames."""
    found = find_header(lines, lambda cells: plain(cells[0]) in ("noofframes", "noofsamples", "noofmarkers"))
    if found is None:
        return None
    start, _, separator = found
    rows = [cells_of(line, separator) for line in lines]
    first = next((index for index in range(start, len(rows)) if _is_frame(rows[index])), len(rows))
    facts = {plain(row[0]): row[1:] for row in rows[start:first] if len(row) > 1}
    included = plain(facts.get("dataincluded", ["3D"])[0])
    if included == "2d":
        raise DataError(ONLY_2D)
    if included == "6d":
        raise DataError("it holds Qualisys's rigid bodies; export the 3D markers or the skeleton")
    if "noofsamples" in facts or included not in ("3d", "skeleton"):
        raise DataError(NOT_POSITIONS)
    if plain(facts.get("reference", [""])[0]) == "local":
        raise DataError(_LOCAL_BONES)
    if first == len(rows):
        raise DataError("it has a header but no rows")
    header = next(row for row in reversed(rows[:first]) if any(row))
    if headings.is_axis_row(header):
        # A skeleton: each segment's name heads an empty column before its X, Y, Z and quaternion.
        starts = [column for column, heading in enumerate(header) if heading.upper() == "X"]
        points = [Point(header[column - 1], (column, column + 1, column + 2)) for column in starts]
    elif plain(header[0]) not in ("markernames", "trajectorytypes") and headings.has_coordinates(header):
        points = headings.flat_points(header)
    else:
        header, points = _qualisys_columns([name for name in facts.get("markernames", []) if name], rows[first:])
    rate = headings.positive_number(facts.get("frequency", [""])[0])
    return Sheet(Grid(header, separator, first + 1), [replace(point, unit="mm") for point in points], rate, "+z")


def _is_frame(cells: list[str]) -> bool:
    """The header's lines begin with a word."""
    return any(cells) and (not cells[0] or plain(cells[0])[:1].isdigit() or plain(cells[0]) in ("null", "nan"))


def _qualisys_columns(names: list[str], rows: list[list[str]]) -> tuple[list[str], list[Point]]:
    """Without headings, the rows' width tells whether they begin with a frame and a time."""
    if not names:
        raise DataError("its header has no MARKER_NAMES")
    width = max(column + 1 for row in rows for column, cell in enumerate(row) if cell)
    clocks = ["Frame", "Time"] if width % 3 == 2 else []
    if width % 3 == 1 or width > len(clocks) + 3 * len(names):
        raise DataError(
            f"its rows of {width} values do not fit its {len(names)} markers; export it with column headings"
        )
    starts = range(len(clocks), len(clocks) + 3 * len(names), 3)
    points = [Point(name, (start, start + 1, start + 2)) for name, start in zip(names, starts, strict=True)]
    return clocks + [f"{name} {axis}" for name in names for axis in "XYZ"], points


def motive(lines: list[str]) -> Sheet | None:
    """A line of keys and values, then rows of types, names, IDs, quantities and axes."""
    found = find_header(lines, lambda cells: plain(cells[0]) == "formatversion")
    if found is None:
        return None
    start, cells, separator = found
    facts = dict(zip(map(plain, cells[::2]), cells[1::2], strict=False))
    lines = lines[start + 1 :]
    found = find_header(lines, headings.has_axes)
    if found is None:
        raise DataError(NOT_POSITIONS)
    stack = headings.stack_at(lines, found[0], separator, start + 2)
    if len(stack.above) < 2:
        raise DataError("its header lacks the rows of types and names")
    # Older versions leave these two rows untitled.
    types, names = stack.row_called("type") or stack.above[0], stack.row_called("name") or stack.above[1]
    by_type: dict[str, list[Point]] = {}
    for column in stack.starts():
        kind, name = plain(types[column]), names[column]
        if kind == "bone":
            name = _bone_name(name)
        point = Point(name, (column, column + 1, column + 2), facts.get("lengthunits", ""))
        by_type.setdefault(kind, []).append(point)
    if plain(facts.get("coordinatespace", "")) == "local":
        by_type = {"marker": by_type.get("marker", [])} if "bone" in by_type else by_type
        if not any(by_type.values()):
            raise DataError(_LOCAL_BONES)
    choices = [by_type[kind] for kind in _MOTIVE_TYPES if by_type.get(kind)]
    if not choices:
        raise DataError(NOT_POSITIONS)
    # The markers of rigid bodies have numbers for names.
    named = [points for points in choices if sum(not _is_numbered(point.name) for point in points) >= _MIN_BONES]
    rate = headings.positive_number(facts.get("exportframerate") or facts.get("captureframerate", ""))
    return Sheet(stack.grid, (named or choices)[0], rate, "+y")


def _bone_name(name: str) -> str:
    """Older versions write Ann_Hip, and newer ones call the root after its skeleton: Ann:Ann."""
    skeleton, _, bone = name.rpartition(":" if ":" in name else "_")
    return f"{skeleton}:{'Hip' if bone == skeleton else bone}"


def _is_numbered(name: str) -> bool:
    return re.search(r"(marker|unlabel+ed)[\s_]*\d+$", name, re.I) is not None


def captury(lines: list[str]) -> Sheet | None:
    """When it was recorded, then rows of names, axes and units."""
    if not any(plain(line).startswith("recordedat") for line in lines[:_CAPTURY_TITLE_LINES]):
        return None
    found = find_header(lines, headings.is_axis_row)
    if found is None:
        return None
    stack = headings.stack_at(lines, found[0], found[2])
    # From the clavicles on, the rows hold angles that have no heading, so the names stand over the wrong numbers.
    points = list(takewhile(lambda point: point.name != "LClaviclePositions", stack.points()))
    return Sheet(stack.grid, points, usual_up="+y")


def vicon(path: Path, lines: list[str]) -> Sheet | None:
    """Blocks, each of a title, a rate, rows of names, axes and units, and its own frames."""
    if not any(_TITLE.fullmatch(line) and plain(line) in _VICON_BLOCKS for line in lines[:_VICON_HEADER_LINES]):
        return None
    titles = [(number, plain(line)) for number, line in enumerate(text_lines(path), 1) if _TITLE.fullmatch(line)]
    for wanted in _VICON_POSITIONS:
        for index, (line_number, title) in enumerate(titles):
            last_line = titles[index + 1][0] - 1 if index + 1 < len(titles) else None
            if title == wanted and (sheet := _vicon_block(path, line_number, last_line)):
                return sheet
    if any(title in _VICON_POSITIONS for _, title in titles) and find_header(lines, _names_points):
        return None
    raise DataError(f"{NOT_POSITIONS}; export it again with the trajectories")


def _names_points(cells: list[str]) -> bool:
    """An ordinary table may have "Trajectories" for a title."""
    return "subframe" not in map(plain, cells) and headings.has_coordinates(cells)


def _vicon_block(path: Path, title_line: int, last_line: int | None) -> Sheet | None:
    lines = list(islice(islice(text_lines(path), title_line, last_line), _VICON_HEADER_LINES))
    found = find_header(lines, lambda cells: headings.is_axis_row(cells) and headings.has_axes(cells))
    if found is None:
        return None
    index, _, separator = found
    stack = headings.stack_at(lines, index, separator, title_line + 1, last_line)
    if not stack.above or not (points := stack.points()):
        return None
    return Sheet(stack.grid, points, headings.positive_number(stack.above[0][0]), "+z")
