"""Embeddings placed on a plane."""

from typing import NamedTuple

import numpy as np

from poseda.analysis import projection
from poseda_gui.state.heavy_imports import import_tsne
from poseda_gui.state.jobs import Job

PROJECTIONS = TSNE, PCA = ("t-SNE", "PCA")


class Scatter(NamedTuple):
    """Rows of a table of windows, placed on a plane."""

    rows: np.ndarray
    points: np.ndarray
    description: str
    kind: str


def describe(kind: str, shown: int, total: int) -> str:
    return f"{kind} of {shown:,} windows" if shown == total else f"{kind} of {shown:,} of {total:,} windows"


def scatter(embeddings: np.ndarray, rows: np.ndarray, total: int, kind: str, job: Job) -> Scatter:
    """`rows` of the embeddings, by one of the PROJECTIONS. They stand for `total` windows."""
    if kind == TSNE:
        import_tsne()
        rows = rows[projection.tsne_sample(len(rows))]
        points = projection.tsne(embeddings[rows], job.check)
    else:
        points = projection.pca(embeddings[rows])
    return Scatter(rows, points, describe(kind, len(rows), total), kind)
