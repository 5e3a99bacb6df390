"""Windows as points: click one to play it, or draw a lasso around many."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPolygonF, QShowEvent
from PySide6.QtWidgets import QComboBox, QWidget

from poseda.palette import NO_CLASS, class_colour
from poseda.runs.run import Role, Run
from poseda_gui import theme
from poseda_gui.layouts import Layout
from poseda_gui.session import Session
from poseda_gui.views.bars import Legend
from poseda_gui.widgets import column, combo

COLOURINGS = ("action", "predicted", "domain", "subject", "correctness")
_CLICK_PIXELS = 12


def colour_groups(run: Run, rows: np.ndarray, colouring: str, baseline: bool) -> tuple[np.ndarray, dict[str, str]]:
    """For each row its place in the legend, and the legend's names and colours."""
    table, classes = run.windows, run.summary.classes
    source, true, predicted = table.role[rows] == Role.SOURCE, table.label[rows], table.predicted(baseline)[rows]
    if colouring == "domain":
        return np.where(source, 0, 1), {"source": class_colour(0), "target": class_colour(1)}
    if colouring == "subject":
        names, of_recording = np.unique([recording.subject for recording in run.recordings], return_inverse=True)
        return of_recording[table.recording[rows]], {str(name): class_colour(index) for index, name in enumerate(names)}
    if colouring == "correctness":
        legend = {"right": theme.colours.accent, "wrong": theme.colours.bad, "source or unlabelled": NO_CLASS}
        return np.where(source | (true < 0), 2, true != predicted), legend
    groups = true if colouring == "action" else predicted
    legend = {action: class_colour(index) for index, action in enumerate(classes)} | (
        {"(no label)": NO_CLASS} if groups.min() < 0 else {}
    )
    return groups, legend


def projection_choice(session: Session) -> QComboBox:
    choice = combo(("PCA", "t-SNE"), help="t-SNE takes a while; choosing PCA cancels it.")
    choice.textActivated.connect(session.project)
    session.layouts_changed.connect(lambda: choice.setCurrentText(session.projection))
    return choice


class _LassoBox(pg.ViewBox):
    """The left button selects; the wheel zooms, and the other buttons pan."""

    def __init__(self, view: "EmbeddingView") -> None:
        super().__init__(enableMenu=False)
        self.view = view
        self.path: list[QPointF] = []

    def mouseClickEvent(self, event: Any) -> None:
        event.accept()
        if event.double():
            self.autoRange()
        else:
            self.view.pick(self.mapToView(event.pos()))

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        if event.button() != Qt.MouseButton.LeftButton:
            self.translateBy(self.mapToView(event.lastPos()) - self.mapToView(event.pos()))
            return
        if event.isStart():
            self.path = [self.mapToView(event.buttonDownPos())]
        self.path.append(self.mapToView(event.pos()))
        outline = [] if event.isFinish() else [*self.path, self.path[0]]
        self.view.lasso.setData([point.x() for point in outline], [point.y() for point in outline])
        if event.isFinish():
            self.view.select_inside(QPolygonF(self.path))


class EmbeddingView(QWidget):
    def __init__(self, session: Session, baseline: bool = False) -> None:
        super().__init__()
        self.session, self.baseline, self.colouring = session, baseline, COLOURINGS[0]
        self.box = _LassoBox(self)
        self.plot = pg.GraphicsView()
        self.plot.setCentralItem(self.box)
        self.plot.setMinimumSize(160, 100)
        self.dots, self.playhead = pg.ScatterPlotItem(pen=None), pg.ScatterPlotItem(size=16, brush=None)
        self.lasso, self.legend = pg.PlotCurveItem(), Legend()
        self.box.addItem(self.dots)
        for marks in (self.dots, self.playhead):
            # A click right on a mark goes to it, and not to the box.
            marks.sigClicked.connect(lambda item, points, event: self.pick(event.pos()))
        for overlay in (self.playhead, self.lasso):
            self.box.addItem(overlay, ignoreBounds=True)
        self.setLayout(column(self.plot, self.legend, grow=self.plot))
        self.playing: int | None = None
        self._drawn: Layout | None = None
        for signal in (session.layouts_changed, session.selection_changed, session.theme_changed):
            signal.connect(self._redraw)
        session.clock.moved.connect(self._follow_playhead)

    @property
    def placed(self) -> Layout | None:
        return self.session.layouts.get(self.baseline)

    @property
    def description(self) -> str:
        if self.placed is None or not self.placed.description.startswith(self.session.projection):
            return f"Working out the {self.session.projection}…"
        return self.placed.description

    def colour_by(self, colouring: str) -> None:
        self.colouring = colouring
        self._redraw()

    def showEvent(self, event: QShowEvent) -> None:
        self._redraw()

    def _redraw(self) -> None:
        if not self.isVisible():
            return
        run, placed = self.session.run, self.placed
        self.plot.setBackground(theme.colours.card)
        self.lasso.setPen(pg.mkPen(theme.colours.text, style=Qt.PenStyle.DashLine))
        self.playhead.setPen(pg.mkPen(theme.colours.text, width=2.5))
        self.playing = None
        self.playhead.clear()
        if run is None or placed is None:
            self.dots.clear()
            return
        groups, legend = colour_groups(run, placed.rows, self.colouring, self.baseline)
        source = run.windows.role[placed.rows] == Role.SOURCE
        strong = (
            np.isin(placed.rows, self.session.selection) if len(self.session.selection) else np.ones(len(source), bool)
        )
        brushes = np.array(
            [[pg.mkBrush(theme.faded(colour, opacity)) for opacity in (0.13, 0.85)] for colour in legend.values()]
        )
        order = np.argsort(2 * strong + ~source, kind="stable")
        self.dots.setData(
            pos=placed.points[order],
            brush=brushes[groups, strong.astype(int)][order],
            symbol=np.where(source, "+", "o")[order].tolist(),
            size=5,
        )
        self.legend.show_entries(legend | ({"(+ source, ● target)": "transparent"} if source.any() else {}))
        if placed is not self._drawn:
            self._drawn = placed
            self.box.autoRange()
        self._follow_playhead()

    def _follow_playhead(self) -> None:
        run, placed = self.session.run, self.placed
        if (
            not self.isVisible()
            or run is None
            or placed is None
            or (playing := self.session.row_at_playhead()) == self.playing
        ):
            return
        self.playing, table = playing, run.windows
        # t-SNE may have left that very window out, so one that overlaps it stands in.
        near = np.zeros(0, int)
        if playing is not None:
            apart = np.abs(table.start[placed.rows] - table.start[playing]) + 1e6 * (
                table.recording[placed.rows] != table.recording[playing]
            )
            near = np.flatnonzero((apart == apart.min()) & (apart < table.end[playing] - table.start[playing]))[:1]
        self.playhead.setData(pos=placed.points[near])

    def pick(self, point: QPointF) -> None:
        if self.placed is not None:
            pixels = np.linalg.norm((self.placed.points - (point.x(), point.y())) / self.box.viewPixelSize(), axis=1)
            hit = self.placed.rows[[pixels.argmin()] if pixels.min() < _CLICK_PIXELS else []]
            self.session.select(hit, "Clicked" if len(hit) else "")

    def select_inside(self, outline: QPolygonF) -> None:
        if self.placed is not None:
            inside = [
                outline.containsPoint(QPointF(*point), Qt.FillRule.OddEvenFill) for point in self.placed.points.tolist()
            ]
            self.session.select(self.placed.rows[inside], "Inside the lasso")
