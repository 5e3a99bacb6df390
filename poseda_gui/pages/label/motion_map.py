"""Raw motion as points, for naming like motion at a stroke before there is a model."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent

from poseda.analysis import MotionMap, map_motion, projection
from poseda.core import NO_CLASS, Recording, counted
from poseda_gui.pages.label.actions import ask_name
from poseda_gui.state.heavy_imports import import_tsne
from poseda_gui.state.jobs import Job
from poseda_gui.state.labelling import Labelling
from poseda_gui.state.playhead import Nearest
from poseda_gui.state.scatters import PCA, TSNE, Scatter, describe
from poseda_gui.views.lasso import LassoView, brushes_for
from poseda_gui.views.widgets import ElidedLabel, button, combo, row

SCOPES = WHOLE_LAB, PERSON, RECORDING = ("Whole lab", "This person", "This recording")
# How many windows the first "select similar" takes, and by how much each further one grows them.
_FIRST_SIMILAR = 8
_GROWTH = 1.5


class MotionMapView(LassoView):
    def __init__(self, labelling: Labelling) -> None:
        super().__init__()
        self.labelling = labelling
        self.session = labelling.session
        self.map: MotionMap | None = None
        self.selection = np.zeros(0, int)
        self._wanted: tuple[tuple[str, ...], str] | None = None
        self._actions: dict[Recording, list[str]] = {}
        self._nearest = Nearest(np.zeros(0))
        self._centre: int | None = None
        self._selects_when_ready = False
        self.scope = combo(SCOPES, self._compute, "Whose motion is mapped")
        self.projection = combo((PCA, TSNE), self._compute, "t-SNE parts clusters better. PCA keeps distances.")
        self.name = button("Label as…", lambda: ask_name(labelling, self), "Label the windows in the lasso (Ctrl+L)")
        self.status = ElidedLabel("muted")
        for control in (self.scope, self.projection, self.name):
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.legend.hide()
        self.content.insertLayout(0, row(self.scope, self.projection, None, self.name))
        self.content.addWidget(self.status)
        self.session.dataset_changed.connect(self._forget)
        self.session.recording_changed.connect(self._recording_changed)
        for signal in (self.session.labels_changed, self.session.actions_changed, self.session.theme_changed):
            signal.connect(self.redraw)
        labelling.marks_changed.connect(self._follow_marks)
        self.session.clock.moved.connect(self._follow_playhead)
        self._follow_marks()

    def showEvent(self, event: QShowEvent) -> None:
        self._compute()
        self.redraw()

    def _forget(self) -> None:
        self.session.jobs.cancel("motion map")
        self._wanted = None
        self._show(None, None)

    def _recording_changed(self) -> None:
        self._compute()
        self._index_recording()

    def _compute(self) -> None:
        lab = self.session.lab
        playing = self.session.recording
        if not self.isVisible() or lab is None or playing is None:
            return
        scopes = {WHOLE_LAB: list(lab.recordings), PERSON: lab.of(playing.subject), RECORDING: [playing]}
        recordings = scopes[self.scope.currentText()]
        kind = self.projection.currentText()
        if (wanted := (tuple(recording.name for recording in recordings), kind)) == self._wanted:
            return
        self._wanted = wanted
        self.status.setText(f"Working out the {kind}…")

        def failed(cause: str) -> None:
            self._show(None, None)
            self.status.setText(cause)

        self.session.jobs.start(
            "motion map",
            lambda job: _place(recordings, kind, job),
            failed=failed,
            status="Mapping the motion…",
            reported=lambda result: self._show(*result),
        )

    def _show(self, found: MotionMap | None, placed: Scatter | None) -> None:
        if len(self.selection) and found is not self.map:
            self.labelling.mark()
        self.map = found
        self.scatter = placed
        self._actions = {}
        self.status.setText(placed.description if placed else "")
        self._index_recording()
        self.redraw()
        if found and self._selects_when_ready:
            self.select_similar()
        self._selects_when_ready = False

    def _index_recording(self) -> None:
        rows = np.zeros(0, int)
        if self.map and self.session.recording and self.session.recording.name in self.map.names:
            rows = np.flatnonzero(self.map.recording == self.map.names.index(self.session.recording.name))
        middles = (self.map.start[rows] + self.map.end[rows]) / 2 if self.map else rows
        self._nearest = Nearest(middles, rows)

    def _window_actions(self, found: MotionMap) -> list[str]:
        """The label at the middle of each window. Only the recordings that were edited are looked at again."""
        known = self._actions
        self._actions = {}
        middles = (found.start + found.end) / 2
        for index in np.unique(found.recording).tolist():
            recording = self.labelling.book.recording(found.names[index])
            if recording not in known:
                answers = [
                    recording.standing_labels.bout_at(middle) for middle in middles[found.recording == index].tolist()
                ]
                known[recording] = [answer.action if answer else "" for answer in answers]
            self._actions[recording] = known[recording]
        return [action for actions in self._actions.values() for action in actions]

    def draw_dots(self, placed: Scatter) -> None:
        assert self.map is not None
        actions, groups = np.unique(np.array(self._window_actions(self.map))[placed.rows], return_inverse=True)
        colours = [self.session.styles.colour(action) if action else NO_CLASS for action in actions.tolist()]
        strong = np.isin(placed.rows, self.selection) if len(self.selection) else np.ones(len(groups), bool)
        # The few windows that have a label lie on top.
        order = np.lexsort((actions[groups] != "", strong))
        self.dots.setData(pos=placed.points[order], brush=brushes_for(colours, groups, strong)[order], size=6)
        self._follow_playhead()

    def chosen(self, rows: np.ndarray, by_lasso: bool) -> None:
        """A lasso marks its windows. A click plays one, and keeps the lasso if the window is in it."""
        if by_lasso or not len(rows) or rows[0] not in self.selection:
            self._centre = None
            self._select(rows)
        if len(rows):
            self._play(int(rows[0]))

    def select_similar(self) -> None:
        """The windows most like the one at the playhead; each further call takes more."""
        if self.map is None:
            self._selects_when_ready = True
            return
        count = round(_GROWTH * len(self.selection))
        if self._centre is None:
            self._centre = self._nearest.at(self.labelling.now)
            count = _FIRST_SIMILAR
        if self._centre is not None:
            self._select(rows := self.map.most_like(self._centre, count))
            # The least alike tells whether the selection has grown too far.
            self._play(int(rows[-1]))

    def _select(self, rows: np.ndarray) -> None:
        assert self.map is not None
        self.selection = rows
        self.labelling.mark_windows(self.map.spans(rows))
        self.redraw()
        if len(rows):
            self.labelling.told.emit(f"{counted(len(rows), 'window')} marked. Press an action's key, or Ctrl+L.")

    def _play(self, window: int) -> None:
        assert self.map is not None
        recording = self.labelling.book.recording(self.map.names[self.map.recording[window]])
        loop = (float(self.map.start[window]), float(self.map.end[window]))
        self.session.show_recording(recording, loop)
        self.session.clock.set_playing(True)

    def _follow_marks(self) -> None:
        self.name.setEnabled(bool(self.labelling.windows))
        if len(self.selection) and not self.labelling.windows:
            self.selection = np.zeros(0, int)
            self._centre = None
            self.redraw()

    def _follow_playhead(self) -> None:
        if not self.isVisible() or self.map is None or self.scatter is None or self.session.recording is None:
            return
        seconds = self.session.clock.moment
        playing = self._nearest.at(seconds)
        if playing is not None and not self.map.start[playing] <= seconds <= self.map.end[playing]:
            playing = None
        if playing != self.playing:
            self.playing = playing
            self.playhead.setData(pos=self.scatter.points[self.scatter.rows == playing])


def _place(recordings: list[Recording], kind: str, job: Job) -> None:
    """Reports the map with a PCA at once, and then with each round of t-SNE."""
    found = map_motion(recordings, check_cancelled=job.check)
    rows = projection.tsne_sample(len(found)) if kind == TSNE else np.arange(len(found))
    features, description = found.features[rows], describe(kind, len(rows), found.total)
    job.report((found, Scatter(rows, projection.pca(features), description, kind)))
    if kind == TSNE:
        import_tsne()
        for (points,) in projection.tsne_layouts([features]):
            job.report((found, Scatter(rows, points, description, kind)))
