"""Labelled and predicted actions along the recording. It zooms and pans, and is also the scrub bar."""

import math

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QWheelEvent

from poseda.core import Interval, Origin, overlaid, timestamp
from poseda.figures import Plot, ethogram_plot
from poseda_gui import theme
from poseda_gui.state.session import Session
from poseda_gui.views.figure import Canvas, set_text_size, write
from poseda_gui.views.lanes import Lane, draw_bouts, draw_reviewed

LABELS, CHECKS, BEFORE, PREDICTED = "labels", "checks", "before", "predicted"
_ORIGIN_WORDS = {
    Origin.TYPED: "typed",
    Origin.IMPORTED: "imported with the data",
    Origin.ACCEPTED: "accepted from a model",
    Origin.ASSUMED: "assumed",
    Origin.CHECK: "a random check",
}

# In pixels.
NAME_WIDTH = 84
_RULER_HEIGHT = 17
_TICK_SPACING = 80
_REVIEWED_STRIP = 5

_TICK_SECONDS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200)
_MIN_VIEW_SECONDS = 0.5
_ZOOM_PER_NOTCH = 1.3
_WHEEL_NOTCH = 120
# The share of the view that stays behind the playhead when the view turns over.
_LEAD_IN = 0.1


def describe(bout: Interval) -> str:
    """Its action, times and origin, in one line."""
    origin = f"predicted, {bout.confidence:.0%} sure" if bout.origin == Origin.PREDICTED else _ORIGIN_WORDS[bout.origin]
    return f"{bout.action}  ·  {timestamp(bout.start, 2)} to {timestamp(bout.end, 2)}  ·  {origin}"


