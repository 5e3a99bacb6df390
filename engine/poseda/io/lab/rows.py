"""The rows of poseda-labels.csv."""

import math
from pathlib import Path
from typing import NamedTuple

from poseda.core.recording import Recording
from poseda.core.timeline import Interval, Origin
from poseda.errors import DataError
from poseda.io.lab.stored import StoredTable, texts_of
from poseda.io.table import Table, plain

_COLUMNS = ("file", "subject", "action", "start", "end", "origin", "rate", "frames", "mark")
_WITHDRAWN = "withdrawn "
_ORIGINS = {origin.value: origin for origin in Origin} | {"": Origin.TYPED}
# Enough to give back the very frame at the highest rate.
_DECIMALS = 4


class Row(NamedTuple):
    file: str
    subject: str
    action: str
    start: float
    end: float
    origin: Origin
    # The recording when the row was written. A row typed in a spreadsheet has zeros and no mark.
    rate: float
    frames: int
    mark: str
    # In the spare table: takes back the same answer in a table that could not be written.
    withdrawn: bool = False
    # The user's own columns, as (heading, text).
    notes: tuple[tuple[str, str], ...] = ()

    def rate_in(self, recording: Recording) -> float:
        """The same frames at another rate mean corrected import settings, so the label stays on its frames."""
        return self.rate if self.frames == len(recording) else recording.rate

    def is_beyond(self, recording: Recording) -> bool:
        return round(self.start * self.rate_in(recording)) >= len(recording)

    def answer_in(self, recording: Recording) -> Interval | None:
        """None if the row lies beyond the recording."""
        rate, frames = self.rate_in(recording), len(recording)
        if (start := round(self.start * rate)) >= frames:
            return None
        end = min(max(round(self.end * rate), start + 1), frames)
        return Interval(start / recording.rate, end / recording.rate, self.action, self.origin)


def row_for(answer: Interval, recording: Recording, file: str, mark: str) -> Row:
    rate = float(recording.rate)
    start, end = round(answer.start, _DECIMALS), round(answer.end, _DECIMALS)
    return Row(file, recording.subject, answer.action, start, end, answer.origin, rate, len(recording), mark)


def label_table(path: Path) -> StoredTable[Row]:
    return StoredTable(path, ("file", "action", "start", "end"), _parse)


def write_rows(table: StoredTable[Row], rows: list[Row]) -> None:
    headings = list(dict.fromkeys(heading for row in rows for heading, _ in row.notes))
    lines = []
    for row in rows:
        origin = _WITHDRAWN + row.origin if row.withdrawn else str(row.origin)
        own = [row.file, row.subject, row.action, row.start, row.end, origin, row.rate or "", row.frames or ""]
        notes = dict(row.notes)
        lines.append([*own, row.mark, *(notes.get(heading, "") for heading in headings)])
    table.write(rows, [[*_COLUMNS, *headings], *lines])


def _parse(table: Table) -> list[Row]:
    texts = [texts_of(table, heading) for heading in ("file", "subject", "action", "origin", "mark")]
    numbers = [_numbers(table, heading) for heading in ("start", "end", "rate", "frames")]
    rows = []
    for line, notes, file, subject, action, origin, mark, start, end, rate, frames in zip(
        table.line_numbers, _notes(table), *texts, *numbers, strict=True
    ):
        if not file:
            raise DataError(f"line {line} has no file")
        if not 0 <= start < end < math.inf:
            raise DataError(f"line {line} needs a start and a later end, in seconds")
        kind = origin.casefold().removeprefix(_WITHDRAWN)
        if kind not in _ORIGINS:
            raise DataError(f"line {line} has the origin {origin!r}; use one of {', '.join(Origin)}")
        if not (0 < rate < math.inf and 0 < frames < math.inf):
            rate = frames = 0
        file, withdrawn = file.replace("\\", "/"), origin.casefold().startswith(_WITHDRAWN)
        rows.append(Row(file, subject, action, start, end, _ORIGINS[kind], rate, int(frames), mark, withdrawn, notes))
    return rows


def _numbers(table: Table, heading: str) -> list[float]:
    column = table.find(heading)
    if column is None:
        return [math.nan] * len(table.rows)
    return table.numbers([column])[:, 0].tolist()


def _notes(table: Table) -> list[tuple[tuple[str, str], ...]]:
    headings: dict[int, str] = {}
    for column, heading in enumerate(table.header):
        if plain(heading) not in _COLUMNS:
            is_usable = heading and heading not in headings.values()
            headings[column] = heading if is_usable else f"column {column + 1}"
    return [tuple((name, row[column]) for column, name in headings.items() if row[column]) for row in table.rows]
