"""The tables of a run. Each row ends in the conditions that its figures must be quoted with."""

from collections.abc import Callable

import numpy as np

from poseda.core.lab import Lab
from poseda.report import tables
from poseda.report.tables import Rows, rounded
from poseda.runs.run import REFIT, SOURCE_ONLY, Role, Run
from poseda.runs.timelines import run_timelines


def prediction_rows(run: Run, result: str) -> Rows:
    headings = [f"p({action})" for action in run.summary.classes]
    rows = np.flatnonzero(run.windows.role != Role.SOURCE)
    return _window_rows(run, result, rows, headings, run.windows.probabilities[result])


def embedding_rows(run: Run, result: str) -> Rows:
    embeddings = run.windows.embeddings[result]
    headings = [f"e{index}" for index in range(embeddings.shape[1])]
    return _window_rows(run, result, np.arange(len(embeddings)), headings, embeddings)


def timeline_rows(run: Run, result: str, table: str, lab: Lab | None) -> Rows:
    """`table` is "segments" or "budget". Labels made in `lab` since the run stand in both."""
    (_, _, *headings), *rows = tables.TABLES[table](run_timelines(run, lab, result))
    conditions = _conditions(run, result)
    yield ["subject", "recording", *headings, "conditions"]
    for name, subject, *cells in rows:
        yield [subject, name, *cells, conditions]


WINDOW_TABLES: dict[str, Callable[[Run, str], Rows]] = {"predictions": prediction_rows, "embeddings": embedding_rows}


def _window_rows(run: Run, result: str, rows: np.ndarray, headings: list[str], values: np.ndarray) -> Rows:
    # A label of -1 takes the last name, which is blank.
    names = (*run.summary.classes, "")
    table = run.windows
    conditions = _conditions(run, result)
    actions = table.label, table.predicted(SOURCE_ONLY), table.predicted(result)
    yield ["subject", "recording", "start", "end", "role", "true", "source_only", "action", *headings, "conditions"]
    for row in rows[np.lexsort((table.start[rows], table.recording[rows]))]:
        recording = run.recordings[table.recording[row]]
        yield [
            recording.subject,
            recording.name,
            *rounded([table.start[row], table.end[row]], 3),
            Role(table.role[row]).name.lower(),
            *(names[column[row]] for column in actions),
            *rounded(values[row], 6),
            conditions,
        ]


def _conditions(run: Run, result: str) -> str:
    summary = run.summary
    if result == REFIT:
        return f"{summary.conditions}, refit on all of the target"
    return summary.conditions if result == summary.scored else f"{summary.conditions}, {result} model"
