"""What the header of a table says: the makers' exports, TRC, and the tables that people's scripts write."""

import re
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise, takewhile
from pathlib import Path

import numpy as np

from poseda.errors import DataError
from poseda.io.motion import headings, markers
from poseda.io.motion.markers import NOT_POSITIONS
from poseda.io.motion.sheet import PointColumns, Sheet, read_sheet
from poseda.io.motion.text import Grid, head_of, text_lines, with_cause, with_tabs
from poseda.io.table import cells_of, find_column, find_header, first_lines, plain
from poseda.prepare.capture import Capture

_JOINT = (
    "jointname landmarkname keypointname markername joint landmark marker keypoint bodypart "
    "joints landmarks markers keypoints bodyparts node "
    "jointid landmarkid landmarkindex keypointid jointtype jointindex landmarkidx markerid id name"
).split()
_STATED_RATE = re.compile(
    r"(?:\bfps|frame[ _]?rate|sampl(?:e|ing)[ _]?(?:rate|frequency)|^\W*(?:frequency|rate))"
    r"(?:\s*\(hz\))?[\s:=,;\"]+(?P<rate>\d+(?:\.\d+)?)",
    re.I,
)
_FORCE_HEADING = re.compile(r"\b(Fz\d*|ground_force\w*)\b")
_MIN_POINTS = 3
_HEADER_LINES = 100
_LOCAL_BONES = "its bones are given relative to their parents; export it again in global coordinates"
# Best first: solved bones are never hidden, and markers are nearer the body than the rigid bodies that they form.
_MOTIVE_TYPES = ("bone", "marker", "bonemarker", "rigidbody")
_MIN_BONES = 5
_VICON_POSITIONS = ("trajectories", "segments", "objects", "modeloutputs")
_VICON_BLOCKS = (*_VICON_POSITIONS, "devices", "joints", "events", "analog", "forceplates", "gaitcycleparameters")
_TITLE = re.compile(r'\s*"?[A-Za-z][A-Za-z ]*"?[\s,;"]*')
_VICON_HEADER_LINES = 40
_CAPTURY_TITLE_LINES = 5
_TRC_CLOCKS = ["Frame#", "Time"]
_TRC_HEADER_LINES = 50


def read_table(path: Path) -> list[Capture]:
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
    for maker in (_qualisys, _motive, _captury, _vicon):
        if sheet := maker(path, lines):
            return sheet
    found = find_header(lines, lambda cells: headings.is_axis_row(cells) or headings.has_coordinates(cells))
    if found is None and (sheet := _spaced(lines)):
        return sheet
    if found is None and _FORCE_HEADING.search("\n".join(lines[:_HEADER_LINES])):
        raise DataError(NOT_POSITIONS)
    if found is None:
        raise with_cause(lines, "no header row was found; expected columns such as nose_x, nose_y, nose_z")
    index, header, separator = found
    rate = next((float(match["rate"]) for line in lines[:index] if (match := _STATED_RATE.search(line))), None)
    if headings.is_axis_row(header):
        stack = headings.stack_at(lines, index, separator)
        return Sheet(stack.grid, stack.points(), rate)
    points = headings.flat_points(header)
    first_line = index + 2
    below = dict(enumerate(cells_of("".join(lines[index + 1 : index + 2]), separator)))
    if all(_is_unit(below.get(point.columns[0], "")) for point in points):
        points = [replace(point, unit=below[point.columns[0]]) for point in points]
        points = [point for point in points if not markers.is_other_unit(point.unit)]
        first_line += 1
    joint_column = find_column(header, *_JOINT) if len(points) < _MIN_POINTS else None
    if not points:
        raise DataError(NOT_POSITIONS)
    if joint_column is None and len(points) == 1 and not points[0].name:
        raise DataError("it has the columns of one point, but no 'joint' column to say which joint it is")
    if joint_column is not None:
        # Beside x, y and z may stand their vx, vy and vz.
        points = [min(points, key=lambda point: len(point.name))]
    return Sheet(Grid(header, separator, first_line), points, rate, joint_column=joint_column)


