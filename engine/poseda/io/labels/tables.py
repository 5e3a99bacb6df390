"""Label tables with a header: manifests, and the exports of BORIS and ELAN."""

import math
from collections import defaultdict
from itertools import groupby, pairwise

from poseda.core.spelling import clean_cell, folded, name_key
from poseda.errors import DataError
from poseda.io.labels import boris
from poseda.io.labels.columns import FRAMES, Columns, TimeColumn, find_columns, is_label_header, is_like_an_edge
from poseda.io.labels.entries import Entry, LabelFile, Medium
from poseda.io.labels.times import check_milliseconds, has_decimal_points, is_time, read_frame, read_time
from poseda.io.table import Table, find_table, plain

_NO_MEDIA = ("", "na", "not found")
# What R, pandas and spreadsheets write for an empty cell.
_NO_ACTION = ("NA", "<NA>", "nan", "NaN", "#N/A")
_HOW_TO_NAME_TIMES = "use start and end, or start_frame and end_frame"


def read_table(lines: list[str], labels: LabelFile, sheet: str = "") -> None:
    """Add a table's rows to `labels`."""
    # With their line breaks, which part the words of a cell that has several lines.
    table = find_table([line + "\n" for line in lines], is_label_header, "file, subject, action, start, end")
    above = lines[: table.line_numbers[0] - 2]
    is_boris = boris.is_export(table.header, above)
    if is_boris:
        table = boris.without_variables(table)
    columns = find_columns(table.header)
    _check_columns(table, columns, labels)
    texts = {meaning: [clean_cell(row[index]) for row in table.rows] for meaning, index in columns.texts.items()}
    if "file" in texts and not columns.is_elan:
        labels.is_exact = True
        labels.has_subjects |= "subject" in texts
    labels.on_video_clock |= is_boris or columns.is_elan or ("media" in texts and not labels.is_exact)
    spans = _read_spans(table, columns)
    in_frames = any(column.unit == FRAMES for column in (columns.start, columns.end) if column)
    entries = []
    for index, (line, (start, end)) in enumerate(zip(table.line_numbers, spans, strict=True)):
        cells = defaultdict(str, {meaning: column[index] for meaning, column in texts.items()})
        if labels.is_exact and not cells["file"]:
            raise DataError(f"line {line} has no file")
        is_missing = cells["action"] in _NO_ACTION and not is_boris and not columns.is_elan
        entry = Entry(
            line,
            "" if is_missing else cells["action"],
            start,
            end,
            in_frames,
            file=cells["file"],
            media=() if folded(cells["media"]) in _NO_MEDIA else (Medium(cells["media"]),),
            observation=cells["observation"] or sheet,
            subject=cells["subject"],
            tier=cells["tier"],
            session=cells["session"],
            group=cells["group"],
        )
        entries.append(entry)
    if is_boris:
        entries = boris.with_observations(entries, table, above)
    if columns.is_elan and "action" not in texts:
        entries = _from_tier_columns(table, columns, entries)
    elif _lists_events(texts, columns):
        entries = _paired(entries, texts["status"])
    elif columns.start and not columns.end:
        entries = _until_the_next(entries)
        labels.notes.append("has no column of ends, so each label lasts until the next begins")
    elif columns.has_spans:
        entries = _with_both_edges(entries, texts.get("status"), labels)
    labels.entries += entries


def _check_columns(table: Table, columns: Columns, labels: LabelFile) -> None:
    """No time and no label is passed over in silence."""
    headings = [plain(heading) for heading in table.header]
    for index in (*columns.texts.values(), *(column.place for column in columns.times.values())):
        if headings.count(headings[index]) > 1:
            raise DataError(f"it has two {table.header[index]!r} columns")
    if not columns.has_both_edges:
        for index in columns.unknown:
            if is_like_an_edge(table.header[index]):
                raise DataError(f"the units of {table.header[index]!r} are unclear; {_HOW_TO_NAME_TIMES}")
            if columns.has_spans and all(map(is_time, filter(None, table.texts(index)))) and any(table.texts(index)):
                raise DataError(f"the column {table.header[index]!r} may hold times; {_HOW_TO_NAME_TIMES}")
    has_actions = "action" in columns.texts or "tier" in columns.texts or columns.is_elan
    unused = [table.header[index] for index in columns.unknown]
    if columns.has_spans and not has_actions and unused:
        raise DataError(f"it has times but no column of actions; if one of {unused[:8]} holds them, name it 'action'")
    if not columns.has_spans and not columns.start:
        unused += [table.header[column.place] for column in columns.times.values()]
        if unused:
            reading = "each action holds for its whole file" if has_actions else "it gives no labels"
            labels.notes.append(f"has columns that are not used ({', '.join(unused[:8])}): {reading}")


