"""A run's embeddings, laid out for the scatter plots."""

from typing import NamedTuple

import numpy as np

from poseda import projection
from poseda.runs.run import Role, Run
from poseda_gui.jobs import Job


class Layout(NamedTuple):
    """Rows of the run's window table, placed on a plane."""

    rows: np.ndarray
    points: np.ndarray
    description: str


def lay_out(run: Run, kind: str, job: Job) -> dict[bool, Layout]:
    rows = every = np.flatnonzero(run.windows.role != Role.TARGET)
    if kind == "t-SNE":
        rows = every[projection.tsne_sample(len(every))]
    description = f"{kind} of {len(rows):,} windows" + f", sampled from {len(every):,}" * (len(rows) < len(every))
    layouts = {}
    for baseline in (False, True):
        embeddings = run.windows.embeddings_of(baseline)[rows]
        layouts[baseline] = Layout(
            rows, projection.pca(embeddings) if kind == "PCA" else projection.tsne(embeddings, job.check), description
        )
    return layouts