def _spaced(lines: list[str]) -> Sheet | None:
    """A wide table with spaces between its cells, as NumPy and MATLAB write it."""
    found = find_header([with_tabs(line.lstrip("#% ")) for line in lines[:_HEADER_LINES]], headings.has_coordinates)
    if found is None:
        return None
    index, header, separator = found
    # Fewer points may be a sentence about x, y and z.
    if len(points := headings.flat_points(header)) < _MIN_POINTS:
        return None
    return Sheet(Grid(header, separator, index + 2, tidy=with_tabs), points)


def _is_unit(cell: str) -> bool:
    return bool(markers.length_unit(cell) or markers.is_other_unit(cell) or re.fullmatch(r"[(\[].+[)\]]", cell))


def _qualisys(path: Path, lines: list[str]) -> Sheet | None:
    """Lines of KEY and values, perhaps a row of headings, and the frames. Like the other makers, None if not theirs."""
    found = find_header(lines, lambda cells: plain(cells[0]) in ("noofframes", "noofsamples", "noofmarkers"))
    if found is None:
        return None
    start, _, separator = found
    rows = [cells_of(line, separator) for line in lines]
    first = next((index for index in range(start, len(rows)) if _is_frame(rows[index])), len(rows))
    facts = {plain(row[0]): row[1:] for row in rows[start:first] if len(row) > 1}
    included = plain(facts.get("dataincluded", ["3D"])[0])
    if included == "2d":
        raise DataError("it holds what each of Qualisys's cameras saw; export the 3D markers or the skeleton")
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
        points = [PointColumns(header[column - 1], (column, column + 1, column + 2)) for column in starts]
    elif plain(header[0]) not in ("markernames", "trajectorytypes") and headings.has_coordinates(header):
        points = headings.flat_points(header)
    else:
        header, points = _qualisys_columns([name for name in facts.get("markernames", []) if name], rows[first:])
    rate = headings.positive_number(facts.get("frequency", [""])[0])
    points = [replace(point, unit="mm") for point in points]
    return Sheet(Grid(header, separator, first + 1), points, rate, "+z", first_frame_number=1)


def _is_frame(cells: list[str]) -> bool:
    """The header's lines begin with a word."""
    return any(cells) and (not cells[0] or plain(cells[0])[:1].isdigit() or plain(cells[0]) in ("null", "nan"))


def _qualisys_columns(names: list[str], rows: list[list[str]]) -> tuple[list[str], list[PointColumns]]:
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
    points = [PointColumns(name, (start, start + 1, start + 2)) for name, start in zip(names, starts, strict=True)]
    return clocks + [f"{name} {axis}" for name in names for axis in "XYZ"], points


def _motive(path: Path, lines: list[str]) -> Sheet | None:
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
    index, _, _ = found
    stack = headings.stack_at(lines, index, separator, start + 2)
    if len(stack.above) < 2:
        raise DataError("its header lacks the rows of types and names")
    # Older versions leave these two rows untitled.
    types, names = stack.row_called("type") or stack.above[0], stack.row_called("name") or stack.above[1]
    by_type: dict[str, list[PointColumns]] = {}
    for column in stack.starts():
        kind, name = plain(types[column]), names[column]
        if kind == "bone":
            name = _bone_name(name)
        point = PointColumns(name, (column, column + 1, column + 2), facts.get("lengthunits", ""))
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
    return Sheet(stack.grid, (named or choices)[0], rate, "+y", first_frame_number=0)


def _bone_name(name: str) -> str:
    """Older versions write Ann_Hip, and newer ones call the root after its skeleton: Ann:Ann."""
    skeleton, _, bone = name.rpartition(":" if ":" in name else "_")
    return f"{skeleton}:{'Hip' if bone == skeleton else bone}"


def _is_numbered(name: str) -> bool:
    return re.search(r"(marker|unlabel+ed)[\s_]*\d+$", name, re.I) is not None


