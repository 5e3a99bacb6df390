"""From a table whose columns are known to its capture. A row is a frame (wide), or a frame's joint (long)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from poseda.core.frames import equal_runs
from poseda.core.presets import MEDIAPIPE
from poseda.core.recording import FrameSpan
from poseda.core.spelling import natural_key
from poseda.errors import DataError
from poseda.io.motion import markers, mediapipe, people
from poseda.io.motion.text import UNDECODED, Grid, Growing, table_blocks
from poseda.io.motion.timing import ONE_PERSON, Clock, check_stamps, is_time_heading, on_even_clock, with_start
from poseda.io.table import NOT_UTF8, find_column, plain
from poseda.prepare.capture import LEAST_CONFIDENCE, LEAST_VISIBILITY, Capture, check_size, precision_for

_FRAME = "frame frameid frameindex frameidx framenumber framenum frameno framenr framecount fnum field".split()
_ACTION = (
    "action label activity behavior behaviour class actionlabel activitylabel classlabel actionname classname".split()
)
_WHO = "body person tracking tracker track individual skeleton user player actor human animal instance pose object"
# Best first: a subject or an id may be the same in all rows, or count them.
_PERSON = [
    who + number
    for who in (*_WHO.split(), "subject", "participant")
    for number in ("id", "index", "idx", "number", "num", "no", "nr", "", "s")
] + ["pid", "tid", "id"]
# A column with more values than this counts rows, and not people.
_MAX_PEOPLE = 1000
# Some systems write one huge number, such as 9999999, on all three axes of a lost marker.
_MIN_LOST_VALUE = 9999
# A row of sums or means is this much nearer to them than to the row above it.
_SUMMARY_FACTOR = 100


@dataclass(frozen=True)
class PointColumns:
    """Where a point's x, y and perhaps z stand, and perhaps its confidence."""

    name: str
    columns: tuple[int, ...]
    unit: str = ""
    confidence: int | None = None


@dataclass(frozen=True)
class Sheet:
    """What a table's header says.

    Attributes:
        usual_up: The up axis that its maker usually has.
        first_frame_number: What its maker calls a trial's first frame. None for anybody's table, whose points may be
            numbered or be MediaPipe's; optical markers are only what they are called.
        joint_column: In a long table, the column that names each row's joint.
    """

    grid: Grid
    points: Sequence[PointColumns]
    rate: float | None = None
    usual_up: str | None = None
    first_frame_number: int | None = None
    joint_column: int | None = None

    @property
    def may_be_landmarks(self) -> bool:
        return self.first_frame_number is None


@dataclass(frozen=True, eq=False)
class _Words:
    """A column of text, as each row's index among its distinct words."""

    words: list[str]
    codes: np.ndarray


@dataclass(frozen=True, eq=False)
class _Rows:
    # (rows, points, values): x, y, then z and a confidence as far as the table has them.
    values: np.ndarray
    lines: np.ndarray
    # "frames" and "times", and "actions", "joints" and "people", as far as the table has them.
    clocks: dict[str, Clock]
    texts: dict[str, _Words]

    def __getitem__(self, rows: np.ndarray | slice) -> "_Rows":
        clocks = {kind: Clock(clock.heading, clock.stamps[rows]) for kind, clock in self.clocks.items()}
        texts = {kind: _Words(column.words, column.codes[rows]) for kind, column in self.texts.items()}
        return _Rows(self.values[rows], self.lines[rows], clocks, texts)


def read_sheet(path: Path, sheet: Sheet) -> Capture:
    choose = _choose_landmarks if sheet.may_be_landmarks else markers.body_points
    points = list(sheet.points)
    if sheet.joint_column is None:
        chosen, notes = choose([point.name for point in points])
        points = [points[index] for index in chosen.values()]
    rows, summary_notes = _without_summary(_read_rows(path, sheet, points))
    rows, people_notes = _of_one_person(rows)
    if sheet.joint_column is not None:
        if not any(rows.texts["joints"].words):
            raise DataError(f"its {sheet.grid.header[sheet.joint_column]!r} column is empty")
        chosen, notes = choose(rows.texts["joints"].words)
        rows = _pivot(rows, list(chosen.values()))
    timed = on_even_clock(rows.values, rows.lines, rows.clocks.get("frames"), rows.clocks.get("times"), sheet.rate)
    dimensions = len(points[0].columns)
    capture = Capture(
        timed.positions[..., :dimensions],
        tuple(chosen),
        timed.rate,
        _unit(points),
        segments=_segments(rows.texts["actions"], timed.rows) if "actions" in rows.texts else (),
        notes=(*notes, *summary_notes, *timed.notes, *people_notes),
    )
    if timed.positions.shape[2] > dimensions:
        is_visibility = "vis" in sheet.grid.header[points[0].confidence or 0].casefold()
        least = LEAST_VISIBILITY if is_visibility else LEAST_CONFIDENCE
        capture = replace(capture, confidence=timed.positions[..., dimensions], least_confidence=least)
    capture = people.of_one_subject(with_start(capture, timed, sheet.first_frame_number))
    if sheet.may_be_landmarks:
        capture = _as_landmarks(capture)
    return markers.with_checked_header(capture, sheet.usual_up)


