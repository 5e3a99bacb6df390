"""The timeline on which bouts are marked and edges are dragged, over traces of the motion."""

import math
from dataclasses import dataclass

from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen

from poseda.core import OTHER, Interval, Origin, touching
from poseda_gui import theme
from poseda_gui.pages.label.commands import Commands
from poseda_gui.pages.label.traces import Traces, draw_trace
from poseda_gui.state.labelling import Labelling, Span
from poseda_gui.views.figure import Canvas, set_text_size, write
from poseda_gui.views.lanes import Lane, draw_bouts, draw_reviewed
from poseda_gui.views.timeline import CHECKS, LABELS, NAME_WIDTH, PREDICTED, TimelineView
from poseda_gui.views.widgets import when_shown

# In pixels: how near the pointer must be to grab an edge or snap to it, and how far it moves before a click is a drag.
_REACH = 5
_DRAG_DISTANCE = 4
_TRACE_HEIGHT = 28
_TRACES = "traces"

# A recording opens with this much in view, so that a bout of a second can be marked.
_FIRST_VIEW_SECONDS = 30.0
_MIN_QUESTION_VIEW_SECONDS = 8.0
# However far the view is zoomed out, a change in the motion pulls an edge no further than this.
_MAX_PULL_SECONDS = 0.15
# Past this share of the view, a new label's end is scrolled back to the other, to make room for the next.
_LATE_IN_VIEW = 0.8
_EARLY_IN_VIEW = 0.15


@dataclass
class _Drag:
    """A press of the mouse, until it is released.

    Attributes:
        anchor: The time at which it started, after snapping.
        holds_edge: Whether that is a label's edge, and the lane is the labels'.
        moves_chosen: Whether the edge is the chosen label's.
        reached: The time that it has got to; None while it is still a click.
    """

    pressed: QPointF
    lane: str
    anchor: float
    holds_edge: bool
    moves_chosen: bool
    reached: float | None = None


