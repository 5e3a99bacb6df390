"""Training curves: accuracies in one plot, and each loss in its own."""

from collections.abc import Mapping, Sequence

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from poseda.figures import ACCURACY, BAND_OPACITY, DASHED, SOLID, Chart, Line, Plot, chart_of, curves_plot
from poseda.learn import Point
from poseda_gui import theme
from poseda_gui.state.session import Session
from poseda_gui.views.bars import Legend
from poseda_gui.views.widgets import column

_PENS = {SOLID: Qt.PenStyle.SolidLine, DASHED: Qt.PenStyle.DashLine}


def style_plot(plot: pg.PlotItem, title: str) -> None:
    plot.setTitle(title, color=theme.colours.muted, size="9pt")
    plot.setMenuEnabled(False)
    plot.hideButtons()
    for side in ("left", "bottom"):
        plot.getAxis(side).setPen(theme.colours.line)
        plot.getAxis(side).setTextPen(theme.colours.muted)
        plot.getAxis(side).setStyle(maxTickLevel=1, maxTextLevel=0)


class Curves(QWidget):
    """Of one run, coloured by curve; or of several, coloured by run."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.canvas = pg.GraphicsLayoutWidget()
        self.legend = Legend(most_lines=4)
        self.setLayout(column(self.canvas, self.legend, grow=self.canvas))
        self.histories: Mapping[str, Sequence[Point]] = {}
        self.total_steps = 0
        # Plots are reused, as pyqtgraph's are slow to make and hard to free.
        self._made: list[pg.PlotItem] = []
        self.plots: dict[str, pg.PlotItem] = {}
        self.lines: dict[tuple[str, str, str], pg.PlotCurveItem] = {}
        self._drawn: dict[tuple[str, str, str], Line] = {}
        self._bands: dict[tuple[str, str], pg.LinearRegionItem] = {}
        session.theme_changed.connect(self._restyle)
        self._restyle()

    def make_plots(self, count: int) -> None:
        """Making them before they are needed keeps the first drawing quick."""
        self._made += [pg.PlotItem(enableMenu=False) for _ in range(count - len(self._made))]

    def paper_plot(self) -> Plot | None:
        return curves_plot(self.histories) if self.lines else None

    def _restyle(self) -> None:
        self.canvas.setBackground(theme.colours.card)
        for title, plot in self.plots.items():
            style_plot(plot, title)

    def show_histories(self, histories: Mapping[str, Sequence[Point]], total_steps: int = 0) -> None:
        """Call again as they grow: only the curves that changed are drawn anew."""
        chart = chart_of(histories)
        same_runs = list(histories) == list(self.histories) and set(self.lines) <= set(chart.lines)
        drawn_on = {line.panel for line in chart.lines.values()}
        panels = [panel for panel in chart.panels if panel in drawn_on]
        if panels != list(self.plots) or not same_runs:
            self._arrange(panels)
        self.histories = histories
        for key, line in chart.lines.items():
            if key not in self.lines:
                self.lines[key] = self._add_line(line)
            if line != self._drawn.get(key):
                self.lines[key].setData(line.steps, line.values)
        self._drawn = chart.lines
        self._shade_stages(chart)
        entries = {name: style.colour for name, style in chart.legend.items()}
        if entries != self.legend.entries:
            self.legend.show_entries(entries, {name: _PENS.get(mark, mark) for name, (_, mark) in chart.legend.items()})
        if total_steps and total_steps != self.total_steps:
            self.total_steps = total_steps
            for plot in self.plots.values():
                plot.setXRange(0, total_steps, padding=0.02)

    def _add_line(self, line: Line) -> pg.PlotCurveItem:
        pen = pg.mkPen(line.style.colour, width=2, style=_PENS[line.style.mark])
        plot = self.plots[line.panel]
        pen.setCapStyle(Qt.PenCapStyle.FlatCap)
        plot.addItem(item := pg.PlotCurveItem(pen=pen, antialias=True))
        # A dot at its start shows a curve that has only one value.
        start = pg.ScatterPlotItem(line.steps[:1], line.values[:1], size=3, pen=None, brush=line.style.colour)
        if line.starts_anew:
            start.setSize(9)
            start.setPen(pg.mkPen(line.style.colour, width=1.5))
            start.setBrush(None)
        plot.addItem(start)
        return item

    def _shade_stages(self, chart: Chart) -> None:
        for stage, steps in chart.stages.items():
            for title, plot in self.plots.items():
                if (stage, title) not in self._bands:
                    tint = theme.faded(chart.legend[stage].colour, BAND_OPACITY)
                    band = self._bands[stage, title] = pg.LinearRegionItem(
                        brush=tint, pen=pg.mkPen(None), movable=False
                    )
                    band.setZValue(-10)
                    plot.addItem(band)
                self._bands[stage, title].setRegion(steps)

    def _arrange(self, titles: list[str]) -> None:
        self.canvas.clear()
        self.plots = {}
        self.lines = {}
        self._drawn = {}
        self._bands = {}
        self.total_steps = 0
        self.make_plots(len(titles))
        losses = [title for title in titles if title != ACCURACY]
        for title, plot in zip(titles, self._made, strict=False):
            plot.clear()
            plot.setMouseEnabled(False, False)
            plot.enableAutoRange()
            if title == ACCURACY:
                self.canvas.addItem(plot, row=0, col=0, colspan=max(1, len(losses)))
                plot.setYRange(0, 1)
            else:
                self.canvas.addItem(plot, row=1, col=losses.index(title))
            plot.showGrid(y=title == ACCURACY, alpha=0.5)
            self.plots[title] = plot
        self._restyle()
