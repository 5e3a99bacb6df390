"""Finding the columns of points in a header of one row, or of several."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from poseda.errors import DataError
from poseda.io.motion import markers
from poseda.io.motion.sheet import PointColumns
from poseda.io.motion.text import Grid
from poseda.io.table import cells_of, plain

_AXIS_LAST = re.compile(r"(?P<joint>.*?)[\s_.:-]*(?P<axis>[xyz])(?:_?3d|(?P<kind>position|rotation))?", re.I)
_AXIS_FIRST = re.compile(r"(?P<axis>[xyz])(?:[\s_.:-]+|(?=\d))(?P<joint>.+)", re.I)
_AXIS_BEFORE_A_WORD = re.compile(r"(?P<axis>[xyzXYZ])(?P<joint>[A-Z].+)")
_AXIS_IN_BRACKETS = re.compile(r"\s*[(\[]([xyz])[)\]]", re.I)
# Beside hip_tx or hip_px, hip_rx is a rotation and hip_vx a velocity.
_LETTERED = re.compile(r"(?P<stem>.+[\s_.:-])[rqva]", re.I)
_UNIT_AT_END = re.compile(r"\s*[(\[](?P<bracketed>[^()\[\]]{1,12})[)\]]$|(?<=[\s_.][xyz])[\s_](?P<bare>[mc]?m)$", re.I)
# TX is Vicon's translation.
_BARE_AXIS = re.compile(r"t?(?P<axis>[xyzw])(\s*[(\[](?P<unit>.{1,12})[)\]])?", re.I)
_NUMBERED_AXIS = re.compile(r"(?P<axis>[xyz])\.?\d+", re.I)
_ROTATION_AXIS = re.compile(r"[rq][xyzw]", re.I)
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.I)
_IN_THE_PICTURE = re.compile("2d|pixel|px|image|img|colou?r|depth|screen|box", re.I)
_CONFIDENCE_WORDS = (
    "confidence conf score likelihood visibility vis probability prob confidencelevel trackingstate state c p s v"
).split()
_MAX_HEADING = 200
_MAX_ROWS_BELOW = 20


class _AxisColumn(NamedTuple):
    axis: str
    column: int
    unit: str


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def positive_number(cell: str) -> float | None:
    if is_number(cell) and (value := float(cell.replace(",", ".").replace("−", "-"))) > 0:
        return value
    return None


def _axes_by_joint(header: Sequence[str]) -> dict[str, list[_AxisColumn]]:
    """Each joint's columns, for the joints that have at least two axes."""
    found: dict[str, list[_AxisColumn]] = {}
    for column, cell in enumerate(header):
        heading, unit = _AXIS_IN_BRACKETS.sub(r"_\1", cell[:_MAX_HEADING]), ""
        if end := _UNIT_AT_END.search(heading):
            heading, unit = heading[: end.start()], end["bracketed"] or end["bare"]
        forms = (_AXIS_FIRST, _AXIS_LAST, _AXIS_BEFORE_A_WORD)
        if match := next(filter(None, (form.fullmatch(heading) for form in forms)), None):
            joint = " ".join(filter(None, (match["joint"], match.groupdict().get("kind"))))
            found.setdefault(joint, []).append(_AxisColumn(match["axis"].lower(), column, unit))
    return {joint: axes for joint, axes in found.items() if len({axis for axis, _, _ in axes}) > 1}


def has_coordinates(header: Sequence[str]) -> bool:
    return bool(_axes_by_joint(header))


def flat_points(header: Sequence[str]) -> list[PointColumns]:
    """The points of headings such as nose_x, x0 or "Hips X (mm)"."""
    joints = _axes_by_joint(header)
    others = [
        joint
        for joint, axes in joints.items()
        if markers.is_other_quantity(joint) or markers.is_other_unit(axes[0].unit)
    ]
    headings = {plain(heading): column for column, heading in enumerate(header)}
    others += [joint for joint in joints if plain(joint) + "w" in headings and joint]  # a quaternion
    others += [joint for joint in joints if _has_lettered_position(joint, headings)]
    if any(len(axes) == 3 for axes in joints.values()):
        others += [joint for joint, axes in joints.items() if len(axes) == 2 and _IN_THE_PICTURE.search(joint)]
    joints = {joint: axes for joint, axes in joints.items() if joint not in others}
    if not joints:
        raise DataError(markers.NOT_POSITIONS)
    wanted = "xyz" if any(axis == "z" for axes in joints.values() for axis, _, _ in axes) else "xy"
    # Scripts that save both of MediaPipe's outputs call the better one "world".
    world = {joint: axes for joint, axes in joints.items() if "world" in markers.words_of(joint)}
    if len(joints) > len(world) >= len(joints) / 2:
        joints = {re.sub(r"(?i)[\s_.]world|world[\s_.]?", "", joint): axes for joint, axes in world.items()}
    points = []
    for joint, axes in joints.items():
        columns = {axis: column for axis, column, _ in axes}
        if repeated := [column for axis, column, _ in axes if columns[axis] != column]:
            raise DataError(f"it has two {header[repeated[0]]!r} columns")
        if missing := set(wanted) - set(columns):
            raise DataError(f"it has no {missing.pop()} column for {joint!r}")
        confidence = _confidence_column(joint, headings)
        if confidence is None and len(joints) == 1:
            # A long table may have "Landmark_X" beside a plain "Visibility".
            confidence = _confidence_column("", headings)
        points.append(PointColumns(joint, tuple(columns[axis] for axis in wanted), axes[0].unit, confidence))
    return points


