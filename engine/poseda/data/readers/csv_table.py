"""CSV with a row per frame (wide) or a row per frame and joint (long), as MediaPipe scripts write."""

import re
from itertools import groupby
from pathlib import Path

import numpy as np

from poseda.data.capture import ONLY_2D, Capture, check_size
from poseda.data.known_skeletons import MEDIAPIPE
from poseda.data.readers import mediapipe
from poseda.data.readers.timing import on_even_clock
from poseda.data.recording import Segment, natural_key
from poseda.data.skeleton import Skeleton
from poseda.data.table import Table, find_table, read_lines
from poseda.errors import DataError

_FRAME = ("frame", "frameid", "frameindex", "frameidx", "framenumber", "framenum", "frameno")
_SECONDS = ("time", "times", "timesec", "timeseconds", "seconds", "t", "timestamp", "timestamps")
_MILLISECONDS = ("timems", "timestampms")
_JOINT = ("jointname", "landmarkname", "joint", "landmark", "marker", "keypoint")
_JOINT_ID = ("jointid", "landmarkid", "landmarkindex", "keypointid", "id")
_AXIS_LAST = re.compile(r"(?P<joint>.*?)[\s_.:-]*(?P<axis>[xyz])", re.I)
_AXIS_FIRST = re.compile(r"(?P<axis>[xyz])(?:[\s_.:-]+|(?=\d))(?P<joint>.+)", re.I)


def read_csv(path: Path) -> list[Capture]:
    table = find_table(
        read_lines(path), lambda cells: bool(_coordinates(cells)), "columns such as nose_x, nose_y, nose_z"
    )
    coordinates = _coordinates(table.header)
    if not any("z" in axes for axes in coordinates.values()):
        raise DataError(ONLY_2D)
    for joint, axes in coordinates.items():
        if missing := {"x", "y", "z"} - set(axes):
            raise DataError(f"it has no {missing.pop()} column for {joint!r}")
    check_size(len(table.rows), len(coordinates))
    points = table.numbers([axes[axis] for axes in coordinates.values() for axis in "xyz"])
    stamps, seconds_per_stamp = _clock(table)
    joint_column = table.find(*_JOINT, *_JOINT_ID)
    if len(coordinates) == 1 and joint_column is not None:
        if stamps is None:
            raise DataError("a table with a row per joint needs a frame or time column")
        names, stamps, positions, rows = _pivot(table, table.texts(joint_column), stamps, points)
    else:
        names, positions, rows = list(coordinates), points.reshape(len(points), -1, 3), np.arange(len(points))
    positions, nearest, step = on_even_clock(rows.astype(float) if stamps is None else stamps, positions)
    rate = None if seconds_per_stamp is None else round(1 / (step * seconds_per_stamp), 2)
    return [_capture(positions, names, rate, _segments(table, rows[nearest]))]


def _coordinates(header: list[str]) -> dict[str, dict[str, int]]:
    """Columns by joint and axis, for the joints that have at least two axes."""
    found: dict[str, dict[str, int]] = {}
    for column, heading in enumerate(header):
        heading = re.sub(r"\s*[(\[]\w{1,6}[)\]]$", "", heading[:200])
        if match := _AXIS_FIRST.fullmatch(heading) or _AXIS_LAST.fullmatch(heading):
            axes = found.setdefault(match["joint"], {})
            if axes.setdefault(match["axis"].lower(), column) != column:
                raise DataError(f"it has two {heading!r} columns")
    return {joint: axes for joint, axes in found.items() if len(axes) > 1}


def _clock(table: Table) -> tuple[np.ndarray | None, float | None]:
    for headings, seconds in ((_SECONDS, 1.0), (_MILLISECONDS, 0.001), (_FRAME, None)):
        if (column := table.find(*headings)) is not None:
            stamps = table.numbers([column])[:, 0]
            if np.isnan(stamps).any():
                line = table.line_numbers[int(np.isnan(stamps).argmax())]
                raise DataError(f"line {line} has no {table.header[column]!r}")
            return stamps, seconds
    return None, None


def _pivot(
    table: Table, joints: list[str], stamps: np.ndarray, points: np.ndarray
) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
    """Long rows to (joint names, stamps, positions, a row of each frame)."""
    joints = [re.sub(r"^(\d+)[.,]0+$", r"\1", joint) for joint in joints]
    names = list(dict.fromkeys(joints))
    if all(name.isdecimal() for name in names):
        names.sort(key=natural_key)
    stamps, rows, frame_of = np.unique(stamps, return_index=True, return_inverse=True)
    check_size(len(stamps), len(names))
    index_of = {name: index for index, name in enumerate(names)}
    slots = frame_of * len(names) + np.array([index_of[joint] for joint in joints], int)
    repeats = np.setdiff1d(np.arange(len(slots)), np.unique(slots, return_index=True)[1])
    if len(repeats):
        raise DataError(f"line {table.line_numbers[repeats[0]]} repeats a frame and joint; a file must hold one person")
    positions = np.full((len(stamps) * len(names), 3), np.nan)
    positions[slots] = points
    return names, stamps, positions.reshape(len(stamps), -1, 3), rows


def _segments(table: Table, rows: np.ndarray) -> tuple[Segment, ...]:
    column = table.find("action", "label", "activity")
    if column is None:
        return ()
    actions = table.texts(column)
    segments, start = [], 0
    for action, frames in groupby(actions[row] for row in rows):
        segments.append(Segment(start, start + len(list(frames)), action))
        start = segments[-1].end
    return tuple(segment for segment in segments if segment.action)


def _capture(positions: np.ndarray, names: list[str], rate: float | None, segments: tuple[Segment, ...]) -> Capture:
    """Numbered joints go in their numbers' order, and 33 of them are MediaPipe's."""
    joints: Skeleton | tuple[str, ...] | None = tuple(names)
    if tuple(name.casefold() for name in names) == MEDIAPIPE.names:
        joints = MEDIAPIPE
    elif len({re.sub(r"\d+$", "#", name.casefold()) for name in names}) == 1:
        positions = positions[:, sorted(range(len(names)), key=lambda joint: natural_key(names[joint]))]
        joints = MEDIAPIPE if len(names) == len(MEDIAPIPE) else None
    if joints is MEDIAPIPE and mediapipe.in_image_units(positions):
        return Capture(mediapipe.to_metres(positions), MEDIAPIPE, rate, "m", "-y", segments, (mediapipe.NOTE,))
    return Capture(positions, joints, rate, segments=segments)