class LabelTimeline(TimelineView):
    """Every drag marks the time that it sweeps, so an action's key after it always makes a new bout of that time.

    A drag from a label's edge also moves the edge, except out into unlabelled time, where the next bout usually
    follows. To grow a label there, the user chooses it first.
    """

    label_lane_height = 38
    lane_height = 19
    overview_height = 13
    shows_origins = True
    model_lanes = (PREDICTED,)

    edge_held = Signal(object)  # the seconds under the pointer during a drag, and None after it

    def __init__(self, labelling: Labelling) -> None:
        self.labelling = labelling
        self.traces = Traces(labelling.session, labelling)
        super().__init__(labelling.session)
        self.commands = Commands(labelling)
        self._drag: _Drag | None = None
        self._windows = Lane([])
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        for signal in (labelling.marks_changed, self.session.recording_changed):
            signal.connect(self._show_marks)
        for signal in (labelling.draft_changed, self.traces.changed):
            signal.connect(self.forget_lanes)
        labelling.question_changed.connect(self._show_question)
        when_shown(self, self.traces.follow_recording, self.session.recording_changed)

    def shown_labels(self) -> tuple[Interval, ...]:
        return self.labelling.bouts

    def predicted_lanes(self) -> dict[str, Lane]:
        """A check is answered without seeing the prediction."""
        lanes = super().predicted_lanes()
        question = self.labelling.question
        return {PREDICTED: Lane([])} if lanes and question and question.is_check else lanes

    def height_under_lanes(self) -> int:
        return self.traces.rows * _TRACE_HEIGHT

    def show_beginning(self) -> None:
        self.show_span(0, _FIRST_VIEW_SECONDS)

    def _show_question(self) -> None:
        self.forget_lanes()
        if question := self.labelling.question:
            seconds = max(1.5 * (question.end - question.start), _MIN_QUESTION_VIEW_SECONDS)
            self.show_span((question.start + question.end - seconds) / 2, seconds)

    def _show_marks(self) -> None:
        labelling = self.labelling
        spans = labelling.windows.get(labelling.recording.name, []) if self.session.recording else []
        if spans or self._windows.bouts:
            self._windows = Lane([Interval(start, end, "") for start, end in spans])
            self.redraw()
        seconds = self.end - self.start
        is_late = labelling.mark_in is not None and self.start + _LATE_IN_VIEW * seconds < labelling.mark_in <= self.end
        if is_late and not self.clock.playing:
            self.show_span(labelling.now - _EARLY_IN_VIEW * seconds, seconds)
        self.update()

    # The mouse

    def _row_at(self, point: QPointF) -> str | None:
        is_on_traces = point.x() >= NAME_WIDTH and 0 <= point.y() - self.lanes_bottom < self.height_under_lanes()
        return _TRACES if is_on_traces else self.lane_at(point)

    @property
    def _reach_seconds(self) -> float:
        return self.seconds_at(NAME_WIDTH + _REACH) - self.start

    def _edge_near(self, seconds: float, to_grab: bool = False) -> float | None:
        """The nearest edge of a label within reach. A sliver would be all edge, so it must be chosen to be grabbed."""
        reach = self._reach_seconds
        bouts = self.lanes[LABELS].between(seconds - reach, seconds + reach)
        if to_grab:
            bouts = [bout for bout in bouts if bout.seconds > 3 * reach or bout == self.labelling.chosen]
        edges = [edge for bout in bouts for edge in (bout.start, bout.end) if abs(edge - seconds) <= reach]
        return self.labelling.on_frame(min(edges, key=lambda edge: abs(edge - seconds))) if edges else None

    def _snapped(self, event: QMouseEvent, leaving: float | None = None) -> float:
        """The pointer's time: at a label's edge other than `leaving`, or a change in the motion. Shift frees it."""
        seconds = self.seconds_at(event.position().x())
        if not event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            if (edge := self._edge_near(seconds)) not in (None, leaving):
                seconds = edge
            elif (change := self.traces.change_near(seconds, min(self._reach_seconds, _MAX_PULL_SECONDS))) is not None:
                seconds = change
        return self.labelling.on_frame(seconds)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = event.position()
        row = self._row_at(point)
        if event.button() != Qt.MouseButton.LeftButton or row is None or self.session.recording is None:
            super().mousePressEvent(event)
            return
        edge = self._edge_near(self.seconds_at(point.x()), to_grab=True) if row == LABELS else None
        anchor = self._snapped(event) if edge is None else edge
        chosen = self.labelling.chosen
        self._drag = _Drag(
            point, row, anchor, edge is not None, bool(chosen and edge in self.labelling.span_of(chosen))
        )

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position()
        drag = self._drag
        if drag is None:
            self._point_at(point)
            super().mouseMoveEvent(event)
            return
        if drag.reached is None and abs(point.x() - drag.pressed.x()) < _DRAG_DISTANCE:
            return
        drag.reached = self._snapped(event, leaving=drag.anchor)
        # Past either side the view moves along, by as much as the pointer is outside.
        if beyond := min(drag.reached - self.start, 0) + max(drag.reached - self.end, 0):
            self.show_span(self.start + beyond, self.end - self.start)
        self.clock.set_playing(False)
        self.clock.seek(min(max(drag.reached, self.start), self.end))
        start, end = sorted((drag.anchor, drag.reached))
        self.labelling.mark(Span(start, end) if start < end else None)
        self.edge_held.emit(drag.reached)

    def _moves_edge(self, drag: _Drag) -> bool:
        if not drag.holds_edge or drag.reached is None or drag.reached == drag.anchor:
            return False
        ahead = self.labelling.bout_after if drag.reached > drag.anchor else self.labelling.bout_before
        return drag.moves_chosen or ahead(drag.anchor) is not None

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if (drag := self._drag) is None:
            return
        self._drag = None
        if drag.reached is None:
            self._click(drag)
            return
        self.edge_held.emit(None)
        if self._moves_edge(drag) and self.commands.move_edge(drag.anchor, drag.reached):
            self.labelling.told.emit("The edge has moved. An action's key makes the swept time a bout instead.")

    def _click(self, drag: _Drag) -> None:
        """It says where a label that has started ends, or else chooses a bout."""
        labelling = self.labelling
        if labelling.mark_in is not None and labelling.mark_in < drag.anchor <= labelling.open_limit:
            self.clock.seek(drag.anchor)
            return
        seconds = self.seconds_at(drag.pressed.x())
        self.clock.seek(seconds)
        if drag.lane == PREDICTED and not labelling.stretch:
            bout = self.lanes[PREDICTED].at(seconds)
            labelling.mark(self.commands.predicted_span(bout) if bout else None)
        elif drag.lane != CHECKS:
            bout = self.lanes[LABELS].at(seconds)
            labelling.mark(labelling.span_of(bout) if bout else None)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self._row_at(event.position()) is None:
            super().mouseDoubleClickEvent(event)
        elif self.labelling.marked:
            self.commands.run(self.commands.loop)

    def _point_at(self, point: QPointF) -> None:
        row = self._row_at(point)
        if row == LABELS and self._edge_near(self.seconds_at(point.x()), to_grab=True) is not None:
            self.setCursor(Qt.CursorShape.SizeHorCursor)
        else:
            self.setCursor(Qt.CursorShape.IBeamCursor if row else Qt.CursorShape.PointingHandCursor)

    # Drawing

    def facts_at(self, seconds: float) -> list[str]:
        facts = super().facts_at(seconds)
        for trace in self.traces.shown:
            if math.isfinite(value := trace.at(seconds)):
                facts.append(f"{trace.name}: {value:,.{2 if trace.unit.startswith('m') else 0}f} {trace.unit}")
        return facts

    def draw(self, painter: QPainter) -> None:
        super().draw(painter)
        colours = theme.colours
        lane = self.lane_box(LABELS)
        for _, box in self._windows.boxes(lane, self.start, self.end):
            painter.fillRect(box, theme.faded(colours.accent, 0.3))
            painter.fillRect(box.adjusted(0, box.height() - 3, 0, 0), QColor(colours.text))
        for place, trace in enumerate(self.traces.shown):
            box = QRectF(lane.x(), self.lanes_bottom + place * _TRACE_HEIGHT, lane.width(), _TRACE_HEIGHT - 2)
            write(painter, QRectF(0, box.y(), NAME_WIDTH - 4, box.height()), trace.name, colours.muted)
            draw_trace(painter, box, trace, self.x_of, self.start, self.end)
        self._tint_traces(painter)

    def _tint_traces(self, painter: QPainter) -> None:
        """The labels' colours run down over the traces, so that one sees where their edges fall."""
        lane = self.lane_box(LABELS)
        area = QRectF(lane.x(), self.lanes_bottom, lane.width(), self.height_under_lanes() - 2)
        in_view = touching(self.lanes[LABELS].bouts, self.start, self.end)
        if self.traces.rows and in_view.stop - in_view.start <= lane.width() / _REACH:
            for bout, box in self.lanes[LABELS].boxes(area, self.start, self.end):
                painter.fillRect(box.adjusted(0, 0, -1, 0), theme.faded(self.session.shade(bout.action), 0.16))

    def draw_overview(self, painter: QPainter, track: QRectF) -> None:
        """The whole recording's labels, with a frame around the part in view."""
        write(painter, QRectF(0, track.y(), NAME_WIDTH - 4, track.height()), "overview", theme.colours.muted)
        painter.fillRect(track, QColor(theme.colours.line))
        boxes = self.lanes[LABELS].boxes(track.adjusted(0, 2, 0, -2), 0, self.clock.duration)
        draw_bouts(painter, boxes, self.session.shade, show_origins=False, with_names=False)
        painter.setPen(QPen(QColor(theme.colours.text), 1))
        painter.drawRect(self.view_within(track))

    def draw_marks(self, painter: QPainter) -> None:
        labelling = self.labelling
        if (drag := self._drag) and drag.reached is not None and self._moves_edge(drag):
            stroke = self.commands.edge_stroke(drag.anchor, drag.reached)
            colour = self.session.shade(stroke.action) if stroke.action else theme.colours.line
            painter.fillRect(self._box_in(LABELS, *sorted((drag.anchor, drag.reached))), QColor(colour))
        elif labelling.marked:
            self._draw_marked(painter, labelling.marked)
        elif labelling.mark_in is not None:
            span = labelling.open_span or Span(labelling.mark_in, labelling.mark_in)
            box = self._box_in(LABELS, span.start, span.end)
            painter.fillRect(box, theme.faded(theme.colours.accent, 0.35))
            painter.setPen(QPen(QColor(theme.colours.accent), 2))
            painter.drawLine(QLineF(box.x(), 2, box.x(), box.bottom()))
        super().draw_marks(painter)

    def _box_in(self, lane: str, start: float, end: float) -> QRectF:
        box = self.span_box(start, end)
        return QRectF(box.x(), self.lane_box(lane).y(), box.width(), self.lane_box(lane).height())

    def _draw_marked(self, painter: QPainter, marked: Span) -> None:
        is_predicted = bool(marked.predicted) and PREDICTED in self.lanes
        box = self._box_in(PREDICTED if is_predicted else LABELS, marked.start, marked.end)
        if not is_predicted and self.labelling.chosen is None:
            painter.fillRect(box, theme.faded(theme.colours.accent, 0.35))
        painter.setPen(QPen(QColor(theme.colours.text), 2))
        painter.drawRect(box)


