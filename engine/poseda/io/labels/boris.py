"""What is particular to BORIS: its project file, its binary table, and the clock and columns of its other exports."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import msgspec

from poseda.core.frames import runs_of
from poseda.core.spelling import clean, clean_cell, folded
from poseda.errors import DataError
from poseda.io.labels.columns import has_coordinates, is_label_header
from poseda.io.labels.entries import Entry, LabelFile, Medium
from poseda.io.labels.times import read_time
from poseda.io.table import Table, cells_of, find_header, find_table, plain

NOBODY = "No focal subject"
_BINARY_CELL = re.compile(r"[01]([.,]0*)?")
_BINARY_ROWS_TRIED = 8
# A few cells that are neither 0 nor 1 are mistakes, for the reader to name.
_BINARY_SHARE = 0.75


class _Behaviour(msgspec.Struct):
    code: str
    type: str = ""
    category: str = ""


class _MediaInfo(msgspec.Struct):
    length: dict[str, float] = {}


class _Observation(msgspec.Struct):
    # Each begins with its time, subject and behaviour.
    events: list[list[Any]] = []
    # Each player's videos, by its number; an empty list for a live observation.
    file: dict[str, list[str]] | list[str] = {}
    offset: float = msgspec.field(default=0.0, name="time offset")
    media_info: _MediaInfo = msgspec.field(default_factory=_MediaInfo)


class _Project(msgspec.Struct):
    behaviors_conf: dict[str, _Behaviour]
    observations: dict[str, _Observation]


def read_project(labels: LabelFile) -> None:
    """A state's events alternate between its start and its stop."""
    try:
        project = msgspec.json.decode(labels.path.read_text(encoding="utf-8-sig"), type=_Project, strict=False)
        behaviours = {behaviour.code: behaviour for behaviour in project.behaviors_conf.values()}
        for name, observation in project.observations.items():
            labels.entries += _observed(name, observation, behaviours)
    except (msgspec.DecodeError, ValueError, TypeError) as error:
        raise DataError(f"it cannot be read as a BORIS project: {error}") from error
    labels.on_video_clock = True


def _observed(name: str, observation: _Observation, behaviours: dict[str, _Behaviour]) -> list[Entry]:
    videos = observation.file.get("1", []) if isinstance(observation.file, dict) else []
    lengths = [observation.media_info.length.get(video, math.nan) for video in videos]
    media = playlist(videos, lengths, observation.offset)
    entries: list[Entry] = []
    started: dict[tuple[str, ...], Entry] = {}
    for number, (time, subject, code, *rest) in enumerate(observation.events, 1):
        behaviour = behaviours.get(code, _Behaviour(code))
        event = Entry(number, clean(code), float(time), float(time), media=media, observation=clean(name))
        event = event._replace(subject=clean(subject), tier=clean(behaviour.category))
        # The same behaviour with another modifier is another state.
        state = (subject, code, *rest[:1])
        if "state" not in behaviour.type.lower():
            entries.append(event)
        elif state in started:
            entries.append(started.pop(state)._replace(end=event.end))
        else:
            started[state] = event
    if started:
        event = next(iter(started.values()))
        raise DataError(f"the observation {name!r} starts {event.action!r} at {event.start:g} s, which never stops")
    return entries


def playlist(videos: Sequence[str], lengths: Sequence[float], offset: float) -> tuple[Medium, ...]:
    """BORIS plays an observation's videos end to end, and adds its time offset to every event.

    If their lengths are not known, no time can be given on any one of them, and they are named as one.
    """
    if len(videos) < 2:
        return (Medium("".join(videos), -offset),)
    if len(lengths) != len(videos) or math.isnan(sum(lengths)):
        return (Medium("several videos of unknown lengths", -offset),)
    edges = list(accumulate(lengths, initial=offset))
    return tuple(Medium(video, -start, start, end) for video, start, end in zip(videos, edges, edges[1:], strict=False))


def is_export(header: Sequence[str], above: Sequence[str]) -> bool:
    headings = set(map(plain, header))
    return "behavior" in headings and ("observationid" in headings or bool(_values_above(above, "Observation id")))


