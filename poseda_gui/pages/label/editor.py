"""The timeline on which spans are marked and edges are dragged."""

from dataclasses import dataclass

from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen

from poseda.core.timeline import Interval, interval_at
from poseda_gui import theme
from poseda_gui.pages.label.commands import Commands
from poseda_gui.pages.label.state import Labelling, Span
from poseda_gui.views.lanes import Lane
from poseda_gui.views.timeline import CHECKS, LABELS, PREDICTED, TimelineView

# In pixels: how near the pointer must be to grab or snap to an edge, and how far it moves before a click is a drag.
_REACH, _DRAG = 5, 4
# A question fills at least this share of the view.
_LEAST_QUESTION_SHARE = 1 / 20


@dataclass
class _Drag:
    pressed: QPointF
    lane: str
    # The frame that stays put, and the label whose other edge is held.
    anchor: float
    bout: Interval | None
    moved: bool = False


class LabelTimeline(TimelineView):
    lane_height = 30
    shows_origins = True

    def __init__(self, labelling: Labelling) -> None:
        super().__init__(labelling.session, with_baseline=False)
        self.labelling, self.commands = labelling, Commands(labelling, self)
        self._drag: _Drag | None = None
        self._windows = Lane([])
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        for signal in (labelling.marks_changed, self.session.recording_changed):
            signal.connect(self._show_marks)
        labelling.question_changed.connect(self._show_question)

    def _predicted_lanes(self) -> dict[str, Lane]:
        lanes, question = super()._predicted_lanes(), self.labelling.question
        return {PREDICTED: Lane([])} if lanes and question and question.is_check else lanes

    def _show_question(self) -> None:
        self._forget_lanes()
        if self.labelling.question and (loop := self.clock.loop):
            length = loop[1] - loop[0]
            seconds = max(min(self.end - self.start, length / _LEAST_QUESTION_SHARE), 2 * length)
            self.show_span((sum(loop) - seconds) / 2, seconds)

    def _show_marks(self) -> None:
        own = self.labelling.windows.get(self.labelling.name, []) if self.session.recording else []
        windows = Lane([Interval(start, end, "") for start, end in own])
        if windows.bouts or self._windows.bouts:
            self._windows = windows
            self._redraw()
        self.update()

    def _frame_at(self, x: float) -> float:
        return self.labelling.on_frame(min(max(self.seconds_at(x), self.start), self.end))

    def _edge_near(self, x: float) -> tuple[Interval, float] | None:
        """A label and its edge within reach. Of two that meet, the marked one, or else the one under the pointer."""
        frame = self.seconds_at(x)
        reach = self.seconds_at(x + _REACH) - frame
        bouts, marked = self.labelling.bouts, self.labelling.bout
        nearby = [marked, *(interval_at(bouts, place) for place in (frame, frame - reach, frame + reach))]
        for bout in filter(None, nearby):
            edge = bout.start if abs(bout.start - frame) < abs(bout.end - frame) else bout.end
            # A sliver would be all edge, and could never be clicked.
            if abs(edge - frame) <= reach and (bout == marked or bout.end - bout.start > 3 * reach):
                return bout, edge
        return None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point, lane = event.position(), self.lane_at(event.position())
        if event.button() != Qt.MouseButton.LeftButton or lane is None:
            super().mousePressEvent(event)
        elif lane == LABELS and (held := self._edge_near(point.x())):
            bout, edge = held
            self._drag = _Drag(point, lane, bout.end if edge == bout.start else bout.start, bout)
        else:
            self._drag = _Drag(point, lane, self._frame_at(point.x()), None)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point, drag = event.position(), self._drag
        if drag is None:
            self._point_at(point)
            super().mouseMoveEvent(event)
            return
        drag.moved = drag.moved or abs(point.x() - drag.pressed.x()) >= _DRAG
        if not drag.moved:
            return
        frame = self._frame_at(point.x())
        if (near := self._edge_near(point.x())) and drag.anchor not in near[0][:2]:
            frame = near[1]
        self.clock.set_playing(False)
        self.clock.seek(min(max(frame, self.start), self.end))
        if frame != drag.anchor:
            self.labelling.mark(Span(min(drag.anchor, frame), max(drag.anchor, frame)))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drag, self._drag = self._drag, None
        if drag is None:
            return
        marked, bout = self.labelling.marked, drag.bout
        if drag.moved and bout and marked:
            self.commands.run(lambda: self.commands.move_edges(bout, marked.start, marked.end))
        elif not drag.moved:
            seconds = self.seconds_at(drag.pressed.x())
            self.clock.seek(seconds)
            # A start that awaits its end outlasts a click.
            if self.labelling.mark_in is None:
                clicked = self.lanes[drag.lane].at(seconds) if drag.lane != CHECKS else None
                self.labelling.mark(self.commands.span_of(clicked) if clicked else None)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.lane_at(event.position()) and self.labelling.marked:
            self.commands.run(self.commands.loop)
        else:
            super().mouseDoubleClickEvent(event)

    def _point_at(self, point: QPointF) -> None:
        lane = self.lane_at(point)
        if lane == LABELS and self._edge_near(point.x()):
            self.setCursor(Qt.CursorShape.SizeHorCursor)
        else:
            self.setCursor(Qt.CursorShape.IBeamCursor if lane else Qt.CursorShape.PointingHandCursor)

    def draw(self, painter: QPainter) -> None:
        super().draw(painter)
        for _, box in self._windows.boxes(self.lane_box(LABELS), self.start, self.end):
            painter.fillRect(box, theme.faded(theme.colours.accent, 0.3))
            painter.fillRect(box.adjusted(0, box.height() - 3, 0, 0), QColor(theme.colours.text))

    def draw_marks(self, painter: QPainter) -> None:
        marked, mark_in, colours = self.labelling.marked, self.labelling.mark_in, theme.colours
        if marked:
            box = self.span_box(marked.start, marked.end)
            if marked.predicted:
                box.setTop(box.bottom() - self.lane_height)
            else:
                box.setHeight(self.lane_height)
            if not marked.predicted and self.labelling.bout is None:
                painter.fillRect(box, theme.faded(colours.accent, 0.35))
            painter.setPen(QPen(QColor(colours.text), 2))
            painter.drawRect(box)
        elif mark_in is not None:
            box = self.span_box(*sorted((mark_in, self.clock.seconds)))
            box.setHeight(self.lane_height)
            painter.fillRect(box, theme.faded(colours.accent, 0.35))
            x = self.span_box(mark_in, mark_in).x()
            painter.setPen(QPen(QColor(colours.accent), 2))
            painter.drawLine(QLineF(x, 2, x, box.bottom()))
        super().draw_marks(painter)