class LaneKey(Canvas):
    """What the patterns in the labels' lane mean. It lists only those that the open recording has."""

    _BOUTS = ((Origin.TYPED, "typed"), (Origin.ACCEPTED, "accepted"), (Origin.IMPORTED, "imported"))
    _SWATCH_WIDTH = 16

    def __init__(self, labelling: Labelling) -> None:
        super().__init__()
        self.labelling = labelling
        self.entries: dict[str, Interval | None] = {}
        set_text_size(self, 11)
        session = labelling.session
        when_shown(self, self._list, session.labels_changed, session.recording_changed, labelling.question_changed)

    def _list(self) -> None:
        if (recording := self.labelling.session.recording) is None:
            return
        origins = {bout.origin for bout in recording.standing_labels.bouts}
        self.entries = {text: Interval(0, 1, "label", origin) for origin, text in self._BOUTS if origin in origins}
        if self.labelling.stretch:
            self.entries["proposed"] = Interval(0, 1, "label", Origin.PREDICTED)
        for span in recording.standing_labels.reviewed:
            self.entries["assumed other" if span.origin == Origin.ASSUMED else "looked through"] = span
        self.entries["unknown"] = None
        self.updateGeometry()
        self.update()

    def _width_of(self, text: str) -> int:
        return self._SWATCH_WIDTH + self.fontMetrics().horizontalAdvance(text) + 14

    def sizeHint(self) -> QSize:
        return QSize(sum(map(self._width_of, self.entries)), 16)

    def draw(self, painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        left = 0
        for text, sample in self.entries.items():
            box = QRectF(left + 6, self.height() / 2 - 6, self._SWATCH_WIDTH, 12)
            write(painter, QRectF(box.right() + 4, 0, self._width_of(text), self.height()), text, theme.colours.muted)
            painter.fillRect(box, QColor(theme.colours.line))
            if sample and sample.action == OTHER:
                draw_reviewed(painter, [(sample, box)])
            elif sample:
                draw_bouts(
                    painter, [(sample, box)], lambda _: theme.colours.accent, show_origins=True, with_names=False
                )
            left += self._width_of(text)
