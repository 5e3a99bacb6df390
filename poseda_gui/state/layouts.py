"""Where a run's windows lie on a plane, as each of the two results places them."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

from poseda.analysis import projection
from poseda.figures import Side
from poseda.runs import Role
from poseda_gui.state.heavy_imports import import_tsne
from poseda_gui.state.jobs import Job
from poseda_gui.state.matching import match_windows
from poseda_gui.state.scatters import PCA, TSNE, describe
from poseda_gui.state.session import Session

_FEWEST_SHARED_WINDOWS = 10


class Placement(NamedTuple):
    """Windows of the open run, as each of the two results places them."""

    rows: np.ndarray
    after: np.ndarray
    # None where there is no other result, or it has none of these windows.
    before: np.ndarray | None
    kind: str
    description: str
    # From 0 to 1: how far t-SNE has come.
    progress: float


class Layouts(QObject):
    """The one layout that every embedding in the window shows. It is worked out only while one is in view."""

    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.session = session
        self.kind = str(session.preferences.value("projection", TSNE))
        self.placement: Placement | None = None
        self._wanted: object = None
        session.pair_changed.connect(self._forget)

    def choose(self, kind: str) -> None:
        self.kind = kind
        self.session.preferences.setValue("projection", kind)
        self._forget()

    def _forget(self) -> None:
        if self._wanted != (self.session.before, self.session.after, self.kind):
            self.session.jobs.cancel("layout")
            self._wanted = None
            self._show(None)

    def work_out(self) -> None:
        before = self.session.before
        after = self.session.after
        kind = self.kind
        if before is None or after is None or self._wanted:
            return
        self._wanted = before, after, kind
        self.session.jobs.start("layout", lambda job: _place(before, after, kind, job), reported=self._show)

    def _show(self, placement: Placement | None) -> None:
        self.placement = placement
        self.changed.emit()


def _place(before: Side, after: Side, kind: str, job: Job) -> None:
    """Reports a PCA at once, and then each round of t-SNE."""
    table = after.run.windows
    rows = np.flatnonzero(table.role != Role.TARGET)
    total = len(rows)
    twins = match_windows(after.run, before.run)
    is_paired = before != after and (twins[rows] >= 0).sum() >= _FEWEST_SHARED_WINDOWS
    if is_paired:
        rows = rows[twins[rows] >= 0]
    rows = rows[projection.tsne_sample(len(rows))]
    if len(rows) < _FEWEST_SHARED_WINDOWS:
        kind = PCA
    embeddings = [table.embeddings[after.result][rows]]
    if is_paired:
        embeddings.append(before.run.windows.embeddings[before.result][twins[rows]])
    is_source = table.role[rows] == Role.SOURCE
    description = describe(kind, len(rows), total)

    def report(layouts: list[np.ndarray], progress: float) -> None:
        job.report(Placement(rows, layouts[0], layouts[1] if is_paired else None, kind, description, progress))

    report(projection.pca_layouts(embeddings, is_source), 0.0 if kind == TSNE else 1.0)
    if kind == TSNE:
        import_tsne()
        for done, layouts in enumerate(projection.tsne_layouts(embeddings, is_source), 1):
            report(layouts, done / len(projection.TSNE_ROUNDS))
