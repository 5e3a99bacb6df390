"""Embeddings placed on a plane."""

from typing import NamedTuple

import numpy as np

PROJECTIONS = TSNE, PCA = ("t-SNE", "PCA")


class Scatter(NamedTuple):
    """Rows of a table of windows, placed on a plane."""

    rows: np.ndarray
    points: np.ndarray
    description: str
    kind: str


def describe(kind: str, shown: int, total: int) -> str:
    return f"{kind} of {shown:,} windows" if shown == total else f"{kind} of {shown:,} of {total:,} windows"