def _as_landmarks(capture: Capture) -> Capture:
    names = capture.names
    if not _are_numbered(names):
        return mediapipe.as_body(capture)
    if len(names) == len(MEDIAPIPE):
        return mediapipe.in_metres(replace(capture, joints=MEDIAPIPE))
    return replace(capture, joints=None)


def _choose_landmarks(names: Sequence[str]) -> tuple[dict[str, int], tuple[str, ...]]:
    """The points to read, in order, with their index in `names`; and notes."""
    if bodies := mediapipe.bodies_among(names):
        return {names[index]: index for index in bodies}, ()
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


def _unit(points: Sequence[PointColumns]) -> str | None:
    units = {unit for point in points if (unit := markers.length_unit(point.unit))}
    if len(units) > 1:
        raise DataError(f"its positions are in several units ({', '.join(sorted(units))}); use one")
    return units.pop() if units else None


def _clock_columns(header: list[str]) -> dict[str, int]:
    times = find_column(header, "time", "times")
    if times is None:
        times = next((column for column, heading in enumerate(header) if is_time_heading(heading)), None)
    columns = {"frames": find_column(header, *_FRAME), "times": times}
    return {kind: column for kind, column in columns.items() if column is not None}


def _text_columns(header: list[str], joint_column: int | None) -> dict[str, int]:
    headings = {plain(heading): column for column, heading in enumerate(header) if column != joint_column}
    columns = {"actions": find_column(header, *_ACTION), "joints": joint_column}
    columns |= {heading: headings[heading] for heading in _PERSON if heading in headings}
    return {kind: column for kind, column in columns.items() if column is not None}


def _read_rows(path: Path, sheet: Sheet, points: Sequence[PointColumns]) -> _Rows:
    header = sheet.grid.header
    clock_columns = _clock_columns(header)
    text_columns = _text_columns(header, sheet.joint_column)
    columns = [list(point.columns) for point in points]
    dimensions = len(points[0].columns)
    graded = [point.confidence for point in points if point.confidence is not None]
    if len(graded) == len(points):
        columns = [[*point.columns, column] for point, column in zip(points, graded, strict=True)]
    grid = replace(sheet.grid, graded=frozenset(graded))
    values = Growing(precision_for(path.stat().st_size), *np.shape(columns))
    stamps = Growing(float, len(clock_columns))
    lines = Growing(np.int32)
    words: dict[str, dict[str, int]] = {kind: {} for kind in text_columns}
    codes = {kind: Growing(np.int32) for kind in text_columns}
    numbers = [*clock_columns.values(), *np.ravel(columns).tolist()]
    for block in table_blocks(path, grid, numbers, list(text_columns.values())):
        check_size(len(values) + len(block.numbers), len(points))
        found = block.numbers[:, len(clock_columns) :].reshape(-1, *np.shape(columns))
        x = found[..., 0]
        found[(x == found[..., 1]) & (x == found[..., dimensions - 1]) & (np.abs(x) >= _MIN_LOST_VALUE)] = np.nan
        values.add(found)
        stamps.add(block.numbers[:, : len(clock_columns)])
        lines.add(block.line_numbers)
        for kind, cells in zip(text_columns, block.texts, strict=True):
            if kind not in _PERSON or len(words[kind]) <= _MAX_PEOPLE:
                codes[kind].add([words[kind].setdefault(cell, len(words[kind])) for cell in cells])
    if not len(lines):
        raise DataError("it has a header but no rows")
    clocks = {
        kind: Clock(header[column], column_stamps)
        for (kind, column), column_stamps in zip(clock_columns.items(), stamps.array().T, strict=True)
        # FreeMoCap writes a time column even when it has no times.
        if not np.isnan(column_stamps).all()
    }
    texts = {kind: _Words(list(words[kind]), codes[kind].array()) for kind in text_columns}
    ids = [texts.pop(kind) for kind in text_columns if kind in _PERSON]
    if telling := [column for column in ids if 1 < len(column.words) <= _MAX_PEOPLE]:
        texts["people"] = telling[0]
    if "joints" in texts:
        texts["joints"] = _whole_numbers(texts["joints"])
    return _Rows(values.array(), lines.array(), clocks, texts)


