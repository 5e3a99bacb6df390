"""A run's embeddings, placed for the scatter plots."""

from typing import NamedTuple

import numpy as np

from poseda.analysis import projection
from poseda.runs.run import Role, Run
from poseda_gui.jobs import Job


class Scatter(NamedTuple):
    """Rows of a table of windows, placed on a plane."""

    rows: np.ndarray
    points: np.ndarray
    description: str
    kind: str


def scatter(embeddings: np.ndarray, rows: np.ndarray, total: int, kind: str, job: Job) -> Scatter:
    """`rows` of the embeddings by "PCA" or "t-SNE". They stand for `total` windows."""
    if kind == "t-SNE":
        rows = rows[projection.tsne_sample(len(rows))]
        points = projection.tsne(embeddings[rows], job.check)
    else:
        points = projection.pca(embeddings[rows])
    description = f"{kind} of {len(rows):,} windows"
    if len(rows) < total:
        description += f", sampled from {total:,}"
    return Scatter(rows, points, description, kind)


def scatter_run(run: Run, kind: str, job: Job) -> dict[str, Scatter]:
    rows = np.flatnonzero(run.windows.role != Role.TARGET)
    return {result: scatter(own, rows, len(rows), kind, job) for result, own in run.windows.embeddings.items()}