def without_variables(table: Table) -> Table:
    """An export has a column for each of the study's variables, whatever they are called.

    They stand between the frame rate and BORIS's Subject, and lose their headings here.
    """
    headings = [plain(heading) for heading in table.header]
    rates = [place for place, heading in enumerate(headings) if heading.startswith("fps")]
    subjects = [place for place, heading in enumerate(headings) if heading == "subject"]
    if not rates or not subjects:
        return table
    variables = range(rates[0] + 1, subjects[-1])
    return replace(table, header=["" if place in variables else name for place, name in enumerate(table.header)])


def with_observations(entries: list[Entry], table: Table, above: Sequence[str]) -> list[Entry]:
    """The entries of an export's rows, each with its observation and all of that observation's videos.

    Version 7 writes above the table what later versions give in columns.
    """

    def column(heading: str, default: str = "") -> list[str]:
        place = table.find(plain(heading))
        return [default] * len(entries) if place is None else table.texts(place)

    title = "".join(_values_above(above, "Observation id")[:1])
    offsets = column("Time offset (s)", "".join(_values_above(above, "Time offset (s)")[:1]))
    coded_on: dict[str, dict[str, None]] = defaultdict(dict)
    for entry in entries:
        coded_on[entry.observation] |= dict.fromkeys(medium.name for medium in entry.media)
    found = []
    for entry, source, durations, offset in zip(
        entries, column("Source"), column("Media duration (s)"), offsets, strict=True
    ):
        # "player #1:a.mp4;b.mp4|player #2:c.mp4". Events are timed on the first player.
        listed = re.match(r"player #\d+: ?([^|]+)", source, re.IGNORECASE)
        videos = listed[1].split(";") if listed else _values_above(above, "Player #1")
        videos = videos or list(coded_on[entry.observation])
        try:
            lengths = [read_time(text, 1) for text in durations.partition("|")[0].split(";")] if len(videos) > 1 else []
            media = playlist(videos, lengths, read_time(offset or "0", 1))
        except DataError as error:
            raise DataError(f"line {entry.line}: {error}") from None
        subject = "" if folded(entry.subject) == folded(NOBODY) else entry.subject
        found.append(entry._replace(media=media, observation=entry.observation or title, subject=subject))
    return found


def _values_above(lines: Sequence[str], name: str) -> list[str]:
    expression = re.compile(rf'"?{re.escape(name)}"?[,;\t]"?([^"\t;]*?)"?[,;\t\s]*', re.IGNORECASE)
    return [clean_cell(match[1]) for line in lines if (match := expression.fullmatch(line))]


def is_binary_table(lines: list[str]) -> bool:
    """A column of times, and one of zeros and ones for each behaviour."""
    header = find_header(lines[:_BINARY_ROWS_TRIED], _is_binary_header)
    if header is None:
        return False
    place, headings, separator = header
    rows = [cells_of(line, separator) for line in lines[place + 1 :][:_BINARY_ROWS_TRIED] if line.strip(' \t\r,;"')]
    cells = [cell.strip() for row in rows for heading, cell in zip(headings[1:], row[1:], strict=False) if heading]
    return len(rows) > 1 and sum(bool(_BINARY_CELL.fullmatch(cell)) for cell in cells) > _BINARY_SHARE * len(cells)


def _is_binary_header(cells: list[str]) -> bool:
    return len(cells) > 1 and plain(cells[0]) == "time" and not has_coordinates(cells) and not is_label_header(cells)


def read_binary_table(lines: list[str], labels: LabelFile) -> None:
    table = find_table(lines, _is_binary_header, "time, and a column for each behaviour")
    behaviours = [place for place, heading in enumerate(table.header) if place and heading]
    times, *states = table.numbers([0, *behaviours]).T
    for line, *row in zip(table.line_numbers, times, *states, strict=True):
        if not math.isfinite(row[0]) or not set(row[1:]) <= {0, 1}:
            raise DataError(f"line {line} of this binary table does not have a time, and 0 or 1 for each behaviour")
    edges = [*times.tolist(), float(2 * times[-1] - times[-2])]
    # BORIS names the file after the observation and the subject.
    observation = labels.path.stem.removesuffix(f"_{NOBODY}")
    for place, state in zip(behaviours, states, strict=True):
        for first, last in runs_of(state == 1):
            entry = Entry(table.line_numbers[first], clean_cell(table.header[place]), edges[first], edges[last])
            labels.entries.append(entry._replace(observation=observation))
    labels.on_video_clock = True
