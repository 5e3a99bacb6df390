"""A run's windows as points, which move from one result to the other. A click plays one, and a lasso selects many."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEasingCurve, Qt, QVariantAnimation
from PySide6.QtWidgets import QSlider

from poseda.core import NO_CLASS, class_colour
from poseda.figures import Plot, embedding_plot
from poseda.runs import Role
from poseda_gui import theme
from poseda_gui.state.layouts import Layouts, Placement
from poseda_gui.state.scatters import PROJECTIONS, Scatter
from poseda_gui.state.verdicts import NO_ACTION
from poseda_gui.views.bars import HALO
from poseda_gui.views.figure import Panel
from poseda_gui.views.lasso import LassoView, domain_spots
from poseda_gui.views.saving import run_caption
from poseda_gui.views.widgets import button, combo, label, row, when_shown

COLOURINGS = TRUE, PREDICTED, DOMAIN, PERSON, CORRECTNESS = (
    "true action",
    "predicted action",
    "source or target",
    "person",
    "right or wrong",
)
SOURCE, TARGET = "source", "target"
_RIGHT, _WRONG = "right", "wrong"
_MOVE_MILLISECONDS = 1600
_SLIDER_STEPS = 100
_MOST_TRAILS = 300


class EmbeddingView(LassoView):
    def __init__(self, layouts: Layouts) -> None:
        super().__init__()
        self.layouts = layouts
        self.session = session = layouts.session
        self.colouring = TRUE
        # From 0, where the points are as `before` places them, to 1.
        self.blend = 1.0
        self.trails = pg.PlotCurveItem(connect="pairs")
        self.trails.setZValue(-1)
        self.box.addItem(self.trails, ignoreBounds=True)
        self.legend.most_lines = 7
        self.legend.setCursor(Qt.CursorShape.PointingHandCursor)
        self.legend.clicked.connect(self._legend_clicked)
        self._order = np.zeros(0, int)
        self._trailed = np.zeros(0, int)
        self._playing_place: int | None = None
        restyling = (session.selection_changed, session.filter_changed, session.theme_changed, session.actions_changed)
        when_shown(self, self._take_layout, layouts.changed)
        when_shown(self, self.redraw, *restyling, session.pair_changed)
        session.clock.moved.connect(self._follow_playhead)

    @property
    def placed(self) -> Scatter | None:
        # A view that is out of sight keeps the points of the run before, until it takes the new layout.
        placement = self.layouts.placement
        return self.scatter if self.scatter and placement and self.scatter.rows is placement.rows else None

    @property
    def shows_before(self) -> bool:
        placement = self.layouts.placement
        return self.blend < 0.5 and placement is not None and placement.before is not None

    def colour_by(self, colouring: str) -> None:
        self.colouring = colouring
        self.redraw()

    def set_blend(self, blend: float) -> None:
        showed_before = self.shows_before
        self.blend = blend
        self._move()
        if self.shows_before != showed_before and self.colouring in (PREDICTED, CORRECTNESS):
            self.redraw()

    def paper_plot(self) -> Plot | None:
        if self.session.run is None or (placed := self.placed) is None or (both := self.layouts.placement) is None:
            return None
        points = both.before if self.shows_before and both.before is not None else both.after
        groups, legend = self._groups(placed.rows)
        title = f"Embedding: {placed.description}, coloured by {self.colouring}"
        return embedding_plot(points, groups, legend, self._is_source(placed.rows), placed.kind, title)

    def _take_layout(self) -> None:
        self.layouts.work_out()
        placement = self.layouts.placement
        if placement is None:
            self.scatter = None
        elif self.placed is None:
            self.scatter = Scatter(placement.rows, placement.after.copy(), placement.description, placement.kind)
        else:
            self._move()
            self._frame(placement)
            return
        self.redraw()
        if placement:
            self._frame(placement)

    def _frame(self, placement: Placement) -> None:
        """The view holds both layouts, so that it stands still while the points move."""
        self.frame(np.vstack([points for points in (placement.before, placement.after) if points is not None]))

    def _move(self) -> None:
        placement = self.layouts.placement
        placed = self.placed
        if placement is None or placed is None:
            return
        start = placement.after if placement.before is None else placement.before
        placed.points[:] = start + self.blend * (placement.after - start)
        self.move_dots(placed.points[self._order])
        self.trails.setData(*np.stack([start, placed.points], axis=1)[self._trailed].reshape(-1, 2).T)
        self.playhead.setData(pos=placed.points[[] if self._playing_place is None else [self._playing_place]])

    def _is_source(self, rows: np.ndarray) -> np.ndarray:
        assert self.session.run is not None
        return self.session.run.windows.role[rows] == Role.SOURCE

    def _people(self, rows: np.ndarray) -> np.ndarray:
        assert self.session.run is not None
        run = self.session.run
        return np.array([recording.subject for recording in run.recordings])[run.windows.recording[rows]]

    def _groups(self, rows: np.ndarray) -> tuple[np.ndarray, list[tuple[str, str]]]:
        """For each row its place in the legend, and the legend's names and colours."""
        session = self.session
        colours = theme.colours
        assert session.before is not None and session.after is not None
        if self.colouring == DOMAIN:
            return np.where(self._is_source(rows), 0, 1), [(SOURCE, colours.source), (TARGET, colours.target)]
        if self.colouring == PERSON:
            people, groups = np.unique(self._people(rows), return_inverse=True)
            return groups, [(person, class_colour(index)) for index, person in enumerate(people.tolist())]
        verdicts = session.verdicts(session.after)
        if self.shows_before and self.colouring != TRUE:
            verdicts = session.verdicts(session.before)
            rows = session.rows_before[rows]
        if self.colouring == CORRECTNESS:
            groups = np.where(np.isin(rows, verdicts.scored), np.isin(rows, verdicts.mistakes), 2)
            return groups, [(_RIGHT, colours.good), (_WRONG, colours.bad), ("not scored", NO_CLASS)]
        groups = (verdicts.true if self.colouring == TRUE else verdicts.predicted)[rows]
        legend = [(action, session.styles.colour(action)) for action in verdicts.actions]
        if (groups == NO_ACTION).any():
            legend.append(("(no label)", NO_CLASS))
        return groups, legend

    def draw_dots(self, placed: Scatter) -> None:
        session = self.session
        groups, legend = self._groups(placed.rows)
        is_source = self._is_source(placed.rows)
        strong = session.passes_filter(placed.rows)
        if len(session.selection):
            strong &= np.isin(placed.rows, session.selection)
        self._order, spots = domain_spots([colour for _, colour in legend], groups, is_source, strong)
        self.dots.setData(pos=placed.points[self._order], **spots)
        self._trailed = np.flatnonzero(strong & ~is_source)[: 0 if strong.all() else _MOST_TRAILS]
        self.trails.setPen(pg.mkPen(theme.faded(theme.colours.muted, 0.35)))
        entries = dict(legend)
        if self.colouring != DOMAIN and is_source.any():
            entries = {SOURCE: theme.colours.muted, TARGET: theme.colours.text} | entries
        self.legend.show_entries(entries, {SOURCE: HALO}, [name for name, _ in legend if self._is_hidden(name)])
        self._follow_playhead()
        self._move()

    def _is_hidden(self, entry: str) -> bool:
        if self.colouring == PERSON:
            return not self.session.filter.shows_person(entry)
        return self.colouring in (TRUE, PREDICTED) and not self.session.filter.shows_action(entry)

    def _legend_clicked(self, entry: str) -> None:
        session = self.session
        if (placed := self.placed) is None:
            return
        if entry in (SOURCE, TARGET):
            session.filter_person(
                *self._people(placed.rows)[self._is_source(placed.rows) == (entry == SOURCE)].tolist()
            )
        elif self.colouring == PERSON:
            session.filter_person(entry)
        elif self.colouring == CORRECTNESS:
            groups, legend = self._groups(placed.rows)
            session.select(placed.rows[groups == list(dict(legend)).index(entry)], entry.capitalize())
        elif entry in session.styles.actions:
            session.filter_action(entry)

    def chosen(self, rows: np.ndarray, by_lasso: bool) -> None:
        if by_lasso:
            self.session.select(rows[self.session.passes_filter(rows)], "Inside the lasso")
        else:
            self.session.select(rows, "Clicked" if len(rows) else "")

    def _follow_playhead(self) -> None:
        run = self.session.run
        placed = self.placed
        if not self.isVisible() or run is None or placed is None:
            return
        playing = self.session.row_at_playhead()
        if playing == self.playing and playing is not None:
            return
        self.playing = playing
        table = run.windows
        place = None
        if playing is not None:
            # That very window may have been left out, so one that overlaps it stands in.
            same_recording = table.recording[placed.rows] == table.recording[playing]
            apart = np.where(same_recording, np.abs(table.start[placed.rows] - table.start[playing]), np.inf)
            if apart.min() < table.end[playing] - table.start[playing]:
                place = int(apart.argmin())
        if place != self._playing_place:
            self._playing_place = place
            self.playhead.setData(pos=placed.points[[] if place is None else [place]])