def _whole_numbers(joints: _Words) -> _Words:
    """A spreadsheet may save joint 12 as 12.0."""
    index_of: dict[str, int] = {}
    recoded = [index_of.setdefault(re.sub(r"^(\d+)[.,]0+$", r"\1", word), len(index_of)) for word in joints.words]
    return _Words(list(index_of), np.array(recoded, np.int32)[joints.codes])


def _without_summary(rows: _Rows) -> tuple[_Rows, tuple[str, ...]]:
    """A spreadsheet's row of totals or averages is known by its numbers, whatever it is called."""
    # A few columns are enough to tell.
    values = rows.values[:, :3, :2]
    if len(values) < 3:
        return rows, ()
    total = np.nansum(values[:-1], axis=0, dtype=float)
    mean = total / np.maximum(1, np.isfinite(values[:-1]).sum(axis=0))
    before, last = np.nan_to_num(values[-2:])
    error = min(np.abs(last - summary).max() for summary in (total, mean))
    if last.any() and _SUMMARY_FACTOR * error < np.abs(last - before).max():
        return rows[:-1], ("the last row holds the totals or averages of the others, and is left out",)
    return rows, ()


def _of_one_person(rows: _Rows) -> tuple[_Rows, tuple[str, ...]]:
    """The rows of whoever moves most, and a note if others were there.

    A tracker that loses somebody gives them a new id, so ids that are never in view together count as one person.
    """
    ids = rows.texts.get("people")
    if ids is None:
        return rows, ()
    joints = rows.texts["joints"].codes if "joints" in rows.texts else np.zeros(len(rows.lines), int)
    moments = next((clock.stamps for clock in rows.clocks.values()), rows.lines)
    rows_of = [np.flatnonzero(ids.codes == person) for person in range(len(ids.words))]
    if "joints" in rows.texts and all(len(set(joints[found])) == 1 for found in rows_of):
        # The column numbers the joints.
        return rows, ()
    ranked = sorted(range(len(rows_of)), key=lambda person: -_movement(rows.values, joints, rows_of[person]))
    spans: dict[int, tuple[float, float]] = {}
    for person in ranked:
        first, last = moments[rows_of[person]].min(), moments[rows_of[person]].max()
        if all(last < start or first > end for start, end in spans.values()):
            spans[person] = first, last
    if len(spans) == len(ranked):
        return rows, ()
    return rows[np.isin(ids.codes, list(spans))], (people.several_people(ids.words[ranked[0]]),)


def _movement(values: np.ndarray, joints: np.ndarray, rows: np.ndarray) -> float:
    """How far the points of these rows travel, all told."""
    rows = rows[np.argsort(joints[rows], kind="stable")]
    points = np.where(values[rows].any(axis=2, keepdims=True), values[rows], np.nan)[..., :3]
    return float(np.nansum(np.linalg.norm(np.diff(points, axis=0), axis=2)[np.diff(joints[rows]) == 0]))


def _pivot(rows: _Rows, wanted: list[int]) -> _Rows:
    """A row per frame and joint, to a row per frame of the wanted joints."""
    if not rows.clocks:
        raise DataError("a table with a row per joint needs a frame or time column")
    joints = rows.texts["joints"]
    column_of = np.full(len(joints.words), -1, np.int32)
    column_of[wanted] = np.arange(len(wanted))
    columns = column_of[joints.codes]
    used = np.flatnonzero(columns >= 0).astype(np.int32)
    # A script may read the time anew for each joint, so frame numbers come first.
    for clock in rows.clocks.values():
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
        raise DataError(f"line {line} repeats a frame and joint; {ONE_PERSON}")
    row_at = row_at[(row_at >= 0).any(axis=1)]
    values = rows.values[row_at, 0]
    values[row_at < 0] = np.nan
    first_rows = np.where(row_at < 0, len(columns), row_at).min(axis=1)
    return replace(rows[first_rows], values=values)


def _segments(actions: _Words, rows: np.ndarray) -> tuple[FrameSpan, ...]:
    if any(UNDECODED in word for word in actions.words):
        raise DataError(NOT_UTF8)
    codes = actions.codes[rows]
    segments = ((start, end, actions.words[codes[start]]) for start, end in equal_runs(codes))
    return tuple((start, end, action) for start, end, action in segments if action)
