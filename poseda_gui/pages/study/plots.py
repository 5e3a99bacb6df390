"""A study's gains by person, and its label curve."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from poseda.core import class_colour
from poseda.figures import Plot
from poseda.report import study_report as plots
from poseda.runs import WINDOW_MEASURE, LabelCurve, Results
from poseda_gui import theme
from poseda_gui.views.bars import Legend
from poseda_gui.views.curves import style_plot
from poseda_gui.views.figure import shortened
from poseda_gui.views.widgets import column

_WIDEST_NAME = 190
_LINE_PIXELS = 18
_AXIS_PIXELS = 70
_LINES_IN_VIEW = 8


class _Chart(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.canvas = pg.PlotWidget()
        self.legend = Legend(most_lines=2)
        self.canvas.setMouseEnabled(False, False)
        self.setLayout(column(self.legend, self.canvas, grow=self.canvas))

    def _begin(self, across: str) -> None:
        self.canvas.setBackground(theme.colours.card)
        self.canvas.clear()
        style_plot(self.canvas.getPlotItem(), "")
        self.canvas.setTitle(None)
        self.canvas.setLabel("bottom", across, color=theme.colours.muted)


class GainsChart(_Chart):
    def __init__(self) -> None:
        super().__init__()
        self.results: Results | None = None
        self.measure = WINDOW_MEASURE
        self.marks: dict[str, pg.ScatterPlotItem] = {}
        self.canvas.invertY(True)
        self.legend.clicked.connect(self._single_out)

    def _single_out(self, name: str) -> None:
        """Dim everyone but this person. A second click, or one on the mean, brings them back."""
        others = self.marks.keys() - {name}
        dimmed = others if name in self.marks and others != self.legend.dimmed else set()
        for person, marks in self.marks.items():
            marks.setOpacity(theme.DIMMED if person in dimmed else 1)
        self.legend.show_entries(self.legend.entries, self.legend.strokes, dimmed)

    def paper_plot(self) -> Plot | None:
        return plots.gains_plot(self.results, self.measure) if self.results and self.marks else None

    def show_gains(self, results: Results, measure: str) -> None:
        self.results = results
        self.measure = measure
        self.marks = {}
        gains = plots.gains_of(results, measure)
        ink = theme.colours.text
        places = np.arange(len(gains.names), dtype=float)
        colours = {}
        self._begin("change (points)")
        # The lower axis of many rows is scrolled out of view.
        self.canvas.showAxis("top", len(places) > _LINES_IN_VIEW)
        self.canvas.getAxis("top").setPen(theme.colours.line)
        self.canvas.getAxis("top").setTextPen(theme.colours.muted)
        self.canvas.addItem(pg.InfiniteLine(0, pen=theme.colours.muted))
        for index, (person, points) in enumerate(gains.by_person.items()):
            known = ~np.isnan(points)
            colours[person] = class_colour(index)
            self.marks[person] = pg.ScatterPlotItem(
                points[known], places[known] + gains.offsets[index], size=8, pen=None, brush=colours[person]
            )
            self.canvas.addItem(self.marks[person])
        if gains.names:
            self.canvas.addItem(pg.ErrorBarItem(x=gains.means, y=places, width=2 * gains.margins, height=0.6, pen=ink))
        ticks = shortened(gains.names, self.fontMetrics(), _WIDEST_NAME)
        self.canvas.getAxis("left").setTicks([list(enumerate(ticks))])
        self.canvas.setYRange(-0.5, max(1, len(places)) - 0.5, padding=0)
        self.canvas.setXRange(*gains.extent)
        self.legend.show_entries(colours | {gains.mean_title: ink}, {gains.mean_title: Qt.PenStyle.SolidLine})
        self.setMinimumHeight(_AXIS_PIXELS + _LINE_PIXELS * len(places))


class LabelCurveChart(_Chart):
    def __init__(self) -> None:
        super().__init__()
        self.curve: LabelCurve | None = None

    def paper_plot(self) -> Plot | None:
        return plots.label_curve_plot(self.curve) if self.curve else None

    def show_curve(self, curve: LabelCurve) -> None:
        self.curve = curve
        colours = (class_colour(0), class_colour(1))
        styles = (Qt.PenStyle.SolidLine, Qt.PenStyle.DashLine)
        labelled, adapted = (pg.mkPen(colours[side], width=2, style=styles[side]) for side in (0, 1))
        self._begin(plots.SHARE_AXIS)
        self.canvas.setLabel("left", "accuracy (%)", color=theme.colours.muted)
        shares = 100 * curve.shares
        self.canvas.plot(
            shares, 100 * curve.scores, pen=labelled, symbol="o", symbolSize=7, symbolBrush=colours[0], antialias=True
        )
        self.canvas.plot(shares[[0, -1]], [100 * curve.adapted.mean()] * 2, pen=adapted)
        names = plots.curve_names(curve)
        self.legend.show_entries(dict(zip(names, colours, strict=True)), dict(zip(names, styles, strict=True)))
