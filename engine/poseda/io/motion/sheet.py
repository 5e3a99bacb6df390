"""From a table whose columns are known to its capture. A row is a frame (wide), or a frame's joint (long)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from poseda.core.presets import MEDIAPIPE
from poseda.core.recording import FrameSpan
from poseda.core.spelling import natural_key
from poseda.errors import DataError
from poseda.io.motion import markers, mediapipe
from poseda.io.motion.rows import UNDECODED, Grid, Growing, table_blocks
from poseda.io.motion.timing import Clock, check_stamps, is_time_heading, on_even_clock
from poseda.io.table import NOT_UTF8, Table
from poseda.prepare.capture import Capture, check_size, precision_for

_FRAME = "frame frameid frameindex frameidx framenumber framenum frameno framenr framecount fnum field".split()
_ACTION = (
    "action label activity behavior behaviour class actionlabel activitylabel classlabel actionname classname".split()
)
# Some systems write one huge number, such as 9999999, on all three axes of a lost marker.
_MIN_LOST_VALUE = 9999


@dataclass(frozen=True)
class Point:
    name: str
    columns: tuple[int, int, int]
    unit: str = ""


@dataclass(frozen=True)
class Sheet:
    """What a table's header says."""

    grid: Grid
    points: Sequence[Point]
    rate: float | None = None
    usual_up: str | None = None
    # In a long table, the column that names each row's joint.
    joint_column: int | None = None
    # A pose estimator's points may be numbered, or be MediaPipe's. Optical markers are only what they are called.
    may_be_landmarks: bool = False


@dataclass(frozen=True, eq=False)
class _Words:
    """A column of text, as each row's index among its distinct words."""

    words: list[str]
    codes: np.ndarray


@dataclass(frozen=True, eq=False)
class _Rows:
    positions: np.ndarray
    lines: np.ndarray
    frames: Clock | None
    times: Clock | None
    actions: _Words | None
    joints: _Words | None


def read_sheet(path: Path, sheet: Sheet) -> Capture:
    choose = _choose_landmarks if sheet.may_be_landmarks else markers.body_points
    if sheet.joint_column is None:
        chosen, notes = choose([point.name for point in sheet.points])
        points = [sheet.points[index] for index in chosen.values()]
        rows = _read_rows(path, sheet, points)
    else:
        points = list(sheet.points)
        rows = _read_rows(path, sheet, points)
        assert rows.joints is not None
        if not any(rows.joints.words):
            raise DataError(f"its {sheet.grid.header[sheet.joint_column]!r} column is empty")
        chosen, notes = choose(rows.joints.words)
        rows = _pivot(rows, rows.joints, list(chosen.values()))
    timed = on_even_clock(rows.positions, rows.lines, rows.frames, rows.times, sheet.rate)
    positions, names, others = markers.one_person(timed.positions, list(chosen))
    segments = _segments(rows.actions, timed.rows) if rows.actions else ()
    capture = Capture(positions, names, timed.rate, _unit(points), None, segments, (*notes, *timed.notes, *others))
    if sheet.may_be_landmarks:
        capture = _as_landmarks(capture, names)
    return markers.checked(capture, sheet.usual_up)


def _as_landmarks(capture: Capture, names: tuple[str, ...]) -> Capture:
    if len(names) == len(MEDIAPIPE) and _are_numbered(names):
        capture = replace(capture, joints=MEDIAPIPE)
    elif _are_numbered(names):
        return replace(capture, joints=None)
    elif mediapipe.body_among(names) == list(range(len(names))):
        capture = replace(capture, joints=mediapipe.skeleton_called(names))
    else:
        return capture
    return capture if capture.units else mediapipe.in_metres(capture)


def _choose_landmarks(names: Sequence[str]) -> tuple[dict[str, int], tuple[str, ...]]:
    """The points to read, in order, with their index in `names`; and notes."""
    if body := mediapipe.body_among(names):
        return {names[index]: index for index in body}, ()
    if not _are_numbered(names) or len(set(names)) < len(names) or names[0].startswith(("*", "Unlabel")):
        return markers.body_points(names)
    if markers.is_other_quantity(names[0]):
        raise DataError(markers.NOT_POSITIONS)
    order = sorted(range(len(names)), key=lambda index: natural_key(names[index]))
    if len(names) in mediapipe.HOLISTIC_COUNTS:
        order = order[: len(MEDIAPIPE)]
    return {names[index]: index for index in order}, ()


def _are_numbered(names: Sequence[str]) -> bool:
    return len(names) > 1 and len({re.sub(r"\d+$", "#", name.casefold()) for name in names}) == 1


def _unit(points: Sequence[Point]) -> str | None:
    units = {unit for point in points if (unit := markers.length_unit(point.unit))}
    if len(units) > 1:
        raise DataError(f"its positions are in several units ({', '.join(sorted(units))}); use one")
    return units.pop() if units else None


