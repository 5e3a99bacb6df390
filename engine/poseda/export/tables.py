"""Predictions, segments and embeddings as rows, header first."""

from collections.abc import Callable, Iterator

import numpy as np

from poseda.runs.run import Role, Run
from poseda.timeline import Timeline

Rows = Iterator[list[object]]


def window_rows(timeline: Timeline) -> Rows:
    yield ["start", "end", "action", "confidence", *(f"p({action})" for action in timeline.classes)]
    for start, end, action, chances in zip(
        timeline.start, timeline.end, timeline.actions, timeline.probabilities, strict=True
    ):
        yield [*_rounded([start, end], 3), action, *_rounded([chances.max(), *chances], 6)]


def segment_rows(timeline: Timeline) -> Rows:
    yield ["start", "end", "action", "confidence"]
    for start, end, action, confidence in timeline.segments():
        yield [round(start, 3), round(end, 3), action, round(confidence, 4)]


def _rounded(values: list | np.ndarray, digits: int) -> list[float]:
    return np.round(np.asarray(values, float), digits).tolist()


def _described(run: Run, rows: np.ndarray, headings: list[str], values: np.ndarray) -> Rows:
    table, classes = run.windows, (*run.summary.classes, "")
    predictions = table.label, table.predicted(baseline=True), table.predicted()
    yield ["subject", "recording", "start", "end", "role", "true", "source_only", "action", *headings, "conditions"]
    for row in rows[np.lexsort((table.start[rows], table.recording[rows]))]:
        recording, times = run.recordings[table.recording[row]], _rounded([table.start[row], table.end[row]], 3)
        named = [classes[column[row]] for column in predictions]
        role = Role(table.role[row]).name.lower()
        yield [
            recording.subject,
            recording.name,
            *times,
            role,
            *named,
            *_rounded(values[row], 6),
            run.summary.conditions,
        ]


def _predictions(run: Run) -> Rows:
    headings = [f"p({action})" for action in run.summary.classes]
    return _described(run, np.flatnonzero(run.windows.role != Role.SOURCE), headings, run.windows.probabilities)


def _embeddings(run: Run) -> Rows:
    embeddings = run.windows.embeddings
    return _described(
        run, np.arange(len(embeddings)), [f"e{index}" for index in range(embeddings.shape[1])], embeddings
    )


def _segments(run: Run) -> Rows:
    yield ["subject", "recording", "start", "end", "action", "confidence", "conditions"]
    for index in np.unique(run.windows.recording[run.windows.role != Role.SOURCE]):
        _, *rows = segment_rows(run.timeline(index))
        yield from (
            [run.recordings[index].subject, run.recordings[index].name, *row, run.summary.conditions] for row in rows
        )


RUN_TABLES: dict[str, Callable[[Run], Rows]] = {
    "predictions": _predictions,
    "segments": _segments,
    "embeddings": _embeddings,
}
