"""A scatter plot in which a click picks a point and a drag draws a lasso."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPolygonF, QShowEvent
from PySide6.QtWidgets import QWidget

from poseda_gui import theme
from poseda_gui.state.scatters import Scatter
from poseda_gui.views.bars import Legend
from poseda_gui.views.widgets import column

_CLICK_PIXELS = 12
_FAINT = 0.13
_STRONG = 0.85
# Sources are large and pale, like ground, and the target's windows stand on them as small, solid dots.
_SOURCE_PIXELS = 13
_TARGET_PIXELS = 6
_SOURCE_OPACITY = 0.2
_GREY_OPACITY = 0.8
_MARGIN = 0.04


class _LassoBox(pg.ViewBox):
    """The left button selects; the wheel zooms, and the other buttons pan."""

    def __init__(self, view: "LassoView") -> None:
        super().__init__(enableMenu=False)
        self.view = view
        self.path: list[QPointF] = []

    def mouseClickEvent(self, event: Any) -> None:
        event.accept()
        if event.double():
            self.view.is_zoomed = False
            self.view.frame()
        else:
            self.view.pick(self.mapToView(event.pos()))

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        if event.button() != Qt.MouseButton.LeftButton:
            self.view.is_zoomed = True
            self.translateBy(self.mapToView(event.lastPos()) - self.mapToView(event.pos()))
            return
        if event.isStart():
            self.path = [self.mapToView(event.buttonDownPos())]
        self.path.append(self.mapToView(event.pos()))
        outline = [] if event.isFinish() else [*self.path, self.path[0]]
        self.view.lasso.setData([point.x() for point in outline], [point.y() for point in outline])
        if event.isFinish():
            self.view.select_inside(QPolygonF(self.path))


class LassoView(QWidget):
    """Subclasses set the `scatter`, `draw_dots`, and act on what was `chosen`."""

    def __init__(self) -> None:
        super().__init__()
        self.box = _LassoBox(self)
        self.plot = pg.GraphicsView()
        self.plot.setCentralItem(self.box)
        self.plot.setMinimumSize(160, 100)
        self.dots = pg.ScatterPlotItem(pen=None)
        self.playhead = pg.ScatterPlotItem(size=16, brush=None)
        self.lasso = pg.PlotCurveItem()
        self.legend = Legend()
        self.box.addItem(self.dots)
        for marks in (self.dots, self.playhead):
            # A click right on a mark goes to it, and not to the box.
            marks.sigClicked.connect(lambda item, points, event: self.pick(event.pos()))
        for overlay in (self.playhead, self.lasso):
            self.box.addItem(overlay, ignoreBounds=True)
        self.content = column(self.plot, self.legend, grow=self.plot)
        self.setLayout(self.content)
        self.scatter: Scatter | None = None
        self.playing: int | None = None
        self.is_zoomed = False
        self._extent = QRectF()
        self._drawn: Scatter | None = None
        self.box.disableAutoRange()
        self.box.sigRangeChangedManually.connect(self._keep_zoom)

    @property
    def placed(self) -> Scatter | None:
        return self.scatter

    def draw_dots(self, placed: Scatter) -> None:
        raise NotImplementedError

    def chosen(self, rows: np.ndarray, by_lasso: bool) -> None:
        raise NotImplementedError

    def showEvent(self, event: QShowEvent) -> None:
        self.redraw()

    def redraw(self) -> None:
        if not self.isVisible():
            return
        self.plot.setBackground(theme.colours.card)
        self.lasso.setPen(pg.mkPen(theme.colours.text, style=Qt.PenStyle.DashLine))
        self.playhead.setPen(pg.mkPen(theme.colours.text, width=2.5))
        self.playing = None
        self.playhead.clear()
        if (placed := self.placed) is None:
            self.dots.clear()
            return
        self.draw_dots(placed)
        if placed is not self._drawn:
            self._drawn = placed
            self.is_zoomed = False
            self.frame(placed.points)

    def _keep_zoom(self) -> None:
        self.is_zoomed = True

    def frame(self, points: np.ndarray | None = None) -> None:
        """Bring these points into view, or the last ones again, unless the user has zoomed or panned."""
        if points is not None and len(points):
            self._extent = QRectF(*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist())
        if not self.is_zoomed:
            self.box.setRange(self._extent, padding=_MARGIN)

    def move_dots(self, points: np.ndarray) -> None:
        """To new places, in the order in which they were drawn. `setData` would style each one anew."""
        if len(points) == len(self.dots.data):
            self.dots.prepareGeometryChange()
            self.dots.data["x"], self.dots.data["y"] = points.T
            self.dots.bounds = [None, None]
            self.dots.invalidate()

    def pick(self, point: QPointF) -> None:
        if self.placed is not None:
            pixels = np.linalg.norm((self.placed.points - (point.x(), point.y())) / self.box.viewPixelSize(), axis=1)
            hit = [pixels.argmin()] if pixels.min() < _CLICK_PIXELS else []
            self.chosen(self.placed.rows[hit], by_lasso=False)

    def select_inside(self, outline: QPolygonF) -> None:
        if self.placed is not None:
            inside = [
                outline.containsPoint(QPointF(*point), Qt.FillRule.OddEvenFill) for point in self.placed.points.tolist()
            ]
            self.chosen(self.placed.rows[inside], by_lasso=True)


def domain_spots(
    colours: Sequence[str], groups: np.ndarray, is_source: np.ndarray, strong: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The order to draw points in, and their styles in that order. What is `strong`, and the target, lie on top."""
    # What is not picked out is grey, as faint colours would add up to strong ones.
    looks = [*((colour, 1.0) for colour in colours), (theme.colours.line, _GREY_OPACITY)]
    brushes = np.array(
        [
            [pg.mkBrush(theme.faded(colour, opacity * share)) for share in (1, _SOURCE_OPACITY)]
            for colour, opacity in looks
        ]
    )
    pens = np.array([pg.mkPen(None), pg.mkPen(theme.colours.card, width=0.7)])
    order = np.lexsort((~is_source, strong))
    return order, {
        "brush": brushes[np.where(strong, groups % len(colours), -1), is_source.astype(int)][order],
        "pen": pens[(strong & ~is_source).astype(int)][order],
        "size": np.where(is_source, _SOURCE_PIXELS, _TARGET_PIXELS)[order],
    }


def brushes_for(colours: list[str], groups: np.ndarray, strong: np.ndarray) -> np.ndarray:
    """A brush for each point, in its group's colour, and faint unless it is `strong`."""
    brushes = [[pg.mkBrush(theme.faded(colour, opacity)) for opacity in (_FAINT, _STRONG)] for colour in colours]
    return np.array(brushes)[groups, strong.astype(int)]
