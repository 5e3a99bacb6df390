"""Tables of positions: the makers' exports, and those that people's own scripts write."""

import re
from dataclasses import replace
from pathlib import Path

from poseda.errors import DataError
from poseda.io.motion import headings, makers, markers
from poseda.io.motion.rows import Grid, head_of, with_cause
from poseda.io.motion.sheet import Sheet, read_sheet
from poseda.io.table import Table, cells_of, find_header, first_lines
from poseda.prepare.capture import Capture

_JOINT = (
    "jointname landmarkname keypointname markername joint landmark marker keypoint bodypart "
    "jointid landmarkid landmarkindex keypointid id jointtype jointindex landmarkidx markerid name"
).split()
_STATED_RATE = re.compile(
    r"(?:\bfps|frame[ _]?rate|sampl(?:e|ing)[ _]?(?:rate|frequency)|^\W*(?:frequency|rate))"
    r"(?:\s*\(hz\))?[\s:=,;\"]+(?P<rate>\d+(?:\.\d+)?)",
    re.I,
)
_FORCE_HEADING = re.compile(r"\b(Fz\d*|ground_force\w*)\b")
_MIN_POINTS = 3
_HEADER_LINES = 100


def read_csv(path: Path) -> list[Capture]:
    return [read_sheet(path, _sheet(path))]


def is_motion_table(path: Path) -> bool:
    """Whether a text file's header names the positions of a body."""
    try:
        opening = "".join(first_lines(path)).upper()
        if "X" not in opening and "NO_OF_" not in opening and "FRAME" not in opening:
            return False
        sheet = _sheet(path)
    except (DataError, OSError):
        return False
    return len(sheet.points) >= _MIN_POINTS or sheet.joint_column is not None


def _sheet(path: Path) -> Sheet:
    lines = head_of(path)
    if sheet := makers.qualisys(lines) or makers.motive(lines) or makers.captury(lines) or makers.vicon(path, lines):
        return sheet
    found = find_header(lines, lambda cells: headings.is_axis_row(cells) or headings.has_coordinates(cells))
    if found is None and (sheet := _spaced(lines)):
        return sheet
    if found is None and _FORCE_HEADING.search("\n".join(lines[:_HEADER_LINES])):
        raise DataError(markers.NOT_POSITIONS)
    if found is None:
        raise with_cause(lines, "no header row was found; expected columns such as nose_x, nose_y, nose_z")
    index, header, separator = found
    rate = next((float(match["rate"]) for line in lines[:index] if (match := _STATED_RATE.search(line))), None)
    if headings.is_axis_row(header):
        stack = headings.stack_at(lines, index, separator)
        return Sheet(stack.grid, stack.points(), rate, may_be_landmarks=True)
    points = headings.flat_points(header)
    first_line = index + 2
    below = dict(enumerate(cells_of("".join(lines[index + 1 : index + 2]), separator)))
    if all(_is_unit(below.get(point.columns[0], "")) for point in points):
        points = [replace(point, unit=below[point.columns[0]]) for point in points]
        points = [point for point in points if not markers.is_other_unit(point.unit)]
        first_line += 1
    joint_column = Table(header, [], []).find(*_JOINT) if len(points) < _MIN_POINTS else None
    if not points:
        raise DataError(markers.NOT_POSITIONS)
    if joint_column is None and len(points) == 1 and not points[0].name:
        raise DataError("it has one x, y and z, but no 'joint' column to say whose they are")
    if joint_column is not None:
        # Beside x, y and z may stand their vx, vy and vz.
        points = [min(points, key=lambda point: len(point.name))]
    return Sheet(Grid(header, separator, first_line), points, rate, joint_column=joint_column, may_be_landmarks=True)


def _spaced(lines: list[str]) -> Sheet | None:
    """A wide table with spaces between its cells, as NumPy and MATLAB write it."""
    found = find_header([_with_tabs(line.lstrip("#% ")) for line in lines[:_HEADER_LINES]], headings.has_coordinates)
    if found is None:
        return None
    index, header, separator = found
    # Fewer points may be a sentence about x, y and z.
    if len(points := headings.flat_points(header)) < _MIN_POINTS:
        return None
    return Sheet(Grid(header, separator, index + 2, tidy=_with_tabs), points, may_be_landmarks=True)


def _with_tabs(line: str) -> str:
    return "\t".join(line.split())


def _is_unit(cell: str) -> bool:
    return bool(markers.length_unit(cell) or markers.is_other_unit(cell) or re.fullmatch(r"[(\[].+[)\]]", cell))