def _read_rows(path: Path, sheet: Sheet, points: Sequence[Point]) -> _Rows:
    header = Table(sheet.grid.header, [], [])
    time_columns = [column for column, heading in enumerate(header.header) if is_time_heading(heading)]
    clock_columns = {"frames": header.find(*_FRAME), "times": header.find("time", "times")}
    if clock_columns["times"] is None and time_columns:
        clock_columns["times"] = time_columns[0]
    clocks = {kind: column for kind, column in clock_columns.items() if column is not None}
    text_columns = {"actions": header.find(*_ACTION), "joints": sheet.joint_column}
    texts = {kind: column for kind, column in text_columns.items() if column is not None}
    positions = Growing(precision_for(path.stat().st_size), len(points), 3)
    stamps, lines = Growing(float, len(clocks)), Growing(np.int32)
    words: dict[str, dict[str, int]] = {kind: {} for kind in texts}
    codes = {kind: Growing(np.int32) for kind in texts}
    columns = [column for point in points for column in point.columns]
    for block in table_blocks(path, sheet.grid, columns, list(clocks.values()), list(texts.values())):
        check_size(len(positions) + len(block.numbers), len(points))
        values = block.numbers.reshape(-1, len(points), 3)
        x, y, z = values.transpose(2, 0, 1)
        values[(x == y) & (x == z) & (np.abs(x) >= _MIN_LOST_VALUE)] = np.nan
        positions.add(values)
        stamps.add(block.clocks)
        lines.add(block.line_numbers)
        for kind, cells in zip(texts, block.texts, strict=True):
            codes[kind].add([words[kind].setdefault(cell, len(words[kind])) for cell in cells])
    if not len(lines):
        raise DataError("it has a header but no rows")
    found = {
        kind: Clock(header.header[column], values)
        for (kind, column), values in zip(clocks.items(), stamps.array().T, strict=True)
        # FreeMoCap writes a time column even when it has no times.
        if not np.isnan(values).all()
    }
    coded = {kind: _Words(list(words[kind]), codes[kind].array()) for kind in texts}
    joints = _whole_numbers(coded["joints"]) if "joints" in coded else None
    return _Rows(
        positions.array(), lines.array(), found.get("frames"), found.get("times"), coded.get("actions"), joints
    )


def _whole_numbers(joints: _Words) -> _Words:
    """A spreadsheet may save joint 12 as 12.0."""
    index_of: dict[str, int] = {}
    recoded = [index_of.setdefault(re.sub(r"^(\d+)[.,]0+$", r"\1", word), len(index_of)) for word in joints.words]
    return _Words(list(index_of), np.array(recoded, np.int32)[joints.codes])


def _pivot(rows: _Rows, joints: _Words, wanted: list[int]) -> _Rows:
    """A row per frame and joint, to a row per frame of the wanted joints."""
    # A script may read the time anew for each joint, so frame numbers come first.
    clocks = [clock for clock in (rows.frames, rows.times) if clock is not None]
    if not clocks:
        raise DataError("a table with a row per joint needs a frame or time column")
    column_of = np.full(len(joints.words), -1, np.int32)
    column_of[wanted] = np.arange(len(wanted))
    columns = column_of[joints.codes]
    used = np.flatnonzero(columns >= 0).astype(np.int32)
    for clock in clocks:
        check_stamps(clock, rows.lines)
        moments = np.unique(clock.stamps)
        check_size(len(moments), len(wanted))
        frame_of = np.searchsorted(moments, clock.stamps[used]).astype(np.int32)
        row_at = np.full((len(moments), len(wanted)), -1, np.int32)
        row_at[frame_of, columns[used]] = used
        # Of two rows for one place, only the later is left.
        later = row_at[frame_of, columns[used]]
        if (later == used).all():
            break
    else:
        line = rows.lines[later[(later != used).argmax()]]
        raise DataError(f"line {line} repeats a frame and joint; a file must hold one person")
    row_at = row_at[(row_at >= 0).any(axis=1)]
    positions = rows.positions[row_at, 0]
    positions[row_at < 0] = np.nan
    first = np.where(row_at < 0, len(columns), row_at).min(axis=1)
    frames, times = (clock and Clock(clock.heading, clock.stamps[first]) for clock in (rows.frames, rows.times))
    actions = rows.actions and _Words(rows.actions.words, rows.actions.codes[first])
    return _Rows(positions, rows.lines[first], frames, times, actions, None)


def _segments(actions: _Words, rows: np.ndarray) -> tuple[FrameSpan, ...]:
    if any(UNDECODED in word for word in actions.words):
        raise DataError(NOT_UTF8)
    codes = actions.codes[rows]
    edges = [0, *(np.flatnonzero(np.diff(codes)) + 1).tolist(), len(codes)]
    segments = ((start, end, actions.words[codes[start]]) for start, end in pairwise(edges))
    return tuple((start, end, action) for start, end, action in segments if action)
