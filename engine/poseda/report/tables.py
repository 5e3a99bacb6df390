"""Timelines as rows, header first: windows, segments and time budgets."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from poseda.core.recording import Recording
from poseda.core.timeline import Prediction
from poseda.io.files import write_csv
from poseda.io.outputs import check_output
from poseda.runs.run import RecordingRef

Rows = Iterator[list[object]]
# All of one model.
Timelines = Iterable[tuple[Recording | RecordingRef, Prediction]]

_SEGMENT_COLUMNS = ["start", "end", "action", "confidence"]


def window_rows(timelines: Timelines, with_files: bool = True) -> Rows:
    """Every half second, unsmoothed. Without `with_files`, rows do not say whose they are."""
    for place, (recording, timeline) in enumerate(timelines):
        if place == 0:
            yield [*_file_headings(with_files), *_SEGMENT_COLUMNS, *(f"p({action})" for action in timeline.classes)]
        whose = _file_cells(recording, with_files)
        for start, end, action, chances in zip(
            timeline.start, timeline.end, timeline.actions, timeline.probabilities, strict=True
        ):
            yield [*whose, *rounded([start, end], 3), action, *rounded([chances.max(), *chances], 6)]


def segment_rows(timelines: Timelines, with_files: bool = True) -> Rows:
    """A row for each bout. `with_files`, the table is a manifest."""
    yield [*_file_headings(with_files), *_SEGMENT_COLUMNS]
    for recording, timeline in timelines:
        for bout in timeline.bouts:
            start, end = rounded([bout.start, bout.end], 3)
            # An answer can leave a sliver of the bout that it covers, which no manifest may hold.
            if start < end:
                yield [*_file_cells(recording, with_files), start, end, bout.action, *rounded([bout.confidence], 4)]


def budget_rows(timelines: Timelines) -> Rows:
    """A row for each action of each recording, the longest first. Shares are of the recording's tracked time."""
    yield ["file", "subject", "action", "seconds", "share", "bouts"]
    for recording, timeline in timelines:
        for action, seconds, share, bouts in timeline.budget():
            yield [recording.name, recording.subject, action, *rounded([seconds], 3), *rounded([share], 6), bouts]


TABLES: dict[str, Callable[[Timelines], Rows]] = {
    "windows": window_rows,
    "segments": segment_rows,
    "budget": budget_rows,
}


def write_table(
    path: Path, rows: Iterable[Sequence[object]], inputs: Iterable[Path | str] = (), confirmed: bool = False
) -> None:
    """As CSV, in place of nothing but an earlier table or, if `confirmed`, a file that is no data and no run's."""
    check_output(path, inputs, table=True, confirmed=confirmed)
    write_csv(path, rows)


def rounded(values: Sequence[float] | np.ndarray, digits: int) -> list[float]:
    return np.round(np.asarray(values, float), digits).tolist()


def _file_headings(with_files: bool) -> list[str]:
    return ["file", "subject"] if with_files else []


def _file_cells(recording: Recording | RecordingRef, with_files: bool) -> list[str]:
    return [recording.name, recording.subject] if with_files else []
