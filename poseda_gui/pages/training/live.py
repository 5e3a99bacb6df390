"""The embedding of a model in training, which glides from one glimpse to the next."""

import numpy as np
from PySide6.QtCore import QVariantAnimation
from PySide6.QtGui import QHideEvent, QShowEvent

from poseda.analysis import projection
from poseda_gui import theme
from poseda_gui.state.heavy_imports import import_tsne
from poseda_gui.state.jobs import Job
from poseda_gui.state.scatters import TSNE, Scatter
from poseda_gui.state.trainer import Trainer
from poseda_gui.state.watcher import Glimpse, Watcher
from poseda_gui.views.bars import HALO
from poseda_gui.views.embedding import SOURCE, TARGET
from poseda_gui.views.lasso import LassoView, domain_spots

_JOB = "live layout"
_GLIDE_MILLISECONDS = 500
# Drawing makes training wait, so a glide has few frames.
_GLIDE_FRAMES = 8
_FEWEST_WINDOWS = 10


class LiveEmbedding(LassoView):
    def __init__(self, trainer: Trainer) -> None:
        super().__init__()
        self.trainer = trainer
        self.session = trainer.session
        self.glimpse: Glimpse | None = None
        self._watcher: Watcher | None = None
        self._order = np.zeros(0, int)
        self._start = self._end = np.zeros((0, 2))
        # Whether t-SNE has taken over from the first layout.
        self._is_refined = False
        self._glide = QVariantAnimation(self, duration=_GLIDE_MILLISECONDS, startValue=0, endValue=_GLIDE_FRAMES)
        self._glide.valueChanged.connect(self._move)
        self.legend.most_lines = 5
        self.legend.clicked.connect(self._legend_clicked)
        for signal in (trainer.state_changed, trainer.progressed):
            signal.connect(self._follow)
        for signal in (self.session.filter_changed, self.session.theme_changed):
            signal.connect(self.redraw)

    def showEvent(self, event: QShowEvent) -> None:
        self._follow()
        self.redraw()

    def hideEvent(self, event: QHideEvent) -> None:
        self._follow()

    def chosen(self, rows: np.ndarray, by_lasso: bool) -> None:
        """These windows belong to no run yet, so there is nothing to select."""

    def _legend_clicked(self, entry: str) -> None:
        if entry in self.session.styles.actions:
            self.session.filter_action(entry)

    def _follow(self) -> None:
        jobs = self.session.jobs
        watcher = self.trainer.monitor.watcher if self.trainer.queue else None
        if watcher is not self._watcher:
            jobs.cancel(_JOB)
            self._watcher = watcher
            self.glimpse = self.scatter = None
            self.legend.show_entries({})
            self.redraw()
        if watcher is None:
            return
        watcher.is_wanted = self.isVisible()
        glimpse = watcher.latest
        earlier = self._end if self.scatter else None
        is_due = glimpse is not self.glimpse or not self._is_refined
        if glimpse and is_due and not jobs.is_running(_JOB):
            self._is_refined = earlier is not None
            jobs.start(_JOB, lambda job: _lay_out(glimpse, earlier, job), lambda points: self._show(glimpse, points))

    def _show(self, glimpse: Glimpse, points: np.ndarray) -> None:
        if self.scatter is None or len(self.scatter.points) != len(points):
            self.scatter = Scatter(np.arange(len(points)), points.copy(), "", TSNE)
        self.glimpse = glimpse
        self._start = self.scatter.points.copy()
        self._end = points
        self.redraw()
        self.frame(np.vstack([self._start, points]))
        self._glide.stop()
        self._glide.start()

    def _move(self, frame: int) -> None:
        if self.scatter:
            self.scatter.points[:] = self._start + frame / _GLIDE_FRAMES * (self._end - self._start)
            self.move_dots(self.scatter.points[self._order])

    def draw_dots(self, placed: Scatter) -> None:
        assert self.glimpse is not None
        session = self.session
        actions, groups = np.unique(
            [session.styles.name(action) for action in self.glimpse.actions], return_inverse=True
        )
        colours = session.styles.legend(actions.tolist())
        hidden = [action for action in colours if not session.filter.shows_action(action)]
        strong = ~np.isin(actions, hidden)[groups]
        self._order, spots = domain_spots(list(colours.values()), groups, self.glimpse.is_source, strong)
        self.dots.setData(pos=placed.points[self._order], **spots)
        marks = {SOURCE: theme.colours.muted, TARGET: theme.colours.text}
        self.legend.show_entries(marks | colours, {SOURCE: HALO}, hidden)


def _lay_out(glimpse: Glimpse, earlier: np.ndarray | None, job: Job) -> np.ndarray:
    """The first layout is a PCA. Each later one is t-SNE that goes on from the one before, and lies over it."""
    if earlier is None or len(earlier) != len(glimpse.embeddings) or len(earlier) < _FEWEST_WINDOWS:
        (points,) = projection.pca_layouts([glimpse.embeddings])
        return points
    import_tsne()
    for (points,) in projection.tsne_layouts([glimpse.embeddings], None, earlier, projection.FOLLOWING_ROUNDS):  # noqa: B007
        job.check()
    return projection.aligned(points, earlier)