def _confidence_column(joint: str, headings: dict[str, int]) -> int | None:
    options = (heading for word in _CONFIDENCE_WORDS for heading in (plain(joint) + word, word + plain(joint)))
    return next((headings[heading] for heading in options if heading in headings), None)


def _has_lettered_position(joint: str, headings: dict[str, int]) -> bool:
    match = _LETTERED.fullmatch(joint)
    return match is not None and any(plain(match["stem"]) + ending in headings for ending in ("tx", "px"))


def _axis_of(cell: str) -> str:
    match = _BARE_AXIS.fullmatch(cell) or _NUMBERED_AXIS.fullmatch(cell)
    return match["axis"].lower() if match else " "


def is_axis_row(cells: Sequence[str]) -> bool:
    """X, Y, Z, X, Y, Z: the names are in another row."""
    bare = [cell[:2].lower() for cell in cells if _BARE_AXIS.fullmatch(cell)]
    return len(set(bare)) < len(bare)


def has_axes(cells: Sequence[str]) -> bool:
    return "xyz" in "".join(map(_axis_of, cells))


@dataclass(frozen=True)
class Stack:
    """A header of several rows: names above a row of axes, and perhaps units below it. All rows are equally long."""

    above: list[list[str]]
    axes: list[str]
    below: list[list[str]]
    grid: Grid

    def row_called(self, *titles: str) -> list[str] | None:
        return next((row for row in self.above if {plain(row[0]), plain(row[1])} & set(titles)), None)

    @cached_property
    def point_axes(self) -> str:
        return "xyz" if "z" in map(_axis_of, self.axes) else "xy"

    def starts(self) -> list[int]:
        """The first column of each point that is a position."""
        axes = "".join(map(_axis_of, self.axes))
        starts = [match.start() for match in re.finditer(self.point_axes + "(?!w)", axes)]
        if "z" not in axes and "xy" not in axes:
            raise DataError(markers.NOT_POSITIONS)
        if self.point_axes not in axes:
            raise DataError("each point's columns must stand side by side, as X, Y, Z")
        names = self.name_row()
        kinds = [row for row in self.above + self.below if row is not names]
        return [
            start
            for start in starts
            if not markers.is_other_unit(self.unit(start))
            and not any(plain(row[start]) in markers.OTHER_QUANTITIES for row in kinds)
        ]

    def unit(self, column: int) -> str:
        if (axis := _BARE_AXIS.fullmatch(self.axes[column])) and axis["unit"]:
            return axis["unit"]
        stated = [row[column] for row in self.below]
        stated += [row[column] for row in self.above if markers.length_unit(row[column])]
        return next(filter(None, stated), "")

    def name_row(self) -> list[str]:
        """The row that is called so or else, of those that best tell the points apart, the nearest."""
        if not self.above:
            raise DataError("it has x, y and z columns, but no row of names above them")
        columns = [column for column, cell in enumerate(self.axes) if _axis_of(cell) == "x"]
        distinct = max(reversed(self.above), key=lambda row: len({self.name_at(row, column) for column in columns}))
        return self.row_called("name", "bodyparts", "bodypart") or distinct

    def name_at(self, row: list[str], start: int) -> str:
        """A name stands over one of its point's columns, or over the rotation that comes before them."""
        first = start
        while first > 0 and not row[first] and _ROTATION_AXIS.fullmatch(self.axes[first - 1]):
            first -= 1
        return next(filter(None, row[first : start + len(self.point_axes)]), "")

    def points(self) -> list[PointColumns]:
        names, owners = self.name_row(), self.row_called("individuals")
        points = []
        for start in self.starts():
            name = f"{owners[start]}:{names[start]}" if owners else self.name_at(names, start)
            end = start + len(self.point_axes)
            has_confidence = plain("".join(self.axes[end : end + 1])) in _CONFIDENCE_WORDS
            points.append(
                PointColumns(name, tuple(range(start, end)), self.unit(start), end if has_confidence else None)
            )
        return points


def stack_at(lines: list[str], index: int, separator: str, first_line: int = 1, last_line: int | None = None) -> Stack:
    """The header around the row of axes at `index`. `first_line` is the line number of `lines[0]`."""
    if lines[index].count('"') % 2:
        raise DataError(f"line {first_line + index} has a line break within a heading")
    above = [cells for line in lines[:index] if any(cells := cells_of(line, separator))]
    axes = cells_of(lines[index], separator)
    below = []
    first_row = []
    end = index + 1
    for line in lines[end : end + _MAX_ROWS_BELOW]:
        cells = cells_of(line, separator)
        if any(is_number(cell) for cell in cells):
            first_row = cells
            break
        if any(cells):
            below.append(cells)
        end += 1
    # Captury's rows have more cells than it has headings.
    width = max(len(row) for row in (*above, axes, *below, first_row))
    for row in (*above, axes, *below):
        row.extend([""] * (width - len(row)))
    # Beside the points, pandas and others put a column's heading in any of the rows.
    header = list(axes)
    for row in below + above[-1:]:
        header = [heading or cell for heading, cell in zip(header, row, strict=True)]
    if plain(header[0]) in ("coords", "item"):
        header[0] = "frame"
    return Stack(above, axes, below, Grid(header, separator, first_line + end, last_line))