def _captury(path: Path, lines: list[str]) -> Sheet | None:
    """When it was recorded, then rows of names, axes and units."""
    if not any(plain(line).startswith("recordedat") for line in lines[:_CAPTURY_TITLE_LINES]):
        return None
    found = find_header(lines, headings.is_axis_row)
    if found is None:
        return None
    index, _, separator = found
    stack = headings.stack_at(lines, index, separator)
    # A table of the cameras follows the frames.
    rows = enumerate(islice(text_lines(path), stack.grid.first_line - 1, None), stack.grid.first_line)
    last_line = next((number - 1 for number, line in rows if line.lstrip('" ')[:1].isalpha()), None)
    # From the clavicles on, the rows hold angles that have no heading, so the names stand over the wrong numbers.
    points = list(takewhile(lambda point: point.name != "LClaviclePositions", stack.points()))
    return Sheet(replace(stack.grid, last_line=last_line), points, usual_up="+y", first_frame_number=0)


def _vicon(path: Path, lines: list[str]) -> Sheet | None:
    """Blocks, each of a title, a rate, rows of names, axes and units, and frames."""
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
    return Sheet(stack.grid, points, headings.positive_number(stack.above[0][0]), "+z", first_frame_number=1)


def read_trc(path: Path) -> list[Capture]:
    """By column: readers that split on white space move every marker that follows an empty cell."""
    lines = head_of(path)
    names_at = [index for index, line in enumerate(lines[:_TRC_HEADER_LINES]) if plain(line).startswith("frametime")]
    if not names_at:
        raise with_cause(lines, "it has no 'Frame# Time ...' row, so it is not a TRC file")
    start = names_at[0]
    separator = next((mark for mark in "\t;," if mark in lines[start]), "\t")
    facts = _trc_facts(lines[:start], separator)
    names = _trc_names(lines[start], separator)
    first = start + 1
    point_axes = "XYZ"
    while first < len(lines) and not re.match(r"[\s\"]*\d", lines[first]):
        axes = "".join(re.findall(r"\b([XYZ])\d*\b", lines[first].upper()))
        if axes.startswith("XYXY"):
            point_axes = "XY"
        if not axes and plain(lines[first]):
            break
        first += 1
    header = _TRC_CLOCKS + [f"{name} {axis}" for name in names for axis in point_axes]
    grid = Grid(header, separator, first + 1, tidy=partial(_tidy_trc_row, separator=separator, width=len(header)))
    columns = np.arange(len(_TRC_CLOCKS), len(header)).reshape(len(names), -1).tolist()
    points = [
        PointColumns(name, tuple(where), facts.get("units", "")) for name, where in zip(names, columns, strict=True)
    ]
    rate = headings.positive_number(facts.get("datarate", ""))
    return [read_sheet(path, Sheet(grid, points, rate, first_frame_number=1))]


def _words(line: str, separator: str) -> list[str]:
    return [word for cell in cells_of(line, separator) for word in cell.split()]


def _trc_facts(lines: list[str], separator: str) -> dict[str, str]:
    """DataRate, Units and the like, whose values may be padded with tabs and spaces."""
    rows = [line for line in lines if plain(line)]
    for keys, values in pairwise([*rows, ""]):
        if "datarate" in plain(keys):
            key_words, value_words = _words(keys, separator), _words(values, separator)
            if any(map(headings.is_number, key_words)):
                # Each value follows its key.
                key_words, value_words = key_words[::2], key_words[1::2]
            if len(key_words) != len(value_words):
                # A value is missing, or a key has a space in it: only the columns can pair them.
                key_words, value_words = cells_of(keys, separator), cells_of(values, separator)
            return dict(zip(map(plain, key_words), value_words, strict=False))
    raise DataError("its header has no row of DataRate, Units, ...")


def _trc_names(line: str, separator: str) -> list[str]:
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


def _tidy_trc_row(line: str, separator: str, width: int) -> str:
    """Drop unlabelled markers after the last named one, and close up a whole row that is padded with tabs or spaces."""
    cells = line.rstrip(separator + " ").split(separator)
    if len(cells) == width or '"' in line:
        return line
    if len(cells) > width and _holds_whole_markers(cells):
        return separator.join(cells[:width])
    words = line.replace(separator, " ").split()
    return separator.join(words) if len(words) == width else line


def _holds_whole_markers(cells: list[str]) -> bool:
    filled = [bool(cell.strip()) for cell in cells[len(_TRC_CLOCKS) :]]
    return filled[::3] == filled[1::3] == filled[2::3]