class TimelineView(Canvas):
    """A ruler, a lane for the labels and for each model, and an overview that scrolls.

    Attributes:
        start, end: The seconds in view.
    """

    label_lane_height = 17
    lane_height = 17
    overview_height = 8
    shows_origins = False
    model_lanes: tuple[str, ...] = (BEFORE, PREDICTED)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.clock = session.clock
        self.start = 0.0
        self.end = 1.0
        self._lanes: dict[str, Lane] | None = None
        self._predictions: dict[str, Lane] | None = None
        self._gaps = Lane([])
        self._reviewed = Lane([])
        self._last_playhead = 0.0
        self._last_loop: tuple[float, float] | None = None
        self._grabbed_seconds = 0.0
        self._is_scrolling = False
        self._backdrop = QPixmap()
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        session.recording_changed.connect(self.show_beginning)
        for signal in (session.timelines_changed, session.actions_changed, session.recording_changed):
            signal.connect(self._forget_predictions)
        for signal in (session.labels_changed, session.theme_changed):
            signal.connect(self.forget_lanes)
        session.filter_changed.connect(self.redraw)
        self.clock.moved.connect(self._follow)
        self.forget_lanes()

    @property
    def lanes(self) -> dict[str, Lane]:
        """From top to bottom. They are made when first needed, so that a hidden timeline costs nothing."""
        if self._lanes is None:
            self._lanes = self.label_lanes() | self.predicted_lanes()
        return self._lanes

    def title_of(self, lane: str) -> str:
        return self.session.before_name if lane == BEFORE else lane

    def label_lanes(self) -> dict[str, Lane]:
        if (recording := self.session.recording) is None:
            return {LABELS: Lane([])}
        self._gaps = Lane(recording.in_seconds((start, end, "") for start, end in recording.poses.gaps))
        self._reviewed = Lane(recording.standing_labels.reviewed)
        lanes = {LABELS: Lane(self.shown_labels())}
        if recording.checks:
            lanes[CHECKS] = Lane(recording.checks)
        return lanes

    def shown_labels(self) -> tuple[Interval, ...]:
        return self.session.bouts

    def predicted_lanes(self) -> dict[str, Lane]:
        if self._predictions is None:
            self._predictions = {name: self._predicted_lane(name) for name in self._models_shown()}
        return self._predictions

    def _predicted_lane(self, name: str) -> Lane:
        if (recording := self.session.recording) is None:
            return Lane([])
        timeline = self.session.predictions.before(recording) if name == BEFORE else self.session.timeline
        return Lane(timeline.bouts if timeline else ())

    def _models_shown(self) -> tuple[str, ...]:
        """An open run's lanes are there while its predictions are worked out, so that nothing jumps."""
        return self.model_lanes if self.session.run else ()

    def _forget_predictions(self) -> None:
        self._predictions = None
        self.forget_lanes()

    def forget_lanes(self) -> None:
        self._lanes = None
        self.setFixedHeight(self.lanes_bottom + self.height_under_lanes() + self.overview_height)
        self.redraw()

    @property
    def lanes_bottom(self) -> int:
        has_checks = bool(self.session.recording and self.session.recording.checks)
        return _RULER_HEIGHT + self.label_lane_height + (has_checks + len(self._models_shown())) * self.lane_height

    def height_under_lanes(self) -> int:
        return 0

    def redraw(self) -> None:
        self._backdrop = QPixmap()
        self.update()

    def show_beginning(self) -> None:
        """The view that a recording opens with."""
        self.show_all()

    def show_span(self, start: float, seconds: float) -> None:
        whole = self.clock.duration or 1.0
        seconds = min(max(seconds, _MIN_VIEW_SECONDS), whole)
        self.start = min(max(start, 0.0), whole - seconds)
        self.end = self.start + seconds
        self.redraw()

    def show_all(self) -> None:
        self.show_span(0, math.inf)

    def zoom(self, factor: float, around: float | None = None) -> None:
        """Keeps `around`, or else the playhead, where it is on the screen."""
        if around is None:
            around = min(max(self.clock.seconds, self.start), self.end)
        seconds = max((self.end - self.start) / factor, _MIN_VIEW_SECONDS)
        self.show_span(around - (around - self.start) * seconds / (self.end - self.start), seconds)

    def _follow(self) -> None:
        """Turns over when the playhead leaves, unless the user has panned away from it during playback."""
        now = self.clock.seconds
        last = self._last_playhead
        self._last_playhead = now
        jumped = not self.clock.playing or abs(now - last) > self.clock.speed
        if not self.start <= now <= self.end and (jumped or self.start <= last <= self.end):
            self.show_span(now - _LEAD_IN * (self.end - self.start), self.end - self.start)
        if jumped or not self.isVisible() or self.clock.loop != self._last_loop:
            self.update()
        elif round(self.x_of(now)) != round(self.x_of(last)):
            swept = self.span_box(min(last, now), max(last, now))
            self.update(int(swept.left()) - 3, 0, int(swept.width()) + 7, self.height())
        self._last_loop = self.clock.loop

    @property
    def _track_width(self) -> int:
        return max(1, self.width() - NAME_WIDTH - 2)

    def x_of(self, seconds: float) -> float:
        return NAME_WIDTH + self._track_width * (seconds - self.start) / (self.end - self.start)

    def seconds_at(self, x: float) -> float:
        return self.start + (x - NAME_WIDTH) / self._track_width * (self.end - self.start)

    def lane_box(self, name: str) -> QRectF:
        if name == LABELS:
            return QRectF(NAME_WIDTH, _RULER_HEIGHT, self._track_width, self.label_lane_height - 2)
        top = _RULER_HEIGHT + self.label_lane_height + (list(self.lanes).index(name) - 1) * self.lane_height
        return QRectF(NAME_WIDTH, top, self._track_width, self.lane_height - 2)

    def lane_at(self, point: QPointF) -> str | None:
        return next((name for name in self.lanes if self.lane_box(name).adjusted(0, 0, 2, 2).contains(point)), None)

    def span_box(self, start: float, end: float) -> QRectF:
        """Over all lanes. An edge that is out of view lies just outside the widget."""
        left, right = (min(max(self.x_of(edge), 0), self.width() + 4) for edge in (start, end))
        return QRectF(left, _RULER_HEIGHT - 1, right - left, self.lanes_bottom - _RULER_HEIGHT)

    def draw(self, painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        set_text_size(painter, 11)
        self._draw_ruler(painter)
        for name in self.lanes:
            self._draw_lane(painter, name)
        if self.end - self.start < self.clock.duration:
            top = self.height() - self.overview_height + 2
            self.draw_overview(painter, QRectF(NAME_WIDTH, top, self._track_width, self.overview_height - 3))

    def _draw_lane(self, painter: QPainter, name: str) -> None:
        colours = theme.colours
        box = self.lane_box(name)
        fits = painter.fontMetrics().horizontalAdvance(self.title_of(name)) <= NAME_WIDTH - 4
        write(
            painter,
            QRectF(0, box.y(), NAME_WIDTH - 4, box.height()),
            self.title_of(name) if fits else name,
            colours.muted,
        )
        painter.fillRect(box, QColor(colours.line))
        shows_origins = self.shows_origins and name == LABELS
        if name == LABELS:
            draw_reviewed(painter, self._reviewed.boxes(box, self.start, self.end))
        # A strip stays free, so that it also shows under the labels what has been looked through.
        bouts_box = box.adjusted(0, 0, 0, -_REVIEWED_STRIP) if shows_origins else box
        draw_bouts(painter, self.lanes[name].boxes(bouts_box, self.start, self.end), self.session.shade, shows_origins)
        for _, gap in self._gaps.boxes(box, self.start, self.end, keep_slivers=False):
            painter.fillRect(gap, QColor(colours.card))

    def draw_overview(self, painter: QPainter, track: QRectF) -> None:
        painter.fillRect(track, QColor(theme.colours.line))
        painter.fillRect(self.view_within(track), QColor(theme.colours.muted))

    def view_within(self, track: QRectF) -> QRectF:
        """The part in view, of a box that stands for the whole recording."""
        width = max(6.0, track.width() * (self.end - self.start) / self.clock.duration)
        left = min(track.x() + track.width() * self.start / self.clock.duration, track.right() - width)
        return QRectF(left, track.y(), width, track.height())

    def _draw_ruler(self, painter: QPainter) -> None:
        least = _TICK_SPACING * (self.end - self.start) / self._track_width
        step = next((step for step in _TICK_SECONDS if step >= least), least)
        for tick in range(math.ceil(self.start / step), math.floor(self.end / step) + 1):
            x = self.x_of(tick * step)
            text = timestamp(tick * step, int(step < 1), self.clock.duration >= 3600)
            painter.setPen(QColor(theme.colours.muted))
            painter.drawLine(QLineF(x, _RULER_HEIGHT - 7, x, _RULER_HEIGHT - 2))
            if x + painter.fontMetrics().horizontalAdvance(text) + 3 < self.width():
                write(painter, QRectF(x + 3, 0, _TICK_SPACING, _RULER_HEIGHT - 3), text, theme.colours.muted)

    def paintEvent(self, event: QPaintEvent) -> None:
        """Mostly only the playhead moves, so the lanes are drawn once."""
        if self._backdrop.size() != self.size() * self.devicePixelRatioF():
            self._backdrop = QPixmap(self.size() * self.devicePixelRatioF())
            self._backdrop.setDevicePixelRatio(self.devicePixelRatioF())
            self._backdrop.fill(Qt.GlobalColor.transparent)
            with QPainter(self._backdrop) as painter:
                self.draw(painter)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._backdrop)
            painter.setClipRect(NAME_WIDTH - 1, 0, self.width(), self.height())
            self.draw_marks(painter)

    def draw_marks(self, painter: QPainter) -> None:
        painter.setPen(QPen(QColor(theme.colours.text), 1))
        if self.clock.loop:
            painter.drawRect(self.span_box(*self.clock.loop))
        painter.setPen(QPen(QColor(theme.colours.text), 2))
        x = round(self.span_box(self.clock.seconds, self.clock.seconds).x())
        painter.drawLine(QLineF(x, 2, x, self.height() - self.overview_height))

    def wheelEvent(self, event: QWheelEvent) -> None:
        across, along = event.angleDelta().x() / _WHEEL_NOTCH, event.angleDelta().y() / _WHEEL_NOTCH
        seconds = self.end - self.start
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier or abs(across) > abs(along):
            self.show_span(self.start - (across or along) * seconds / 8, seconds)
        else:
            self.zoom(_ZOOM_PER_NOTCH**along, self.seconds_at(max(event.position().x(), NAME_WIDTH)))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._grabbed_seconds = self.seconds_at(event.position().x())
        is_zoomed = self.end - self.start < self.clock.duration
        self._is_scrolling = is_zoomed and event.position().y() >= self.height() - self.overview_height
        TimelineView.mouseMoveEvent(self, event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        x = event.position().x()
        seconds = self.end - self.start
        if event.buttons() & (Qt.MouseButton.RightButton | Qt.MouseButton.MiddleButton):
            self.show_span(self.start + self._grabbed_seconds - self.seconds_at(x), seconds)
        elif event.buttons() and self._is_scrolling:
            self.show_span((x - NAME_WIDTH) / self._track_width * self.clock.duration - seconds / 2, seconds)
        elif event.buttons():
            self.clock.seek(min(max(self.seconds_at(x), self.start), self.end))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.show_all()

    def tip_at(self, point: QPointF) -> str:
        return "\n".join(self.facts_at(self.seconds_at(point.x())))

    def facts_at(self, seconds: float) -> list[str]:
        """The lines of the tool tip."""
        bouts = {name: lane.at(seconds) for name, lane in self.lanes.items()}
        for name in self._models_shown():
            # A bout that runs on from an answer has that answer's origin.
            if bout := bouts[name]:
                bouts[name] = bout._replace(origin=Origin.PREDICTED)
        facts = [f"{self.title_of(name)}: {describe(bout)}" for name, bout in bouts.items() if bout]
        if self._gaps.at(seconds):
            facts.append("Tracking was lost here.")
        elif bouts[LABELS] is None:
            facts.append(_unlabelled_time(self._reviewed.at(seconds)))
        return facts

    def paper_plot(self) -> Plot | None:
        """The time in view as a figure, blank where tracking was lost."""
        styles = self.session.styles
        rows = []
        for name, lane in self.lanes.items():
            title = f"{name}: {self.session.result}" if name == PREDICTED else self.title_of(name)
            bouts = [bout._replace(action=styles.name(bout.action)) for bout in lane.bouts]
            if bouts:
                rows.append((title, overlaid(bouts, self._gaps.bouts)))
        if not rows or self.session.recording is None:
            return None
        colours = styles.legend([*styles.actions, *(bout.action for _, bouts in rows for bout in bouts)])
        plot = ethogram_plot(rows, colours, (self.start, self.end), "timeline")
        return plot._replace(title=f"Timeline: {self.session.recording.name}")


def _unlabelled_time(reviewed: Interval | None) -> str:
    if reviewed is None:
        return "No label, and nobody has looked here: the action is unknown."
    if reviewed.origin == Origin.ASSUMED:
        return "No label. poseda assumes that the labels are complete, so this is other."
    return "No label, and it has been looked through, so this is other."