def _read_spans(table: Table, columns: Columns) -> list[tuple[float, float]]:
    """Each row's start and end, both in seconds or both in frames. NaN for one that the table does not give."""
    used = [column for column in (columns.start, columns.end) if column]
    timed = [column for column in used if column.unit != FRAMES]
    if timed and len(timed) < len(used):
        raise DataError(f"the units of {table.header[timed[0].place]!r} are unclear; {_HOW_TO_NAME_TIMES}")
    among_points = has_decimal_points(row[column.place] for column in used for row in table.rows)
    check_milliseconds(row[column.place] for column in timed if column.unit < 1 for row in table.rows)

    def value_in(row: list[str], column: TimeColumn | None) -> float:
        if column is None:
            return math.nan
        if column.unit == FRAMES:
            return read_frame(row[column.place])
        return read_time(row[column.place], column.unit, among_points)

    spans = []
    for line, row in zip(table.line_numbers, table.rows, strict=True):
        try:
            start, end = value_in(row, columns.start), value_in(row, columns.end)
        except DataError as error:
            raise DataError(f"line {line}: {error}") from None
        if "end" not in columns.times and not math.isnan(start):
            # It is a duration.
            end += start
        elif columns.end and columns.end.unit == FRAMES and "last" in plain(table.header[columns.end.place]):
            end += 1
        spans.append((start, end))
    return spans


def _with_both_edges(entries: list[Entry], statuses: list[str] | None, labels: LabelFile) -> list[Entry]:
    """An empty time means the recording's start or end only in a table that was made for poseda."""
    if labels.is_exact:
        if lines := [entry.line for entry in entries if not entry.action and entry.end > entry.start]:
            labels.notes.append(f"has times without an action, first on line {lines[0]}, which are left out")
        return entries
    whole = []
    for index, entry in enumerate(entries):
        if statuses and folded(statuses[index]) == "point":
            entry = entry._replace(end=entry.start)
        if entry.action and (math.isnan(entry.start) or math.isnan(entry.end)):
            raise DataError(f"line {entry.line} has no {'start' if math.isnan(entry.start) else 'end'}")
        whole.append(entry)
    return whole


def _from_tier_columns(table: Table, columns: Columns, rows: list[Entry]) -> list[Entry]:
    return [
        entry._replace(action=action, tier=clean_cell(table.header[index]))
        for index in columns.unknown
        for entry, action in zip(rows, map(clean_cell, table.texts(index)), strict=True)
        if action
    ]


def _lists_events(texts: dict[str, list[str]], columns: Columns) -> bool:
    statuses = set(map(folded, texts.get("status", [])))
    return not columns.has_spans and "time" in columns.times and not statuses.isdisjoint(("start", "stop", "point"))


def _paired(events: list[Entry], statuses: list[str]) -> list[Entry]:
    """BORIS's tabular export has a row for each start and for each stop."""
    entries = []
    begun: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for event, status in sorted(zip(events, map(folded, statuses), strict=True), key=lambda pair: pair[0].start):
        waiting = begun[event.file, event.observation, event.subject, folded(event.action)]
        if math.isnan(event.start):
            raise DataError(f"line {event.line} has no time")
        if status == "start":
            waiting.append(event)
        elif status == "point":
            entries.append(event._replace(end=event.start))
        elif status != "stop":
            raise DataError(f"line {event.line} has the status {status!r}; expected START, STOP or POINT")
        elif waiting:
            entries.append(waiting.pop(0)._replace(end=event.start))
        else:
            raise DataError(f"line {event.line} stops {event.action!r}, which has not started")
    if unstopped := [event for waiting in begun.values() for event in waiting]:
        raise DataError(f"line {unstopped[0].line} starts {unstopped[0].action!r}, which never stops")
    return entries


def _until_the_next(moments: list[Entry]) -> list[Entry]:
    """Each row lasts until the next of its recording. Rows that repeat an action, as for every frame, are one bout."""
    recordings: dict[tuple[object, ...], list[Entry]] = defaultdict(list)
    for moment in moments:
        recordings[moment.file, moment.media, moment.observation, moment.subject, moment.tier].append(moment)
    entries = []
    for rows_of_one in recordings.values():
        rows_of_one.sort(key=lambda moment: moment.start)
        changes = [next(rows) for _, rows in groupby(rows_of_one, key=lambda moment: name_key(moment.action))]
        entries += [earlier._replace(end=later.start) for earlier, later in pairwise(changes)]
        entries.append(changes[-1])
    return entries