class EmbeddingPanel(Panel):
    """The embedding, with a slider that moves its points from one result to the other."""

    def __init__(self, layouts: Layouts) -> None:
        session = layouts.session
        self.layouts = layouts
        self.view = view = EmbeddingView(layouts)
        self.projection = combo(PROJECTIONS, help="t-SNE parts clusters better. PCA keeps distances.")
        self.colouring = combo(COLOURINGS, lambda: view.colour_by(self.colouring.currentText()), "Colour by")
        super().__init__(session, "Embedding", view, self.colouring, caption=self._caption)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setMaximum(_SLIDER_STEPS)
        self.slider.setValue(_SLIDER_STEPS)
        self.slider.setAccessibleName("From one result to the other")
        self.slider.valueChanged.connect(lambda value: view.set_blend(value / _SLIDER_STEPS))
        self.animation = QVariantAnimation(self, duration=_MOVE_MILLISECONDS, startValue=0, endValue=_SLIDER_STEPS)
        self.animation.setEasingCurve(QEasingCurve.Type.InOutCubic)
        self.animation.valueChanged.connect(self.slider.setValue)
        self.replay = button("Show the move", self.animation.start, "Move the points from one result to the other")
        self._ends = label("before", "muted"), label("after", "muted")
        view.content.insertLayout(
            1, row(self.replay, self._ends[0], self.slider, self._ends[1], self.projection, grow=self.slider)
        )
        self.projection.textActivated.connect(layouts.choose)
        when_shown(self, self._describe, layouts.changed)
        when_shown(self, self._choose_colouring, session.run_changed)

    def _caption(self) -> str:
        session = self.layouts.session
        return run_caption(session, session.before if self.view.shows_before else session.after)

    def _choose_colouring(self) -> None:
        run = self.layouts.session.run
        if run and self.colouring.currentText() in (TRUE, PREDICTED):
            self.colouring.setCurrentText(TRUE if run.summary.labelled else PREDICTED)

    def _describe(self) -> None:
        session = self.layouts.session
        placement = self.layouts.placement
        self.projection.setCurrentText(self.layouts.kind)
        for control in (self.replay, self.slider):
            control.setEnabled(placement is not None and placement.before is not None)
        if placement is None:
            self.explain("Placing the windows…")
        elif placement.progress < 1:
            self.explain(f"{placement.description}, refining: {placement.progress:.0%}")
        elif placement.before is None and session.before != session.after:
            self.explain(f"{placement.description}. The other run has none of them, so they cannot move.")
        else:
            self.explain(f"{placement.description}, as the model sees them.")
