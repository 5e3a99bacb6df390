"""The repetitions of one action's bouts: seeing them, correcting them, and spotting the odd one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLineF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen, QWheelEvent
from PySide6.QtWidgets import QWidget

from poseda import labels
from poseda.analysis import (
    OVERALL,
    Moment,
    bout_angles,
    curves_of,
    is_corrected,
    joined_with_next,
    odd_one_out,
    split_at,
)
from poseda.core import Interval, Origin, Recording, counted, erased, interval_at, timestamp, touching
from poseda.figures import Plot, in_words, repetitions_plot, time_ticks
from poseda.report import Cell, Grid
from poseda_gui import theme
from poseda_gui.pages.measures.state import Measuring
from poseda_gui.pages.measures.widgets import Chart, GridTable
from poseda_gui.state.labelling import Labelling
from poseda_gui.views.figure import Panel, write
from poseda_gui.views.widgets import Choice, button, column, holder, row, splitter, when_shown

_GRAB_PIXELS = 6
_SHORTEST_SECONDS = 0.2
_MOST_CURVES = 60
_HOW_TO_CORRECT = "Click a repetition to play it, drag an edge to move it, or double-click to split or add one."


class BoutOfRecording(NamedTuple):
    recording: Recording
    bout: Interval
    repetitions: tuple[Interval, ...]

    @property
    def moment(self) -> Moment:
        return Moment(self.recording.name, self.bout.start, self.bout.end)


class Trace(Chart):
    """An angle along a bout, with its repetitions shaded. The wheel zooms."""

    chosen = Signal(int)
    corrected = Signal(object)  # all of the bout's repetitions

    def __init__(self) -> None:
        super().__init__()
        self.bout: Interval | None = None
        self.repetitions: tuple[Interval, ...] = ()
        self.selected: int | None = None
        self.playhead: float | None = None
        self._times = np.zeros(0)
        self._degrees = np.zeros(0)
        self._dragged_edge: float | None = None
        self._was_moved = False
        self.setMouseTracking(True)

    def show_bout(self, bout: Interval | None, times: np.ndarray, degrees: np.ndarray) -> None:
        if bout and bout != self.bout:
            self.x_limits = (bout.start, bout.end)
        self.bout = bout
        self._times = times
        self._degrees = degrees
        self.fit_height(degrees)
        # Room for the repetitions' numbers.
        low, high = self.y_limits
        self.y_limits = (low, high + 0.1 * (high - low))
        self.update()

    def draw(self, painter: QPainter) -> None:
        if self.bout is None:
            return
        box = self.box
        self.draw_axes(painter, time_ticks(*self.x_limits, box.width() / 80))
        painter.setClipRect(box)
        visible = touching(self.repetitions, *self.x_limits)
        for place, part in enumerate(self.repetitions[visible], visible.start):
            left, right = (self.place(seconds, 0).x() for seconds in (part.start, part.end))
            shade = QRectF(left, box.top(), right - left, box.height())
            opacity = 0.35 if place == self.selected else (0.08, 0.17)[place % 2]
            painter.fillRect(shade, theme.faded(theme.colours.accent, opacity))
            if shade.width() > 16:
                shade.setHeight(16)
                write(painter, shade, str(place + 1), theme.colours.muted, Qt.AlignmentFlag.AlignHCenter)
        first, last = np.searchsorted(self._times, self.x_limits)
        frames = slice(first, last, max(1, (last - first) // int(2 * box.width())))
        self.line(painter, self._times[frames], self._degrees[frames], QColor(theme.colours.text))
        if self.playhead is not None:
            x = self.place(self.playhead, 0).x()
            painter.setPen(QPen(QColor(theme.colours.bad)))
            painter.drawLine(QLineF(x, box.top(), x, box.bottom()))

    def _edge_near(self, pixel: float) -> float | None:
        edges = [edge for part in self.repetitions[touching(self.repetitions, *self.x_limits)] for edge in part[:2]]
        nearest = min(edges, key=lambda edge: abs(edge - self.x_at(pixel)), default=None)
        if nearest is not None and abs(self.place(nearest, 0).x() - pixel) <= _GRAB_PIXELS:
            return nearest
        return None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._dragged_edge = self._edge_near(event.position().x())
        self._was_moved = False
        if self._dragged_edge is None and (part := interval_at(self.repetitions, self.x_at(event.position().x()))):
            self.chosen.emit(self.repetitions.index(part))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._dragged_edge is None:
            at_edge = self._edge_near(event.position().x()) is not None
            self.setCursor(Qt.CursorShape.SplitHCursor if at_edge else Qt.CursorShape.PointingHandCursor)
            return
        edge = self._dragged_edge
        others = [other for part in self.repetitions for other in part[:2] if other != edge]
        earliest = max((other + _SHORTEST_SECONDS for other in others if other < edge), default=-np.inf)
        latest = min((other - _SHORTEST_SECONDS for other in others if other > edge), default=np.inf)
        if earliest > latest:
            return
        moved = min(max(self.x_at(event.position().x()), earliest), latest)
        self.repetitions = tuple(
            part._replace(
                start=moved if part.start == edge else part.start, end=moved if part.end == edge else part.end
            )
            for part in self.repetitions
        )
        self._dragged_edge = moved
        self._was_moved = True
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._dragged_edge = None
        if self._was_moved:
            self._was_moved = False
            self.corrected.emit(self.repetitions)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.bout and self._edge_near(event.position().x()) is None:
            self.corrected.emit(split_at(self.repetitions, self.x_at(event.position().x()), self.bout))

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.bout is None:
            return
        centre = self.x_at(event.position().x())
        start, end = (centre + (limit - centre) * 0.998 ** event.angleDelta().y() for limit in self.x_limits)
        if end - start > 1:
            self.x_limits = (max(start, self.bout.start), min(end, self.bout.end))
            self.update()


class Overlay(Chart):
    """Every repetition's curve on normalised time."""

    chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.x_limits = (0.0, 100.0)
        self.curves = np.zeros((0, 2))
        self.odd: int | None = None
        self.selected: int | None = None

    def show_curves(self, curves: np.ndarray) -> None:
        self.curves = curves
        self.odd = odd_one_out(curves)
        self.fit_height(curves)
        self.update()

    def draw(self, painter: QPainter) -> None:
        if not len(self.curves):
            return
        self.draw_axes(painter, {percent: f"{percent}%" for percent in range(0, 101, 25)})
        percent = np.linspace(0, 100, self.curves.shape[1])
        for curve in self.curves[:: len(self.curves) // _MOST_CURVES + 1]:
            self.line(painter, percent, curve, theme.faded(theme.colours.accent, 0.6))
        for place, colour in ((self.odd, theme.colours.bad), (self.selected, theme.colours.text)):
            if place is not None:
                self.line(painter, percent, self.curves[place], QColor(colour), 2)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = round(self.x_at(event.position().x()) / 100 * (self.curves.shape[1] - 1))
        distances = np.abs(self.curves[:, point] - self.y_at(event.position().y()))
        if np.isfinite(distances).any():
            self.chosen.emit(int(np.nanargmin(distances)))


class RepetitionsView(QWidget):
    def __init__(self, measuring: Measuring, labelling: Labelling) -> None:
        super().__init__()
        self.measuring = measuring
        self.labelling = labelling
        self.session = session = measuring.session
        self.bouts: list[BoutOfRecording] = []
        self.current: BoutOfRecording | None = None
        # The current bout's angles, the one that moves most first, and the times of their frames.
        self._angles: dict[str, np.ndarray] = {}
        self._times = np.zeros(0)

        self.table = GridTable()
        self.table.setSelectionBehavior(GridTable.SelectionBehavior.SelectRows)
        self.table.moment_chosen.connect(self._choose_bout)
        self.angle = Choice(self._draw, "The angle that is drawn. Counting uses the whole body.")
        self.trace = Trace()
        self.trace.corrected.connect(self._correct)
        self.overlay = Overlay()
        for chart in (self.trace, self.overlay):
            chart.chosen.connect(self._select)
        self.join = button("Join with next", self._join)
        self.remove = button("Remove", self._remove, "The selected stretch is no repetition.")
        self.recount = button("Count again", lambda: self._correct(()), "Drop your corrections of this bout.")

        editor = holder(column(self.trace, row(self.join, self.remove, None, self.recount), grow=self.trace))
        self.trace_panel = Panel(session, "Repetitions", editor, self.angle)
        self.overlay_panel = Panel(session, "Overlaid", self.overlay, caption=measuring.caption, plot=self._plot)
        self.bouts_panel = Panel(session, "Bouts", self.table)
        charts = splitter("measures-curves", {self.trace_panel: 1, self.overlay_panel: 1}, vertical=True)
        self.setLayout(column(splitter("measures-repetitions", {self.bouts_panel: 4, charts: 7})))
        when_shown(self, self._list_bouts, measuring.changed, measuring.action_changed)
        when_shown(self, self._follow_playhead, session.clock.moved)

    def _list_bouts(self) -> None:
        self.bouts = [
            BoutOfRecording(item.recording, bout, repetitions)
            for item in self.measuring.measurements.measured
            for bout, repetitions in item.repetitions.items()
            if self.measuring.action in (OVERALL, bout.action)
        ]
        self.table.show_grid(Grid(["file", "start", "count"], [_bout_row(found) for found in self.bouts]))
        self.bouts_panel.explain(f"{self.measuring.counts()}\nThe bouts after:" if self.measuring.before else "")
        same = [found for found in self.bouts if self.current and found.moment == self.current.moment]
        self._show_bout(max(same or self.bouts, key=lambda found: len(found.repetitions), default=None))

    def _choose_bout(self, moment: Moment) -> None:
        self._show_bout(next(found for found in self.bouts if found.moment == moment))
        self.measuring.play(moment)

    def _show_bout(self, found: BoutOfRecording | None) -> None:
        is_same = found and self.current and found.moment == self.current.moment
        self.current = found
        if found:
            self.table.selectRow(self.bouts.index(found))
        if not is_same:
            self.session.jobs.cancel("repetitions")
            self._take_angles((np.zeros(0), {}))
        if found and not is_same:
            self.session.jobs.start(
                "repetitions", lambda job: bout_angles(found.recording, found.bout), self._take_angles
            )
        self._draw()

    def _take_angles(self, found: tuple[np.ndarray, dict[str, np.ndarray]]) -> None:
        self._times, angles = found
        self._angles = {in_words(angle): degrees for angle, degrees in angles.items()}
        self.angle.offer(list(self._angles))
        self._draw()

    def _draw(self) -> None:
        found = self.current
        repetitions = found.repetitions if found else ()
        degrees = self._angles.get(self.angle.currentText(), np.full(len(self._times), np.nan))
        if len(repetitions) != len(self.trace.repetitions) or (found and found.bout != self.trace.bout):
            self.trace.selected = self.overlay.selected = None
        self.trace.repetitions = repetitions
        self.trace.show_bout(found.bout if found else None, self._times, degrees)
        self.overlay.show_curves(curves_of(self._times, degrees, repetitions))
        if found:
            self.trace_panel.title.setText(f"{counted(len(repetitions), 'repetition')} of {found.bout.action}")
        else:
            self.trace_panel.title.setText("Repetitions")
        self.trace_panel.explain(_HOW_TO_CORRECT if found else "This action has no bouts.")
        odd = self.overlay.odd
        self.overlay_panel.explain("" if odd is None else f"Repetition {odd + 1}, in red, is least like the others.")
        self._enable_buttons()

    def _enable_buttons(self) -> None:
        count = len(self.trace.repetitions)
        selected = self.trace.selected
        self.join.setEnabled(selected is not None and selected + 1 < count)
        self.remove.setEnabled(selected is not None and count > 1)
        self.recount.setEnabled(is_corrected(self.trace.repetitions))

    def _select(self, place: int) -> None:
        assert self.current is not None
        self.trace.selected = self.overlay.selected = place
        self.overlay.update()
        self._enable_buttons()
        part = self.current.repetitions[place]
        self.measuring.play(Moment(self.current.recording.name, part.start, part.end))

    def _follow_playhead(self) -> None:
        playing = self.session.recording
        is_playing = self.current and playing and playing.name == self.current.recording.name
        self.trace.playhead = self.session.clock.seconds if is_playing else None
        self.trace.update()

    def _join(self) -> None:
        assert self.trace.selected is not None
        self._correct(joined_with_next(self.trace.repetitions, self.trace.selected))

    def _remove(self) -> None:
        assert self.trace.selected is not None
        self._correct(erased(self.trace.repetitions, [self.trace.repetitions[self.trace.selected]]))

    def _correct(self, repetitions: Sequence[Interval]) -> None:
        """They are shown at once, as measuring a long recording again takes seconds."""
        assert self.current is not None
        if self.labelling.do(labels.set_repetitions(*self.current.moment, repetitions)) and repetitions:
            typed = tuple(part._replace(origin=Origin.TYPED) for part in repetitions)
            self.current = self.current._replace(repetitions=typed)
        self._draw()

    def _plot(self) -> Plot | None:
        if self.current is None or not self._angles:
            return None
        title = f"{self.trace_panel.title.text()}, in {self.current.recording.name}"
        return repetitions_plot(self.overlay.curves, self.angle.currentText(), title)


def _bout_row(found: BoutOfRecording) -> list[Cell]:
    count = Cell(str(len(found.repetitions)), "corrected" if is_corrected(found.repetitions) else "", found.moment)
    return [Cell(found.recording.name, "", found.moment), Cell(timestamp(found.bout.start), "", found.moment), count]
